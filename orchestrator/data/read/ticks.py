"""Tables with a trade or a quote a row, from which `--timeframe` makes bars."""

import re
from itertools import takewhile
from math import gcd

import numpy as np
import pyarrow as pa

from orchestrator.data.arrays import Integers, Times, last_known, sample
from orchestrator.data.bars import PRICE_COLUMNS, SPREAD_COLUMN, Floats
from orchestrator.data.read.column_names import named_for, role_key
from orchestrator.data.read.numbers import looks_numeric, read_numbers
from orchestrator.data.read.roles import Roles, free_columns
from orchestrator.data.read.source_table import SourceTable
from orchestrator.data.timeframes import DAY, evident_seconds, parse_timeframe
from orchestrator.errors import InputError
from orchestrator.text import shown

_NAMES = {
    "close": ("tradeprice", "px", "p"),
    "volume": ("qty", "quantity", "size", "lastsize", "tradesize", "amount", "sz", "q"),
    "bid": ("bid", "bidprice", "bestbid", "bestbidprice"),
    "ask": ("ask", "askprice", "bestask", "bestaskprice", "offer"),
}
_SAMPLE_ROWS = 5_000
_NEAR = 0.05  # of the price, for a bid and an ask, and for one trade and the next


def binance_trade_roles(table: SourceTable) -> Roles:
    """Its archives may lack a header, and the trades' numbers would pass for times."""
    if table.has_header or len(table.names) < 6:
        return {}
    flags = (at for at, name in enumerate(table.names[5:7], 5) if _are_flags(table[name]))
    if (after := next(flags, None)) is None:
        return {}
    # Among bars, this column is a close or a volume.
    if not all(re.match(r"1\d{12}", cell) for cell in sample(table[table.names[after - 1]], 5)):
        return {}
    return {"time": table.names[after - 1], "close": table.names[1], "volume": table.names[2]}


def _are_flags(column: pa.ChunkedArray) -> bool:
    cells = sample(column, 5)
    return bool(cells) and all(cell.lower() in ("true", "false") for cell in cells)


def tick_roles(table: SourceTable, roles: Roles, time: Times) -> Roles | None:
    """With a close, or a bid, or both. None for bars, and for one price a bar."""
    if any(roles.get(role) for role in ("open", "high", "low")) or _are_steady(time):
        return None
    free = free_columns(table, roles)
    if table.has_header or roles.get("close"):
        found: Roles = {}
        for role, keys in _NAMES.items():
            names = named_for(role, free) if role == "volume" else []
            names += [name for key in keys for name in free if role_key(name) == key]
            found[role] = next((name for name in names if looks_numeric(table[name])), None)
    else:
        found = _by_values(table, free)
    found |= roles
    # MetaTrader has a column for trades even where there are only quotes.
    if (close := found.get("close")) and found.get("bid"):
        found["close"] = close if np.any(read_numbers(table, close) > 0) else None
    if not found.get("close"):
        return found | {"volume": None} if found.get("bid") else None
    return found


def _are_steady(time: Times) -> bool:
    """Whether the rows follow one another as bars of a minute or longer do."""
    top = time[:_SAMPLE_ROWS]
    step, count = evident_seconds(top), len(np.unique(top))
    are_dates = bool(np.all(top == top.astype("datetime64[D]")))
    return are_dates or step >= DAY or (step >= 60 and count > 0.9 * len(top))


def _by_values(table: SourceTable, free: list[str]) -> Roles:
    """A price and its size, a bid and an ask, or a price, a bid, an ask and a size."""
    top = table.take(np.arange(min(len(table), _SAMPLE_ROWS)))
    columns = {name: read_numbers(top, name) for name in free if looks_numeric(table[name])}
    names = [name for name, values in columns.items() if np.any(np.diff(values) != 1)]
    if not 1 <= len(names) <= 4:
        return {}
    first = columns[names[0]]
    prices = list(takewhile(lambda name: _are_near(columns[name], first), names))
    volume = next(iter(names[len(prices) :]), None)
    if not _are_near(first[1:], first[:-1]) or len(prices) not in (1, 2, 3):
        return {}
    found: Roles = {} if len(prices) == 2 else {"close": prices[0], "volume": volume}
    if len(prices) > 1:
        found["bid"], found["ask"] = sorted(prices[-2:], key=lambda it: np.nanmean(columns[it]))
    return found


def _are_near(prices: Floats, others: Floats) -> bool:
    return bool(np.mean(np.abs(prices - others) < _NEAR * others) > 0.9)


def tick_seconds(label: str, timeframe: str | None) -> int:
    """Ticks first make bars of this length, which show the market's sessions as a file's do."""
    if timeframe is None:
        raise InputError(
            f"{label} holds single trades or quotes, not bars; "
            "make bars of them with --timeframe, like 1m"
        )
    return gcd(parse_timeframe(timeframe).seconds, 60)


def oldest_first(time: Times, file_of_row: Integers) -> Integers:
    """In a file with the newest first, the ticks of one instant are reversed too."""
    files = np.split(np.arange(len(time)), np.flatnonzero(np.diff(file_of_row)) + 1)
    rows = np.concatenate([it[:: -1 if time[it[0]] > time[it[-1]] else 1] for it in files])
    return rows[np.argsort(time[rows], kind="stable")]


def read_ticks(
    table: SourceTable, roles: Roles, rows: Integers
) -> tuple[Integers, dict[str, Floats]]:
    """Of these rows, which are in order of time, those that have a price, each as a flat bar."""
    close, volume, bid, ask = (
        read_numbers(table, name)[rows] if (name := roles.get(role)) else None
        for role in ("close", "volume", "bid", "ask")
    )
    columns = {} if volume is None else {"volume": volume}
    if bid is not None and ask is not None and roles.get(SPREAD_COLUMN, True):
        columns[SPREAD_COLUMN] = np.maximum(_standing(ask) - _standing(bid), 0.0)
    if close is None:
        assert bid is not None
        close, columns["volume"] = _standing(bid), np.ones(len(rows))
        table.warn(f"made bars of the bids in {shown(str(roles['bid']))}; the volume counts quotes")
    columns = dict.fromkeys(PRICE_COLUMNS, close) | columns
    if bid is None:
        return rows, columns
    priced = ~np.isnan(close) & (close != 0)
    return rows[priced], {name: values[priced] for name, values in columns.items()}


def _standing(quotes: Floats) -> Floats:
    """A feed may leave out the side that did not change."""
    empty = np.isnan(quotes) | (quotes == 0)
    return np.where(np.logical_and.accumulate(empty), np.nan, quotes[last_known(empty)])
