"""Fitness around the best combination: a lone peak is luck more often than a plateau is."""

import math
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from orchestrator.bots.placeholders import describe_value
from orchestrator.grids.axes import Axes
from orchestrator.kernels.records import Array
from orchestrator.runs.results import FitnessMap

HEAT_MAPS = "heat_maps.json"
_MOST_VALUES, _FEWEST_VALUES = 40, 5
_MAPPED_AXES = 3
_BAR_VISITS = 2**24  # cells times bars, for all maps together


def heat_maps(
    axes: Axes,
    best: int,
    parameters: Mapping[str, Any],
    bars: int,
    fitness_of: Callable[[Array], Array],
) -> list[FitnessMap]:
    """Slices through `best`, for each pair of the axes along which fitness changes most.

    `parameters` are those of `best`.
    """
    digits = axes.digits(best)
    side = math.isqrt(_BAR_VISITS // bars // min(_MAPPED_AXES, max(1, len(axes.varying) - 1)))
    side = min(_MOST_VALUES, max(_FEWEST_VALUES, side))

    def cut(*names: str) -> tuple[dict[str, list[int]], Array]:
        places = {name: _thin_out(axes.sizes[name], digits[name], side) for name in names}
        return places, fitness_of(axes.ids(digits, places))

    def draw(x: str, y: str | None = None) -> FitnessMap:
        places, fitness = cut(y, x) if y else cut(x)
        labels = {n: [describe_value(axes.values[n][i]) for i in at] for n, at in places.items()}
        rows = np.atleast_2d(fitness).tolist()
        return {
            "x": x,
            "y": y,
            "x_values": labels[x],
            "y_values": labels[y] if y else [],
            "z": [[cell if math.isfinite(cell) else None for cell in row] for row in rows],
            "fixed": {n: value for n, value in parameters.items() if n not in places},
        }

    if len(axes.varying) <= 2:
        return [draw(*axes.varying)] if axes.varying else []
    ranked = sorted(axes.varying, key=lambda name: -_sensitivity(cut(name)[1]))
    return [draw(*axes.ordered(pair)) for pair in combinations(ranked[:_MAPPED_AXES], 2)]


def _thin_out(size: int, kept: int, most: int) -> list[int]:
    """Evenly spaced places, of which the nearest gives way to `kept`."""
    places = np.linspace(0, size - 1, min(size, most)).round().astype(int)
    places[np.abs(places - kept).argmin()] = kept
    return list(map(int, places))


def _sensitivity(line: Array) -> float:
    """How far fitness moves along an axis. Longer lines have more to show."""
    scores = line[np.isfinite(line)]
    return float(np.std(scores) * math.log(len(scores)))
