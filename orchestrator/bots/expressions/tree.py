"""An expression as a tree."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from orchestrator.data.timeframes import Timeframe
from orchestrator.units import Amount

CLOCK = ("hour", "minute", "weekday", "day", "month", "time")


@dataclass(frozen=True)
class Node:
    # Where it stands in the text. Equal parts of different texts share their values.
    start: int = field(compare=False)
    end: int = field(compare=False)

    @property
    def parts(self) -> tuple["Node", ...]:
        return ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def names(self) -> list[str]:
        return [node.name for node in self.walk() if isinstance(node, Name)]

    def written(self, text: str) -> str:
        """Its own part of the text that was parsed."""
        return text[self.start : self.end]


@dataclass(frozen=True)
class Constant(Node):
    value: float


@dataclass(frozen=True)
class Quantity(Node):
    """A number with a unit, such as `2%`."""

    amount: Amount


@dataclass(frozen=True)
class Text(Node):
    text: str


@dataclass(frozen=True)
class Count(Node):
    """A lag or a window."""

    bars: int


@dataclass(frozen=True)
class TimeOfDay(Node):
    minutes: float


@dataclass(frozen=True)
class Name(Node):
    """In a rule: a column, else a feature, else a word of the clock."""

    name: str


@dataclass(frozen=True)
class Operation(Node):
    """`+`, `-`, `*`, `/`, `negative`, `abs`, `min`, `max`, `and`, `or` or `not`."""

    function: str
    operands: tuple[Node, ...]

    @property
    def parts(self) -> tuple[Node, ...]:
        return self.operands


@dataclass(frozen=True)
class Chain(Node):
    """One comparison, or several in a row, as in `0 < a <= 5`."""

    signs: tuple[str, ...]
    operands: tuple[Node, ...]

    @property
    def parts(self) -> tuple[Node, ...]:
        return self.operands

    @property
    def comparisons(self) -> list[tuple[Node, str, Node]]:
        pairs = zip(self.signs, pairwise(self.operands), strict=True)
        return [(left, sign, right) for sign, (left, right) in pairs]


@dataclass(frozen=True)
class Lookback(Node):
    """Over earlier bars: `lag`, `highest`, `lowest` or `mean`."""

    function: str
    operand: Node
    count: Count

    @property
    def parts(self) -> tuple[Node, ...]:
        return self.operand, self.count


@dataclass(frozen=True)
class SessionExtreme(Node):
    function: str
    first: TimeOfDay
    stop: TimeOfDay

    @property
    def parts(self) -> tuple[Node, ...]:
        return self.first, self.stop


@dataclass(frozen=True)
class Rank(Node):
    """Among the markets of a basket, 1 for the highest."""

    operand: Node

    @property
    def parts(self) -> tuple[Node, ...]:
        return (self.operand,)


@dataclass(frozen=True)
class Elsewhere(Node):
    """On slower bars or, without a timeframe, on the benchmark."""

    operand: Node
    timeframe: Timeframe | None
    mark: int = field(compare=False)  # the place of the @

    @property
    def parts(self) -> tuple[Node, ...]:
        return (self.operand,)


def format_time_of_day(minutes: float) -> str:
    whole, seconds = divmod(round(minutes * 60), 60)
    return f"{whole // 60:02}:{whole % 60:02}" + (f":{seconds:02}" if seconds else "")
