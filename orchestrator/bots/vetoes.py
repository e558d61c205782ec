"""Whether a bot's long and short conditions can cancel each other, as far as their text tells."""

import re
from collections.abc import Sequence
from itertools import combinations

from orchestrator.bots.conditions import Comparison, Condition, Junction, Negation
from orchestrator.bots.expressions.expression import Side

_BELOW, _AT, _ABOVE = -1, 0, 1
_PLACES = {
    "<": {_BELOW},
    "<=": {_BELOW, _AT},
    "==": {_AT},
    "!=": {_BELOW, _ABOVE},
    ">=": {_AT, _ABOVE},
    ">": {_ABOVE},
    "crosses_below": {_BELOW},
    "crosses_above": {_ABOVE},
}
# An upper band, and how the lower one of its channel is written.
_BANDS = {
    r"(bb|keltner|donchian)_upper(_\d+)?": r"\1_lower\2",
    r"prior_high(_\d+)?": r"prior_low\1",
    r"highest\(high(, \d+\)(?:\[\d+\])?)": r"lowest(low\1",
}


def can_cancel(own: Sequence[Condition], opposing: Sequence[Condition], votes: int) -> bool:
    """False only where both sides can never have that many votes at one close."""
    ruled_out = [
        {place for place, other in enumerate(opposing) if excludes(each, other)} for each in own
    ]
    return any(
        len(opposing) - len(set().union(*holding)) >= votes
        for holding in combinations(ruled_out, votes)
    )


def excludes(first: Condition, second: Condition) -> bool:
    """True only where they can never hold at one close."""
    for one, other in ((first, second), (second, first)):
        if isinstance(one, Junction):
            enough = any if one.word == "and" else all
            return enough(excludes(part, other) for part in one.parts)
        if isinstance(one, Negation) and one.part == other:
            return True
    if not (isinstance(first, Comparison) and isinstance(second, Comparison)):
        return False
    places, others = _PLACES[first.operator], _PLACES[second.operator]
    if (first.left, first.right) == (second.left, second.right):
        return not places & others
    if (first.left, first.right) == (second.right, second.left):
        return not places & {-place for place in others}
    return first.left == second.left and (_lie_apart(first, second) or _lie_apart(second, first))


def _lie_apart(upper: Comparison, lower: Comparison) -> bool:
    """One value would have to be above a level and below a lower one."""
    above, below = _PLACES[upper.operator], _PLACES[lower.operator]
    if _BELOW in above or _ABOVE in below:
        return False
    if isinstance(upper.right, str) or isinstance(lower.right, str):
        # On flat bars the two bands meet.
        return _AT not in above & below and _lower_band(upper.right) == lower.right
    return upper.right > lower.right


def _lower_band(side: Side) -> str | None:
    for upper, lower in _BANDS.items():
        if found := re.fullmatch(upper, str(side)):
            return found.expand(lower)
    return None
