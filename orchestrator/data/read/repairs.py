"""Rows as they stand into bars that can be traded. Every change is counted in a warning."""

from dataclasses import replace

import numpy as np

from orchestrator.data.arrays import Mask
from orchestrator.data.bars import PRICE_COLUMNS, SPREAD_COLUMN, Bars
from orchestrator.data.read.extraction import Rows
from orchestrator.data.read.source_table import NoDataError
from orchestrator.data.read.ticks import oldest_first
from orchestrator.data.timeframes import bar_seconds, format_time
from orchestrator.errors import InputError
from orchestrator.text import counted
from orchestrator.units import format_number


def clean(rows: Rows, symbol: str, are_ticks: bool = False) -> Bars:
    """Ticks are in their order already."""
    warnings: list[str] = []
    rows = _drop_empty(rows, warnings)
    _check_prices(rows)
    rows = _merged(rows) if are_ticks else _in_order(_with_trades_merged(rows), warnings)
    columns = dict(rows.columns)
    open_, high, low, close = (columns.pop(name) for name in PRICE_COLUMNS)
    highest = np.maximum(np.maximum(open_, close), high)
    lowest = np.minimum(np.minimum(open_, close), low)
    widened = (highest != high) | (lowest != low)
    _warn(
        warnings, rows, widened, "widened the high or low of {} to hold the open and close", "bar"
    )
    if np.count_nonzero(widened) > max(len(rows) / 2, 10):
        warnings.append("most bars were widened: are the columns right? If not, give --columns")
    volume = columns.pop("volume", None)
    if volume is not None:
        empty = np.isnan(volume)
        if not empty.all():
            _warn(warnings, rows, empty, "took an empty volume for 0 in {}", "bar")
        volume = None if empty.all() else np.where(empty, 0.0, volume)
    return Bars(symbol, rows.time, open_, highest, lowest, close, volume, columns, tuple(warnings))


def _warn(warnings: list[str], rows: Rows, which: Mask, text: str, noun: str = "row") -> None:
    if count := int(np.count_nonzero(which)):
        first = f"{'first ' if count > 1 else ''}at {rows.where(int(which.argmax()))}"
        warnings.append(f"{text.format(counted(count, noun))} ({first})")


def _drop_empty(rows: Rows, warnings: list[str]) -> Rows:
    priceless = np.any([np.isnan(rows.columns[name]) for name in PRICE_COLUMNS], axis=0)
    timeless = np.isnat(rows.time) & ~priceless
    if (priceless | timeless).all():
        raise NoDataError(f"{rows.files[0]} has no row with a time and all four prices")
    _warn(warnings, rows, priceless, "dropped {} without prices")
    _warn(warnings, rows, timeless, "dropped {} without a time")
    return rows[~(priceless | timeless)]


def _check_prices(rows: Rows) -> None:
    wrong = {name: rows.columns[name] <= 0 for name in PRICE_COLUMNS}
    if "volume" in rows.columns:
        wrong["volume"] = rows.columns["volume"] < 0
    if firsts := {name: int(which.argmax()) for name, which in wrong.items() if which.any()}:
        name, row = min(firsts.items(), key=lambda item: item[1])
        rule = "cannot be negative" if name == "volume" else "must be positive"
        raise InputError(
            f"{rows.where(row)}: the {name} is {format_number(rows.columns[name][row])} but "
            f"{rule}; correct or remove the row, or pass it by with --start or --end"
        )
    crossed = rows.columns["high"] < rows.columns["low"]
    if np.count_nonzero(crossed) > max(len(rows) / 4, 1):
        raise InputError(
            f"{rows.where(int(crossed.argmax()))}: the high is below the low, as in "
            f"{np.count_nonzero(crossed):,} rows in all; say which column is which with --columns"
        )


def _with_trades_merged(rows: Rows) -> Rows:
    """Single trades that share a second make one bar, so that each of them counts."""
    close = rows.columns["close"]
    are_single = all(np.array_equal(rows.columns[name], close) for name in PRICE_COLUMNS)
    if not are_single or len(rows.files) > len(np.unique(rows.time.astype("datetime64[D]"))):
        return rows
    time = np.unique(rows.time)
    if len(time) == len(rows) or not 0 < bar_seconds(time) < 60:
        return rows
    return _merged(rows[oldest_first(rows.time, rows.file_of_row)])


def _merged(rows: Rows) -> Rows:
    """One bar of the single prices that have one time. They are in order."""
    firsts = np.flatnonzero(np.append(True, rows.time[1:] != rows.time[:-1]))
    merged = rows[np.append(firsts[1:], len(rows)) - 1]
    prices, columns = rows.columns["close"], dict(merged.columns)
    columns["open"] = prices[firsts]
    columns["high"], columns["low"] = (
        it.reduceat(prices, firsts) for it in (np.maximum, np.minimum)
    )
    if "volume" in columns:
        columns["volume"] = np.add.reduceat(np.nan_to_num(rows.columns["volume"]), firsts)
    if SPREAD_COLUMN in columns:
        spreads = rows.columns[SPREAD_COLUMN]
        sums, counts = (
            np.add.reduceat(it, firsts) for it in (np.nan_to_num(spreads), spreads >= 0)
        )
        columns[SPREAD_COLUMN] = sums / np.where(counts, counts, np.nan)
    return replace(merged, columns=columns)


def _in_order(rows: Rows, warnings: list[str]) -> Rows:
    """Oldest first. A repeated time keeps the row that stands last in the files."""
    if np.all(rows.time[1:] > rows.time[:-1]):
        return rows
    rows = rows[np.argsort(rows.time, kind="stable")]
    replaced = np.append(rows.time[1:] == rows.time[:-1], False)
    _check_repeats(rows, replaced)
    _warn(warnings, rows, replaced, "dropped {} with a repeated time, keeping the last")
    return rows[~replaced]


def _check_repeats(rows: Rows, replaced: Mask) -> None:
    """Many different bars at the same times mean several markets, or a lost time of day."""
    close, opens = rows.columns["close"], rows.columns["open"]
    # A bar that was written again while it grew keeps its open.
    differs = replaced & (close != np.roll(close, -1)) & (opens != np.roll(opens, -1))
    across = differs & (rows.file_of_row != np.roll(rows.file_of_row, -1))
    _check_longer_bars(rows, replaced)
    count, between_files = np.count_nonzero(differs), np.count_nonzero(across)
    smallest_file = np.unique(rows.file_of_row, return_counts=True)[1].min()
    if count >= max(10, 0.4 * len(rows)) or between_files >= max(
        10, len(rows.files), smallest_file / 4
    ):
        row = int(differs.argmax())
        raise InputError(
            f"{rows.where(row)} and {rows.where(row + 1)} are different bars at "
            f"{format_time(rows.time[row])}, one of {count:,} such pairs; give one market and "
            "timeframe, or name the symbol or the time with --columns and choose with --symbol"
        )


def _check_longer_bars(rows: Rows, replaced: Mask) -> None:
    """A repeat that closes where the bar before the next repeat closes is a longer bar."""
    close = rows.columns["close"]
    repeats = np.flatnonzero(replaced)
    first, ends = repeats[:-1], repeats[1:] - 1
    telling = (ends > first + 1) & (close[first] != close[first + 1])
    longer = telling & ((close[first] == close[ends]) | (close[first + 1] == close[ends]))
    if np.count_nonzero(longer) >= max(3, 0.8 * np.count_nonzero(telling)):
        row = int(first[longer.argmax()])
        raise InputError(
            f"{rows.where(row)} and {rows.where(row + 1)} are bars of different lengths at "
            f"{format_time(rows.time[row])}; keep each timeframe in a file of its own"
        )
