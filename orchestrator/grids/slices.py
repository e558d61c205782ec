"""Cutting a grid into runs of ids whose conditions fit in the signal table together."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from itertools import accumulate

from orchestrator.bots.conditions import Condition
from orchestrator.bots.placeholders import Digits
from orchestrator.grids.grid import Grid
from orchestrator.grids.slot_tables import place_slots
from orchestrator.kernels.trading.structures import MAX_RULES, NEVER


class Slicing:
    """A slice has one value of each leading axis, some of the next, and all of the others.

    Each side of a rule has a stretch of rows: one for every combination of its own axes in a slice.
    """

    def __init__(self, grid: Grid, most_rows: int) -> None:
        self._axes = axes = grid.axes
        sides = grid.template.sides
        zeros = dict.fromkeys(axes.sizes, 0)
        used = [i for i, side in enumerate(sides) if side.axes or side.value(zeros) is not None]
        self._sides = [sides[index] for index in used]
        self._widths = dict(axes.sizes)
        self._span = self._length = axes.total
        for name in axes.sizes:
            if sum(self._row_counts(self._widths)) <= most_rows:
                break
            self._narrow(name, most_rows)
        first, self._timezone = NEVER + 1 + len(grid.numbering), grid.timezone
        self._bases = list(accumulate(self._row_counts(self._widths), initial=first))
        self.rows = self._bases[-1] - first

        bases = dict(zip(used, self._bases, strict=False))
        slots = range(2 * MAX_RULES)
        names = [sides[index].axes if index in bases else () for index in slots]
        self.slots = place_slots(axes, names, [bases.get(i, NEVER) for i in slots], self._widths)

    def _row_counts(self, widths: Mapping[str, int]) -> list[int]:
        return [math.prod(widths[name] for name in side.axes) for side in self._sides]

    def _narrow(self, name: str, most_rows: int) -> None:
        def is_too_wide(width: int) -> bool:
            return sum(self._row_counts(self._widths | {name: width})) > most_rows

        size, stride = self._axes.sizes[name], self._axes.strides[name]
        self._widths[name] = max(1, bisect_left(range(1, size + 1), True, key=is_too_wide))
        self._span, self._length = size * stride, self._widths[name] * stride

    def around(self, combination: int) -> range:
        """The ids of this one's slice."""
        origin = combination - combination % self._span
        first = combination - (combination - origin) % self._length
        return range(first, min(first + self._length, origin + self._span))

    def stale_rows(self, before: Digits, after: Digits) -> list[slice]:
        """The rows whose meaning differs between the slices that start with these digits."""
        return [
            slice(self._bases[index], self._bases[index + 1])
            for index, side in enumerate(self._sides)
            if any(before[name] != after[name] for name in side.axes)
        ]

    def condition(self, row: int, corner: Digits) -> Condition | None:
        """What a row means in the slice that starts with these digits."""
        index = bisect_right(self._bases, row) - 1
        side, place, digits = self._sides[index], row - self._bases[index], {}
        for name in reversed(side.axes):
            place, offset = divmod(place, self._widths[name])
            digits[name] = corner[name] + offset
        condition: Condition | None = side.value(digits)
        return condition and condition.in_zone(self._timezone)
