"""What a page is made of. All text is plain: the template escapes it."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from orchestrator.reports.charts import Chart

Tone = Literal["", "gain", "loss", "caution"]


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["plain", "note", "heading", "command", "caution"] = "plain"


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
    sortable: bool = False
    zooms: tuple[str, int] | None = (
        None  # the link of the charts that a row's times zoom, and a margin
    )

    @property
    def column_classes(self) -> list[list[str]]:
        """The column that names a row stays in view when the table scrolls sideways."""
        pinned = 1 if self.panels else 0
        return [
            ["first" * (place in self.groups), "pinned" * (place == pinned)]
            for place in range(len(self.headers))
        ]

    def sorts_upward(self, column: int) -> bool:
        """Whether the lowest comes first, as the best."""
        return column < self.words or self.headers[column] in ("Drawdown", "p")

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


@dataclass(frozen=True)
class Scale:
    """From `low` to `high`, with no colour at `even`."""

    low: float
    even: float
    high: float
    text: Callable[[float], str]

    def shade(self, value: float) -> int:
        """From -100 to 100. Each side has its own reach, so a dire corner washes out no gain."""
        reach = self.high - self.even if value > self.even else self.even - self.low
        if not self.low <= value <= self.high:
            return 100 if value > self.high else -100
        return round(100 * (value - self.even) / reach) if reach else 0


@dataclass(frozen=True)
class HeatMap:
    rows: Sequence[str]
    columns: Sequence[str]
    values: Sequence[Sequence[float | None]]
    scale: Scale
    down: str = ""  # the axes' titles
    across: str = ""
    title: str = ""
    caption: str = ""
    best: float | None = None  # the value to outline

    @property
    def shaded_rows(self) -> list[tuple[str, list[tuple[str, int, bool]]]]:
        def cell(value: float | None) -> tuple[str, int, bool]:
            if value is None:
                return "", 0, False
            return self.scale.text(value), self.scale.shade(value), value == self.best

        return [
            (name, list(map(cell, row))) for name, row in zip(self.rows, self.values, strict=True)
        ]


@dataclass(frozen=True)
class HeatMaps:
    maps: Sequence[HeatMap]


@dataclass(frozen=True)
class Attachment:
    label: str
    name: str
    text: str

    @property
    def address(self) -> str:
        return f"data:text/plain;base64,{base64.b64encode(self.text.encode()).decode()}"


@dataclass(frozen=True)
class Downloads:
    files: Sequence[Attachment]


Block: TypeAlias = (
    HeatMaps
    | Downloads
    | Text
    | Lines
    | Finding
    | FigureRow
    | Table
    | Chart
    | Columns
    | Panel
    | Folded
)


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
