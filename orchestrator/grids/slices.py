"""Cutting a grid into runs of ids whose conditions and levels fit on the market arrays together."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import accumulate

from orchestrator.bots.conditions import Condition
from orchestrator.bots.definition import as_vote
from orchestrator.bots.placeholders import Digits
from orchestrator.grids.grid import Grid
from orchestrator.grids.row_fields import RowCounts
from orchestrator.grids.slot_tables import place_slots
from orchestrator.kernels.trading.structures import MAX_RULES, NEVER

_LEVELS_AN_ORDER = 2


class Slicing:
    """A slice has one value of each leading axis, some of the next, and all of the others.

    Each side of a rule has a range of rows: one for every combination of its own axes in a slice.
    Each row field has such a range of places for its encoded values, and room for their rows.
    """

    def __init__(self, grid: Grid, most_rows: int, most_levels: int) -> None:
        self._axes = axes = grid.axes
        sides, self._zone = grid.template.sides, grid.template.fields["timezone"]
        self._warm_up = grid.template.fields["warm_up_bars"]
        used = [index for index, side in enumerate(sides) if not side.is_unused]
        self._sides = [sides[index] for index in used]
        common = self._zone.axes + self._warm_up.axes
        self._side_axes = [axes.ordered(side.axes + common) for side in self._sides]
        self.fields = grid.row_fields
        self._most_rows, self._most_levels = most_rows, most_levels
        self._widths = dict(axes.sizes)
        self._span = self._length = axes.total
        for name in axes.sizes:
            if self._fits(self._widths):
                break
            self._narrow(name)

        counts = _counts(self._side_axes, self._widths)
        self._bases = list(accumulate(counts, initial=NEVER + 1))
        bases = dict(zip(used, self._bases, strict=False))
        names = dict(zip(used, self._side_axes, strict=True))
        slots = range(2 * MAX_RULES)
        self.slots = place_slots(
            axes,
            [names.get(i, ()) for i in slots],
            [bases.get(i, NEVER) for i in slots],
            self._widths,
        )

        rooms = (field.rows(self._widths) for field in self.fields)
        *self.rows_before, self.room = accumulate(
            rooms, RowCounts.plus, initial=RowCounts(sum(counts))
        )
        field_axes = [field.axes for field in self.fields]
        self.place_bases = list(accumulate(_counts(field_axes, self._widths), initial=0))
        self.field_slots = place_slots(axes, field_axes, self.place_bases[:-1], self._widths)

    @property
    def rule_rows(self) -> int:
        return self._bases[-1] - 1

    def _fits(self, widths: Mapping[str, int]) -> bool:
        rules = RowCounts(sum(_counts(self._side_axes, widths)))
        rows = reduce(RowCounts.plus, (field.rows(widths) for field in self.fields), rules)
        places = sum(_counts([field.axes for field in self.fields], widths))
        levels = rows.levels + _LEVELS_AN_ORDER * rows.orders
        return max(rows.conditions, places) <= self._most_rows and levels <= self._most_levels

    def _narrow(self, name: str) -> None:
        def is_too_wide(width: int) -> bool:
            return not self._fits(self._widths | {name: width})

        size, stride = self._axes.sizes[name], self._axes.strides[name]
        self._widths[name] = max(1, bisect_left(range(1, size + 1), True, key=is_too_wide))
        self._span, self._length = size * stride, self._widths[name] * stride

    def around(self, combination: int) -> range:
        """The ids of this one's slice."""
        origin = combination - combination % self._span
        first = combination - (combination - origin) % self._length
        return range(first, min(first + self._length, origin + self._span))

    def stale_rows(self, before: Digits, after: Digits) -> list[slice]:
        """The rules' rows whose meaning differs between the slices that start with these digits."""
        return [
            slice(self._bases[index], self._bases[index + 1])
            for index in _changed(self._side_axes, before, after)
        ]

    def stale_fields(self, before: Digits, after: Digits) -> list[int]:
        """Likewise, the row fields."""
        return _changed([field.axes for field in self.fields], before, after)

    def condition(self, row: int, corner: Digits) -> Condition | None:
        """What a rule's row means in the slice that starts with these digits."""
        index = bisect_right(self._bases, row) - 1
        digits = self.digits(self._side_axes[index], row - self._bases[index], corner)
        condition: Condition | None = self._sides[index].value(digits)
        return as_vote(condition, self.timezone(digits), self._warm_up.value(digits))

    def timezone(self, digits: Digits) -> str:
        timezone: str = self._zone.value(digits)
        return timezone

    def digits(self, names: Sequence[str], place: int, corner: Digits) -> Digits:
        """Those of a place in the range that these axes span."""
        digits = {}
        for name in reversed(names):
            place, offset = divmod(place, self._widths[name])
            digits[name] = corner[name] + offset
        return digits


def _counts(axis_sets: Sequence[Sequence[str]], widths: Mapping[str, int]) -> list[int]:
    return [math.prod(widths[name] for name in names) for names in axis_sets]


def _changed(axis_sets: Sequence[Sequence[str]], before: Digits, after: Digits) -> list[int]:
    return [
        index
        for index, names in enumerate(axis_sets)
        if any(before[name] != after[name] for name in names)
    ]
