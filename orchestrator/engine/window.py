"""The stretch of a market, or of several, that bots trade."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from orchestrator.data.arrays import Integers, Times
from orchestrator.data.bars import Bars, Floats
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.timeline import carried, equal_parts, steps_a_year, steps_of
from orchestrator.errors import InputError
from orchestrator.features.series import Series
from orchestrator.kernels.records import Array

WINDOWS = ("search", "holdout")


@dataclass(frozen=True)
class Window:
    """The bars of `series` from `first` on. Features and crossings also see those before."""

    series: Series
    first: int = 0
    cycles: int = 1
    delay: int = 0  # bars by which every condition and every price level comes late
    closes_cycles: bool = True  # or else positions stay open from one cycle to the next

    @classmethod
    def searched(cls, series: Series, settings: BacktestSettings, first: int = 0) -> Self:
        """The bars from `first` on, in the cycles that the settings ask for."""
        if settings.cycles:
            return cls(series, first, settings.cycles)
        cycles = min(settings.cycle_count, len(series.bars) - first)
        return cls(series, first, cycles, closes_cycles=False)

    def __post_init__(self) -> None:
        if len(self) < self.cycles:
            raise InputError(
                f"{len(self):,} bars cannot be cut into {self.cycles:,} cycles; lower --cycles"
            )

    def __len__(self) -> int:
        return len(self.series.bars) - self.first

    @cached_property
    def bars(self) -> Bars:
        return self.series.bars[self.first :]

    def as_seen(self, values: Array, unknown: Any) -> Array:
        """Of a value for each bar of the series, those that a bot has at this window's closes."""
        values = values[..., self.first :]
        if self.delay:
            before = np.full((*values.shape[:-1], self.delay), unknown)
            values = np.concatenate([before, values], axis=-1)[..., : len(self)]
        return values

    @property
    def time(self) -> Times:
        return self.series.bars.time[self.first :]


@dataclass(frozen=True)
class UniverseWindow:
    """The windows of the markets that take part in a stretch of a universe's timeline."""

    members: tuple[Window, ...]
    time: Times
    first: int  # steps of the timeline before it
    name: str
    is_basket: bool
    # What `replay_each` remembers of the bots that it was last asked for.
    replayed: dict[str, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    @classmethod
    def of(cls, window: Window) -> Self:
        return cls((window,), window.time, window.first, window.series.bars.symbol, is_basket=False)

    def __len__(self) -> int:
        return len(self.time)

    @property
    def only(self) -> Window:
        """For what is said of one market at a time."""
        (only,) = self.members
        return only

    @property
    def cycles(self) -> int:
        """Each market's own bars are cut into so many."""
        return self.members[0].cycles

    @property
    def symbols(self) -> list[str]:
        return [member.series.bars.symbol for member in self.members]

    @cached_property
    def bars(self) -> Bars:
        """A basket's are those of holding an equal part of each market."""
        every = [member.bars for member in self.members]
        return equal_parts(self.name, self.time, every) if self.is_basket else every[0]

    @property
    def notices(self) -> list[str]:
        """Of the columns that have been read so far."""
        return list(dict.fromkeys(each for it in self.members for each in it.series.notices))

    def late(self, bars: int) -> Self:
        return replace(self, members=tuple(replace(member, delay=bars) for member in self.members))

    def held(self, member: Window, values: Floats, before: float) -> Floats:
        """A market's values on the timeline, each standing until the next."""
        return carried(self.time, member.time, values, before)

    def steps(self, member: Window) -> Integers | slice:
        """Where on the timeline a market's bars are."""
        return slice(None) if len(member) == len(self) else steps_of(self.time, member.time)

    def total(self, parts: Iterable[Floats]) -> Floats:
        """The sum in each step of a value for each bar of each market."""
        total = np.zeros(len(self))
        for member, own in zip(self.members, parts, strict=True):
            total[self.steps(member)] += own
        return total


def bars_a_year(window: Window | UniverseWindow, settings: BacktestSettings) -> float:
    return settings.bars_per_year or steps_a_year(window.time)
