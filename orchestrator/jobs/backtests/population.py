"""A batch of metrics boiled down on its device, and what the merged totals say of a population."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from orchestrator.jobs.histogram import count_values
from orchestrator.kernels.device import Device
from orchestrator.kernels.trading import bot_counts
from orchestrator.kernels.trading.bot_counts import SHARPE_UNIT, Bins
from orchestrator.kernels.trading.scoring import NO_BOT, OUTCOMES
from orchestrator.runs.results import Population

Totals = Mapping[str, Sequence[int]]


# Medians come from bins on a float's leading bits: 64 to each doubling, from 2**-10 to 2**22.
_SCALE_SHIFT = 46
_SCALE_START = int(np.float64(2.0**-10).view(np.int64)) >> _SCALE_SHIFT
_SCALE_BINS = 32 * 64


def histogram_bins(edges: Sequence[float]) -> Bins:
    return Bins(float(edges[0]), float(edges[1] - edges[0]), len(edges) - 1)


def count_population(
    device: Device, results: Any, bins: Bins, with_median: bool
) -> dict[str, list[int]]:
    xp, strips = device.xp, -(-len(results) // bot_counts.STRIP)
    by_strip = xp.zeros((strips, bot_counts.FIRST_BIN + bins.number), np.int64)
    device.launch(bot_counts.count_bots, strips, results, bins, by_strip)
    counts = by_strip.sum(axis=0).tolist()
    high, low = counts[bot_counts.SQUARES_HIGH], counts[bot_counts.SQUARES_LOW]
    squares = (high << bot_counts.LOW_BITS) + low
    totals = {
        "outcomes": counts[: len(OUTCOMES)],
        "trades": [counts[bot_counts.TRADES]],
        "profitable": [counts[bot_counts.PROFITABLE]],
        "sharpe": [counts[bot_counts.TRADED], counts[bot_counts.SHARPE_SUM], squares],
        "histogram": counts[bot_counts.FIRST_BIN :],
    }
    if with_median:
        fitness = results["fitness_score"]
        fitness = fitness[~xp.isnan(fitness)]
        size = (xp.abs(fitness).view(np.int64) >> _SCALE_SHIFT) - _SCALE_START
        size = xp.clip(size, 0, _SCALE_BINS)
        totals["scale"] = count_values(xp, _SCALE_BINS + xp.where(fitness < 0, -size, size), 0)
    return totals


def median_fitness(totals: Totals) -> float | None:
    """Of the bots that qualified, to within 1%."""
    running = np.cumsum(totals["scale"])
    if not running.any():
        return None
    place = int(np.searchsorted(running, running[-1] / 2)) - _SCALE_BINS
    bits = (2 * (abs(place) + _SCALE_START) + 1) << (_SCALE_SHIFT - 1)
    return float(np.sign(place) * np.int64(bits).view(np.float64))


def describe_population(totals: Totals) -> Population:
    outcomes = dict(zip(OUTCOMES, totals["outcomes"], strict=True))
    del outcomes[OUTCOMES[NO_BOT]]
    active, total, squares = totals["sharpe"]
    variance = (squares * active - total**2) / (active * (active - 1)) if active > 1 else None
    return {
        "qualified": outcomes.pop("qualified"),
        "removed_by": outcomes,
        "traded": active,
        "profitable": totals["profitable"][0],
        "trades": totals["trades"][0],
        "sharpe_mean": total / active / SHARPE_UNIT if active else None,
        "sharpe_deviation": None if variance is None else math.sqrt(variance) / SHARPE_UNIT,
    }
