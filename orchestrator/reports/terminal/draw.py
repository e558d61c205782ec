"""Tables and paragraphs for the terminal. Every cell is plain text, whoever wrote it."""

import shutil
import sys
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence

from rich.cells import cell_len

from orchestrator.reports.terminal.streams import plain

WIDTH = 100
_GAP = "  "


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[str]],
    left: Collection[str] = (),
    groups: Mapping[int, str] | None = None,
) -> None:
    """Columns align right but for those in `left`. `groups` titles the columns from an index on.

    No cell is ever cut short: half a figure would read as another figure.
    """
    groups = groups or {}
    lines = [[plain(cell).replace("\n", " ") for cell in row] for row in (headers, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    gaps = [" │ " if index in groups else _GAP for index in range(len(widths))]
    gaps[0] = ""

    def join(cells: Sequence[str]) -> str:
        line = ""
        for gap, header, cell, width in zip(gaps, headers, cells, widths, strict=True):
            padding = " " * (width - cell_len(cell))
            line += gap + (cell + padding if header in left else padding + cell)
        return line.rstrip()

    titles = ""
    for index, title in groups.items():
        titles = (
            titles.ljust(sum(widths[:index]) + len("".join(gaps[:index]))) + gaps[index] + title
        )
    rule = "".join(gap + "─" * width for gap, width in zip(gaps, widths, strict=True))
    rule = rule.replace(" ", "─").replace("│", "┼")
    for line in filter(None, (titles, bold(join(lines[0])), rule, *map(join, lines[1:]))):
        _write(line)


def print_paragraph(text: str, indent: str = "") -> None:
    width = min(WIDTH, shutil.get_terminal_size().columns) if sys.stdout.isatty() else WIDTH
    text = plain(text)
    indent += text[: len(text) - len(text.lstrip())]
    wrapper = textwrap.TextWrapper(
        width, indent, indent, break_long_words=False, break_on_hyphens=False
    )
    _write(wrapper.fill(text.strip()))


def print_heading(text: str) -> None:
    _write("\n" + bold(plain(text)))


def bold(text: str) -> str:
    return f"\x1b[1m{text}\x1b[0m" if sys.stdout.isatty() else text


def _write(line: str) -> None:
    encoding = sys.stdout.encoding or "ascii"
    if "utf" not in encoding.lower():
        line = (
            line.translate(str.maketrans("─│┼", "-|+")).encode(encoding, "replace").decode(encoding)
        )
    print(line, flush=True)
