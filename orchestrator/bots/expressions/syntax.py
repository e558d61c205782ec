"""Text into a tree. Python's parser finds the structure, and nothing that users write is run.

The parser sees a copy in which every name, number and time is a run of x's of the same length. So
places carry over to the text, and Python's own keywords and spellings of numbers play no part.
"""

import ast
import math
import re
import warnings
from functools import lru_cache

from orchestrator.bots.expressions.tree import (
    Constant,
    Count,
    Elsewhere,
    Lookback,
    Name,
    Node,
    Operation,
    SessionExtreme,
    TimeOfDay,
)
from orchestrator.data.timeframes import parse_timeframe
from orchestrator.errors import InputError, unknown_name
from orchestrator.features.registry import Registry
from orchestrator.units import NUMBER

MAX_LENGTH = 1_000  # characters
MAX_DEPTH = 50
MAX_LOOKBACK = 1_000_000  # bars of a lag or a window

BACKTICKED = r"`[^`]+`"
_TIME = r"[0-9]+:[0-9]+(?::[0-9]+)?"
_UNSIGNED = NUMBER.removeprefix("[+-]?")
_TOKEN = re.compile(
    rf"(?P<span>@\s*\w*)|(?P<word>{BACKTICKED}|(?:{_TIME}|{_UNSIGNED})(?![\w.])|[\w.]+)"
    r"|(?P<sign>[-+*/()\[\],])|(?P<space>\s)|."
)
_SIGNS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_EXAMPLES = {
    "abs": "abs(close - open)",
    "min": "min(open, close)",
    "max": "max(open, close)",
    "highest": "highest(high, 20)",
    "lowest": "lowest(low, 20)",
    "mean": "mean(volume, 20)",
    "session_high": "session_high(00:00, 08:00)",
    "session_low": "session_low(00:00, 08:00)",
}
_SYNONYMS = {"sma": "mean", "avg": "mean", "average": "mean", "hhv": "highest", "llv": "lowest"}
# Habits from other languages.
_SLIPS = {
    r"&+|\b(?:AND|And)\b": "write 'and' to join comparisons",
    r"\|+|\b(?:OR|Or)\b": "write 'or' to join comparisons",
    r"\b(?:and|or)\b": "this needs a whole comparison on each side, like 'a > 1 and a < 2'",
    r"\bnot\b|!(?!=)": "negate a comparison as 'not (a > b)'",
    r"(?i:\bcross(?:es|ed)?(?:_?(?:above|below|over|under))?\b)": (
        "write a crossing as 'a crosses_above b' or 'a crosses_below b'"
    ),
    "≥": "write >=",
    "≤": "write <=",
    "≠": "write !=",
    "[\N{MINUS SIGN}\N{EN DASH}]": "write the minus sign as -",
    "\N{MULTIPLICATION SIGN}": "write * to multiply",
    r"\*\*|\^|//": "the signs of arithmetic are +, -, * and /",
    "%": "a number has no unit here; write 2% as 0.02, and 2% above as 1.02 * close",
    r"[{}]": "placeholders belong in a grid file or a rule template",
    r"(?<![\w.])[0-9.]+ ?atr": "write a multiple of the ATR like 1.5 * atr_14",
}


class PlacedError(InputError):
    """A mistake at an index of some text. Whoever knows the whole text says where that is."""

    def __init__(self, problem: object, at: int = 0) -> None:
        super().__init__(str(problem))
        self.at = at


def find_slip(text: str) -> PlacedError | None:
    bare = re.sub(BACKTICKED, lambda name: "x" * len(name[0]), text)
    for pattern, cure in _SLIPS.items():
        if match := re.search(pattern, bare):
            return PlacedError(cure, match.start())
    return None


def parse_masked(masked: str) -> ast.expr:
    """`masked` is ASCII on one line, and starts with no space."""
    opened: list[int] = []
    for bracket in re.finditer(r"[][()]", masked):
        if bracket[0] in "([":
            opened.append(bracket.start())
        elif not opened or masked[opened.pop()] + bracket[0] not in ("()", "[]"):
            raise PlacedError(f"this {bracket[0]} closes nothing", bracket.start())
        check_depth(len(opened), bracket.start())
    if opened:
        raise PlacedError(f"this {masked[opened[-1]]} is never closed", opened[-1])
    if gap := re.search(r"(?<=[x)\]]) *(?=x)(?<!x)", masked):
        raise PlacedError(
            "a sign or a comma is missing before this; a column's name with spaces goes in "
            "`backticks`",
            gap.end(),
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(masked, mode="eval").body
    except SyntaxError as error:
        at = min((error.offset or len(masked) + 1) - 1, len(masked))
        raise PlacedError("a name or a number is missing", at) from None
    except (RecursionError, MemoryError):
        raise _too_deep(0) from None


def check_depth(depth: int, at: int) -> None:
    if depth > MAX_DEPTH:
        raise _too_deep(at)


def _too_deep(at: int) -> PlacedError:
    return PlacedError(f"this is nested more than {MAX_DEPTH} deep; simplify it", at)


def needs_backticks(side: str) -> bool:
    """Whether this can only be a column's name, and would read as an operator or a number."""
    is_odd = re.search(r"[<>=]|\scrosses_|^\s|\s$", side) or re.fullmatch(NUMBER, side)
    return bool(is_odd) and "`" not in side


@lru_cache(maxsize=1024)
def parse_side(text: str) -> Node:
    """What a side means where no column has its whole text for a name."""
    if text.isidentifier():
        return Name(0, len(text), text)
    if slip := find_slip(text):
        raise slip
    if needs_backticks(text):
        return Name(0, len(text), text)
    return _Builder(text).build(parse_masked(_TOKEN.sub(_mask, text)), 1)


def _mask(token: re.Match[str]) -> str:
    match token.lastgroup:
        case "span" if token[0][1:].strip():
            # An attribute binds as tightly as a lag, where Python's own @ would not.
            return "." + "x" * (len(token[0]) - 1)
        case "span":
            raise PlacedError("write a span or the benchmark after @, like @4h", token.start())
        case "word":
            return "x" * len(token[0])
        case "sign":
            return token[0]
        case "space":
            return " "
    problem = "has no pair" if token[0] == "`" else "has no meaning here"
    raise PlacedError(f"{token[0]!r} {problem}", token.start())


def span_of(node: ast.expr) -> tuple[int, int]:
    return node.col_offset, node.end_col_offset or 0


class _Builder:
    def __init__(self, text: str) -> None:
        self._text = text

    def build(self, node: ast.expr, depth: int) -> Node:
        start, end = span_of(node)
        check_depth(depth, start)
        depth += 1
        match node:
            case ast.Name():
                return self._word(start, end)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.build(operand, depth)
            case ast.UnaryOp(ast.USub(), operand):
                inner = self.build(operand, depth)
                if isinstance(inner, Constant):
                    return Constant(start, end, -inner.value)
                return Operation(start, end, "negative", (inner,))
            case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
                operands = self.build(left, depth), self.build(right, depth)
                return Operation(start, end, _SIGNS[type(sign)], operands)
            case ast.Subscript(operand, lag):
                return Lookback(
                    start, end, "lag", self.build(operand, depth), self._count(lag, "lag", depth)
                )
            case ast.Attribute(operand):
                return self._elsewhere(self.build(operand, depth), start, end)
            case ast.Call(ast.Name() as function, arguments):
                return self._call(self._written(function), arguments, start, end, depth)
            case ast.Call(function):
                raise PlacedError("a sign is missing before this", span_of(function)[1])
            case ast.Tuple([first, *_]):
                raise PlacedError(
                    "a comma only parts a function's values; write numbers like 1234.5",
                    span_of(first)[1],
                )
        raise PlacedError("a name or a number is missing", start)

    def _written(self, node: ast.expr) -> str:
        return self._text[slice(*span_of(node))]

    def _word(self, start: int, end: int) -> Node:
        word = self._text[start:end]
        if re.fullmatch(_TIME, word):
            valid = re.fullmatch(r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9]))?", word)
            hours, minutes, seconds = map(int, valid.groups("0")) if valid else (99, 0, 0)
            if (hours, minutes, seconds) > (24, 0, 0):
                raise PlacedError(f"{word} is no time of day; write 00:00 to 24:00", start)
            return TimeOfDay(start, end, (hours * 3600 + minutes * 60 + seconds) / 60)
        if re.fullmatch(NUMBER, word):
            if not math.isfinite(float(word)):
                raise PlacedError(f"the number {word[:30]} is too large", start)
            return Constant(start, end, float(word))
        return Name(start, end, word.strip("`"))

    def _count(self, node: ast.expr, kind: str, depth: int) -> Count:
        count, least = self.build(node, depth), int(kind == "window")
        if isinstance(count, Constant) and count.value < 0 and kind == "lag":
            raise PlacedError(
                "a lag can't be negative, as that would read a later bar; [1] is the bar before",
                count.start,
            )
        if not (
            isinstance(count, Constant)
            and count.value.is_integer()
            and least <= count.value <= MAX_LOOKBACK
        ):
            raise PlacedError(
                f"a {kind} is a whole number of bars from {least} to {MAX_LOOKBACK:,}", count.start
            )
        return Count(count.start, count.end, int(count.value))

    def _elsewhere(self, operand: Node, start: int, end: int) -> Node:
        mark = self._text.rindex("@", start, end)
        word = self._text[mark + 1 : end].strip()
        if word == "benchmark":
            return Elsewhere(start, end, operand, None, mark)
        try:
            return Elsewhere(start, end, operand, parse_timeframe(word), mark)
        except InputError:
            raise PlacedError(
                f"{word!r} is not a span; write one like @15m, @4h, @1d, @1w or @1mo (months must "
                "divide a year), or @benchmark",
                mark,
            ) from None

    def _call(self, name: str, arguments: list[ast.expr], start: int, end: int, depth: int) -> Node:
        if name not in _EXAMPLES:
            raise PlacedError(_unknown_function(name, list(map(self._written, arguments))), start)
        match name, arguments:
            case ("abs", [_]) | ("min" | "max", [_, _, *_]):
                return Operation(start, end, name, tuple(self.build(a, depth) for a in arguments))
            case "highest" | "lowest" | "mean", [operand, window]:
                count = self._count(window, "window", depth)
                return Lookback(start, end, name, self.build(operand, depth), count)
            case "session_high" | "session_low", [_, _]:
                first, stop = (self.build(argument, depth) for argument in arguments)
                if isinstance(first, TimeOfDay) and isinstance(stop, TimeOfDay):
                    if first.minutes >= stop.minutes:
                        problem = "a session ends after it starts, and at 24:00 at the latest"
                        raise PlacedError(problem, stop.start)
                    return SessionExtreme(start, end, name, first, stop)
        raise PlacedError(f"write {name} like {_EXAMPLES[name]}", start)


def _unknown_function(name: str, arguments: list[str]) -> str:
    if meant := _SYNONYMS.get(name.lower()) if len(arguments) == 2 else None:
        return f"unknown function {name!r}; did you mean {meant!r}?"
    if name.isidentifier() and arguments in ([last := "".join(arguments[-1:])], ["close", last]):
        feature = f"{name.lower()}_{last}"
        if last.isdecimal() and feature in Registry():
            return f"unknown function {name!r}; did you mean the feature {feature!r}?"
    return str(unknown_name("function", name, _EXAMPLES))
