"""Bars that a vendor stamps with their closing time, moved to their opening time."""

import re

import numpy as np
import pyarrow as pa

from orchestrator.data.arrays import Times, is_text, sample
from orchestrator.data.days import ONE_DAY
from orchestrator.data.read.column_names import role_key
from orchestrator.data.read.numbers import read_numbers
from orchestrator.data.read.roles import Roles
from orchestrator.data.read.source_table import SourceTable
from orchestrator.data.timeframes import (
    DAY,
    WEEK,
    Timeframe,
    bar_seconds,
    evident_seconds,
    irregular_gap,
)
from orchestrator.text import name_key

_CLOSING_NAMES = ("closetime", "timeclose", "closingtime", "endtime", "timeperiodend")
_TRADESTATION = ({"up", "down"}, {"vol", "oi"})  # beside its columns Date and Time
_WITH_CLOCK = re.compile(r":|\d{9}|\d{8}\D\d|\d[- ]?[AP]M$")
_TELLING_ROWS = 200
_SECOND, _TICK = np.timedelta64(1, "s"), np.timedelta64(1, "us")


def are_closing_times(table: SourceTable, roles: Roles, local: Times, stamps: str | None) -> bool:
    """As `--stamps` says, or else as the file shows, with a warning. A day's date is neither.

    `local` are the times on the file's own clock.
    """
    if stamps == "open":
        return False
    are_dates = not roles["clock"] and _are_dates(table[str(roles["time"])])
    if are_dates and evident_seconds(local) < WEEK:
        return False
    if stamps is None and (reason := _why_closing(table, roles, local)):
        table.warn(f"moved each time to its bar's opening, as {reason}; if not, give --stamps open")
        return True
    return stamps == "close"


def _are_dates(column: pa.ChunkedArray) -> bool:
    if pa.types.is_timestamp(column.type):
        return False
    return not any(map(_WITH_CLOCK.search, sample(column, 5)))


def _why_closing(table: SourceTable, roles: Roles, time: Times) -> str | None:
    name, keys = str(roles["time"]), set(map(name_key, table.headers))
    if role_key(name) in _CLOSING_NAMES:
        return "the only times are closing times"
    if roles["clock"] and {"date", "time"} <= keys and any(it <= keys for it in _TRADESTATION):
        return "TradeStation writes closing times"
    if name_key(name) == "time" and "adjustflag" in keys:
        return "baostock writes closing times"
    if _is_ninjatrader(table, name):
        return "NinjaTrader writes closing times"
    if len(time) > 2 and _end_minutes(time):
        return "they all end a minute"
    return _why_last_sessions(time)


def _why_last_sessions(local: Times) -> str | None:
    """Stooq and Alpha Vantage, among others, date a week or a month by its last session."""
    top = local[:_TELLING_ROWS]
    dates = top.astype("datetime64[D]")
    step = evident_seconds(top) if np.all(dates == top) else 0
    # Weeks that open on Fridays would never slip back to the eve of a holiday.
    thursdays, fridays = (np.is_busday(dates, day).mean() for day in ("Thu", "Fri"))
    if step == WEEK and thursdays and fridays > 0.8:
        return "the weeks are dated by their last days"
    next_months = (dates.astype("datetime64[M]") + 1).astype("datetime64[D]")
    if step >= 28 * DAY and np.mean(next_months - dates <= 4 * ONE_DAY) > 0.8:
        return "the months are dated by their last days"
    return None


def tradestation_volumes(table: SourceTable, roles: Roles) -> list[str]:
    """Its bars within a day have the volume in two columns: on upticks, and on downticks."""
    names = {name_key(name): name for name in table.names}
    is_its = roles["clock"] and {"date", "time", "up", "down"} <= names.keys()
    return [names["up"], names["down"]] if is_its else []


def _is_ninjatrader(table: SourceTable, time: str) -> bool:
    """HistData has the same layout with opening times, but its volume is always 0."""
    if re.search(r"\.(?:Last|Bid|Ask)\.txt$", table.files[0]):
        return True
    filled = [] if table.has_header else [it for it in table.names if sample(table[it], 5)]
    if len(filled) != 6:
        return False
    cells = sample(table[time], 5) if is_text(table[time]) else []
    fits = bool(cells) and all(re.fullmatch(r"\d{8} \d{6}", cell) for cell in cells)
    return fits and bool(np.any(read_numbers(table, filled[-1]) > 0))


def _end_minutes(time: Times) -> bool:
    return bool(np.all(time - time.astype("datetime64[m]") >= 59 * _SECOND))


def opening_times(table: SourceTable, closing: Times, local: Times) -> Times:
    """`local` are the same times on the file's own clock. Its files may differ in bar length."""
    known = ~np.isnat(closing)
    steps = np.full(len(closing), bar_seconds(np.unique(closing[known])))
    for rows in np.split(np.arange(len(closing)), np.flatnonzero(np.diff(table.file_of_row)) + 1):
        steps[rows] = evident_seconds(closing[rows]) or steps[rows]
    opening = closing.copy()
    for step in np.unique(steps[known & (steps > 0)]).tolist():
        rows = np.flatnonzero(known & (steps == step))
        if step < DAY:
            opening[rows] = _within_the_day(closing[rows], step)
        else:
            opening[rows] += _first_midnights(local[rows], step) - local[rows]
    return opening


def _within_the_day(closing: Times, step: float) -> Times:
    """No bar opens before the last has closed, as a session's last one may be short."""
    ends, places = np.unique(closing, return_inverse=True)
    if step >= 1:  # A bar's last instant, such as 09:59:59.999, stands for its end.
        ends = (ends + _SECOND - _TICK).astype("datetime64[s]").astype("datetime64[us]")
        ends += _SECOND * _end_minutes(ends)
    gap = irregular_gap(ends, step)
    starts = ends - np.timedelta64(round((gap or step) * 10**6), "us")
    starts[1:] = ends[:-1] if gap else np.maximum(starts[1:], ends[:-1])
    return np.asarray(starts[places])


def _first_midnights(closing: Times, step: float) -> Times:
    last_day = (closing - _TICK).astype("datetime64[D]").astype("datetime64[us]")
    if step != WEEK and step < 28 * DAY:
        return np.asarray(last_day - (round(step / DAY) - 1) * ONE_DAY)
    months = round(step / (30.4 * DAY))
    timeframe = Timeframe(30 * DAY * months or WEEK, months)
    # Among last sessions' dates, a Monday is a week just begun, and not the end of the one before.
    are_ends = np.mean(timeframe.start_of(closing) == closing) > 0.5
    return timeframe.start_of(last_day if are_ends else closing)
