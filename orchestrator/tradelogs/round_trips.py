"""Trade lists as platforms export them, brought to one row for each round trip."""

import math
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from orchestrator.data.arrays import Integers, Mask
from orchestrator.data.bars import Floats
from orchestrator.data.read.column_names import role_key
from orchestrator.data.read.numbers import read_numbers
from orchestrator.data.read.source_table import SourceTable
from orchestrator.data.read.sources import read_tables, stack_alike
from orchestrator.errors import InputError
from orchestrator.kernels.records import Array
from orchestrator.text import counted, listed, name_key
from orchestrator.tradelogs.headers import TRADE_NUMBERS
from orchestrator.tradelogs.log_table import WAYS, LogTable, side_of
from orchestrator.tradelogs.settings import TradeGridSettings

Pairs = list[tuple[int, int]]  # the rows of an entry and of its exit

# The tables of a statement or workbook that hold trades, the most telling first.
_TITLES = ("positions", "closedtransactions", "listoftrades", "trades", "deals")
_TRANSFER = "balance|credit|deposit|withdraw.*|bonus|charge|commission|correction|dividend|interest"
_UNFILLED = "(?:cancell?ed|expired|rejected|deleted).*"
_UNFINISHED = "new|open|placed|pending|working|inactive"
_PENDING = "(?:buy|sell)(?:limit|stop|stoplimit)"
_CLOSING = ".*(?:exit|close|cover).*|tp|sl|stc|btc"
_DUST = 1e-9  # of a fill's quantity: what rounding leaves


def read_round_trips(source: Any, settings: TradeGridSettings) -> LogTable:
    log = LogTable(_table_of_trades(read_tables(source, encoding=settings.encoding)), settings)
    _drop_what_never_traded(log)
    if any(map(log.headers.first, ("end_index", "exit_time", "exit_price", "max_hold"))):
        return log
    actions = log.words(log.side_column())
    closes = _matching(actions, _CLOSING)
    if closes.any() and (number := _trade_number(log, actions)):
        return _joined(log, _pair_by_number(log, number))
    is_plain = not any(log.headers.first(role, False) for role in ("entry_time", "entry_price"))
    if closes.any() or (is_plain and len(np.unique(log.sides())) > 1):
        return _joined(log, _pair_in_turn(log))
    return log


def _table_of_trades(tables: list[SourceTable]) -> SourceTable:
    def rank(table: SourceTable) -> int:
        title = name_key(PurePath(table.files[0]).name)
        return _TITLES.index(title) if title in _TITLES else len(_TITLES)

    best = {table.document: rank(table) for table in sorted(tables, key=rank, reverse=True)}
    chosen = [it for it in tables if not it.document or rank(it) == best[it.document]]
    if len(kinds := stack_alike(chosen)) > 1:
        files = listed([table.files[0] for table in kinds])
        raise InputError(
            f"these tables have different columns: {files}; give one kind at a time, or call the "
            "sheet of trades Trades"
        )
    return kinds[0]


def _named(log: LogTable, *keys: str) -> str | None:
    return next((name for key in keys for name in log.table.names if role_key(name) == key), None)


def _matching(words: Array, pattern: str) -> Mask:
    kinds, places = np.unique(words, return_inverse=True)
    return np.array([bool(re.fullmatch(pattern, kind)) for kind in kinds])[places]


def _drop_what_never_traded(log: LogTable) -> None:
    side = log.side_column()
    log.keep(~_matching(log.words(side), _TRANSFER), "of deposits and other transfers", "row")
    status = log.words(_named(log, "status", "state", "orderstatus"))
    has_exits = bool(log.headers.first("exit_time"))
    never = _matching(status, _UNFILLED if has_exits else f"{_UNFILLED}|{_UNFINISHED}")
    # MetaTrader renames an order that fills, and notes the fate of the others in any column.
    if (pending := _matching(log.words(side), _PENDING)).any():
        for name in log.table.names:
            if pa.types.is_string(kind := log.table[name].type) or pa.types.is_large_string(kind):
                never |= pending & _matching(log.words(name), _UNFILLED)
    if filled := _filled_quantity(log):
        never = ~(np.abs(read_numbers(log.table, filled)) > 0)
    log.keep(~never, "that never filled", "order")
    if is_open := _named(log, "isopen"):
        log.keep(read_numbers(log.table, is_open) != 1, "still open")
    if _named(log, "openrate") and len(set(log.words(_named(log, "strategy")))) > 1:
        log.table.warn("it holds several strategies' trades; a filter on strategy takes one's")


def _filled_quantity(log: LogTable) -> str | None:
    return _named(log, "filledqty", "filledquantity", "executedqty", "fillqty")


def _trade_number(log: LogTable, actions: Array) -> str | None:
    """TradingView numbers its trades, and MetaTrader 4's tester keeps an order's number."""
    is_tester = bool(_matching(actions, "tp|sl|close|closeatstop").any())
    return _named(log, *TRADE_NUMBERS, *["order"] * is_tester)


def _pair_by_number(log: LogTable, number: str) -> Pairs:
    side = log.side_column()
    # TradingView gives an open trade an exit row, with the latest price or none.
    still_open = np.zeros(len(log.table), bool)
    for name in filter(None, (_named(log, "signal"), log.headers.first("entry_time"))):
        still_open |= log.words(name) == "open"
    actions = log.words(side)
    idle = _matching(actions, f"modify|delete|{_PENDING}") | (
        still_open & _matching(actions, _CLOSING)
    )
    log.table = log.table.take(np.flatnonzero(~idle))
    closes = _matching(log.words(side), _CLOSING)
    keys = list(zip(log.table.file_of_row.tolist(), log.words(number).tolist(), strict=True))
    entries = {keys[row]: row for row in np.flatnonzero(~closes).tolist()}
    is_shadowed = np.array([entries.get(key) != row for row, key in enumerate(keys)]) & ~closes
    log.refuse(number, is_shadowed, "has two entries; give each trade a number of its own")
    exits = np.flatnonzero(closes).tolist()
    pairs = [(entries[keys[row]], row) for row in exits if keys[row] in entries]
    _warn_of_strays(log, len(entries) - len({entry for entry, _ in pairs}), len(exits) - len(pairs))
    return pairs


def _pair_in_turn(log: LogTable) -> Pairs:
    """First in, first out, for each ticker. A fill larger than the position reverses it."""
    times, actions = log.role_times("entry_time"), log.words(log.side_column())
    if (name := log.headers.first("entry_time")) is None:
        raise InputError(f"{log.table.label} is a list of fills without times; add a Time column")
    log.refuse(name, np.isnat(times), "is empty; every fill needs a time")
    signs, sizes = _signs(log, actions), _sizes(log)
    ways = log.words(_named(log, "direction", "entry"))
    ways = np.where(np.isin(ways, list(WAYS)), ways, "")
    only_closes = _matching(actions, _CLOSING) | _matching(ways, "out|outby")
    only_opens = _matching(actions, "entry.*|open.*|.*toopen|[bs]to") | (ways == "in")
    tickers = log.words(log.headers.first("ticker"))
    lots: dict[tuple[str, float], deque[list[Any]]] = defaultdict(deque)
    pairs, strays = [], 0
    for row in _oldest_first(times).tolist():
        left, opposite = float(sizes[row]), lots[tickers[row], -signs[row]]
        while opposite and left > _DUST * sizes[row] and not only_opens[row]:
            entry, held = opposite[0]
            pairs.append((entry, row))
            opposite[0][1], left = held - left, left - held
            if opposite[0][1] <= _DUST * sizes[entry]:
                opposite.popleft()
        if left > _DUST * sizes[row] and only_closes[row]:
            strays += 1
        elif left > _DUST * sizes[row]:
            lots[tickers[row], signs[row]].append([row, left])
    log.table.warn(
        f"paired {counted(len(times), 'fill')} into {counted(len(pairs), 'trade')}, first in, "
        "first out, with no position before the first"
    )
    _warn_of_strays(log, sum(map(len, lots.values())), strays)
    return pairs


def _signs(log: LogTable, actions: Array) -> Floats:
    """1 for a purchase, and -1 for a sale."""
    if not (closes := _matching(actions, _CLOSING)).any():
        return log.sides()

    def sign(action: str, is_closing: bool) -> float:
        if not is_closing:
            return side_of(action)
        if re.search("buy|cover|btc|short", action):
            return 1.0
        return -1.0 if re.search("sell|stc|long", action) else 0.0

    signs = np.array(list(map(sign, actions.tolist(), closes.tolist())))
    log.refuse(str(log.side_column()), signs == 0, "is not a side; write buy or sell")
    return signs


def _sizes(log: LogTable) -> Floats:
    if (name := _filled_quantity(log) or log.headers.first("quantity")) is None:
        return np.ones(len(log.table))
    sizes: Floats = np.abs(read_numbers(log.table, name))
    log.refuse(name, ~((sizes > 0) & (sizes < math.inf)), "is no quantity of a fill; correct it")
    return sizes


def _oldest_first(times: Array) -> Integers:
    """In a list with the newest first, fills of one instant are reversed too."""
    rows = np.arange(len(times))[:: -1 if times[0] > times[-1] else 1]
    return rows[np.argsort(times[rows], kind="stable")]


def _warn_of_strays(log: LogTable, still_open: int, without_entry: int) -> None:
    if still_open:
        log.table.warn(f"left out {counted(still_open, 'trade')} still open at the end")
    if without_entry:
        log.table.warn(f"left out {counted(without_entry, 'exit')} whose entry is not in the list")


def _joined(log: LogTable, pairs: Sequence[tuple[int, int]]) -> LogTable:
    """Each entry's row, with its exit's time and price."""
    if not pairs:
        raise InputError(f"{log.table.label} is a list of fills in which no trade is closed")
    entries, exits = np.array(sorted(pairs)).T
    added = {"Exit Time": pa.array(log.role_times("entry_time")[exits], pa.timestamp("us", "UTC"))}
    if log.headers.first("entry_price"):
        added["Exit Price"] = pa.array(log.prices("entry_price")[exits], from_pandas=True)
    table = log.table.take(entries)
    for name, column in added.items():
        arrow = table.arrow.append_column(name, column)
        table = replace(table, arrow=arrow, headers=(*table.headers, name))
    return LogTable(table, log.settings)
