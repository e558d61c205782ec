"""Laying slots out as the arrays that the kernels read."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from orchestrator.grids.axes import Axes
from orchestrator.kernels.grids.slots import DIGIT, Slots
from orchestrator.kernels.records import Array


class Column(NamedTuple):
    """A number, or a row of them, for every combination of some axes, the last fastest."""

    axes: tuple[str, ...]
    numbers: Sequence[float] | Array


def value_slots(axes: Axes, columns: Sequence[Column], kind: DTypeLike) -> Slots:
    bases = np.cumsum([0, *(len(column.numbers) for column in columns)])[:-1].tolist()
    slots = place_slots(axes, [column.axes for column in columns], bases, axes.sizes)
    values = np.concatenate([column.numbers for column in columns] or [[]], dtype=kind)
    return slots._replace(values=values)


def place_slots(
    axes: Axes, slots: Sequence[Sequence[str]], bases: Sequence[int], widths: Mapping[str, int]
) -> Slots:
    """Slots over these axes, in a table with room for `widths` values of each."""
    terms, starts = [], [0]
    for names in slots:
        weight = 1
        for name in reversed(names):
            if widths[name] > 1:
                terms.append((axes.strides[name], axes.sizes[name], widths[name], weight))
                weight *= widths[name]
        starts.append(len(terms))
    return Slots(
        bases=np.array(bases, np.int64),
        term_starts=np.array(starts, np.int64),
        terms=np.array(terms, DIGIT),
        values=np.empty(0, np.float64),
    )
