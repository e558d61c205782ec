"""A number for each bar, as written: a price level, a priority, or one side of a comparison."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from orchestrator.bots.expressions.evaluation import evaluate, is_clock, resolve_side
from orchestrator.bots.expressions.parser import MAX_LENGTH, PlacedError, read_number
from orchestrator.bots.expressions.syntax import BACKTICKED, needs_backticks, parse_side
from orchestrator.bots.expressions.tree import (
    CLOCK,
    Constant,
    Elsewhere,
    Name,
    Node,
    Rank,
    SessionExtreme,
)
from orchestrator.data.bars import Floats
from orchestrator.errors import InputError
from orchestrator.features.series import Series
from orchestrator.units import NUMBER, format_number

# A number, or text. Only a market can tell whether the text names a column or is to be worked out.
Side = str | float

_LONGEST_QUOTE = 120
_KINDS = {"level": ("a price", "lowest(low, 10) - atr_14"), "priority": ("a number", "-rsi_2")}


@dataclass(frozen=True)
class Expression:
    side: Side
    zone: str = "UTC"

    def __str__(self) -> str:
        return write_side(self.side)

    @property
    def names(self) -> tuple[str, ...]:
        """The columns and features read, taking no formula for the name of a column."""
        return side_names(self.side)

    @property
    def reads_ranks(self) -> bool:
        return any(isinstance(node, Rank) for node in _nodes(str(self.side)))

    def inputs(self, series: Series) -> list[str]:
        """The columns and features that it reads on this market's own bars."""
        return list(dict.fromkeys(_inputs(self.tree(series), series)))

    def in_zone(self, timezone: str) -> Self:
        """With its clock in this zone, if it reads one."""
        return replace(self, zone=timezone) if reads_clock(self.side) else self

    def check(self, series: Series) -> None:
        """Raise the InputError that `values` would."""
        self.tree(series)

    def tree(self, series: Series) -> Node:
        try:
            return side_tree(self.side, series)
        except PlacedError as error:
            raise error_in(str(self), str(self).index(str(self.side)) + error.at, error) from None

    def values(self, series: Series) -> Floats:
        """One for each bar, which the series may keep: don't write to them."""
        return evaluate(self.tree(series), series, self.zone)


def _inputs(node: Node, series: Series) -> Iterator[str]:
    if isinstance(node, Name) and not is_clock(node.name, series):
        yield node.name
    for part in () if isinstance(node, Elsewhere) else node.parts:
        yield from _inputs(part, series)


def parse_expression(written: object, kind: str = "level") -> Expression:
    """Mistakes within the text show in `check`, as it may be the name of a column."""
    meaning, example = _KINDS[kind]
    is_number = isinstance(written, int | float) and not isinstance(written, bool)
    if not ((is_number and re.fullmatch(NUMBER, str(written))) or isinstance(written, str)):
        raise InputError(f'{written!r} is not a {kind}; write one like "{example}"')
    text = checked_length(str(written)).strip()
    try:
        if sign := re.search("[<>=]", mask_backticks(text)):
            raise PlacedError(f"a {kind} is {meaning}, and has no comparison", sign.start())
        return Expression(read_side(text, 0, len(text)))
    except PlacedError as error:
        raise InputError(f"{quote(text, error.at)} is not a {kind}: {error.with_place}") from None


def checked_length(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise InputError(
            f"{quote(text, 0)} has {len(text):,} characters, and the limit is {MAX_LENGTH:,}; "
            "shorten it"
        )
    return text


def mask_backticks(text: str) -> str:
    masked = re.sub(BACKTICKED, lambda name: "x" * len(name[0]), text)
    if "`" in masked:
        raise PlacedError("this backtick has no pair", masked.index("`"))
    return masked


def read_side(text: str, start: int, end: int) -> Side:
    side = text[start:end]
    if not side:
        raise PlacedError("a name or a number is missing", start)
    if re.fullmatch(NUMBER, side):
        return read_number(side, start)
    return side[1:-1] if re.fullmatch(BACKTICKED, side) else side


def write_side(side: Side) -> str:
    if not isinstance(side, str):
        return format_number(side)
    return f"`{side}`" if not side.isidentifier() and needs_backticks(side) else side


def side_tree(side: Side, series: Series) -> Node:
    if isinstance(side, str):
        return resolve_side(side, series)
    return Constant(0, len(format_number(side)), side)


def _nodes(side: str) -> Iterator[Node]:
    try:
        return parse_side(side).walk()
    except PlacedError:
        return Name(0, len(side), side).walk()


def side_names(side: Side) -> tuple[str, ...]:
    if not isinstance(side, str) or side in CLOCK:
        return ()
    if side.isidentifier():
        return (side,)
    names = (node.name for node in _nodes(side) if isinstance(node, Name))
    return tuple(dict.fromkeys(name for name in names if name not in CLOCK))


def reads_clock(side: Side) -> bool:
    if not isinstance(side, str) or side.isidentifier():
        return side in CLOCK
    return any(
        isinstance(node, SessionExtreme) or (isinstance(node, Name) and node.name in CLOCK)
        for node in _nodes(side)
    )


def quote(text: str, at: int) -> str:
    """The text or, if it is long, the part around an index."""
    start = max(0, min(at - _LONGEST_QUOTE // 2, len(text) - _LONGEST_QUOTE))
    end = start + _LONGEST_QUOTE
    return repr("..." * (start > 0) + text[start:end] + "..." * (end < len(text)))


def error_in(text: str, at: int, problem: object) -> InputError:
    return InputError(f"{quote(text, at)}: {PlacedError(problem, at).with_place}")
