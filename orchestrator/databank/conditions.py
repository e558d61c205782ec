"""`--where`, and the figures that it and `--sort` may name. Users' text is parsed, never run."""

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from orchestrator.bots.placeholders import parse_formula
from orchestrator.errors import InputError, unknown_name
from orchestrator.figures import metric
from orchestrator.kernels.records import Array
from orchestrator.units import NUMBER

Columns = Mapping[str, Array]

OVER_DRAWDOWN = "return_over_drawdown"
# A figure that is null without a loss, and one that is above 0 if there was a gain.
_GAINS = {
    "profit_factor": "winning_trades",
    "sortino_ratio": "total_return",
    "calmar_ratio": "total_return",
}
_PERCENT = re.compile(rf"(?<![\w.])(?![+-])({NUMBER})\s*%")
_GRAMMAR = 'write it like "total_trades >= 50 and max_drawdown < 20%"'
_SIGNS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: np.divide,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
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
        # Python's grammar has no units, so 20% is read as the text "20".
        plain = re.sub(r"(?i)\b(and|or|not|true|false)\b", lambda word: word[0].lower(), text)
        plain = re.sub(r"(?<![<>=!])=(?!=)", "==", plain.replace("≥", ">=").replace("≤", "<="))
        if {*"'\""} & {*plain} or (tree := parse_formula(_PERCENT.sub(r'"\1"', plain))) is None:
            raise InputError(f"{text!r} cannot be read; {_GRAMMAR}")
        self._tree, self.names = tree, set[str]()
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id not in ("true", "false"):
                self.names.add(require_figure(node.id, known))
        if not self.names:
            raise InputError(f"{text!r} names no metric; {_GRAMMAR}")
        blank = {each: np.zeros(1, bool if each == "ruined" else float) for each in known}
        self.holds(blank)

    def holds(self, columns: Columns) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self._truth(self._tree, columns))

    def _truth(self, node: ast.expr, columns: Columns) -> Any:
        if np.asarray(value := self._value(node, columns)).dtype != bool:
            raise InputError(f"{ast.unparse(node)} is neither true nor false; {_GRAMMAR}")
        return value

    def _value(self, node: ast.expr, columns: Columns) -> Any:
        """Constants stay Python's, so that NumPy compares in a column's own precision."""
        match node:
            case ast.Name("true" | "false" as word):
                return word == "true"
            case ast.Name(name):
                values = figure_of(name, columns)
                return values.astype(np.int64) if values.dtype.kind == "i" else values
            case ast.Constant(str() as percentage):
                return float(f"{float(percentage) / 100:.15g}")
            case ast.Constant(int() | float() as value) if abs(value) < 1e300:
                return float(value)
            case ast.UnaryOp(ast.USub(), operand):
                return 0.0 - self._value(operand, columns)
            case ast.UnaryOp(ast.Not(), operand):
                return np.logical_not(self._truth(operand, columns))
            case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
                return _SIGNS[type(sign)](*(1.0 * self._value(it, columns) for it in (left, right)))
            case ast.BoolOp(word, parts):
                join = np.logical_and if isinstance(word, ast.And) else np.logical_or
                return reduce(join, (self._truth(part, columns) for part in parts))
            case ast.Compare(first, signs, others) if all(type(it) in _SIGNS for it in signs):
                links = zip(signs, pairwise([first, *others]), strict=True)
                return reduce(
                    np.logical_and, (self._compare(s, *pair, columns) for s, pair in links)
                )
        raise InputError(f"{ast.unparse(node)} cannot be read; {_GRAMMAR}")

    def _compare(self, sign: ast.cmpop, left: ast.expr, right: ast.expr, columns: Columns) -> Any:
        for pair in ((left, right), (right, left)):
            match pair:
                case ast.Name(name), ast.Constant(int() | float() as value):
                    if metric(name).unit == "percent" and value > 1:
                        raise InputError(f"{name} is a share, so write {value}% or {value / 100:g}")
                case ast.Name(name), ast.Constant(str()) if metric(name).unit in ("count", "money"):
                    raise InputError(f"{name} is no share, so it takes no %")
        return _SIGNS[type(sign)](self._value(left, columns), self._value(right, columns))
