"""What a trader should know about a series before trusting a backtest on it."""

from collections.abc import Callable

import numpy as np

from orchestrator.data.arrays import Integers, Mask, Times
from orchestrator.data.bars import Bars, Floats
from orchestrator.data.timeframes import (
    DAY,
    HOUR,
    bar_seconds,
    describe_length,
    format_span,
    format_time,
    irregular_gap,
    on_the_clock,
)
from orchestrator.text import counted

_SPLIT_JUMP = 1.4  # a little short of three for two
_SPIKE_RANGES = 10  # usual bars' heights, by which a spike stands out
_HOLIDAY_WEEKDAYS = 3
_MOST_HOLIDAYS = 0.08  # of the weekdays; Japan has 0.06
_SHOWS_HOLIDAYS = np.timedelta64(60, "D")  # in less, a missing day is as likely a fault

Locate = Callable[[np.datetime64], str]


def find_anomalies(bars: Bars, locate: Locate | None = None) -> list[str]:
    """`locate` names the row that a bar came from."""
    step = bar_seconds(bars.time)
    of_times = _gaps(bars, step)
    if irregular_gap(bars.time, step):
        of_times = [
            f"the times are irregular, {describe_length(bars.time)}, so whatever counts bars "
            "spans no fixed time; --timeframe makes regular bars"
        ]
    return [*of_times, *_jumps(bars), *_spikes(bars, locate)]


def _gaps(bars: Bars, step: float) -> list[str]:
    time = bars.time
    spans = np.diff(time).view(np.int64)
    before = np.flatnonzero(spans > 1.5e6 * step)
    if len(before) and step == DAY:
        before = _beyond_closing_days(bars.dates, before, bars.day.weekdays)
    elif len(before) and step < DAY:
        before = _beyond_closing_hours(on_the_clock(time, step), before, bars.day.weekdays)
    if not len(before):
        return []
    longest = int(before[spans[before].argmax()])
    since, until = (format_time(bars.shown_time(bar)) for bar in (longest, longest + 1))
    return [
        f"{counted(len(before), 'gap')} in the {format_span(step)} bars, not filled in; "
        f"the longest is from {since} to {until}"
    ]


def _beyond_closing_days(days: Times, before: Integers, closes_at_weekends: bool) -> Integers:
    # An exchange may hold a rare session on a Saturday.
    if not closes_at_weekends and np.is_busday(days).mean() < 0.99:
        return before
    missed = np.busday_count(days[before] + np.timedelta64(1, "D"), days[before + 1])
    return np.extract((missed > 0) & ~_are_holidays(days, missed), before)


def _are_holidays(time: Times, missed: Integers) -> Mask:
    """Closures of a few weekdays, unless there are more of them than any exchange has."""
    short = missed <= _HOLIDAY_WEEKDAYS
    weekdays = np.busday_count(*time[[0, -1]].astype("datetime64[D]"))
    is_few = missed[short].sum() <= _MOST_HOLIDAYS * weekdays
    return short & bool(is_few and time[-1] - time[0] >= _SHOWS_HOLIDAYS)


def _beyond_closing_hours(time: Times, before: Integers, closes_at_weekends: bool) -> Integers:
    """A pause that recurs at the same times of day is a night, a weekend or a daily break."""
    ends = time[np.stack([before, before + 1], axis=1)]
    days = ends.astype("datetime64[D]")
    clocks = (ends - days).astype(np.int64)
    _, kind, counts = np.unique(clocks, axis=0, return_inverse=True, return_counts=True)
    counts = counts[kind.ravel()]
    spans = (ends[:, 1] - ends[:, 0]) / np.timedelta64(1, "s")
    is_long = (spans > 6 * HOUR) & (spans < 3 * DAY)
    # Daylight saving leaves the rarer clock a third of the days, and the week has five.
    is_daily = counts >= max(3, (time[-1] - time[0]) / np.timedelta64(6, "D"))
    recurs = (is_long & (counts >= max(3, len(before) // 200))) | (is_daily & (spans < DAY))
    # In a file of two sessions, its own ends show the closing hours.
    own_ends = (time[[-1, 0]] - time[[-1, 0]].astype("datetime64[D]")).astype(np.int64)
    recurs |= is_long & (spans < DAY) & (clocks == own_ends).all(axis=1)
    missed = np.maximum(np.busday_count(days[:, 0] + np.timedelta64(1, "D"), days[:, 1]), 0)
    # So is one that ends as they do: a weekend, or a holiday or early close.
    reopens = np.isin(clocks[:, 1], clocks[recurs, 1])
    weekend = (missed == 0) & (spans > DAY) & np.isin(clocks[:, 0], clocks[recurs, 0])
    closed = reopens & (weekend | _are_holidays(time, missed * reopens))
    closed |= closes_at_weekends & (missed == 0) & (np.abs(spans - 2 * DAY) <= 6 * HOUR)
    return np.extract(~(recurs | closed), before)


def jumps_beyond(bars: Bars, factor: float) -> Integers:
    """The bars that open further than that from the last close, up or down."""
    before, after = bars.close[:-1], bars.open[1:]
    return 1 + np.flatnonzero((after / factor > before) | (before / factor > after))


def _jumps(bars: Bars) -> list[str]:
    jumps = jumps_beyond(bars, _SPLIT_JUMP)
    if not len(jumps):
        return []
    bar = int(jumps[np.abs(np.log(bars.open[jumps]) - np.log(bars.close[jumps - 1])).argmax()])
    prices = f"from {bars.close[bar - 1]:.7g} to {bars.open[bar]:.7g}"
    return [
        f"{counted(len(jumps), 'jump')} between bars like an unadjusted split, which a backtest "
        f"takes for real; the largest is {prices} on {format_time(bars.shown_time(bar))}"
    ]


def beyond_neighbours(bars: Bars) -> list[Floats]:
    """By what factor each high, and each low, passes its own open and close and both neighbours."""
    ratios = []
    for extreme, farther in ((bars.high, np.maximum), (bars.low, np.minimum)):
        reach = farther(bars.open, bars.close)
        reach[1:] = farther(reach[1:], extreme[:-1])
        reach[:-1] = farther(reach[:-1], extreme[1:])
        ratios.append(extreme / reach if farther is np.maximum else reach / extreme)
    return ratios


def _spikes(bars: Bars, locate: Locate | None) -> list[str]:
    """Those that are too small to be cut back, as real crashes have made them too."""
    if not np.any(bars.high / _SPLIT_JUMP > bars.low):
        return []
    ratios = beyond_neighbours(bars)
    spikes = np.flatnonzero(np.maximum(*ratios) > _SPLIT_JUMP)
    if len(spikes):
        usual = np.median(np.log(bars.high) - np.log(bars.low))
        spikes = spikes[np.log(np.maximum(*ratios)[spikes]) > _SPIKE_RANGES * usual]
    if not len(spikes):
        return []
    bar = int(spikes[np.maximum(*ratios)[spikes].argmax()])
    name = "high" if ratios[0][bar] > ratios[1][bar] else "low"
    times = f"{ratios[0][bar]:.3g} times" if name == "high" else f"1/{ratios[1][bar]:.3g} of"
    place = f" ({locate(bars.time[bar])})" if locate else ""
    return [
        f"{counted(len(spikes), 'bar')} with a lone spike in the high or low, which can fill a "
        f"target or a stop; the largest is a {name} of {bars.columns[name][bar]:.7g}, {times} "
        f"its neighbours, on {format_time(bars.shown_time(bar))}{place}"
    ]
