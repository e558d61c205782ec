"""A grid's workload. Its first ids are all alike, or no bots at all, so samples are spread out."""

import math
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from orchestrator.engine.metrics import of_bots
from orchestrator.grids.source import GridMaker
from orchestrator.jobs.backtests.workload import BotEvaluator, BotWorkload
from orchestrator.kernels.device import open_device
from orchestrator.kernels.records import Array

_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def spread_ids(total: int, count: int) -> Array:
    """One id from each of `count` equal ranges, placed so that no list falls into step."""
    edges = np.arange(count + 1, dtype=np.int64) * total // count
    offsets = np.diff(edges) * (np.arange(count) * _GOLDEN_RATIO % 1)
    return np.unique(edges[:-1] + offsets.astype(np.int64))


@dataclass(frozen=True)
class GridWorkload(BotWorkload):
    features: tuple[str, ...] = ()  # computed at the start, so that the reported memory is true

    def prepare(self, device: str) -> "GridEvaluator":
        evaluator = GridEvaluator(self, open_device(device))
        for name in self.features:
            evaluator.markets.window.members[0].series[name]
        return evaluator


class GridEvaluator(BotEvaluator):
    def score(self, ids: Array) -> Array:
        return self.markets.across(lambda on: cast(GridMaker, on.maker).score(on.backtester, ids))

    def sample(self, count: int, first: int = 0) -> Any:
        return of_bots(self.score(first + spread_ids(self.workload.plan.total - first, count)))
