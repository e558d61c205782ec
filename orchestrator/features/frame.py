"""What an indicator is defined in terms of. The search computes it, and an export writes it out."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import wraps
from math import nan
from typing import Any, TypeAlias

from orchestrator.data.bars import PRICE_COLUMNS

BAR_COLUMNS = (*PRICE_COLUMNS, "volume")

# A value for each bar: an array, or a formula. Both take arithmetic, `abs`, `<`, `<=`, `>` and
# `>=`. Comparisons take `&` and `~`, and count as 1 or 0 in arithmetic.
Values: TypeAlias = Any


class Frame(ABC):
    """Bars, and the primitives over them. Each reads only the present and the past, and is NaN
    until it has enough bars. The methods that are not abstract follow from those that are."""

    open: Values
    high: Values
    low: Values
    close: Values

    @property
    @abstractmethod
    def volume(self) -> Values: ...

    @property
    @abstractmethod
    def benchmark_close(self) -> Values: ...

    @property
    @abstractmethod
    def bars_a_year(self) -> Values:
        """Counted over the bars so far."""

    @property
    @abstractmethod
    def new_day(self) -> Values:
        """Whether a bar is the first of its trading day."""

    @abstractmethod
    def __getitem__(self, name: str) -> Values:
        """A price column, the volume or a feature: never a file's extra column."""

    @abstractmethod
    def part(self, define: Callable[..., Values], *periods: int) -> Values:
        """`define(self, *periods)`, worked out once. See `reused`."""

    def named(self, name: str, values: Values) -> Values:
        """The same values. An export gives them a line of their own, so as not to repeat them."""
        return values

    @abstractmethod
    def by_bar_length(
        self, intraday: Callable[["Frame"], Values], longer: Callable[["Frame"], Values]
    ) -> Values: ...

    @abstractmethod
    def every_nth(self, values: Values, step: int, define: Callable[[Values], Values]) -> Values:
        """At each bar, an indicator of the values that lie a multiple of `step` bars back."""

    # Bar by bar

    @abstractmethod
    def sign(self, values: Values) -> Values: ...

    @abstractmethod
    def sqrt(self, values: Values) -> Values: ...

    @abstractmethod
    def log1p(self, values: Values) -> Values: ...

    @abstractmethod
    def minimum(self, first: Values, second: Values) -> Values: ...

    @abstractmethod
    def maximum(self, first: Values, second: Values) -> Values: ...

    @abstractmethod
    def where(self, test: Values, chosen: Values, otherwise: Values) -> Values: ...

    @abstractmethod
    def ratio(self, above: Values, below: Values, otherwise: float = nan) -> Values:
        """A quotient that is `otherwise` where a number is divided by zero."""

    def exceeds(self, higher: Values, lower: Values) -> Values:
        """1 where `higher` is above `lower`, else 0, and NaN where either is."""
        return self.maximum(self.sign(higher - lower), 0.0)

    def clip(self, values: Values, least: float, most: float) -> Values:
        return self.minimum(self.maximum(values, least), most)

    # Windows

    @abstractmethod
    def shift(self, values: Values, bars: int = 1) -> Values:
        """The value `bars` bars ago."""

    @abstractmethod
    def change(self, values: Values, bars: int = 1) -> Values: ...

    def growth(self, values: Values, bars: int = 1) -> Values:
        """The change as a fraction of the earlier value."""
        return self.change(values, bars) / self.shift(values, bars)

    @abstractmethod
    def mean(self, values: Values, period: int) -> Values: ...

    @abstractmethod
    def deviation(self, values: Values, period: int, sample: bool = False) -> Values: ...

    @abstractmethod
    def mean_distance(self, values: Values, means: Values, period: int) -> Values:
        """The mean absolute deviation. `means` are those of the same windows."""

    @abstractmethod
    def slope(self, values: Values, period: int) -> Values: ...

    @abstractmethod
    def highest(self, values: Values, period: int) -> Values: ...

    @abstractmethod
    def lowest(self, values: Values, period: int) -> Values: ...

    @abstractmethod
    def bars_since_highest(self, values: Values, period: int) -> Values: ...

    def moments(self, values: Values, period: int) -> Values:
        """The second, third and fourth central moments."""
        mean = self.named("mean", self.mean(values, period))
        squares, offset = values * values, mean * mean
        second = self.named("second", self.mean(squares, period) - offset)
        cubes, fourths = self.mean(squares * values, period), self.mean(squares * squares, period)
        third = self.named("third", cubes - mean * (3 * second + offset))
        fourth = self.named("fourth", fourths - mean * (4 * third + mean * (6 * second + offset)))
        return second, third, fourth

    def true_range(self, high: Values, low: Values, close: Values) -> Values:
        last = self.shift(close)
        return self.maximum(high, last) - self.minimum(low, last)

    # Recursions

    @abstractmethod
    def ema(self, values: Values, period: int, start: int = 0) -> Values:
        """The values before bar `start` don't count."""

    @abstractmethod
    def wilder(self, values: Values, period: int, start: int = 0) -> Values: ...

    def relative_strength(self, closes: Values, period: int) -> Values:
        change = self.change(closes)
        gains = self.wilder(self.maximum(change, 0.0), period)
        return 100 * self.ratio(gains, self.wilder(abs(change), period), 0.5)

    @abstractmethod
    def running_total(self, values: Values, restarts: Values | None = None) -> Values: ...

    @abstractmethod
    def running_product(self, factors: Values) -> Values: ...

    @abstractmethod
    def latest(self, prices: Values, test: Values) -> Values:
        """The price on the last bar at which the test held."""

    @abstractmethod
    def parabolic_sar(self, high: Values, low: Values, step: float, limit: float) -> Values: ...

    @abstractmethod
    def supertrend(self, middle: Values, width: Values, close: Values) -> Values: ...

    # The first bars, as TA-Lib has them. An export leaves these out, and `start` too: a platform's
    # history starts elsewhere, so the two agree only once the averages have settled.

    @abstractmethod
    def starting_with(self, first: float, values: Values) -> Values: ...

    @abstractmethod
    def once_warm(self, values: Values, warm_up: int) -> Values:
        """NaN for the first `warm_up` bars."""


def reused(define: Callable[..., Values]) -> Callable[..., Values]:
    """Marks an intermediate result, `define(frame, *periods)`, that several features share."""

    @wraps(define)
    def shared(frame: Frame, *periods: int) -> Values:
        return frame.part(define, *periods)

    return shared
