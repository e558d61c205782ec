"""The ranks of a basket's markets at each close. None reads a bar that closes later."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from orchestrator.data.arrays import Times
from orchestrator.data.bars import Bars, Floats
from orchestrator.data.days import ONE_DAY
from orchestrator.data.timeframes import DAY
from orchestrator.features.views import TimedBars

Ranks = NDArray[np.unsignedinteger]  # one a bar, and 0 where the market has no value

_CELLS_A_BLOCK = 2**20


class CrossSection:
    """Markets that are ranked together, in the order of their symbols, and their ranks so far."""

    def __init__(self, markets: Sequence[Bars], benchmark: Bars | None, max_bytes: int) -> None:
        self.markets, self.benchmark, self.max_bytes = markets, benchmark, max_bytes
        self._places = {bars.symbol: place for place, bars in enumerate(markets)}
        self._kept: list[dict[Hashable, Ranks]] = [{} for _ in markets]

    @property
    def nbytes(self) -> int:
        return sum(map(_bytes_of, self._kept))

    def timed(self, bars: Bars) -> TimedBars:
        """A market that has just been listed can't tell the length of its bars."""
        return self._longest._replace(bars=bars)

    @cached_property
    def _longest(self) -> TimedBars:
        return TimedBars.of(max(self.markets, key=len))

    def ranks(self, symbol: str, key: Hashable, compute: Callable[[], list[Ranks]]) -> Ranks:
        """One market's. `compute` gives those of all."""
        own = self._places[symbol]
        if (ranks := self._kept[own].get(key)) is None:
            computed = compute()
            for kept, each in zip(self._kept, computed, strict=True):
                kept[key] = each
            ranks, excess = computed[own], self.nbytes - self.max_bytes
            # Markets ask in turn, so those before this one are the last to ask again.
            for kept in reversed(self._kept[own:] + self._kept[:own]):
                if excess > 0:
                    excess -= _bytes_of(kept)
                    kept.clear()
        return ranks


def _bytes_of(kept: dict[Hashable, Ranks]) -> int:
    return sum(ranks.nbytes for ranks in kept.values())


def rank_markets(markets: Sequence[tuple[TimedBars, Floats]]) -> list[Ranks]:
    """1 for the highest value. Of equal ones, the earlier market's comes first."""
    closes = [_Closes(timed) for timed, _ in markets]
    moments, firsts = np.unique(np.concatenate([each.time for each in closes]), return_index=True)
    dates = np.concatenate([each.dates for each in closes])[firsts]
    kind, step = np.min_scalar_type(len(markets)), max(1, _CELLS_A_BLOCK // len(markets))
    ranks: list[Ranks] = [np.zeros(len(values), kind) for _, values in markets]
    for first in range(0, len(moments), step):
        now, today = moments[first : first + step], dates[first : first + step]
        pairs = zip(closes, markets, strict=True)
        table = np.column_stack([own.standing(values, now, today) for own, (_, values) in pairs])
        order, places = np.argsort(-table, kind="stable"), np.empty(table.shape, kind)
        np.put_along_axis(places, order, np.arange(1, len(markets) + 1, dtype=kind), axis=1)
        places[np.isnan(table)] = 0
        for own, row, column in zip(closes, ranks, places.T, strict=True):
            bars = slice(own.time.searchsorted(now[0]), own.time.searchsorted(now[-1], "right"))
            row[bars] = column[now.searchsorted(own.time[bars])]
    return ranks


class _Closes:
    """When each bar of a market closes, and when the next is due to, whether or not it comes."""

    def __init__(self, timed: TimedBars) -> None:
        day = timed.bars.day
        ends_with_session = timed.of_sessions or (timed.seconds >= DAY and day.closes is not None)
        self.time = timed._replace(of_sessions=ends_with_session).known_at
        self.dates = replace(day, weekdays=False).dates(timed.bars.time)
        self._next_dates, self._due = self.dates, timed.closings(self.time)
        if timed.seconds == DAY and day.weekdays:
            self._next_dates = np.busday_offset(self.dates + ONE_DAY, 0, "forward")
            self._due = self.time + (self._next_dates - self.dates)

    def standing(self, values: Floats, moments: Times, dates: Times) -> Floats:
        """The last closed bar's value until the next is due, but not on a weekend between them."""
        last = self.time.searchsorted(moments, "right") - 1
        is_weekend = (self.dates[last] < dates) & (dates < self._next_dates[last])
        stands = (last >= 0) & (moments < self._due[last]) & ~is_weekend
        return np.where(stands, values[last], np.nan)
