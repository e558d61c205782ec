"""What a trader should know about a series before trusting a backtest on it."""

import numpy as np

from orchestrator.data.arrays import Integers, Times
from orchestrator.data.bars import Bars
from orchestrator.data.read.column_names import counted
from orchestrator.data.timeframes import DAY, HOUR, bar_seconds, format_span, format_time
from orchestrator.units import format_number

_SPLIT_JUMP = 1.4  # a little short of three for two


def find_anomalies(bars: Bars) -> list[str]:
    return [*_gaps(bars.time), *_jumps(bars)]


def _gaps(time: Times) -> list[str]:
    step = bar_seconds(time)
    spans = np.diff(time) / np.timedelta64(1, "s")
    before = np.flatnonzero(spans > 1.5 * step)
    if len(before) and step == DAY:
        before = _beyond_weekends(time, before)
    elif len(before) and step < DAY:
        before = _beyond_closing_hours(time, before)
    if not len(before):
        return []
    longest = before[spans[before].argmax()]
    return [
        f"{counted(len(before), 'gap')} in the {format_span(step)} bars, not filled in; "
        f"the longest is from {format_time(time[longest])} to {format_time(time[longest + 1])}"
    ]


def _beyond_weekends(time: Times, before: Integers) -> Integers:
    for stamps in (time, time + np.timedelta64(13, "h")):  # a local midnight may fall on the eve
        days = stamps.astype("datetime64[D]")
        if np.is_busday(days).all():
            return before[np.busday_count(days[before], days[before + 1]) > 1]
    return before


def _beyond_closing_hours(time: Times, before: Integers) -> Integers:
    """A long pause that recurs at the same times of day is the market's night or weekend."""
    ends = time[np.stack([before, before + 1], axis=1)]
    clocks = (ends - ends.astype("datetime64[D]")).astype(np.int64)
    _, kind, counts = np.unique(clocks, axis=0, return_inverse=True, return_counts=True)
    spans = (ends[:, 1] - ends[:, 0]) / np.timedelta64(1, "s")
    recurs = counts[kind.ravel()] >= max(3, len(before) // 200)
    closed = recurs & (spans > 6 * HOUR) & (spans < 3 * DAY)
    return np.extract(~closed, before)


def _jumps(bars: Bars) -> list[str]:
    moves = np.log(bars.open[1:]) - np.log(bars.close[:-1])
    jumps = np.flatnonzero(np.abs(moves) > np.log(_SPLIT_JUMP))
    if not len(jumps):
        return []
    bar = int(jumps[np.abs(moves[jumps]).argmax()]) + 1
    prices = f"from {format_number(bars.close[bar - 1])} to {format_number(bars.open[bar])}"
    return [
        f"{counted(len(jumps), 'jump')} between bars like an unadjusted split, which a backtest "
        f"takes for real; the largest is {prices} on {format_time(bars.time[bar])}"
    ]
