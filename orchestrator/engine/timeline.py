"""The steps of several markets' one curve: one for each bar's length, whatever their clocks.

A step is named by its earliest timestamp, and holds every bar up to the next step's. Were markets
that move together given a step each, their curve would look smoother than it is.
"""

from collections.abc import Sequence

import numpy as np

from orchestrator.data.arrays import Integers, Times
from orchestrator.data.bars import YEAR, Bars, Floats
from orchestrator.data.days import TradingDay
from orchestrator.data.timeframes import DAY, bar_seconds


def step_starts(markets: Sequence[Bars], stamps: Times) -> Times:
    """`stamps` are the markets' distinct timestamps. No market has two bars in one step."""
    longest = max(markets, key=len)
    if len(longest) == len(stamps) or len(longest) < 2:
        return stamps
    periods = _periods(markets, stamps, bar_seconds(longest.time))
    starts: Times = stamps[np.append(True, np.diff(periods) > 0)]
    if len(starts) == len(stamps):
        return stamps
    repeats = [own.time[1:][np.diff(steps_of(starts, own.time)) == 0] for own in markets]
    return np.unique(np.concatenate([starts, *repeats]))


def steps_of(starts: Times, stamps: Times) -> Integers:
    return np.searchsorted(starts, stamps, "right") - 1


def carried(starts: Times, stamps: Times, values: Floats, before: float) -> Floats:
    """A market's values at each step, each standing until the next."""
    if len(stamps) == len(starts):
        return values
    lengths = np.diff(steps_of(starts, stamps), prepend=0, append=len(starts))
    return np.repeat(np.append(before, values), lengths)


def equal_parts(name: str, starts: Times, markets: Sequence[Bars]) -> Bars:
    """Each part is bought at its market's first open, and is cash before that and after its end."""
    close = sum(carried(starts, bars.time, bars.close / bars.open[0], 1.0) for bars in markets)
    close = 100 * np.asarray(close) / len(markets)
    opens = np.append(100.0, close[:-1])
    high, low = np.maximum(opens, close), np.minimum(opens, close)
    synthetic = any(bars.synthetic for bars in markets)
    return Bars(name, starts, opens, high, low, close, synthetic=synthetic, day=first_day(markets))


def first_day(markets: Sequence[Bars]) -> TradingDay:
    """The one that opens first, which gives each of their steps its date."""
    date = np.array([min(bars.time[0] for bars in markets)], "datetime64[D]")
    return min({bars.day: None for bars in markets}, key=lambda day: day.opening(date)[0])


def steps_a_year(starts: Times) -> float:
    return (len(starts) - 1) / float((starts[-1] - starts[0]) / YEAR) if len(starts) > 1 else 0.0


def _periods(markets: Sequence[Bars], stamps: Times, seconds: float) -> Integers:
    """A number for each stamp, the same for those of one period."""
    if seconds >= 28 * DAY:
        months = _own_dates(markets, stamps).astype("datetime64[M]").astype(np.int64)
        return np.asarray(months // round(seconds / (30.4 * DAY)))
    if seconds == DAY:
        return _own_dates(markets, stamps).astype(np.int64)
    # Periods part where no market opens a bar for longest, so those that overlap most share one.
    length, moments = max(1, round(1e6 * seconds)), stamps.astype(np.int64)
    phases = np.unique(moments % length)
    first = phases[np.diff(phases, prepend=phases[-1] - length).argmax()]
    periods: Integers = (moments - first) // length
    return periods


def _own_dates(markets: Sequence[Bars], stamps: Times) -> Times:
    """They never fall: a bar stamped after another market's next day has opened joins that day."""
    dates = np.empty(len(stamps), "datetime64[D]")
    for bars in markets:
        dates[stamps.searchsorted(bars.time)] = bars.dates
    return np.maximum.accumulate(dates)
