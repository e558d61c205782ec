"""The stretch of a market that bots trade."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from orchestrator.data.bars import YEAR, Bars, Floats
from orchestrator.engine.settings import BacktestSettings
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

    @property
    def members(self) -> tuple[Self]:
        """As a basket's window has them."""
        return (self,)

    def total(self, parts: Iterable[Floats]) -> Floats:
        (only,) = parts
        return only

    def late(self, bars: int) -> Self:
        return replace(self, delay=bars)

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
        values = values[self.first :]
        if self.delay:
            values = np.concatenate([np.full(self.delay, unknown), values])[: len(self)]
        return values

    @property
    def bars_a_year(self) -> float:
        if len(self) < 2:
            return 0.0
        return (len(self) - 1) / float((self.bars.time[-1] - self.bars.time[0]) / YEAR)


class Paced(Protocol):
    @property
    def bars_a_year(self) -> float: ...


def bars_a_year(window: Paced, settings: BacktestSettings) -> float:
    return settings.bars_per_year or window.bars_a_year
