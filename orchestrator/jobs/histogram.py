"""The histogram of a job's scores."""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

_BINS = 160


def histogram_edges(sample: Any, headroom: float) -> tuple[float, ...]:
    """Even bins for a population of which `sample` is a few fitness scores."""
    sample = sample[~np.isnan(sample)]
    low, high = np.quantile(sample, [0.005, 0.995]) if len(sample) > 1 else (-1.0, 1.0)
    span = max(high - low, 1e-6 * abs(high), 1e-9) if high > low else max(1.0, abs(high))
    step = float(f"{(1.2 + headroom) * span / _BINS:.2g}")
    first = math.floor((low - 0.2 * span) / step)
    return tuple(index * step for index in range(first, first + _BINS + 1))


def count_histogram(xp: ModuleType, scores: Any, edges: Sequence[float]) -> list[int]:
    """The end bins also hold what lies beyond them."""
    bins = xp.clip(
        (scores[~xp.isnan(scores)] - edges[0]) / (edges[1] - edges[0]), 0, len(edges) - 2
    )
    return count_values(xp, bins.astype(np.int64), len(edges) - 1)


def count_values(xp: ModuleType, values: Any, length: int) -> list[int]:
    # CuPy cannot count an empty array.
    counts: list[int] = xp.bincount(values).tolist() if len(values) else []
    return counts + [0] * (length - len(counts))
