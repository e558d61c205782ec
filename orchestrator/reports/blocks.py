"""What a page is made of. All text is plain: the template escapes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from orchestrator.reports.charts import Chart

Tone = Literal["", "gain", "loss", "caution"]


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["plain", "note", "heading", "command"] = "plain"


@dataclass(frozen=True)
class Lines:
    """Sentences, of which the indented ones are items of the one before."""

    title: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Finding:
    """A conclusion in a few words, then in full."""

    headline: str
    text: str
    tone: Tone


@dataclass(frozen=True)
class Figure:
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class FigureRow:
    figures: Sequence[Figure]


@dataclass(frozen=True)
class Cell:
    text: str
    tone: Tone = ""


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    title: str = ""
    caption: str = ""
    words: int = 1  # how many of the first columns hold words, and so align left
    groups: Mapping[int, str] = field(
        default_factory=dict
    )  # titles of the columns from an index on
    footer: Sequence[str | Cell] = ()
    panels: Sequence["Panel"] = ()  # for each row, what choosing it shows
    minor: Sequence[int] = ()  # columns that a phone leaves out

    @property
    def spans(self) -> list[tuple[str, int]]:
        """Each group's title and its number of columns."""
        starts = sorted({0, *self.groups})
        stops = [*starts[1:], len(self.headers)]
        return [(self.groups.get(a, ""), b - a) for a, b in zip(starts, stops, strict=True)]


@dataclass(frozen=True)
class Columns:
    """Stacks of blocks, side by side where the screen is wide enough."""

    stacks: Sequence[Sequence["Block"]]
    aside: bool = False  # the first stack is narrow


@dataclass(frozen=True)
class Panel:
    """Shown when its row of a table is chosen."""

    id: str
    title: str
    subtitle: str
    blocks: Sequence["Block"]
    chosen: bool = False


@dataclass(frozen=True)
class Folded:
    """Tables and text that show when their title is chosen."""

    title: str
    blocks: Sequence["Block"]


Block: TypeAlias = Text | Lines | Finding | FigureRow | Table | Chart | Columns | Panel | Folded


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]

    @property
    def id(self) -> str:
        return self.title.lower().replace(" ", "-")


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    synthetic: bool
    sections: Sequence[Section]
