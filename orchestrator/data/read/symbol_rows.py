"""Tables with a row for each symbol. They may hold no number, so only a header can place them."""

import csv
import io
from dataclasses import replace

import numpy as np

from orchestrator.data.arrays import text_column
from orchestrator.data.read.column_names import named_for
from orchestrator.data.read.source_table import SourceTable
from orchestrator.errors import InputError

Grid = list[list[str]]


def from_text(text: str, file: str) -> SourceTable:
    """The separator is the one that gives the widest header."""
    tops = {separator: _split(text, separator) for separator in ",;\t|"}
    separator = max(tops, key=lambda each: len(_header(tops[each])[1]))
    return replace(_table(tops[separator], file), separator=separator)


def from_sheets(sheets: dict[str, Grid], file: str) -> SourceTable:
    grids = [grid for grid in sheets.values() if _header(grid)[1]]
    if len(grids) > 1:
        raise InputError(f"{file} has {len(grids)} sheets with a symbol column; keep one")
    return replace(_table(grids[0] if grids else [], file), document=file)


def _split(text: str, separator: str) -> Grid:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        return [[cell.strip() for cell in row] for row in reader]
    except csv.Error:  # a cell of over 128 KiB, which is no such table's
        return []


def _header(grid: Grid) -> tuple[int, list[str]]:
    """The first row that names the symbol and something else, and its number from 1."""
    rows = enumerate(grid, 1)
    named = ((at, row) for at, row in rows if named_for("symbol", row) and sum(map(bool, row)) > 1)
    return next(named, (0, []))


def _table(grid: Grid, file: str) -> SourceTable:
    start, header = _header(grid)
    if not header:
        raise InputError(f"{file} has no header with a symbol column and another beside it")
    width = len(header)
    rows = {at: row for at, row in enumerate(grid[start:], start + 1) if any(row) and row != header}
    for number, row in rows.items():
        if any("\n" in cell for cell in row):
            raise InputError(
                f"{file}, row {number}: a quote is left open; close it or take it away"
            )
        if any(row[width:]):
            raise InputError(
                f"{file}, row {number} has more cells than the header's {width}; "
                "mend it, with quotes around cells that hold the separator"
            )
    padded = ((row + [""] * width)[:width] for row in rows.values())
    columns = [text_column(cells) for cells in zip(*padded, strict=True)]
    return SourceTable.of(columns, header, file, np.array([*rows]))
