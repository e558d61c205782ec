"""Other bars than a market's own, and which of them is the latest known as each own bar closes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orchestrator.data.arrays import Integers, Times
from orchestrator.data.bars import Bars, Floats
from orchestrator.data.days import ONE_DAY, TradingDay
from orchestrator.data.resampling import merge_bars, misfit
from orchestrator.data.timeframes import DAY, WEEK, Timeframe, bar_seconds


class TimedBars(NamedTuple):
    """Bars and how long each lasts, which is the same with or without the later ones."""

    bars: Bars
    seconds: float
    months: int = 0
    of_sessions: bool = False  # They were merged here, and each ends with its last session.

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

    @property
    def known_at(self) -> Times:
        if self.of_sessions or (self.bars.day.weekdays and self.seconds >= WEEK):
            return self.bars.day.end_of(self.bars.time, Timeframe(round(self.seconds), self.months))
        return self.closings(self.bars.time)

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
    known = np.searchsorted(benchmark.known_at, own.known_at, "right")
    return View(benchmark, benchmark, known, known.nbytes)


def slower_view(own: TimedBars, benchmark: TimedBars | None, timeframe: Timeframe) -> View:
    periods = _Periods(timeframe, own.bars.day)
    time, closings = periods.places_of(own)
    # A bar that opens before the last has closed can't join a longer bar which that one completed.
    starts = timeframe.start_of(np.maximum(time, np.append(time[:1], closings[:-1])))
    slower = periods.merged(own.bars, starts)
    distinct = starts[np.append(True, starts[1:] != starts[:-1])]
    known = np.searchsorted(timeframe.end_of(distinct), closings, "right")
    size = known.nbytes + slower.nbytes
    if benchmark and not benchmark.lasts(timeframe) and not misfit(benchmark.seconds, timeframe):
        benchmark = _slower_benchmark(own, closings, benchmark, periods)
        size += benchmark.nbytes
    return View(slower, benchmark, known, size)


class _Periods(NamedTuple):
    """The longer bars of a market. Those of whole days are counted in its trading days."""

    timeframe: Timeframe
    day: TradingDay

    @property
    def are_days(self) -> bool:
        return self.timeframe.seconds % DAY == 0

    def places_of(self, timed: TimedBars) -> tuple[Times, Times]:
        """Where each bar opens and closes: at a time, or else in the first session still open."""
        time = timed.bars.time
        if not self.are_days:
            return time, timed.closings(time)
        if timed.seconds < DAY:
            return self._open_session(time), self._open_session(timed.closings(time))
        dates = timed.bars.dates.astype("datetime64[us]")
        return self.next_session(dates), self.next_session(timed.closings(dates))

    def _open_session(self, time: Times) -> Times:
        dates = self.day.dates(time)
        return self.next_session(dates + ONE_DAY * (self.day.closing(dates) <= time))

    def next_session(self, places: Times) -> Times:
        """A weekend counts as its Monday, so Friday's close completes the week."""
        if self.are_days and self.day.weekdays:
            places = np.busday_offset(places.astype("datetime64[D]"), 0, "forward")
        return places.astype("datetime64[us]", copy=False)

    def merged(self, bars: Bars, starts: Times) -> TimedBars:
        longer = merge_bars(bars, self.day.opening(starts) if self.are_days else starts)
        seconds, months = self.timeframe.seconds, self.timeframe.months
        return TimedBars(replace(longer, day=self.day), seconds, months, self.are_days)


def _slower_benchmark(
    own: TimedBars, closings: Times, benchmark: TimedBars, periods: _Periods
) -> TimedBars:
    """A bar that is still open when the market's own longer bar is complete goes to the next."""
    timeframe = periods.timeframe
    starts = timeframe.start_of(periods.places_of(benchmark)[0])
    ends = timeframe.end_of(starts)
    completing = np.searchsorted(closings, ends)
    read_at = own.known_at[np.minimum(completing, len(own.bars) - 1)]
    is_late = (completing < len(own.bars)) & (benchmark.known_at > read_at)
    starts = np.where(is_late, timeframe.start_of(periods.next_session(ends)), starts)
    return periods.merged(benchmark.bars, np.maximum.accumulate(starts))
