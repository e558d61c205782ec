"""The series that a bot reads, as named steps in the order in which they can be computed."""

import ast
import operator
import re
from collections.abc import Collection
from functools import reduce
from typing import cast

from orchestrator.bots.conditions import Comparison, Condition, Junction
from orchestrator.bots.expressions import tree
from orchestrator.bots.expressions.expression import Side
from orchestrator.bots.expressions.syntax import PlacedError, parse_side
from orchestrator.data.resampling import misfit
from orchestrator.data.timeframes import DAY, Timeframe
from orchestrator.errors import InputError
from orchestrator.exports.formulas import FORMULAS, PARTS, RUNNING_TOTALS
from orchestrator.features.frame import BAR_COLUMNS
from orchestrator.features.registry import Registry

# What each target takes from its bars' times. `local` is the bot's zone.
CLOCK = ("utc_day", "local_day", "local_hour", "local_minute", "local_weekday", "bars_a_year")
CONSTANTS = ("never", "missing", "is_intraday")
_OF_THE_CLOCK = {
    "local_time": "60 * local_hour + local_minute",
    "new_local_day": "local_day != lag(local_day, 1)",
}
_WINDOWS = ("lag", "change", "mean", "highest", "lowest", "deviation", "slope", "mean_distance")
# The bars in which a primitive forgets how it started: for each of its period, and besides.
_SETTLING = dict.fromkeys((*_WINDOWS, "since_highest"), (1, 0)) | {
    "ema": (5, 0),
    "wilder": (8, 0),
    **dict.fromkeys(("parabolic_stop", "trailing_band", "held"), (0, 100)),
}
_FOLDED = {ast.Add: operator.add, ast.Sub: operator.sub, ast.FloorDiv: operator.floordiv}
_SIGNS: dict[str, ast.operator] = {"+": ast.Add(), "-": ast.Sub(), "*": ast.Mult()}
_TESTS: dict[str, type[ast.cmpop]] = {
    "<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE, "==": ast.Eq, "!=": ast.NotEq,
}  # fmt: skip
_CROSSINGS = {"crosses_above": (ast.Gt, ast.LtE), "crosses_below": (ast.Lt, ast.GtE)}
_RUNNING_TOTAL = re.compile(rf"(?:{'|'.join(RUNNING_TOTALS)})(?:_sma_\d+)?")
_LONGEST_NAME = 40


def parse(formula: str) -> ast.expr:
    return ast.parse(formula, mode="eval").body


def call(function: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(function), list(arguments), [])


class Program:
    def __init__(self, seconds: float | None, own_columns: Collection[str] = ()) -> None:
        """`seconds` are a bar's, if known. `own_columns` came with the user's file."""
        self.seconds, self._own_columns, self._registry = seconds, own_columns, Registry(())
        self.steps: dict[str, ast.expr] = {}
        self.clock: set[str] = set()
        self.slower: dict[Timeframe, Program] = {}
        self.from_slower: dict[str, tuple[Timeframe, str]] = {}  # by its name here
        self._settled: dict[str, int] = {}

    @property
    def bars_to_settle(self) -> int:
        return max(self._settled.values(), default=0)

    @property
    def primitives(self) -> set[str]:
        calls = (node for step in self.steps.values() for node in ast.walk(step))
        own = {cast(ast.Name, node.func).id for node in calls if isinstance(node, ast.Call)}
        return own.union(*(each.primitives for each in self.slower.values()))

    def define(self, name: str, value: ast.expr) -> ast.Name:
        self.steps[name], self._settled[name] = value, self._settling(value)
        return ast.Name(name)

    def formula(self, text: str) -> ast.expr:
        """One of ours, with a step for each name in it."""
        program = self

        class Resolver(ast.NodeTransformer):
            def visit_Call(self, node: ast.Call) -> ast.expr:
                if ast.unparse(node).startswith("pick(is_intraday") and program.seconds:
                    return cast(ast.expr, self.visit(node.args[1 + (program.seconds >= DAY)]))
                return ast.Call(node.func, list(map(self.visit, node.args)), [])

            def visit_Name(self, node: ast.Name) -> ast.expr:
                return program.named(node.id)

            def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
                match self.generic_visit(node):
                    case ast.BinOp(ast.Constant(int(a)), sign, ast.Constant(int(b))):
                        if type(sign) in _FOLDED:
                            return ast.Constant(_FOLDED[type(sign)](a, b))
                return node

        return cast(ast.expr, Resolver().visit(parse(text)))

    def named(self, name: str) -> ast.Name:
        if name in CLOCK:
            self.clock.add(name)
        if name in (*BAR_COLUMNS, *CLOCK, *CONSTANTS) or name in self._settled:
            return ast.Name(name)
        stem, _, period = name.rpartition("_")
        if part := (PARTS | _OF_THE_CLOCK).get(f"{stem}_{{n}}" if period.isdecimal() else name):
            return self.define(name, self.formula(part.format(n=period)))
        variant = self._registry.find(name)
        if variant.feature.name not in FORMULAS:
            raise InputError(f"the feature {name} has no formula for other platforms")
        if variant.name not in self._settled:
            self.define(
                variant.name, self.formula(FORMULAS[variant.feature.name].format(n=variant.period))
            )
        return ast.Name(variant.name)

    def condition(self, condition: Condition) -> ast.expr:
        """Both sides of each comparison are steps, since Pine skips what `and` does not need."""
        if isinstance(condition, Junction):
            word = ast.And() if condition.word == "and" else ast.Or()
            return ast.BoolOp(word, list(map(self.condition, condition.parts)))
        if not isinstance(condition, Comparison):
            return ast.UnaryOp(ast.Not(), self.condition(condition.part))  # type: ignore[attr-defined]
        sides = [str(side) for side in (condition.left, condition.right)]
        totals = [side for side in sides if _RUNNING_TOTAL.fullmatch(side)]
        if totals and not all(map(_RUNNING_TOTAL.search, sides)):
            raise InputError(
                f"the level of {totals[0]} depends on where the history starts, which differs on "
                f"every platform, so '{condition}' would mean something else there"
            )
        left, right = self.side(condition.left), self.side(condition.right)
        if condition.operator == "!=":  # False where either is missing.
            distance = call("abs", ast.BinOp(left, ast.Sub(), right))
            return ast.Compare(distance, [ast.Gt()], [ast.Constant(0)])
        if condition.operator in _TESTS:
            return ast.Compare(left, [_TESTS[condition.operator]()], [right])
        now, before = _CROSSINGS[condition.operator]
        was_left, was_right = (
            call("lag", it, ast.Constant(1)) if isinstance(it, ast.Name) else it
            for it in (left, right)
        )
        return ast.BoolOp(
            ast.And(),
            [ast.Compare(left, [now()], [right]), ast.Compare(was_left, [before()], [was_right])],
        )

    def side(self, side: Side) -> ast.expr:
        """A number or a name."""
        if not isinstance(side, str):
            return _number(side)
        try:
            node = tree.Name(0, 0, side) if side in self._own_columns else parse_side(side)
        except PlacedError:
            node = tree.Name(0, 0, side)
        value = self._value(node)
        return value if isinstance(value, ast.Constant) else self._as_step(value)

    def _as_step(self, value: ast.expr) -> ast.Name:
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
        if len(name) > _LONGEST_NAME or not name[0].isalpha() or name in self._settled:
            name = f"value_{len(self.steps) + 1}"
        return self.define(name, value)

    def _value(self, node: tree.Node) -> ast.expr:
        match node:
            case tree.Constant(value=value) | tree.TimeOfDay(minutes=value):
                return _number(value)
            case tree.Name(name=name):
                return self._users_name(name)
            case tree.Operation(function=function, operands=operands):
                return _operation(function, list(map(self._value, operands)))
            case tree.Lookback(function=function, operand=operand, count=count):
                series = self._as_step(self._value(operand))
                return call(function, series, ast.Constant(count.bars)) if count.bars else series
            case tree.SessionExtreme(function=function, first=first, stop=stop):
                return self._session(function, round(first.minutes), round(stop.minutes))
        assert isinstance(node, tree.Elsewhere)
        return self._elsewhere(node)

    def _users_name(self, name: str) -> ast.Name:
        if name not in self._own_columns and name in tree.CLOCK:
            return self.named(f"local_{name}")
        if name in self._own_columns or not (name in BAR_COLUMNS or name in self._registry):
            raise InputError(
                f"{name!r} is no built-in feature, and other platforms lack a file's own columns "
                "and the features that you register"
            )
        return self.named(name)

    def _session(self, function: str, first: int, stop: int) -> ast.Name:
        name = "_".join([function, *(f"{at // 60:02}{at % 60:02}" for at in (first, stop))])
        sign, price = ("", "high") if function == "session_high" else ("-", "low")
        within = f"pick(local_time >= {first} and local_time < {stop}, {sign}{price}, missing)"
        return self.define(name, self.formula(f"{sign}running_highest({within}, new_local_day)"))

    def _elsewhere(self, node: tree.Elsewhere) -> ast.expr:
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
        self._settled[name] = round(
            (slower._settled.get(inner, 0) + 2) * timeframe.seconds / self.seconds
        )
        return ast.Name(name)

    def _settling(self, node: ast.AST) -> int:
        if isinstance(node, ast.Name):
            is_daily = node.id.endswith("_day") and node.id in CLOCK
            return round(DAY / (self.seconds or 300)) if is_daily else self._settled.get(node.id, 0)
        inner = max(map(self._settling, ast.iter_child_nodes(node)), default=0)
        match node:
            case ast.Call(ast.Name(function), arguments) if function in _SETTLING:
                each, besides = _SETTLING[function]
                return (
                    inner + besides + each * int(getattr(arguments[-1], "value", 0) if each else 0)
                )
        return inner


def _number(value: float) -> ast.Constant:
    return ast.Constant(int(value) if value == int(value) and abs(value) < 2**31 else value)


def _operation(function: str, operands: list[ast.expr]) -> ast.expr:
    if function == "negative":
        return ast.UnaryOp(ast.USub(), operands[0])
    if function == "abs":
        return call(function, *operands)
    if function in _SIGNS:
        return reduce(lambda a, b: ast.BinOp(a, _SIGNS[function], b), operands)
    return reduce(lambda a, b: call("divide" if function == "/" else function, a, b), operands)
