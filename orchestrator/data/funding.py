"""Funding rates laid out for the backtester, which reads one bar's rate for each instant due."""

from dataclasses import replace

import numpy as np

from orchestrator.data.arrays import Mask, Times
from orchestrator.data.bars import Bars, Floats
from orchestrator.data.timeframes import bar_seconds, format_time
from orchestrator.errors import InputError

FUNDING_COLUMN = "funding_rate"
# Beside the rates, where their cells alone would not show how often they fall due.
HOURS_COLUMN = "funding_interval_hours"
INTERVALS = {"1h": 1, "2h": 2, "4h": 4, "8h": 8}  # counted from 00:00 UTC
USUAL_HOURS = 8
_EPOCH = np.datetime64(0, "us")


def instants_due(time: Times, hours: int = USUAL_HOURS) -> Floats:
    """How many instants each bar is the first at or after."""
    before = time[:1] - np.timedelta64(1, "us")
    passed = (np.concatenate([before, time]) - _EPOCH) // np.timedelta64(hours, "h")
    return np.diff(passed).astype(np.float64)


def schedule(bars: Bars, interval: str | None = None) -> tuple[int, Floats]:
    """The hours between payments, and how many times each bar's rate is paid."""
    if interval is not None:
        hours = INTERVALS[interval]
    elif FUNDING_COLUMN not in bars.extras:
        hours = USUAL_HOURS
    elif (stated := bars.extras.get(HOURS_COLUMN)) is not None and _is_stated(stated):
        hours = int(stated[0])
    else:
        filled = ~np.isnan(bars.extras[FUNDING_COLUMN])
        hours = _common_hours(bars.time[filled])
        passed_over = filled & (instants_due(bars.time) == 0)
        if hours and hours * 3600 > bar_seconds(bars.time) and passed_over.any():
            return hours, filled.astype(np.float64)
        hours = USUAL_HOURS
    return hours, instants_due(bars.time, hours)


def _is_stated(hours: Floats) -> bool:
    return bool(hours[0] in INTERVALS.values() and np.all(hours == hours[0]))


def _common_hours(time: Times) -> int:
    """The longest interval among whose instants all these times are; 0 if there is none."""
    fits = (h for h in (8, 4, 2, 1) if not np.any((time - _EPOCH) % np.timedelta64(h, "h")))
    return next(fits, 0)


def payments(bars: Bars, interval: str | None = None) -> tuple[Times, Floats]:
    """The instants that the column is read for, and the rate read for each."""
    hours, counts = schedule(bars, interval)
    rows = np.repeat(np.arange(len(bars)), counts.astype(np.int64))
    later = np.cumsum(counts).astype(np.int64)[rows] - 1 - np.arange(len(rows))
    period = np.timedelta64(hours, "h")
    instants = _EPOCH + ((bars.time[rows] - _EPOCH) // period - later) * period
    rates = bars.extras[FUNDING_COLUMN][rows]
    return instants[~np.isnan(rates)], rates[~np.isnan(rates)]


def with_payments(bars: Bars, paid_at: Times, rates: Floats, hours: int | None = None) -> Bars:
    """Bars that charge these payments, each at the first bar at or after it.

    A bar that answers for several instants holds their mean, so the sum charged is kept. Bars
    with no payment are NaN, and none holds a rate that was paid after it opened.
    """
    hours = hours or _common_hours(paid_at) or 1
    period = np.timedelta64(hours, "h")
    due = _EPOCH - (_EPOCH - paid_at) // period * period
    rows = np.searchsorted(bars.time, due)
    counted = (due >= bars.time[0]) & (rows < len(bars)) & ~np.isnan(rates)
    totals = np.bincount(rows[counted], rates[counted], len(bars))
    paid = np.bincount(rows[counted], minlength=len(bars)) > 0
    counts = instants_due(bars.time, hours)
    extras = {name: values for name, values in bars.extras.items() if name != HOURS_COLUMN}
    extras[FUNDING_COLUMN] = np.where(paid, totals / np.maximum(counts, 1), np.nan)
    if np.any(schedule(replace(bars, extras=extras))[1][paid] != counts[paid]):
        extras[HOURS_COLUMN] = np.full(len(bars), float(hours))
    return replace(bars, extras=extras)


def with_same_payments(fewer: Bars, bars: Bars, interval: str | None) -> Bars:
    """Fewer bars, on which a position pays the same rates as on all of them."""
    hours = schedule(bars, interval)[0]
    funded = with_payments(fewer, *payments(bars, interval), hours)
    if hours != USUAL_HOURS:
        return funded
    # A column that is filled throughout stays so, for the rules that read it.
    charged, latest = funded.extras[FUNDING_COLUMN], fewer.extras[FUNDING_COLUMN]
    rates = np.where(instants_due(fewer.time) > 0, charged, latest)
    return replace(funded, extras={**funded.extras, FUNDING_COLUMN: rates})


def paid_every_8_hours(bars: Bars) -> Bars:
    """As the first release read any column, and as its runs must go on reading theirs."""
    if schedule(bars)[0] == USUAL_HOURS:
        return bars
    return replace(bars, extras={**bars.extras, HOURS_COLUMN: np.full(len(bars), 8.0)})


def unfunded(bars: Bars, hours: int = USUAL_HOURS) -> list[str]:
    """A warning, if a longer stretch than this has no rate."""
    unknown = np.isnan(bars.extras[FUNDING_COLUMN])
    known = np.concatenate([bars.time[:1], bars.time[~unknown], bars.time[-1:]])
    passed = np.diff(np.searchsorted(bars.time, known))
    spans = np.where(passed > 1, np.diff(known), np.timedelta64(0, "D"))
    if spans.max() <= np.timedelta64(hours, "h"):
        return []
    since, until = known[spans.argmax() :][:2]
    return [
        f"there is no funding rate between {format_time(since)} and {format_time(until)}, "
        "so a backtest charges none there"
    ]


def with_evident_interval(bars: Bars, is_charged: bool) -> Bars:
    """A full column that changes every 4 hours, say, is paid so. Others are ambiguous."""
    unread = _unread(bars, None)
    if not unread.any():
        return bars
    changes = np.flatnonzero(np.diff(np.nan_to_num(bars.extras[FUNDING_COLUMN]))) + 1
    # An exchange may have changed the interval partway, which a full column does not show.
    is_steady = max(np.diff(np.flatnonzero(unread[changes]), prepend=-1, append=len(changes))) < 20
    step = bar_seconds(bars.time)
    for interval, hours in reversed(INTERVALS.items()):
        if is_steady and step < hours * 3600 and not _unread(bars, interval).any():
            extras = {**bars.extras, HOURS_COLUMN: np.full(len(bars), float(hours))}
            warning = f"took {FUNDING_COLUMN} to be paid every {interval}, as it changes that often"
            return replace(bars, extras=extras, warnings=(*bars.warnings, warning))
    doubt = (
        f"{FUNDING_COLUMN} changes between the usual payments (first on "
        f"{format_time(bars.time[unread.argmax()])}), so it may be paid more often, or be a "
        "forecast; a backtest needs --funding-interval 1h, 2h, 4h or 8h"
    )
    if is_charged:
        raise InputError(f"{bars.symbol}: {doubt}")
    return replace(bars, warnings=(*bars.warnings, doubt))


def unread_rates(bars: Bars, interval: str | None) -> list[str]:
    """A warning, if the column changes between the instants at which it is read."""
    if FUNDING_COLUMN not in bars.extras or not (unread := _unread(bars, interval)).any():
        return []
    return [
        f"{FUNDING_COLUMN} changes between the instants, {schedule(bars, interval)[0]} hours "
        f"apart, at which it is paid (first on {format_time(bars.time[unread.argmax()])}); if this "
        "market pays more often, give --funding-interval"
    ]


def _unread(bars: Bars, interval: str | None) -> Mask:
    counts = schedule(bars, interval)[1]
    rates = np.nan_to_num(bars.extras[FUNDING_COLUMN])
    read = np.flatnonzero(counts)
    if not len(read):
        return np.zeros(len(bars), bool)
    # A vendor may fill the bars between with the last rate, or with the next.
    after = np.searchsorted(read, np.arange(len(bars)))
    inside = (after > 0) & (after < len(read))
    last, following = (rates[read[np.clip(after - back, 0, len(read) - 1)]] for back in (1, 0))
    # Or with nothing; but one rate among zeros is a payment, however well it matches.
    alone = (rates != 0) & (np.roll(rates, 1) == 0) & (np.roll(rates, -1) == 0) & (counts == 0)
    return np.asarray(inside & (alone | ((rates != 0) & (rates != last) & (rates != following))))


def to_the_minute(time: Times) -> Times:
    """Some exchanges stamp a payment a few milliseconds late."""
    return (time + np.timedelta64(30, "s")).astype("datetime64[m]").astype("datetime64[us]")
