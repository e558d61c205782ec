"""Constraints such as `fast < slow`, checked for their units and compiled for the kernels."""

import math
import re
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from orchestrator.bots.definition import write_value
from orchestrator.bots.expressions.parser import PlacedError, parse_formula
from orchestrator.bots.expressions.tree import (
    Chain,
    Constant,
    Name,
    Node,
    Operation,
    Quantity,
    Text,
    TimeOfDay,
)
from orchestrator.bots.placeholders import describe_value, is_number
from orchestrator.errors import InputError, unknown_name
from orchestrator.grids.slot_tables import Column
from orchestrator.kernels.grids import constraints as machine
from orchestrator.units import NUMBER, UNIT, Amount

_NUMBER, _TIME, _TEXT, _TRUTH = "a number", "a time of day", "text", "true or false"
_UNITS = {"%": "a rate", "atr": "ATRs", "atr_14": "ATRs"}
_ANY = "none"  # Zero and "none" go with every unit.
_TIME_OF_DAY = "([0-9]{1,2}):([0-5][0-9])"
_AMOUNT = re.compile(rf"\s*({NUMBER})\s*({UNIT})\s*", re.IGNORECASE)
_WORDS = {"true": True, "false": False, "none": None}
_ARITHMETIC = {
    "+": machine.ADD,
    "-": machine.SUBTRACT,
    "*": machine.MULTIPLY,
    "/": machine.DIVIDE,
}
_ORDERINGS = {"<": machine.BELOW, "<=": machine.AT_MOST}
_MIRRORED = {">": machine.BELOW, ">=": machine.AT_MOST}
_GRAMMAR = 'write a comparison like "fast < slow", with + - * /, < <= > >= == !=, and, or, not'


class Variable(NamedTuple):
    """A parameter or a bot's field: its value for every combination of its axes."""

    axes: tuple[str, ...]
    values: list[Any]


class Code(NamedTuple):
    steps: list[int]
    unit: str
    texts: frozenset[str] = frozenset()  # what it can be, if its unit is text


class Constraint(NamedTuple):
    steps: list[int]
    axes: set[str]
    names: set[str]


def all_of(programs: Iterable[list[int]], join: int = machine.BOTH) -> list[int]:
    steps: list[int] = []
    for program in programs:
        steps += [*program, join] if steps else program
    return steps


class Compiler:
    """Each value that a constraint reads becomes one more of `columns`."""

    def __init__(self, variables: Mapping[str, Variable], columns: list[Column]) -> None:
        self._variables, self._columns = variables, columns
        self._loaded: dict[str, Code] = {}
        self._text_numbers: dict[str, int] = {}

    def compile(self, text: str) -> Constraint:
        try:
            formula = parse_formula(text)
        except PlacedError as error:
            raise InputError(f"{error.with_place}; {_GRAMMAR}") from None
        steps = self._truth(formula, text)
        # One place is taken by the result of the constraints before it.
        if max(accumulate(1 if step >= 0 else -1 for step in steps)) >= machine.STACK_DEPTH:
            raise InputError("it is nested too deeply; split it into several")
        return self.constraint(steps, formula.names)

    def constraint(self, steps: list[int], names: Iterable[str] = ()) -> Constraint:
        axes = {axis for step in steps if step >= 0 for axis in self._columns[step].axes}
        return Constraint(steps, axes, set(names))

    def load(self, variable: Variable) -> Code:
        numbers, units = zip(*map(self._measure, variable.values), strict=True)
        if len(kinds := sorted(set(units) - {_ANY})) > 1:
            raise InputError(f"it reads a list that mixes {' and '.join(kinds)}; keep to one")
        self._columns.append(Column(variable.axes, numbers))
        unit = kinds[0] if kinds else _ANY
        texts = frozenset(map(_spelling, variable.values) if unit == _TEXT else ())
        return Code([len(self._columns) - 1], unit, texts)

    def _measure(self, value: Any) -> tuple[float, str]:
        if value in (None, "none", ()):
            return math.inf, _ANY
        if isinstance(value, Amount):
            return value.value, _UNITS.get(value.unit, value.unit)
        if isinstance(value, bool):
            return value, _TRUTH
        if is_number(value):
            return float(value) if abs(value) < 1e308 else math.nan, _NUMBER if value else _ANY
        if match := _AMOUNT.fullmatch(str(value)):
            return self._measure(Amount(match[2].lower(), float(match[1])))
        if match := re.fullmatch(_TIME_OF_DAY, str(value)):
            return 60 * int(match[1]) + int(match[2]), _TIME
        return self._text_numbers.setdefault(_spelling(value), len(self._text_numbers)), _TEXT

    def _constant(self, value: Any) -> Code:
        return self.load(Variable((), [value]))

    def _truth(self, node: Node, text: str) -> list[int]:
        code = self._code(node, text)
        if code.unit != _TRUTH:
            raise InputError(f"{node.written(text)} is neither true nor false; {_GRAMMAR}")
        return code.steps

    def _negate(self, steps: list[int]) -> list[int]:
        return [*steps, *self._constant(0).steps, machine.EQUAL]

    def _code(self, node: Node, text: str) -> Code:
        match node:
            case Name(name=name):
                return self._name(name)
            case Constant(value=value) | Quantity(amount=value) | Text(text=value):
                return self._constant(value)
            case TimeOfDay(minutes=minutes):
                return self._constant(minutes)._replace(unit=_TIME)
            case Operation(function="negative", operands=[operand]):
                return _arithmetic(machine.SUBTRACT, self._constant(0), self._code(operand, text))
            case Operation(function="not", operands=[operand]):
                return Code(self._negate(self._truth(operand, text)), _TRUTH)
            case Operation(function="and" | "or" as word, operands=parts):
                join = machine.BOTH if word == "and" else machine.EITHER
                return Code(all_of((self._truth(part, text) for part in parts), join), _TRUTH)
            case Operation(function=sign, operands=operands):
                return _arithmetic(_ARITHMETIC[sign], *(self._code(it, text) for it in operands))
        assert isinstance(node, Chain)
        comparisons = (
            self._compare(sign, self._code(left, text), self._code(right, text))
            for left, sign, right in node.comparisons
        )
        return Code(all_of(comparisons), _TRUTH)

    def _name(self, name: str) -> Code:
        if name not in self._variables:
            if name.lower() not in _WORDS:
                raise unknown_name("parameter or field", name, self._variables)
            return self._constant(_WORDS[name.lower()])
        if name not in self._loaded:
            self._loaded[name] = self.load(self._variables[name])
        return self._loaded[name]

    def _compare(self, sign: str, left: Code, right: Code) -> list[int]:
        unit = _common_unit(left, right)
        if left.texts and right.texts and not left.texts & right.texts:
            fewer, more = sorted((left.texts, right.texts), key=len)
            raise unknown_name("value", min(fewer), sorted(more))
        if sign in ("==", "!="):
            steps = [*left.steps, *right.steps, machine.EQUAL]
            return steps if sign == "==" else self._negate(steps)
        if unit in (_TEXT, _TRUTH):
            raise InputError(f"{unit} can only be compared with == or !=")
        if sign in _ORDERINGS:
            return [*left.steps, *right.steps, _ORDERINGS[sign]]
        return [*right.steps, *left.steps, _MIRRORED[sign]]


def _spelling(value: Any) -> str:
    return describe_value(write_value(value))


def _common_unit(left: Code, right: Code) -> str:
    if len(units := {left.unit, right.unit} - {_ANY}) > 1:
        raise InputError(
            f"it sets {left.unit} against {right.unit}; give both sides one unit, "
            'like "stop_loss < 2%"'
        )
    return units.pop() if units else _ANY


def _arithmetic(step: int, left: Code, right: Code) -> Code:
    if wrong := {left.unit, right.unit} & {_TEXT, _TRUTH}:
        raise InputError(f"there is no arithmetic on {min(wrong)}")
    if step in (machine.ADD, machine.SUBTRACT):
        unit = _common_unit(left, right)
    elif right.unit in (_NUMBER, _ANY):
        unit = left.unit
    elif step == machine.MULTIPLY and left.unit in (_NUMBER, _ANY):
        unit = right.unit
    else:
        unit = _common_unit(left, right)
        unit = _NUMBER if step == machine.DIVIDE else unit
    return Code([*left.steps, *right.steps, step], unit)
