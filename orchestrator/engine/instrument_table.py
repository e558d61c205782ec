"""Reading `--instruments`: a table with a row of account settings for each symbol."""

import math
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pyarrow as pa

from orchestrator.data.arrays import text_column
from orchestrator.data.read.column_names import named_for, require_name
from orchestrator.data.read.numbers import read_numbers
from orchestrator.data.read.source_table import SourceTable
from orchestrator.data.read.sources import read_symbol_table
from orchestrator.data.writer import unguarded
from orchestrator.errors import InputError, located
from orchestrator.text import name_key
from orchestrator.units import format_number

_WORDS = ("asset_class", "margin", "funding_interval")
_UNIT = re.compile(r"\s*(%|\bpoints|(?<=\d)points)[)\]]?$", re.IGNORECASE)
_REMARKS = re.compile(r"(?:note|remark|comment|description|name)s?")
# Fewer than in a file of prices, as a formula's error must not pass for the default.
_EMPTY = re.compile(r"|[-\N{EN DASH}\N{EM DASH}]|n/?a|nan|none|null", re.IGNORECASE)
_LIKE_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def read_instruments(source: Any, settings: Collection[str]) -> dict[str, tuple[str, Any]]:
    """By symbol, where its row is and its settings as a config would write them.

    An empty cell sets nothing.
    """
    table = read_symbol_table(source)
    symbol_column = next(iter(named_for("symbol", table.names)), None) or table.require("symbol")
    columns: dict[str, list[str]] = {}
    for name, header in zip(table.names, table.headers, strict=True):
        is_blank = not (header or any(_texts(table, name)))
        if name == symbol_column or is_blank or _REMARKS.fullmatch(name_key(name)):
            continue
        with located(table.label):
            key = require_name(_UNIT.sub("", header or name).rstrip(" (["), [*settings])
            if key in columns:
                raise InputError(f"two columns give {key}; keep one")
        is_words = key in _WORDS
        columns[key] = _words(table, name) if is_words else _amounts(table, name, header)
    rows: dict[str, tuple[str, Any]] = {}
    seen: dict[str, int] = {}
    for row, written in enumerate(table[symbol_column].cast(pa.string()).to_pylist()):
        symbol = unguarded((written or "").strip())
        own = {key: cells[row] for key, cells in columns.items() if cells[row]}
        if not symbol and not own:
            continue
        if not symbol:
            raise InputError(f"{table.where(row)} has no symbol")
        if (first := seen.setdefault(name_key(symbol), row)) != row:
            raise table.cell_error(symbol_column, row, f"is in row {table.row_in_file[first]} too")
        rows[symbol] = table.where(row), own
    return rows


def _texts(table: SourceTable, name: str) -> list[str]:
    cells = (unguarded(cell or "").strip() for cell in table[name].cast(pa.string()).to_pylist())
    return ["" if _EMPTY.fullmatch(cell) else cell for cell in cells]


def _words(table: SourceTable, name: str) -> list[str]:
    return [cell.lower() for cell in _texts(table, name)]


def _amounts(table: SourceTable, name: str, header: str) -> list[str]:
    """Numbers however the file spells them, each with its own unit or else its column's."""
    cells = _texts(table, name)
    # A workbook holds a cell that shows 2% as 0.02, so its header cannot settle what that means.
    shared = None if table.document and "%" in header else _UNIT.search(header)
    units = [_UNIT.search(cell) or shared for cell in cells]
    bare = text_column([_UNIT.sub("", cell) for cell in cells])
    arrow = table.arrow.set_column(table.names.index(name), name, bare)
    numbers = read_numbers(replace(table, arrow=arrow), name).tolist()
    for row, (cell, number) in enumerate(zip(cells, numbers, strict=True)):
        if cell and math.isnan(number):
            raise table.cell_error(name, row, "is not a number; correct it or empty the cell")
        if _LIKE_THOUSANDS.fullmatch(cell) and number < 1000 and _has_decimal_commas(table):
            raise table.cell_error(name, row, "may have a point between thousands; leave that out")
    return [
        "" if math.isnan(number) else format_number(number) + (unit[1] if unit else "")
        for number, unit in zip(numbers, units, strict=True)
    ]


def _has_decimal_commas(table: SourceTable) -> bool:
    cells = (cell for name in table.names for cell in _texts(table, name))
    return table.separator == ";" and any(re.search(r"\d,\d", cell) for cell in cells)
