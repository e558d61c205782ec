"""The values of a side or of its tree on a market. None depends on a later bar."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import reduce

import numpy as np

from orchestrator.bots.expressions.parser import PlacedError
from orchestrator.bots.expressions.syntax import parse_side
from orchestrator.bots.expressions.tree import (
    CLOCK,
    Constant,
    Elsewhere,
    Lookback,
    Name,
    Node,
    Operation,
    Rank,
    SessionExtreme,
    TimeOfDay,
)
from orchestrator.data.bars import Floats
from orchestrator.errors import InputError
from orchestrator.features.clock import days_of_month, local_days, minutes_of_day, months, weekdays
from orchestrator.features.operations import Operations
from orchestrator.features.series import Series
from orchestrator.features.views import View
from orchestrator.kernels.device import CPU

_DAY_NAME = r"(?i)(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun"
_DAY_NUMBERS = "weekdays are numbers, from 0 for Monday to 6 for Sunday"
_SINGLE: dict[str, Callable[[Floats | float], Floats]] = {"negative": np.negative, "abs": np.abs}
_ARITHMETIC: dict[str, Callable[[Floats | float, Floats | float], Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda above, below: np.divide(above, np.where(below == 0, np.nan, below)),
    "min": np.minimum,
    "max": np.maximum,
}


def resolve_side(text: str, series: Series) -> Node:
    """The side's tree on this market, which has all that it reads. Nothing is evaluated."""
    extras = series.bars.extras
    try:
        tree = Name(0, len(text), text) if text in extras else parse_side(text)
        _check(tree, series)
    except PlacedError as error:
        odd_names = [name for name in extras if not name.isidentifier()]
        if inner := [name for name in odd_names if name in text and f"`{name}`" not in text]:
            name = max(inner, key=len)
            is_blamed = 0 <= error.at - text.index(name) <= len(name)
            if is_blamed and re.search(r"[-+*/(\[@]", text.replace(name, "")):
                problem = f"within an expression, write this column as `{name}`"
                raise PlacedError(problem, text.index(name)) from None
        if near := get_close_matches(text, odd_names, n=1, cutoff=0.8):
            raise PlacedError(f"unknown column {text!r}; did you mean {near[0]!r}?") from None
        raise
    return tree


def is_clock(name: str, series: Series) -> bool:
    return name in CLOCK and name not in series.bars.extras and name not in series.registry


def is_kept(node: Node, series: Series) -> bool:
    """Whether evaluating it leaves an array among the series' features."""
    if isinstance(node, Name):
        return is_clock(node.name, series)
    is_window = isinstance(node, Lookback) and node.function != "lag"
    return is_window or isinstance(node, SessionExtreme | Elsewhere | Rank)


def _check(node: Node, series: Series) -> None:
    match node:
        case Name(name=name) if not is_clock(name, series):
            try:
                series.check(name, CLOCK)
            except InputError as error:
                problem = _DAY_NUMBERS if re.fullmatch(_DAY_NAME, name) else error
                raise PlacedError(problem, node.start) from None
        case Elsewhere(timeframe=None) if any(isinstance(it, Rank) for it in node.walk()):
            raise PlacedError("the benchmark has no rank(), as it is in no basket", node.mark)
        case Rank() if not series.is_ranked:
            raise PlacedError(
                "rank() compares the markets of a basket, and this is one market; "
                "give --data a folder of several",
                node.start,
            )
        case Elsewhere(operand=operand):
            _check(operand, _look_elsewhere(node, series)[0])
        case _:
            for part in node.parts:
                _check(part, series)


def _look_elsewhere(node: Elsewhere, series: Series) -> tuple[Series, View | None]:
    try:
        return series.on_benchmark() if node.timeframe is None else series.slower(node.timeframe)
    except InputError as error:
        raise PlacedError(error, node.mark) from None


def evaluate(node: Node, series: Series, zone: str) -> Floats:
    """One value a bar, which the series may keep: don't write to them."""
    values = _evaluate(node, series, zone)
    return values if isinstance(values, np.ndarray) else np.full(len(series), values)


def _evaluate(node: Node, series: Series, zone: str) -> Floats | float:
    match node:
        case Constant(value=value) | TimeOfDay(minutes=value):
            return value
        case Name(name=name) if not is_clock(name, series):
            return series[name]
        case Operation(function=function, operands=operands):
            with np.errstate(all="ignore"):
                return _operate(function, [_evaluate(each, series, zone) for each in operands])
        case Lookback(function="lag", operand=operand, count=count):
            values = evaluate(operand, series, zone)
            return Operations(CPU).shift(values[None], count.bars)[0] if count.bars else values
    # Many conditions of a grid or a search have these in common.
    return series.keep((node, zone), lambda: _compute(node, series, zone))


def _operate(function: str, operands: list[Floats | float]) -> Floats | float:
    if function in _SINGLE:
        return _SINGLE[function](operands[0])
    return reduce(_ARITHMETIC[function], operands)


def _compute(node: Node, series: Series, zone: str) -> Floats:
    match node:
        case Name(name="weekday"):
            return weekdays(series, zone)
        case Name(name="day"):
            return days_of_month(series, zone)
        case Name(name="month"):
            return months(series, zone)
        case Name(name="hour"):
            return minutes_of_day(series, zone) // 60
        case Name(name="minute"):
            return np.floor(minutes_of_day(series, zone)) % 60
        case Name(name="time"):
            return minutes_of_day(series, zone)
        case Lookback(function=function, operand=operand, count=count):
            values = evaluate(operand, series, zone)
            finite = np.where(np.isfinite(values), values, np.nan)
            rolled: Floats = getattr(Operations(CPU), function)(finite[None], count.bars)[0]
            return rolled
        case SessionExtreme():
            return _session_extreme(node, series, zone)
        case Rank(operand=operand):
            return series.rank((operand, zone), lambda market: evaluate(operand, market, zone))
    assert isinstance(node, Elsewhere)
    other, view = _look_elsewhere(node, series)
    values = evaluate(node.operand, other, zone)
    return values if view is None else view.spread(values)


def _session_extreme(node: SessionExtreme, series: Series, zone: str) -> Floats:
    minutes, is_high = minutes_of_day(series, zone), node.function == "session_high"
    within = (minutes >= node.first.minutes) & (minutes < node.stop.minutes)
    # NumPy orders complex numbers by the real part first, so each day restarts the maximum.
    pairs = local_days(series, zone).astype(np.complex128)
    pairs.imag = np.where(within, series.bars.high if is_high else -series.bars.low, -np.inf)
    best = np.maximum.accumulate(pairs).imag
    return np.where(best == -np.inf, np.nan, best if is_high else -best)
