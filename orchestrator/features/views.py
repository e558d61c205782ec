"""Other bars than a market's own, and which of them is the latest known as each own bar closes."""

from typing import NamedTuple

import numpy as np

from orchestrator.data.arrays import Integers, Times
from orchestrator.data.bars import Bars, Floats
from orchestrator.data.resampling import by_trading_day, merge_bars, misfit
from orchestrator.data.timeframes import DAY, Timeframe, bar_seconds


class TimedBars(NamedTuple):
    """Bars and how long each lasts, which is the same with or without the later ones."""

    bars: Bars
    seconds: float
    months: int = 0

    @classmethod
    def of(cls, bars: Bars) -> "TimedBars":
        seconds = bar_seconds(bars.time)
        months = round(seconds / (30.4 * DAY))
        is_monthly = months and 28 * months <= seconds / DAY <= 31 * months
        return cls(bars, seconds, months if is_monthly else 0)

    def closings(self, time: Times) -> Times:
        if self.months:
            return Timeframe(30 * DAY * self.months, self.months).end_of(time)
        return time + np.timedelta64(round(self.seconds * 10**6), "us")

    def lasts(self, timeframe: Timeframe) -> bool:
        if self.months or timeframe.months:
            return self.months == timeframe.months
        return self.seconds == timeframe.seconds

    @property
    def nbytes(self) -> int:
        return 8 * len(self.bars) * (1 + len(self.bars.columns))


class View(NamedTuple):
    market: TimedBars
    benchmark: TimedBars | None
    known: Integers  # at each own bar's close, how many of the market's bars are complete
    nbytes: int

    def spread(self, values: Floats) -> Floats:
        """From a value for each bar of the view, the latest for each own bar."""
        latest: Floats = np.append(np.nan, values)[self.known]
        return latest


def benchmark_view(own: TimedBars, benchmark: TimedBars) -> View:
    closings = benchmark.closings(benchmark.bars.time)
    known = np.searchsorted(closings, own.closings(own.bars.time), "right")
    return View(benchmark, benchmark, known, known.nbytes)


def slower_view(own: TimedBars, benchmark: TimedBars | None, timeframe: Timeframe) -> View:
    time = _stamps(own)
    closings = own.closings(time)
    # A bar that opens before the last has closed can't join a longer bar which that one completed.
    opening = timeframe.start_of(np.maximum(time, np.append(time[:1], closings[:-1])))
    slower = TimedBars(merge_bars(own.bars, opening), timeframe.seconds, timeframe.months)
    known = np.searchsorted(timeframe.end_of(slower.bars.time), closings, "right")
    size = known.nbytes + slower.nbytes
    if benchmark and not benchmark.lasts(timeframe) and not misfit(benchmark.seconds, timeframe):
        benchmark = slower._replace(bars=_slower_benchmark(own, benchmark, timeframe))
        size += benchmark.nbytes
    return View(slower, benchmark, known, size)


def _slower_benchmark(own: TimedBars, benchmark: TimedBars, timeframe: Timeframe) -> Bars:
    """A bar that is still open when the market's own longer bar is complete goes to the next."""
    opening = timeframe.start_of(_stamps(benchmark))
    ends = timeframe.end_of(opening)
    completing = np.searchsorted(own.closings(_stamps(own)), ends)
    read_at = own.closings(own.bars.time[np.minimum(completing, len(own.bars) - 1)])
    is_late = (completing < len(own.bars)) & (benchmark.closings(benchmark.bars.time) > read_at)
    return merge_bars(benchmark.bars, np.maximum.accumulate(np.where(is_late, ends, opening)))


def _stamps(timed: TimedBars) -> Times:
    return by_trading_day(timed.bars.time) if timed.seconds >= DAY else timed.bars.time
