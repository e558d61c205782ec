"""An expression as a trader would say it. Names and plain arithmetic stay as they are written."""

from orchestrator.bots.expressions.expression import Side, write_side
from orchestrator.bots.expressions.parser import PlacedError
from orchestrator.bots.expressions.syntax import parse_side
from orchestrator.bots.expressions.tree import (
    Elsewhere,
    Lookback,
    Name,
    Node,
    Operation,
    Rank,
    SessionExtreme,
    TimeOfDay,
    format_time_of_day,
)
from orchestrator.text import counted

_STRENGTHS = {"+": 1, "-": 1, "*": 2, "/": 2, "negative": 3}
_PERIODS = {"1h": "hourly", "1d": "daily", "1w": "weekly", "1mo": "monthly"}


def side_in_words(side: Side) -> str:
    tree = _tree(side)
    if tree is None or not any(map(_has_words, tree.walk())):
        return write_side(side)
    return _phrase(tree, str(side))


def extreme_in_words(side: Side) -> str:
    """What comes first in an order by this, such as `lowest rsi_2`."""
    return _extreme(tree, str(side)) if (tree := _tree(side)) else f"highest {write_side(side)}"


def _tree(side: Side) -> Node | None:
    try:
        return parse_side(side) if isinstance(side, str) else None
    except PlacedError:
        return None


def _extreme(node: Node, text: str) -> str:
    end = "highest"
    if isinstance(node, Operation) and node.function == "negative":
        end, node = "lowest", node.operands[0]
    return f"{end} {_enclosed(node, text).removeprefix('the ')}"


def _has_words(node: Node) -> bool:
    return isinstance(node, Lookback | SessionExtreme | Elsewhere | TimeOfDay | Rank)


def _phrase(node: Node, text: str) -> str:
    match node:
        case TimeOfDay(minutes=minutes):
            return format_time_of_day(minutes)
        case SessionExtreme(function=function, first=first, stop=stop):
            hours = f"{_phrase(first, text)}-{_phrase(stop, text)} " * (
                (first.minutes, stop.minutes) != (0, 24 * 60)
            )
            return f"the day's {hours}{function.removeprefix('session_')}"
        case Lookback():
            return _lookback(node, text)
        case Elsewhere(operand=operand, timeframe=None):
            return f"the benchmark's {_enclosed(operand, text).removeprefix('the ')}"
        case Elsewhere(operand=operand, timeframe=timeframe):
            span = _PERIODS.get(str(timeframe), str(timeframe))
            if isinstance(operand, Name):
                return f"the {span} {_phrase(operand, text)}"
            return f"{_enclosed(operand, text)} on {span} bars"
        case Rank(operand=operand):
            return f"its rank by {_extreme(operand, text)}"
        case Operation():
            return _operation(node, text)
    return node.written(text)


def _lookback(node: Lookback, text: str) -> str:
    bars, operand = node.count.bars, _enclosed(node.operand, text)
    if node.function != "lag":
        if (node.function, operand) in (("highest", "high"), ("lowest", "low")):
            return f"the {bars:,}-bar {operand}"
        extreme = {"highest": "high", "lowest": "low", "mean": "mean"}[node.function]
        return f"the {bars:,}-bar {extreme} of {operand}"
    if bars == 1 and isinstance(node.operand, Name | Lookback) and not _trails(node.operand):
        return f"the previous {operand.removeprefix('the ')}"
    return f"{operand} {counted(bars, 'bar')} ago" if bars else operand


def _operation(node: Operation, text: str) -> str:
    if (strength := _STRENGTHS.get(node.function)) is None:
        return f"{node.function}({', '.join(_phrase(each, text) for each in node.operands)})"
    if node.function == "negative":
        return f"-{_enclosed(node.operands[0], text)}"
    left, right = node.operands
    return (
        f"{_enclosed(left, text, strength)} {node.function} {_enclosed(right, text, strength + 1)}"
    )


def _trails(node: Node) -> bool:
    """Whether its phrase ends in words that could be taken to cover what stands before it."""
    if isinstance(node, Lookback) and node.function == "lag":
        is_previous = node.count.bars == 1 and isinstance(node.operand, Name | Lookback)
        return not is_previous or _trails(node.operand)
    if isinstance(node, Rank):
        return True
    return isinstance(node, Elsewhere) and bool(node.timeframe) and type(node.operand) is not Name


def _enclosed(node: Node, text: str, strength: int = 4) -> str:
    """In parentheses, if it binds more loosely than this."""
    is_loose = isinstance(node, Operation) and _STRENGTHS.get(node.function, 4) < strength
    return f"({_phrase(node, text)})" if is_loose or _trails(node) else _phrase(node, text)
