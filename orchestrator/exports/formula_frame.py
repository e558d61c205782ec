"""Runs the catalogue's definitions on formulas, so that each becomes named lines of a program."""

import ast
import math
from collections.abc import Callable

from orchestrator.data.bars import PRICE_COLUMNS
from orchestrator.data.timeframes import DAY
from orchestrator.errors import InputError
from orchestrator.exports.calendar import Calendar
from orchestrator.exports.formula import Formula, Operand, call, compared, variable
from orchestrator.features.frame import BAR_COLUMNS, Frame, Values
from orchestrator.features.registry import Registry


class FormulaFrame(Frame):
    """`definitions` gains a formula for each feature and part that is asked for, by its name."""

    def __init__(self, seconds: float | None, calendar: Calendar) -> None:
        """`seconds` are a bar's, if known."""
        self.definitions: dict[str, ast.expr] = {}
        self.registry, self._seconds, self._calendar = Registry(()), seconds, calendar
        self._defining: list[str] = []
        self.open, self.high, self.low, self.close = map(variable, PRICE_COLUMNS)

    @property
    def volume(self) -> Formula:
        return variable("volume")

    @property
    def benchmark_close(self) -> Formula:
        raise self._refusal()

    @property
    def bars_a_year(self) -> Formula:
        return variable("bars_a_year")

    @property
    def new_day(self) -> Formula:
        self._calendar.add_trading_day()
        return self.when_new("trading_day")

    def when_new(self, day: str) -> Formula:
        """Whether a word of the clock differs from that of the bar before."""
        today = variable(day)
        self.definitions[name := f"new_{day}"] = compared(today, ast.NotEq(), self.shift(today))
        return Formula(ast.Name(name), ast.Name(name))

    def __getitem__(self, name: str) -> Values:
        if name in BAR_COLUMNS:
            return variable(name)
        variant = self.registry.find(name)
        return self._define(variant.name, lambda: variant.values(self))

    def part(self, define: Callable[..., Values], *periods: int) -> Values:
        name = "_".join([define.__name__, *map(str, periods)])
        return self._define(name, lambda: define(self, *periods))

    def named(self, name: str, values: Formula) -> Values:
        return self._define(f"{self._defining[-1]}_{name}", lambda: values)

    def _define(self, name: str, define: Callable[[], Values]) -> Values:
        if name not in self.definitions:
            self._defining.append(name)
            values = define()
            self._defining.pop()
            if isinstance(values, tuple):  # of values that have their own names
                return values
            self.definitions[name] = values.node
        return variable(name)

    def _refusal(self) -> InputError:
        return InputError(f"the feature {self._defining[0]} has no formula for other platforms")

    def by_bar_length(
        self, intraday: Callable[[Frame], Values], longer: Callable[[Frame], Values]
    ) -> Values:
        if self._seconds:
            return intraday(self) if self._seconds < DAY else longer(self)
        choices = self.named("intraday", intraday(self)), self.named("longer", longer(self))
        return call("pick", variable("is_intraday"), *choices)

    def every_nth(self, values: Formula, step: int, define: Callable[[Values], Values]) -> Formula:
        raise self._refusal()

    def sign(self, values: Formula) -> Formula:
        return call("sign", values)

    def sqrt(self, values: Formula) -> Formula:
        return call("sqrt", values)

    def log1p(self, values: Formula) -> Formula:
        return call("log", 1 + values)

    def minimum(self, first: Operand, second: Operand) -> Formula:
        return call("min", first, second)

    def maximum(self, first: Operand, second: Operand) -> Formula:
        return call("max", first, second)

    def where(self, test: Formula, chosen: Operand, otherwise: Operand) -> Formula:
        return call("pick", test.test, chosen, otherwise)

    def ratio(self, above: Formula, below: Formula, otherwise: float = math.nan) -> Formula:
        if math.isnan(otherwise):
            return call("divide", above, below)
        return call("ratio", above, below, otherwise)

    def exceeds(self, higher: Operand, lower: Operand) -> Formula:
        return call("above", higher, lower)

    def shift(self, values: Formula, bars: int = 1) -> Formula:
        return call("lag", values, bars)

    def change(self, values: Formula, bars: int = 1) -> Formula:
        return call("change", values, bars)

    def mean(self, values: Formula, period: int) -> Formula:
        return call("mean", values, period)

    def deviation(self, values: Formula, period: int, sample: bool = False) -> Formula:
        of_population = call("deviation", values, period)
        return of_population * math.sqrt(period / (period - 1)) if sample else of_population

    def mean_distance(self, values: Formula, means: Formula, period: int) -> Formula:
        return call("mean_distance", values, period)

    def slope(self, values: Formula, period: int) -> Formula:
        return call("slope", values, period)

    def highest(self, values: Formula, period: int) -> Formula:
        return call("highest", values, period)

    def lowest(self, values: Formula, period: int) -> Formula:
        return call("lowest", values, period)

    def bars_since_highest(self, values: Formula, period: int) -> Formula:
        return call("since_highest", values, period)

    def ema(self, values: Formula, period: int, start: int = 0) -> Formula:
        return call("ema", values, period)

    def wilder(self, values: Formula, period: int, start: int = 0) -> Formula:
        return call("wilder", values, period)

    def running_total(self, values: Formula, restarts: Formula | None = None) -> Formula:
        return call("total", values, restarts.test if restarts else variable("never"))

    def running_product(self, factors: Formula) -> Formula:
        return call("exp", self.running_total(call("log", factors)))

    def latest(self, prices: Formula, test: Formula) -> Formula:
        return call("held", prices, test.test)

    def parabolic_sar(self, high: Formula, low: Formula, step: float, limit: float) -> Formula:
        return call("parabolic_stop", high, low, step, limit)

    def supertrend(self, middle: Formula, width: Formula, close: Formula) -> Formula:
        return call("trailing_band", middle, width, close)

    def starting_with(self, first: float, values: Formula) -> Formula:
        return values

    def once_warm(self, values: Formula, warm_up: int) -> Formula:
        return values
