"""The series that a bot reads, as named steps in the order in which they can be computed."""

import ast
import math
import operator
import re
from collections.abc import Collection, Mapping
from functools import partial, reduce
from typing import cast

from orchestrator.bots.conditions import Comparison, Condition, Junction
from orchestrator.bots.expressions import tree
from orchestrator.bots.expressions.expression import Side, side_names
from orchestrator.bots.expressions.parser import PlacedError
from orchestrator.bots.expressions.syntax import parse_side
from orchestrator.data.days import UTC_DAY, TradingDay
from orchestrator.data.resampling import misfit
from orchestrator.data.timeframes import DAY, Timeframe
from orchestrator.errors import InputError
from orchestrator.exports.calendar import Calendar
from orchestrator.exports.formula import Formula, call, compared, names_in, node_of, variable
from orchestrator.exports.formula_frame import FormulaFrame
from orchestrator.features.frame import BAR_COLUMNS

# What each target takes from its bars' times. `local` is the bot's zone, or a daily bar's own date.
LOCAL_CLOCK = ("local_month", "local_day", "local_weekday", "local_hour", "local_minute")
_CLOCK = ("unix_time", "bars_a_year", *LOCAL_CLOCK)
_WINDOWS = (
    "lag",
    "change",
    "mean",
    "highest",
    "lowest",
    "deviation",
    "slope",
    "mean_distance",
    "since_highest",
)
# The periods in which an average forgets all but 1/20,000 of how it started, or all but 1/1,000.
SETTLED = {"ema": 5.0, "wilder": 8.0}
NEARLY_SETTLED = {"ema": 3.5, "wilder": 7.0}
_PATHS, _BARS_OF_A_PATH = ("parabolic_stop", "trailing_band", "held"), 100
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_TESTS: dict[str, type[ast.cmpop]] = {
    "<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE, "==": ast.Eq, "!=": ast.NotEq,
}  # fmt: skip
_CROSSINGS = {"crosses_above": (ast.Gt, ast.LtE), "crosses_below": (ast.Lt, ast.GtE)}
_LONGEST_NAME = 40


class Program:
    def __init__(
        self, seconds: float | None, own_columns: Collection[str] = (), day: TradingDay = UTC_DAY
    ) -> None:
        """`seconds` are a bar's, if known. `own_columns` came with the user's file."""
        self.seconds, self._own_columns = seconds, own_columns
        self.calendar = Calendar(day, seconds)
        self.frame = FormulaFrame(seconds, self.calendar)
        self.steps: dict[str, ast.expr] = {}
        self.slower: dict[Timeframe, Program] = {}
        self.from_slower: dict[str, tuple[Timeframe, str]] = {}  # by its name here
        self._read: set[str] = set()

    def settling(
        self, periods: Mapping[str, float] = SETTLED, with_slower: bool = True
    ) -> dict[str, int]:
        """The bars in which each step forgets where they began, if the market never closes."""
        known: dict[str, int] = {}
        for name, (timeframe, inner) in self.from_slower.items() if with_slower else ():
            assert self.seconds
            longer = self.slower[timeframe].settling(periods).get(inner, 0) + 2
            known[name] = round(longer * timeframe.seconds / self.seconds)
        for name, step in self.steps.items():
            known[name] = self._settling(step, known, periods)
        return known

    def bars_to_settle(
        self, periods: Mapping[str, float] = SETTLED, with_slower: bool = True
    ) -> int:
        return max(self.settling(periods, with_slower).values(), default=0)

    @property
    def primitives(self) -> set[str]:
        steps = [*self.calendar.steps.values(), *self.steps.values()]
        calls = (node for step in steps for node in ast.walk(step))
        own = {cast(ast.Name, node.func).id for node in calls if isinstance(node, ast.Call)}
        return own.union(*(each.primitives for each in self.slower.values()))

    @property
    def clock(self) -> list[str]:
        """The words of the clock that it reads."""
        read = self._read.union(*map(names_in, self.calendar.steps.values()))
        return [name for name in _CLOCK if name in read]

    def define(self, name: str, value: ast.expr) -> ast.Name:
        self.require(value)
        self.steps[name] = value
        return ast.Name(name)

    def require(self, value: ast.expr) -> None:
        """Add the steps of the catalogue that this reads."""
        for name in names_in(value):
            self._read.add(name)
            if name in self.frame.definitions and name not in self.steps:
                self.define(name, self.frame.definitions[name])

    def feature(self, name: str) -> str:
        """The name of its step."""
        return self._as_step(self.frame[name]).id

    def condition(self, condition: Condition) -> ast.expr:
        """Both sides of each comparison are steps, since Pine skips what `and` does not need."""
        if isinstance(condition, Junction):
            word = ast.And() if condition.word == "and" else ast.Or()
            return ast.BoolOp(word, list(map(self.condition, condition.parts)))
        if not isinstance(condition, Comparison):
            return ast.UnaryOp(ast.Not(), self.condition(condition.part))  # type: ignore[attr-defined]
        sides = condition.left, condition.right
        totals = list(filter(self._is_cumulative, sides))
        if totals and not all(any(map(self._is_cumulative, side_names(it))) for it in sides):
            raise InputError(
                f"the level of {totals[0]} depends on where the history starts, which differs on "
                f"every platform, so '{condition}' would mean something else there"
            )
        left, right = self.side(condition.left), self.side(condition.right)
        if condition.operator == "!=":  # False where either is missing.
            return (abs(Formula(left) - right) > 0).test.node
        if condition.operator in _TESTS:
            return compared(left, _TESTS[condition.operator](), right)
        now, before = _CROSSINGS[condition.operator]
        was_left, was_right = (
            call("lag", it, 1).node if isinstance(it, ast.Name) else it for it in (left, right)
        )
        return ast.BoolOp(
            ast.And(), [compared(left, now(), right), compared(was_left, before(), was_right)]
        )

    def _is_cumulative(self, side: Side) -> bool:
        registry = self.frame.registry
        return str(side) in registry and registry.find(str(side)).feature.is_cumulative

    def side(self, side: Side) -> ast.expr:
        """A number or a name."""
        if not isinstance(side, str):
            return node_of(side)
        try:
            node = tree.Name(0, 0, side) if side in self._own_columns else parse_side(side)
        except PlacedError:
            node = tree.Name(0, 0, side)
        value = self._value(node)
        return value.node if isinstance(value.node, ast.Constant) else self._as_step(value)

    def _as_step(self, formula: Formula) -> ast.Name:
        self.require(value := formula.node)
        if isinstance(value, ast.Name):
            return value
        text = ast.unparse(value)
        if same := [name for name, step in self.steps.items() if ast.unparse(step) == text]:
            return ast.Name(same[0])
        words = {"+": "plus", "-": "less", "*": "times", "/": "over"}
        parts = (
            words.get(it, it) for it in re.findall(r"\w+|[-+*/]", text.replace("divide", "ratio"))
        )
        name = "_".join(parts)
        if (
            len(name) > _LONGEST_NAME
            or not name[0].isalpha()
            or name in {*self.steps, *self.from_slower}
        ):
            name = f"value_{len(self.steps) + 1}"
        return self.define(name, value)

    def _value(self, node: tree.Node) -> Formula:
        match node:
            case tree.Constant(value=value) | tree.TimeOfDay(minutes=value):
                return Formula(node_of(value))
            case tree.Name(name=name):
                return self._users_name(name)
            case tree.Operation(function=function, operands=operands):
                return _operation(function, list(map(self._value, operands)))
            case tree.Lookback(function=function, operand=operand, count=count):
                series = Formula(self._as_step(self._value(operand)))
                return call(function, series, count.bars) if count.bars else series
            case tree.SessionExtreme(function=function, first=first, stop=stop):
                return self._session(function, round(first.minutes), round(stop.minutes))
            case tree.Rank():
                raise InputError(
                    "rank() compares the markets of a basket, and an export sees only its own; "
                    "`orchestrator signal` gives this bot's orders"
                )
        assert isinstance(node, tree.Elsewhere)
        return self._elsewhere(node)

    def _users_name(self, name: str) -> Formula:
        if name not in self._own_columns and name in tree.CLOCK:
            return self._time_of_day() if name == "time" else variable(f"local_{name}")
        if name in self._own_columns or not (name in BAR_COLUMNS or name in self.frame.registry):
            raise InputError(
                f"{name!r} is no built-in feature, and other platforms lack a file's own columns "
                "and the features that you register"
            )
        return variable(self.feature(name))

    def _time_of_day(self) -> Formula:
        minutes = 60 * variable("local_hour") + variable("local_minute")
        return Formula(self.define("local_time", minutes.node))

    def _session(self, function: str, first: int, stop: int) -> Formula:
        name = "_".join([function, *(f"{at // 60:02}{at % 60:02}" for at in (first, stop))])
        frame, time = self.frame, self._time_of_day()
        side, price = (1, frame.high) if function == "session_high" else (-1, frame.low)
        within = frame.where((time >= first) & (time < stop), side * price, variable("missing"))
        extreme = side * call("running_highest", within, frame.when_new("local_day"))
        return Formula(self.define(name, extreme.node))

    def _elsewhere(self, node: tree.Elsewhere) -> Formula:
        if (timeframe := node.timeframe) is None:
            raise InputError("@benchmark reads another market, which an export does not have")
        if self.seconds is None:
            raise InputError(f"@{timeframe} needs the bot's own timeframe; give --timeframe")
        if timeframe.seconds == self.seconds:
            return self._value(node.operand)
        if (
            problem := "months differ in length"
            if timeframe.months
            else misfit(self.seconds, timeframe)
        ):
            raise InputError(f"@{timeframe} cannot be exported: {problem}")
        slower = self.slower.setdefault(timeframe, Program(timeframe.seconds, self._own_columns))
        inner = slower._as_step(slower._value(node.operand)).id
        if slower.slower or slower.clock:
            raise InputError(f"@{timeframe} cannot be exported with a clock or another @ inside it")
        name = f"{inner}_{timeframe}".replace(" ", "")
        self.from_slower[name] = timeframe, inner
        self.calendar.add_longer_bars(timeframe)
        return variable(name)

    def _settling(
        self, node: ast.AST, known: Mapping[str, int], periods: Mapping[str, float]
    ) -> int:
        if isinstance(node, ast.Name):
            is_daily = node.id in ("trading_day", "local_day")
            return round(DAY / (self.seconds or 300)) if is_daily else known.get(node.id, 0)
        parts = ast.iter_child_nodes(node)
        inner = max((self._settling(part, known, periods) for part in parts), default=0)
        match node:
            case ast.Call(ast.Name(function)) if function in _PATHS:
                return inner + _BARS_OF_A_PATH
            case ast.Call(ast.Name(function), [*_, ast.Constant(int(bars))]):
                return inner + math.ceil(bars * periods.get(function, function in _WINDOWS))
        return inner


def _operation(function: str, operands: list[Formula]) -> Formula:
    if function == "negative":
        return -operands[0]
    if function == "abs":
        return abs(operands[0])
    primitive = partial(call, "divide" if function == "/" else function)
    return reduce(_ARITHMETIC.get(function, primitive), operands)
