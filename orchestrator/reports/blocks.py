"""What a view is made of. All text is plain, whoever wrote it: each renderer escapes it.

`page.py` draws a view as HTML, and `terminal/draw.py` as text. The terminal shows less: no chart,
heat map, row of figures, download or folded block, and of a table's panels only the chosen one.
"""

import base64
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import groupby, takewhile
from typing import Literal, TypeAlias

from orchestrator.reports.charts import Chart

Tone = Literal["", "gain", "loss", "caution"]
Medium = Literal["page", "terminal"]

_LONG_TEXT = 24  # characters


@dataclass(frozen=True)
class Text:
    """A command or a path is never wrapped, so that it can be copied."""

    text: str
    style: Literal["plain", "note", "heading", "command", "caution"] = "plain"


@dataclass(frozen=True)
class Only:
    """Blocks that the other medium leaves out."""

    medium: Medium
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Facts:
    """Names, each with a text that may take several lines. No page has them."""

    title: str
    facts: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Sparkline:
    """The terminal's chart: curves that follow each other, a character a point."""

    title: str
    curves: Sequence[Sequence[float]]
    note: str = ""
    bounds: tuple[float, float] | None = None  # or else the lowest and highest value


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
    """A figure, which a page typesets. A cell that is a plain string stays as it is."""

    text: str
    tone: Tone = ""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[str | Cell]
    group: str = ""  # a heading that it shares with its neighbours
    _: KW_ONLY
    footer: str | Cell = ""
    is_words: bool = False  # and so aligned left
    is_low_better: bool = False
    spare: int = 0  # If not 0, a narrow terminal may leave it out, the highest first.


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    title: str = ""
    caption: str = ""
    _: KW_ONLY
    hint: str = ""  # more of the caption, for the page
    names: int = 1  # how many of the first columns name a row
    panels: Sequence["Panel"] = ()  # for each row, what choosing it shows
    sortable: bool = False
    # The link of the charts that a row zooms, and the first row's `trade` on them.
    zooms: tuple[str, int] | None = None

    @property
    def rows(self) -> list[tuple[str | Cell, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    @property
    def groups(self) -> list[tuple[str, list[Column]]]:
        return [(title, list(run)) for title, run in groupby(self.columns, lambda it: it.group)]

    @property
    def leading_words(self) -> int:
        return len(list(takewhile(lambda column: column.is_words, self.columns)))

    @property
    def column_classes(self) -> list[str]:
        """The column that names a row stays in view when the table scrolls sideways. Long texts
        wrap, or they could leave a phone no room for any figure."""
        starts = [bool(title) and it is run[0] for title, run in self.groups for it in run]
        pinned = 1 if self.panels else 0
        are_long = [any(len(str(cell)) > _LONG_TEXT for cell in it.cells) for it in self.columns]
        return [
            ("first " * is_first + "wraps " * is_long + "pinned" * (n == pinned)).strip()
            for n, (is_first, is_long) in enumerate(zip(starts, are_long, strict=True))
        ]


@dataclass(frozen=True)
class SideBySide:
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
        """From -100 to 100. Each side has its own range, so a large loss hides no gain."""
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
    | SideBySide
    | Only
    | Facts
    | Sparkline
    | Panel
    | Folded
)


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    only: Medium | None = None
    is_conclusion: bool = False  # A page starts with it. A terminal is read from its end.

    @property
    def id(self) -> str:
        return self.title.lower().replace(" ", "-")


@dataclass(frozen=True)
class View:
    title: str
    intro: Sequence[Block]
    sections: Sequence[Section]

    def sections_in(self, medium: Medium) -> list[Section]:
        shown = [section for section in self.sections if section.only in (None, medium)]
        if medium == "page":
            return sorted(shown, key=lambda section: not section.is_conclusion)
        return shown
