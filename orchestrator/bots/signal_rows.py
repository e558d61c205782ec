"""Evaluating many conditions on many markets. On short markets a call costs more than its bars."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orchestrator.bots.conditions import Comparison, Condition
from orchestrator.data.arrays import Mask
from orchestrator.data.bars import Floats
from orchestrator.features.series import Series
from orchestrator.kernels.trading.structures import NEVER

_FLAGS_A_BLOCK = 2**18


class _Family(NamedTuple):
    """Conditions that differ only in their threshold, or else one condition."""

    first: Condition
    rows: list[int]
    thresholds: Floats

    def holds(self, series: Series, part: slice) -> Mask:
        if isinstance(self.first, Comparison) and self.first.is_threshold:
            return self.first.holds_at(self.thresholds[part], series)
        return self.first.holds(series)[None]


class SignalRows:
    """The conditions of a signal table, numbered from the row after NEVER."""

    def __init__(self, conditions: Collection[Condition]) -> None:
        self.count, self.conditions = len(conditions), list(conditions)

    @cached_property
    def key(self) -> str:
        """The same in every process, and quick to compare."""
        return repr(self.conditions)

    def in_blocks(self, series: Series) -> Iterator[tuple[list[int], Mask]]:
        """Some rows, and where each one's condition holds."""
        most = max(_FLAGS_A_BLOCK // len(series), 1)
        rows: list[int] = []
        flags: list[Mask] = []
        for family in self._families:
            for first in range(0, len(family.rows), most):
                rows += family.rows[first : first + most]
                flags.append(family.holds(series, slice(first, first + most)))
                if len(rows) >= most:
                    yield rows, np.concatenate(flags)
                    rows, flags = [], []
        if rows:
            yield rows, np.concatenate(flags)

    @cached_property
    def _families(self) -> list[_Family]:
        order = feature_order(self.conditions)
        alike: dict[Hashable, list[tuple[int, Condition, object]]] = {}
        for row, each in sorted(enumerate(self.conditions, NEVER + 1), key=lambda p: order(p[1])):
            if isinstance(each, Comparison) and each.is_threshold:
                alike.setdefault((each.left, each.operator), []).append((row, each, each.right))
            else:
                alike[row] = [(row, each, np.nan)]
        columns = (zip(*members, strict=True) for members in alike.values())
        return [_Family(of[0], [*rows], np.array(levels, float)) for rows, of, levels in columns]


def feature_order(conditions: Collection[Condition]) -> Callable[[Condition], tuple[int, str]]:
    """A rare feature's conditions go together, as the buffer may have room only for common ones."""
    uses = Counter(name for names in {each.names for each in conditions} for name in names)
    return lambda condition: min(((uses[n], n) for n in condition.names), default=(0, ""))
