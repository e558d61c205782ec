"""Text with `{placeholders}`: a parameter's name, or arithmetic such as `{100 - level}`."""

import keyword
import operator
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

from orchestrator.bots.expressions.parser import PlacedError, parse_formula
from orchestrator.bots.expressions.tree import Constant, Name, Node, Operation
from orchestrator.config.stepped_lists import expand
from orchestrator.errors import InputError, located, unknown_name
from orchestrator.units import format_number

Parameters = Mapping[str, list[Any]]

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_OPERATIONS: dict[str, Callable[..., Fraction]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "negative": operator.neg,
}
Digits = Mapping[str, int]  # for each axis, a place in its list


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class Pattern:
    """A value of the template. Text that is one placeholder takes that value as it is."""

    def __init__(self, written: Any, parameters: Parameters) -> None:
        self._written, self._parameters = written, parameters
        parts = _PLACEHOLDER.split(written) if isinstance(written, str) else [""]
        self._literals = parts[::2]
        if any(brace in literal for literal in self._literals for brace in "{}"):
            raise InputError(f"{written!r} has a brace without its pair")
        self._formulas = [(self._parse(text), text) for text in parts[1::2]]
        self._members = [Pattern(m, parameters) for m in written] if type(written) is list else []

    @property
    def words(self) -> list[set[str]]:
        """The parameters of each word: placeholders that no space or sign parts.

        The two times of a session count as one word, as they are valid only together.
        """
        words = [member.names for member in self._members]
        for index, (formula, _) in enumerate(self._formulas):
            literal, before = self._literals[index], "0".join(self._literals[:index])
            in_session = re.search(r"session_\w*\s*\([^)]*$", before) and ")" not in literal
            if not index or (re.search(r"[\s<>=+*/,()\[\]]", literal) and not in_session):
                words.append(set())
            words[-1] |= set(formula.names)
        return words

    @property
    def names(self) -> set[str]:
        return set().union(*self.words)

    def fill(self, digits: Digits) -> Any:
        if not self._formulas:
            return [member.fill(digits) for member in self._members] or self._written
        values = [self._value(formula, text, digits) for formula, text in self._formulas]
        if self._literals == ["", ""]:
            return values[0]
        text = self._literals[0]
        for value, literal in zip(values, self._literals[1:], strict=True):
            text += describe_value(value) + literal
        return text

    def _parse(self, text: str) -> Node:
        try:
            formula = parse_formula(text)
        except PlacedError:
            formula = None
        if formula is None or not all(map(_is_arithmetic, formula.walk())):
            raise InputError(
                f"{{{text}}} is not a placeholder; write a name from [parameters], like "
                "{period}, or arithmetic with + - * /, like {100 - level}"
            )
        for name in formula.names:
            if name not in self._parameters:
                if not self._parameters:
                    raise InputError(f"{{{text}}} needs a [parameters] table that lists {name}")
                raise unknown_name("parameter", name, self._parameters)
        return formula

    def _value(self, formula: Node, text: str, digits: Digits) -> Any:
        if isinstance(formula, Name):
            return self._parameters[formula.name][digits[formula.name]]
        try:
            exact = self._compute(formula, digits)
            return int(exact) if exact.denominator == 1 else float(exact)
        except (ZeroDivisionError, OverflowError):
            raise InputError(f"{{{text}}} divides by zero or overflows") from None

    def _compute(self, node: Node, digits: Digits) -> Fraction:
        match node:
            case Operation(function=function, operands=operands):
                return _OPERATIONS[function](*(self._compute(each, digits) for each in operands))
            case Constant(value=number):
                return Fraction(Decimal(repr(number)))
        (name,) = node.names
        if not is_number(value := self._parameters[name][digits[name]]):
            raise InputError(
                f"{name} is {value!r}, and arithmetic needs plain numbers; "
                'put any unit after the brace, like "{2 * stop}%"'
            )
        return Fraction(Decimal(repr(value)))


def _is_arithmetic(node: Node) -> bool:
    if isinstance(node, Operation):
        return node.function in _OPERATIONS
    return isinstance(node, Name | Constant)


def read_parameters(table: Mapping[str, Any]) -> dict[str, list[Any]]:
    parameters = {}
    for name, written in table.items():
        with located(f"parameters.{name}"):
            if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name):
                raise InputError("rename it: use letters, digits and _, and no word like 'in'")
            parameters[name] = expand(written)
            for value in parameters[name]:
                if isinstance(value, list) or (isinstance(value, str) and "{" in value):
                    raise InputError(f"{value!r} is not a plain value; list such choices in [bot]")
    return parameters


def describe_value(value: Any) -> str:
    """A blend of sizing rules and a set of rules are lists; a rule is a table."""
    if isinstance(value, list):
        return " + ".join(map(describe_value, value)) or "none"
    if isinstance(value, dict):
        return ", ".join(f"{side} {condition}" for side, condition in value.items())
    if isinstance(value, bool):
        return str(value).lower()
    return format_number(value) if isinstance(value, float) else str(value)
