"""Laying slots out as the arrays that the kernels read."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from orchestrator.bots.encoding import encode_distance, sizing_mask
from orchestrator.grids.axes import Axes
from orchestrator.kernels.grids.slots import TERM, Slots
from orchestrator.units import Amount


class Column(NamedTuple):
    """A number for every combination of some axes, the last fastest."""

    axes: tuple[str, ...]
    numbers: Sequence[float]
    in_atr: Sequence[bool] | bool = False


def field_column(name: str, axes: tuple[str, ...], values: list[Any]) -> Column:
    if name in ("take_profit", "stop_loss"):
        return Column(axes, *zip(*map(encode_distance, values), strict=True))
    if name == "sizing":
        return Column(axes, list(map(sizing_mask, values)))
    return Column(axes, [v.value if isinstance(v, Amount) else v or 0 for v in values])


def value_slots(axes: Axes, columns: Sequence[Column]) -> Slots:
    sizes = [len(column.numbers) for column in columns]
    bases = np.cumsum([0, *sizes[:-1]]).tolist()
    flags = [np.broadcast_to(c.in_atr, size) for c, size in zip(columns, sizes, strict=True)]
    return place_slots(axes, [column.axes for column in columns], bases, axes.sizes)._replace(
        values=np.concatenate([column.numbers for column in columns], dtype=np.float64),
        in_atr=np.concatenate(flags, dtype=np.int8),
    )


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
        terms=np.array(terms, TERM),
        values=np.empty(0, np.float64),
        in_atr=np.empty(0, np.int8),
    )
