"""Longer bars from shorter ones. A bar is stamped with its opening time and holds nothing later."""

import re
from dataclasses import replace
from datetime import UTC, tzinfo

import numpy as np
from numpy.typing import NDArray

from orchestrator.data.arrays import Integers, Times
from orchestrator.data.bars import SPREAD_COLUMN, Bars, Floats
from orchestrator.data.days import ONE_DAY, UTC_DAY, LocalTime, TradingDay
from orchestrator.data.funding import FUNDING_COLUMN, with_same_payments
from orchestrator.data.sessions import nearest_weekdays, usual_reopening
from orchestrator.data.timeframes import (
    DAY,
    Timeframe,
    bar_seconds,
    format_span,
    format_time,
    irregular_gap,
    on_the_clock,
)
from orchestrator.errors import InputError
from orchestrator.text import counted, name_key

_AMOUNT = re.compile(
    "volume|^vol$|tickvol|turnover|trades$|tradecount|^count$|^n$|transactions|dividend"
)
_NOT_AN_AMOUNT = re.compile(
    r"ma\d*$|ma[a-z]*vol|avg|average|mean|ratio|weighted|balance|change|yield"
)


def resample(
    bars: Bars,
    timeframe: Timeframe,
    day_start: LocalTime | None = None,
    zone: tzinfo = UTC,
    funding_interval: str | None = None,
    step: float | None = None,
) -> Bars:
    """Bars of a day or more follow the trading day, and shorter ones `day_start`, or else UTC.

    `zone` only serves to word advice. `step` is the bars' length in seconds, if it is known.
    """
    if step is None:
        step = bar_seconds(bars.time)
        if irregular_gap(bars.time, step):
            step = 0.0  # like single prices, which fit any timeframe
    if step == timeframe.seconds or _are_whole_months(bars.time, step, timeframe):
        return bars
    if problem := misfit(step, timeframe):
        raise InputError(f"--timeframe {timeframe}: {problem}")
    time, day, warnings = on_the_clock(bars.time, step), bars.day, list(bars.warnings)
    if step >= DAY:
        time, day = bars.dates.astype("datetime64[us]"), replace(day, opens=UTC_DAY.opens)
    elif day_start not in (None, day.opens):
        day = TradingDay(day_start or day.opens, weekdays=day.weekdays)
    if day_start is None and timeframe.seconds < DAY:
        opening = timeframe.start_of(time)
        if step and bars.asset_class != "crypto":
            warnings += _cut_sessions(time, step, timeframe, zone)
    else:
        opening = day.start_of(time, timeframe)
    if day_start and 0 < step < DAY and _are_mostly_split(time - opening, step):
        raise InputError(
            f"--day-starts {day_start} falls inside the {format_span(step)} bars; give a time at "
            "which one opens, and the market's --timezone"
        )
    longer = merge_bars(bars, opening, funding_interval)
    sizes = np.diff(np.searchsorted(opening, longer.time), append=len(bars))
    last = longer.time[-1:]
    end = day.end_of(last, timeframe) if timeframe.seconds >= DAY else timeframe.end_of(last)
    is_short = step > 0 and sizes[-1] < np.median(sizes)
    ends_partway = is_short and time[-1] + np.timedelta64(round(step), "s") < end[0]
    longer = replace(longer, day=day, ends_partway=bool(ends_partway))
    warnings += _partial_ends(longer, sizes, timeframe) if step else []
    return replace(longer, warnings=tuple(warnings))


def _are_whole_months(time: Times, step: float, timeframe: Timeframe) -> bool:
    """Whether these are its bars already, each opening on its month's first day or on the eve."""
    if not timeframe.months or round(step / (30.4 * DAY)) != timeframe.months:
        return False
    return bool(np.all(np.abs(timeframe.start_of(time + ONE_DAY) - time) < ONE_DAY))


def _are_mostly_split(since_opening: NDArray[np.timedelta64], step: float) -> bool:
    return bool(np.mean(since_opening / np.timedelta64(1, "s") % step > 0) > 0.5)


def _cut_sessions(time: Times, step: float, timeframe: Timeframe, zone: tzinfo) -> list[str]:
    found = usual_reopening(time, step, zone)
    if found is None or np.mean(timeframe.start_of(found.bars) == found.bars) > 0.5:
        return []
    opens = LocalTime(found.minutes, zone)
    advice = "with the market's --timezone" if zone == UTC else str(opens).split()[0]
    return [
        f"{timeframe} bars aligned to UTC cut across the sessions, which open at {opens}; "
        f"give --day-starts {advice}"
    ]


def merge_bars(bars: Bars, opening: Times, funding_interval: str | None = None) -> Bars:
    """One bar of all those that have the same time in `opening`, which never falls."""
    starts = np.flatnonzero(np.append(True, opening[1:] != opening[:-1]))
    ends = np.append(starts[1:], len(bars))
    time = opening[starts]
    longer = replace(
        bars,
        time=time,
        open=bars.open[starts],
        high=np.maximum.reduceat(bars.high, starts),
        low=np.minimum.reduceat(bars.low, starts),
        close=bars.close[ends - 1],
        volume=None if bars.volume is None else np.add.reduceat(bars.volume, starts),
        extras={name: _extra(bars, name, starts) for name in bars.extras},
    )
    if FUNDING_COLUMN in bars.extras:
        return with_same_payments(longer, bars, funding_interval)
    return longer


def without_weekend_stubs(bars: Bars) -> Bars:
    """Each joins the daily bar of its session, where the market's days are weekdays."""
    if not bars.day.weekdays or bar_seconds(bars.time) != DAY:
        return bars
    dates = bars.dates
    sessions = nearest_weekdays(dates)
    if not (count := int(np.sum(sessions != dates))):
        return bars
    own = np.minimum(dates.searchsorted(sessions), len(bars) - 1)
    merged = merge_bars(bars, bars.time[own] + (sessions - dates[own]))
    warning = (
        f"joined {counted(count, 'bar')} of a weekend's few hours to the session that each is part "
        f"of (first on {dates[sessions != dates][0]})"
    )
    ends_partway = bool(sessions[-1] > dates[-1])
    return replace(merged, ends_partway=ends_partway, warnings=(*bars.warnings, warning))


def misfit(step: float, timeframe: Timeframe) -> str | None:
    """Why bars of `step` seconds can't be merged into this timeframe, if they can't."""
    bars = f"the bars are {format_span(step)}"
    monthly = bool(timeframe.months) and step >= 28 * DAY
    if timeframe.seconds < step * (0.95 if monthly else 1):
        return f"{bars}, and cannot be made shorter"
    if (
        step
        and not monthly
        and (DAY if timeframe.months else timeframe.seconds) * 10**6 % round(step * 10**6)
    ):
        return f"{bars}, which don't add up to it; take a multiple"
    return None


def _extra(bars: Bars, name: str, starts: Integers) -> Floats:
    """Amounts add up, and the spread is the mean. Anything else is its value at the close."""
    values = bars.extras[name]
    known = ~np.isnan(values)
    if name == SPREAD_COLUMN and known.all():
        return np.asarray(np.add.reduceat(values, starts) / np.diff(starts, append=len(values)))
    last = np.maximum.reduceat(np.where(known, np.arange(len(values)), -1), starts)
    key = name_key(name)
    if _AMOUNT.search(key) and not _NOT_AN_AMOUNT.search(key):
        return np.where(last < 0, np.nan, np.add.reduceat(np.where(known, values, 0.0), starts))
    return np.where(last < 0, np.nan, values[last])


def _partial_ends(bars: Bars, sizes: Integers, timeframe: Timeframe) -> list[str]:
    # Months differ in length by themselves.
    usual = np.median(sizes) * (0.85 if timeframe.months else 1)
    return [
        f"the {end} {timeframe} bar, {format_time(bars.shown_time(at))}, is incomplete: "
        f"it holds {sizes[at]:,} of the usual {np.median(sizes):,.0f} bars"
        for end, at in (("first", 0), ("last", -1))
        if sizes[at] < usual
    ]
