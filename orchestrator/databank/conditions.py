"""`--where`, and the figures that it and `--sort` may name. Users' text is parsed, never run."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from orchestrator.bots.expressions.parser import PlacedError, parse_formula
from orchestrator.bots.expressions.tree import Chain, Constant, Name, Node, Operation, Quantity
from orchestrator.errors import InputError, unknown_name
from orchestrator.figures import metric
from orchestrator.kernels.records import Array

Columns = Mapping[str, Array]

OVER_DRAWDOWN = "return_over_drawdown"
# A figure that is null without a loss, and one that is above 0 if there was a gain.
_GAINS = {
    "profit_factor": "winning_trades",
    "sortino_ratio": "total_return",
    "calmar_ratio": "total_return",
}
_GRAMMAR = 'write it like "total_trades >= 50 and max_drawdown < 20%"'
_SIGNS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": np.divide,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def figure_names(stored: Sequence[str]) -> list[str]:
    names = [name for name in stored if name != "trades_hash"]
    return names + [OVER_DRAWDOWN] * ("max_drawdown" in names)


def require_figure(name: str, known: Sequence[str]) -> str:
    if name.startswith("holdout"):
        raise InputError("the holdout's figures cannot choose rows, or it would be no holdout")
    if name not in known:
        raise unknown_name("metric", name, known)
    return name


def columns_for(name: str) -> tuple[str, ...]:
    if name == OVER_DRAWDOWN:
        return "total_return", "max_drawdown"
    return (name, _GAINS[name]) if name in _GAINS else (name,)


def figure_of(name: str, columns: Columns) -> Array:
    """A gain with nothing lost counts as infinitely good, and not as missing."""
    if name == OVER_DRAWDOWN:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(columns["total_return"] / columns["max_drawdown"])
    values = columns[name]
    if name in _GAINS:
        return np.where(np.isnan(values) & (columns[_GAINS[name]] > 0), np.inf, values)
    return values


class RowCondition:
    def __init__(self, text: str, known: Sequence[str]) -> None:
        plain = re.sub(r"(?i)\b(and|or|not|true|false)\b", lambda word: word[0].lower(), text)
        self._text = re.sub(r"(?<![<>=!])=(?!=)", "==", plain.replace("≥", ">=").replace("≤", "<="))
        try:
            self._tree = parse_formula(self._text)
        except PlacedError as error:
            raise InputError(
                f"{self._text!r} cannot be read: {error.with_place}; {_GRAMMAR}"
            ) from None
        words = [name for name in self._tree.names if name not in ("true", "false")]
        self.names = {require_figure(name, known) for name in words}
        if not self.names:
            raise InputError(f"{text!r} names no metric; {_GRAMMAR}")
        blank = {each: np.zeros(1, bool if each == "ruined" else float) for each in known}
        self.holds(blank)

    def holds(self, columns: Columns) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self._truth(self._tree, columns))

    def _truth(self, node: Node, columns: Columns) -> Any:
        if np.asarray(value := self._value(node, columns)).dtype != bool:
            raise InputError(f"{node.written(self._text)} is neither true nor false; {_GRAMMAR}")
        return value

    def _value(self, node: Node, columns: Columns) -> Any:
        """Constants stay Python's, so that NumPy compares in a column's own precision."""
        match node:
            case Name(name="true" | "false" as word):
                return word == "true"
            case Name(name=name):
                values = figure_of(name, columns)
                return values.astype(np.int64) if values.dtype.kind == "i" else values
            case Quantity(amount=amount) if amount.unit == "%":
                return float(f"{amount.value:.15g}")
            case Constant(value=value):
                return value
            case Operation(function="negative", operands=[operand]):
                return 0.0 - self._value(operand, columns)
            case Operation(function="not", operands=[operand]):
                return np.logical_not(self._truth(operand, columns))
            case Operation(function="and" | "or" as word, operands=parts):
                join = np.logical_and if word == "and" else np.logical_or
                return reduce(join, (self._truth(part, columns) for part in parts))
            case Operation(function=sign, operands=operands):
                return _SIGNS[sign](*(1.0 * self._value(it, columns) for it in operands))
            case Chain(comparisons=comparisons):
                return reduce(np.logical_and, (self._compare(*it, columns) for it in comparisons))
        raise InputError(f"{node.written(self._text)} cannot be read; {_GRAMMAR}")

    def _compare(self, left: Node, sign: str, right: Node, columns: Columns) -> Any:
        for pair in ((left, right), (right, left)):
            match pair:
                case Name(name=name), Constant(value=value):
                    if metric(name).unit == "percent" and value > 1:
                        raise InputError(
                            f"{name} is a share, so write {value:g}% or {value / 100:g}"
                        )
                case Name(name=name), Quantity() if metric(name).unit in ("count", "money"):
                    raise InputError(f"{name} is no share, so it takes no %")
        return _SIGNS[sign](self._value(left, columns), self._value(right, columns))
