"""From tables to rows of times and numbers, as they stand in the files."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from orchestrator.data.arrays import Integers, Mask, Times
from orchestrator.data.bars import PRICE_COLUMNS, SPREAD_COLUMN, Floats, idle_rows
from orchestrator.data.funding import FUNDING_COLUMN
from orchestrator.data.read import ticks
from orchestrator.data.read.column_names import named_for, require_name, role_key
from orchestrator.data.read.market_files import match_symbol, other_lengths, several_symbols
from orchestrator.data.read.numbers import looks_numeric, read_numbers, read_ratios
from orchestrator.data.read.period import parse_period
from orchestrator.data.read.price_columns import complete_roles, side_by_side
from orchestrator.data.read.roles import Roles, free_columns, given_roles
from orchestrator.data.read.source_table import SourceTable
from orchestrator.data.read.sources import stack_alike
from orchestrator.data.read.spreads import read_spread
from orchestrator.data.read.stamps import are_closing_times, opening_times, tradestation_volumes
from orchestrator.data.read.symbols import find_symbol_column, rows_by_symbol
from orchestrator.data.read.time_columns import find_time, looks_like_times
from orchestrator.data.read.times import read_times
from orchestrator.data.settings import ReadOptions
from orchestrator.data.timeframes import DAY, Timeframe, bar_seconds, evident_seconds
from orchestrator.errors import InputError
from orchestrator.text import name_key, shown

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
    written: Times | None = None  # on the file's own clock, where that can matter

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
            written=None if self.written is None else self.written[rows],
        )

    @property
    def is_idle(self) -> Mask:
        return idle_rows(self.columns)

    def where_at(self, moment: np.datetime64) -> str:
        """Of the rows with this time, the last, which is the one that is kept; or else the next."""
        return self.where(
            int(np.flatnonzero(self.time == self.time[self.time >= moment].min())[-1])
        )

    def where(self, row: int) -> str:
        return f"{self.files[self.file_of_row[row]]}, row {self.row_in_file[row]}"


@dataclass(frozen=True)
class Part:
    """What one table holds of one market."""

    table: SourceTable
    roles: Roles
    rows: Integers | None  # None for all
    is_padded: bool  # with empty rows, for the times of the markets beside it


@dataclass(frozen=True)
class Extraction:
    rows: Rows
    roles: dict[str, str]  # the column that played each role in the first table
    warnings: list[str]
    tick_seconds: int = 0  # If the rows are ticks, their times are rounded down to this.


def markets_in(tables: list[SourceTable], options: ReadOptions) -> dict[str, list[Part]]:
    """By symbol, which is blank where the tables name none."""
    markets: dict[str, list[Part]] = {}
    for whole in stack_alike(tables):
        whole, shared = given_roles(whole, options.columns)
        shared = shared or ticks.binance_trade_roles(whole)
        shared["time"], shared["clock"] = find_time(whole, shared, options.date_format)
        shared["symbol"] = find_symbol_column(whole, shared)
        column_sets = side_by_side(whole, shared)
        for table, roles in column_sets:
            column = roles["symbol"] if len(column_sets) == 1 else None
            if column != roles["symbol"] and len(rows_by_symbol(table, roles["symbol"])) > 1:
                raise InputError(
                    f"{table.label} has several symbols, and several sets of prices for each; "
                    "name one set with --columns"
                )
            for symbol, rows in rows_by_symbol(table, column).items():
                markets.setdefault(symbol, []).append(
                    Part(table, roles, rows, len(column_sets) > 1)
                )
    named = list(filter(None, markets))
    if len(set(map(name_key, named))) == 1:
        return {named[0]: [part for parts in markets.values() for part in parts]}
    return markets


def choose_symbol(markets: dict[str, list[Part]], symbol: str | None, label: str) -> str:
    symbols = list(filter(None, markets))
    if symbol is not None and symbols:
        return match_symbol(symbol, symbols) or require_name(symbol, symbols, "symbol")
    if len(markets) > 1:
        raise several_symbols(f"{label} holds", symbols)
    return next(iter(markets))


def extract_rows(parts: list[Part], options: ReadOptions) -> Extraction:
    found, played, warnings, are_ticks = [], [], [], []
    by_own_clock = any(parse_period(options).by_own_clock)
    for part in parts:
        table, roles = part.table, part.roles
        if part.rows is not None:
            table = replace(table.take(part.rows), warnings=list(table.warnings))
        when = (str(roles["time"]), roles["clock"], options.date_format, options.timezone)
        time = read_times(table, *when)
        is_verbatim = options.verbatim or table.is_stored
        needs_own_clock = by_own_clock or _may_be_local_days(time)
        written = read_times(table, *when, as_written=True) if needs_own_clock else None
        local = time if written is None else written
        of_ticks = ticks.tick_roles(table, roles, time)
        if not (of_ticks or is_verbatim) and are_closing_times(table, roles, local, options.stamps):
            closing, time = time, opening_times(table, time, local)
            written = None if written is None else written + (time - closing)
        played.append(of_ticks or complete_roles(table, roles, time))
        rows = Rows(time, {}, table.files, table.file_of_row, table.row_in_file, written)
        if of_ticks:
            order = ticks.oldest_first(time, table.file_of_row)
            order, columns = ticks.read_ticks(table, of_ticks, order)
            rows = rows[order]
        else:
            columns = _read_columns(table, played[-1], is_verbatim)
        rows = replace(rows, columns=columns)
        if part.is_padded:
            rows = rows[~np.all([np.isnan(columns[name]) for name in PRICE_COLUMNS], axis=0)]
        found.append(rows)
        are_ticks.append(bool(of_ticks))
        warnings += table.warnings
    roles_played = {role: name for role, name in played[0].items() if name}
    if not any(are_ticks):
        return Extraction(_of_one_length(_join(found), options), roles_played, warnings)
    label = parts[are_ticks.index(True)].table.label
    if not all(are_ticks):
        raise InputError(
            f"{label} holds trades or quotes, and others bars; give one kind at a time"
        )
    seconds = ticks.tick_seconds(label, options.timeframe)
    return Extraction(_ticks_in_turn(_join(found), seconds), roles_played, warnings, seconds)


def _ticks_in_turn(rows: Rows, seconds: int) -> Rows:
    """Oldest first, each with the time of its bar. Ticks can't be told from their repeats."""
    rows = rows[np.argsort(rows.time, kind="stable")]
    files = rows.file_of_row[~np.isnat(rows.time)]
    starts = np.flatnonzero(np.diff(files, prepend=-1))
    if len(starts) > len(firsts := np.unique(files[starts], return_index=True)[1]):
        again = int(starts[np.setdiff1d(np.arange(len(starts)), firsts)[0]])
        raise InputError(
            f"{rows.files[files[again]]} and {rows.files[files[again - 1]]} overlap in time, so "
            "their trades might count twice; give each period once"
        )
    time = Timeframe(seconds).start_of(rows.time)
    written = None if rows.written is None else rows.written + (time - rows.time)
    return replace(rows, time=time, written=written)


def _may_be_local_days(time: Times) -> bool:
    top = time[:100][~np.isnat(time[:100])]
    is_daily = len(top) < 2 or bar_seconds(np.unique(top)) >= DAY
    return is_daily and bool(np.any(time != time.astype("datetime64[D]")))


def _of_one_length(rows: Rows, options: ReadOptions) -> Rows:
    """Whatever the files' names say."""
    if len(rows.files) == 1:
        return rows
    starts = np.flatnonzero(np.diff(rows.file_of_row, prepend=-1))
    lengths = {
        int(rows.file_of_row[start]): (seconds, rows.files[rows.file_of_row[start]])
        for start, time in zip(starts, np.split(rows.time, starts[1:]), strict=False)
        if (seconds := evident_seconds(time))
    }
    others = other_lengths(lengths, options)
    if not others:
        return rows
    kept = [number for number in range(len(rows.files)) if number not in others]
    rows = rows[np.isin(rows.file_of_row, kept)]
    files = tuple(rows.files[number] for number in kept)
    return replace(rows, files=files, file_of_row=np.searchsorted(kept, rows.file_of_row))


def _read_columns(table: SourceTable, roles: Roles, is_verbatim: bool) -> dict[str, Floats]:
    """Adds the spread to `roles`, if the table has one."""
    named = {role: roles[role] for role in (*PRICE_COLUMNS, "volume")}
    columns = {role: read_numbers(table, name) for role, name in named.items() if name}
    if np.all(columns.get("volume", 0) == -1):  # Interactive Brokers' word for none
        del columns["volume"]
    if "volume" not in columns and (parts := tradestation_volumes(table, roles)):
        columns["volume"] = read_numbers(table, parts[0]) + read_numbers(table, parts[1])
    if not is_verbatim and (spread := read_spread(table, roles, columns)):
        roles[SPREAD_COLUMN], columns[SPREAD_COLUMN] = spread
    reserved = _RESERVED if is_verbatim else (*_RESERVED, SPREAD_COLUMN)
    free = free_columns(table, roles)
    rates = [name for name in free if role_key(name) == name_key(FUNDING_COLUMN)]
    if funding := roles.get(FUNDING_COLUMN, next(iter(rates), None)):
        columns[FUNDING_COLUMN] = _read_funding(table, funding)
    for name, header in zip(table.names, table.headers, strict=True):
        if (
            name in free
            and "split" in name_key(name)
            and (ratios := read_ratios(table, name)) is not None
        ):
            columns[name] = ratios
        elif header and name in free and name not in rates and _is_extra(table, name):
            try:
                values = read_numbers(table, name)
            except InputError as error:
                table.warnings.append(f"left out the column {shown(name)}, because of {error}")
                continue
            if not np.isnan(values).all():
                columns[f"file_{name}" if name.lower() in reserved else name] = values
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
    written = [part.time if part.written is None else part.written for part in parts]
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
        np.concatenate(written) if any(part.written is not None for part in parts) else None,
    )
