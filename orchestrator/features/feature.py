"""What the registry knows of a feature."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from orchestrator.features.frame import Frame, Values
from orchestrator.features.interpretations import Reading
from orchestrator.features.needs import Need


@dataclass(frozen=True)
class Feature:
    """One definition, at every period.

    A name with `{n}` in it takes any period there. A name with a `default_period` stands by
    itself, and takes another as a suffix: `bb_upper` and `bb_upper_50`.
    """

    name: str
    description: str
    compute: Callable[..., Values]  # of a Frame and, if it takes one, the period
    warm_up: int | Callable[[int], int]  # the NaN bars that it starts with, at the least
    reading: Reading | None  # None: judge it by its values
    periods: tuple[int, ...] = ()  # those that the full table holds
    default_period: int | None = None
    shortest: int = 1
    needs: Need | None = None
    family: str = "Custom"
    is_cumulative: bool = False  # Its level depends on where the history starts.

    @property
    def template(self) -> str:
        return f"{self.name}_{{n}}" if self.default_period else self.name

    @property
    def listed(self) -> list["Variant"]:
        periods = self.periods if "{n}" in self.name else (self.default_period,)
        return [Variant(self, period) for period in periods]


@dataclass(frozen=True)
class Variant:
    """A feature at one period."""

    feature: Feature
    period: int | None

    @cached_property
    def name(self) -> str:
        if self.period == self.feature.default_period:
            return self.feature.name
        return self.feature.template.format(n=self.period)

    @property
    def warm_up(self) -> int:
        bars = self.feature.warm_up
        return bars if isinstance(bars, int) else bars(self.period or 0)

    def values(self, frame: Frame) -> Values:
        period = () if self.period is None else (self.period,)
        return self.feature.compute(frame, *period)


def family(title: str, *features: Feature) -> tuple[Feature, ...]:
    return tuple(replace(feature, family=title) for feature in features)


def window(period: int) -> int:
    """The warm-up of a window over `period` values."""
    return period - 1


def steps(period: int) -> int:
    """The warm-up of a window over `period` changes."""
    return period
