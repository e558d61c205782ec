"""The one parser of what users write: rules, constraints, placeholders and `--where`.

It gives a tree, and runs nothing. `syntax.py` adds what only a rule's side may hold.
"""

import math
import re
from functools import lru_cache
from typing import NamedTuple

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
from orchestrator.errors import InputError
from orchestrator.units import NUMBER, UNIT, Amount

MAX_LENGTH = 1_000  # characters
MAX_DEPTH = 50

_UNSIGNED = NUMBER.removeprefix("[+-]?")
_TIME = r"[0-9]+:[0-9]+(?::[0-9]+)?"
NUMBERS = rf"(?P<time>{_TIME}(?![\w.]))|(?P<number>{_UNSIGNED}(?![\w.]))"
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_OPENING = {")": "(", "]": "["}
# How tightly each sign binds.
_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN = range(1, 8)
_BINDING = {"or": _OR, "and": _AND, "+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT}
_BINDING |= dict.fromkeys(_COMPARISONS, _COMPARISON)


class PlacedError(InputError):
    """A mistake at an index of some text. Whoever knows the whole text says where that is."""

    def __init__(self, problem: object, at: int = 0) -> None:
        super().__init__(str(problem))
        self.at = at

    @property
    def with_place(self) -> str:
        return f"at character {self.at + 1}, {self}"


class Token(NamedTuple):
    kind: str  # its group in `Parser.tokens`, or "end"
    text: str
    start: int
    end: int


class Parser:
    """Arithmetic, comparisons, `and`, `or` and `not`, over names, numbers, times and text."""

    tokens = re.compile(
        r"(?P<sign>[<>]=?|[=!]=|[-+*/(),]|(?:and|or|not)\b)"
        rf"|(?P<quantity>{_UNSIGNED}\s*(?:%|(?:{UNIT})\b))|{NUMBERS}"
        r"""|(?P<grouped>[0-9]+(?:_[0-9]+)+\b)|(?P<name>\w+)|(?P<text>"[^"]*"|'[^']*')|\S"""
    )
    missing_sign = "a sign is missing before this"

    def __init__(self, text: str) -> None:
        self.text, self.end = text, 0  # of the tokens taken so far
        found = list(map(_token, self.tokens.finditer(text)))
        _check_brackets(found)
        self._waiting = [Token("end", "", len(text), len(text)), *reversed(found)]

    def parse(self) -> Node:
        tree = self.expression(1)
        self.close("")
        _check_nesting(tree, 1)
        return tree

    @property
    def next(self) -> Token:
        return self._waiting[-1]

    def take(self) -> Token:
        self.end = self.next.end
        return self._waiting.pop()

    def close(self, bracket: str) -> None:
        """Take the end of an expression."""
        if self.next.text == ",":
            problem = "a comma only parts a function's values; write numbers like 1234.5"
            raise PlacedError(problem, self.end)
        if self.next.text != bracket:
            raise PlacedError(self.missing_sign, self.next.start)
        self.take()

    def expression(self, depth: int, loosest: int = _OR) -> Node:
        """As far as its signs bind at least as tightly as `loosest`."""
        start = self.next.start
        _check_depth(depth, start)
        tree = self._prefixed(depth, loosest)
        while (binding := _BINDING.get(self.next.text, 0)) >= loosest:
            signs: list[str] = []
            operands = [tree]
            while _BINDING.get(self.next.text) == binding and not (signs and binding >= _SUM):
                signs.append(self.take().text)
                operands.append(self.expression(depth + 1, binding + 1))
            if binding == _COMPARISON:
                tree = Chain(start, self.end, tuple(signs), tuple(operands))
            else:
                tree = Operation(start, self.end, signs[0], tuple(operands))
        return tree

    def _prefixed(self, depth: int, loosest: int) -> Node:
        sign, start = self.next.text, self.next.start
        if not (sign in ("+", "-") or (sign == "not" and loosest <= _NOT)):
            return self.operand(depth)
        self.take()
        operand = self.expression(depth + 1, _NOT if sign == "not" else _SIGN)
        if sign == "+":
            return operand
        if sign == "-" and isinstance(operand, Constant):
            return Constant(start, self.end, -operand.value)
        return Operation(start, self.end, "not" if sign == "not" else "negative", (operand,))

    def operand(self, depth: int) -> Node:
        kind, text, start, end = self.take()
        match kind:
            case "sign" if text == "(":
                inner = self.expression(depth)
                self.close(")")
                return inner
            case "name":
                return Name(start, end, text.strip("`"))
            case "number" | "grouped":
                return Constant(start, end, read_number(text, start))
            case "time":
                return TimeOfDay(start, end, _minutes(text, start))
            case "quantity":
                number, unit = re.findall(rf"({_UNSIGNED})\s*(.*)", text)[0]
                return Quantity(start, end, Amount(unit, read_number(number, start)))
            case "text":
                return Text(start, end, text[1:-1])
        raise PlacedError("a name or a number is missing", start)


@lru_cache(maxsize=1024)
def parse_formula(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise PlacedError(f"this passes the limit of {MAX_LENGTH:,} characters", MAX_LENGTH)
    return Parser(text).parse()


def read_number(text: str, at: int) -> float:
    if not math.isfinite(number := float(text)):
        raise PlacedError(f"the number {text[:30]} is too large", at)
    return number


def _minutes(text: str, at: int) -> float:
    valid = re.fullmatch(r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9]))?", text)
    hours, minutes, seconds = map(int, valid.groups("0")) if valid else (99, 0, 0)
    if (hours, minutes, seconds) > (24, 0, 0):
        raise PlacedError(f"{text} is no time of day; write 00:00 to 24:00", at)
    return (hours * 3600 + minutes * 60 + seconds) / 60


def _token(match: re.Match[str]) -> Token:
    if match.lastgroup is None:
        problem = "has no pair" if match[0] == "`" else "has no meaning here"
        raise PlacedError(f"{match[0]!r} {problem}", match.start())
    return Token(match.lastgroup, match[0], *match.span())


def _check_brackets(tokens: list[Token]) -> None:
    opened: list[Token] = []
    for token in tokens:
        if token.text in _OPENING.values():
            opened.append(token)
            _check_depth(len(opened), token.start)
        elif token.text in _OPENING and (not opened or opened.pop().text != _OPENING[token.text]):
            raise PlacedError(f"this {token.text} closes nothing", token.start)
    if opened:
        raise PlacedError(f"this {opened[-1].text} is never closed", opened[-1].start)


def _check_nesting(tree: Node, depth: int) -> None:
    """A long sum is deep too, and every walk of the tree is recursive."""
    _check_depth(depth, tree.start)
    for part in tree.parts:
        _check_nesting(part, depth + 1)


def _check_depth(depth: int, at: int) -> None:
    if depth > MAX_DEPTH:
        raise PlacedError(f"this is nested more than {MAX_DEPTH} deep; simplify it", at)
