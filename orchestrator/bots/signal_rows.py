"""Evaluating many conditions on many markets. On short markets a call costs more than its bars."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import cached_property

import numpy as np

from orchestrator.bots.conditions import AfterWarmUp, Comparison, Condition
from orchestrator.data.arrays import Mask
from orchestrator.errors import InputError
from orchestrator.features.series import Series
from orchestrator.kernels.trading.structures import NEVER

_SHORT_MARKET = 4096  # bars; on longer ones, copying the features would cost more than it saves
_CONDITIONS_A_BLOCK = 256


class _Block:
    """Plain comparisons with one operator and warm-up, all against numbers or all against names."""

    def __init__(self, members: dict[int, Comparison], warm_up: int) -> None:
        self._warm_up = warm_up
        self.rows, self._members = list(members), list(members.values())
        lefts, rights = ([getattr(it, side) for it in self._members] for side in ("left", "right"))
        self._names = list(dict.fromkeys(it for it in (*lefts, *rights) if isinstance(it, str)))
        self._lefts = np.array(list(map(self._names.index, lefts)))
        self._is_by_name = isinstance(rights[0], str)
        self._rights = np.array(
            list(map(self._names.index, rights)) if self._is_by_name else rights
        )

    def holds(self, series: Series) -> Mask:
        try:
            values = np.array([series[name] for name in self._names])
        except InputError:
            for each in self._members:
                each.check(series)
            raise
        rights = values[self._rights] if self._is_by_name else self._rights[:, None]
        holds = self._members[0].compare(values[self._lefts], rights)
        holds[:, : self._warm_up] = False
        return holds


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
        blocks, others = self._blocks if len(series) <= _SHORT_MARKET else ([], self._in_order)
        for block in blocks:
            yield block.rows, block.holds(series)
        for row, condition in others:
            yield [row], condition.holds(series)[None]

    @cached_property
    def _in_order(self) -> list[tuple[int, Condition]]:
        order = feature_order(self.conditions)
        return sorted(enumerate(self.conditions, NEVER + 1), key=lambda pair: order(pair[1]))

    @cached_property
    def _blocks(self) -> tuple[list[_Block], list[tuple[int, Condition]]]:
        """And the conditions that fit none."""
        alike: dict[tuple[Hashable, int], dict[int, Comparison]] = {}
        others = []
        for place, (row, each) in enumerate(self._in_order):
            part, warm_up = (each.part, each.bars) if isinstance(each, AfterWarmUp) else (each, 0)
            if isinstance(part, Comparison) and part.is_plain:
                kind = place // _CONDITIONS_A_BLOCK, part.operator, isinstance(part.right, str)
                alike.setdefault((kind, warm_up), {})[row] = part
            else:
                others.append((row, each))
        return [_Block(members, warm_up) for (_, warm_up), members in alike.items()], others


def feature_order(conditions: Collection[Condition]) -> Callable[[Condition], tuple[int, str]]:
    """A rare feature's conditions go together, as the buffer may have room only for common ones."""
    uses = Counter(name for names in {each.names for each in conditions} for name in names)
    return lambda condition: min(((uses[n], n) for n in condition.names), default=(0, ""))
