"""From tables to rows of times and numbers, as they stand in the files."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from orchestrator.data.arrays import Integers, Mask, Times
from orchestrator.data.bars import PRICE_COLUMNS, Floats
from orchestrator.data.funding import FUNDING_COLUMN
from orchestrator.data.read.column_names import name_key, named_for, require_name, role_key, shown
from orchestrator.data.read.numbers import looks_numeric, read_numbers
from orchestrator.data.read.price_columns import complete_roles, named_prices
from orchestrator.data.read.roles import Roles, free_columns, given_roles
from orchestrator.data.read.source_table import SourceTable
from orchestrator.data.read.symbols import (
    find_symbol_column,
    rows_of_symbol,
    several_symbols,
    symbols_in,
)
from orchestrator.data.read.time_columns import find_time, looks_like_times
from orchestrator.data.read.times import read_times
from orchestrator.data.settings import ReadOptions
from orchestrator.errors import InputError

_RESERVED = ("timestamp", *PRICE_COLUMNS, "volume")
_ROW_COUNTER = re.compile(r"unnamed\d*|index|ignore")


@dataclass(frozen=True)
class Rows:
    """Not yet clean: in the files' order, with NaT and NaN for empty cells."""

    time: Times
    columns: dict[str, Floats]
    files: tuple[str, ...]
    file_of_row: Integers
    row_in_file: Integers

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Mask | Integers) -> Self:
        if rows.dtype == bool and rows.all():
            return self
        return replace(
            self,
            time=self.time[rows],
            columns={name: values[rows] for name, values in self.columns.items()},
            file_of_row=self.file_of_row[rows],
            row_in_file=self.row_in_file[rows],
        )

    def where(self, row: int) -> str:
        return f"{self.files[self.file_of_row[row]]}, row {self.row_in_file[row]}"


@dataclass(frozen=True)
class Extraction:
    rows: Rows
    symbol: str | None
    roles: dict[str, str]  # the column that played each role in the first table
    warnings: list[str]


def extract_rows(tables: list[SourceTable], options: ReadOptions) -> Extraction:
    prepared = [_prepare(table, options) for table in tables]
    symbols = [symbol for table, roles in prepared for symbol in symbols_in(table, roles["symbol"])]
    symbols = list(dict.fromkeys(symbols))
    symbol = options.symbol
    if symbols and symbol is not None:
        symbol = require_name(symbol, symbols, "symbol")
    elif len(set(map(name_key, symbols))) > 1:
        raise several_symbols(f"{tables[0].label} holds", symbols)
    parts, played = [], []
    for table, roles in prepared:
        chosen = table if symbol is None else rows_of_symbol(table, roles["symbol"], symbol)
        if chosen is not None:
            time = read_times(
                chosen, str(roles["time"]), roles["clock"], options.date_format, options.timezone
            )
            played.append(complete_roles(chosen, roles, time))
            columns = _read_columns(chosen, played[-1])
            parts.append(Rows(time, columns, chosen.files, chosen.file_of_row, chosen.row_in_file))
    return Extraction(
        _join(parts),
        symbol or next(iter(symbols), None),
        {role: name for role, name in played[0].items() if name},
        [warning for table in tables for warning in table.warnings],
    )


def _prepare(table: SourceTable, options: ReadOptions) -> tuple[SourceTable, Roles]:
    table, roles = given_roles(table, options.columns)
    roles["time"], roles["clock"] = find_time(table, roles, options.date_format)
    roles["symbol"] = find_symbol_column(table, roles)
    return named_prices(table, roles, options.symbol)


def _read_columns(table: SourceTable, roles: Roles) -> dict[str, Floats]:
    named = {role: roles[role] for role in (*PRICE_COLUMNS, "volume")}
    columns = {role: read_numbers(table, name) for role, name in named.items() if name}
    free = free_columns(table, roles)
    rates = [name for name in free if role_key(name) == name_key(FUNDING_COLUMN)]
    if funding := roles.get(FUNDING_COLUMN, next(iter(rates), None)):
        columns[FUNDING_COLUMN] = _read_funding(table, funding)
    for name, header in zip(table.names, table.headers, strict=True):
        if header and name in free and name not in rates and _is_extra(table, name):
            try:
                values = read_numbers(table, name)
            except InputError as error:
                table.warnings.append(f"left out the column {shown(name)}, because of {error}")
                continue
            if not np.isnan(values).all():
                columns[f"file_{name}" if name.lower() in _RESERVED else name] = values
    return columns


def _read_funding(table: SourceTable, name: str) -> Floats:
    if "%" in name:
        return read_numbers(table, name) / 100
    return read_numbers(table, name, percent_as_fraction=True)


def _is_extra(table: SourceTable, name: str) -> bool:
    if _ROW_COUNTER.fullmatch(name_key(name)) or not looks_numeric(table[name]):
        return False
    return not (named_for("time", [name]) and looks_like_times(table[name]))


def _join(parts: list[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    names = dict.fromkeys(name for part in parts for name in part.columns)
    starts = np.cumsum([0, *(len(part.files) for part in parts)])
    return Rows(
        np.concatenate([part.time for part in parts]),
        {
            name: np.concatenate([it.columns.get(name, np.full(len(it), np.nan)) for it in parts])
            for name in names
        },
        tuple(file for part in parts for file in part.files),
        np.concatenate([it.file_of_row + start for it, start in zip(parts, starts, strict=False)]),
        np.concatenate([part.row_in_file for part in parts]),
    )
