"""A condition, `A op B`: its text and the bars on which it holds."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orchestrator.data.bars import Floats
from orchestrator.errors import InputError
from orchestrator.units import NUMBER, format_number

_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_CROSSINGS = {"crosses_above": (">", "<="), "crosses_below": ("<", ">=")}  # now, and before
_OPERAND = r"`[^`]+`|[^<>=`]+?"
_CONDITION = re.compile(
    rf"\s*({_OPERAND})\s*(<=|>=|<|>|(?<=\s)crosses_(?:above|below)(?=\s))\s*({_OPERAND})\s*"
)
_LONGEST_TEXT = 500


class Condition(NamedTuple):
    left: str
    operator: str
    right: str | float

    @property
    def names(self) -> tuple[str, ...]:
        return (self.left, self.right) if isinstance(self.right, str) else (self.left,)

    def __str__(self) -> str:
        right = _quoted(self.right) if isinstance(self.right, str) else format_number(self.right)
        return f"{_quoted(self.left)} {self.operator} {right}"

    def holds(self, values_of: Callable[[str], Floats]) -> NDArray[np.bool_]:
        """One flag a bar. Comparisons with NaN are false, as the rules require."""
        left = values_of(self.left)
        right = values_of(self.right) if isinstance(self.right, str) else self.right
        now, before = _CROSSINGS.get(self.operator, (self.operator, None))
        result: NDArray[np.bool_] = _COMPARISONS[now](left, right)
        if before:
            result[1:] &= _COMPARISONS[before](left, right)[:-1]
            result[:1] = False
        return result


def parse_condition(written: object) -> Condition:
    is_text = isinstance(written, str) and len(written) <= _LONGEST_TEXT
    match = _CONDITION.fullmatch(str(written)) if is_text else None
    if match is None or not (match[1].strip() and match[3].strip()):
        raise InputError(
            f'{written!r} is not a condition; write one comparison, like "rsi_14 < 30", '
            "with <, <=, >, >=, crosses_above or crosses_below"
        )
    left, operator, right = match.groups()
    if re.fullmatch(NUMBER, left):
        raise InputError(f"{written!r} starts with a number; put the column or feature first")
    if not re.fullmatch(NUMBER, right):
        return Condition(left.strip("`"), operator, right.strip("`"))
    if not math.isfinite(float(right)):
        raise InputError(f"the number in {written!r} is too large")
    return Condition(left.strip("`"), operator, float(right))


def _quoted(name: str) -> str:
    """Backticks keep a column's name from reading as an operator or a number."""
    is_ambiguous = re.search(r"[<>=]|\scrosses_|^\s|\s$", name) or re.fullmatch(NUMBER, name)
    return f"`{name}`" if is_ambiguous else name
