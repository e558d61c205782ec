"""The probability of backtest overfitting, over every bot of a run.

No worker could hold all bots' cycle returns, so they are computed twice. The first pass finds each
split's best bot, and the second counts the bots that it beats on the other half.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from orchestrator.cluster.top_k import merge
from orchestrator.cluster.workload import Batch, Partial, Plan, Stage
from orchestrator.data.bars import Floats
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.jobs.backtests.workload import BotEvaluator, BotWorkload
from orchestrator.kernels.trading.scoring import NO_BOT
from orchestrator.validation.validation_json import Overfitting

MOST_SPLITS = 1000
# Returns on a grid this fine, and within this limit, add up exactly in any order on any device.
_UNIT = 2.0**-28
_LIMIT = 2.0**12
_SUMS_AT_ONCE = {"cpu": 2**16, "cuda": 2**23}
_SECONDS_A_SUM = 2e-9
_BEST = np.dtype([("id", "i8"), ("score", "f8"), ("key", "u8"), ("group", "i8"), ("other", "f8")])


def obstacle(job: BotJob, evaluated: int) -> str | None:
    """Why the figure would mean nothing for this run, if that is so."""
    if job.evolves:
        return (
            "It does not hold for evolution: later generations were bred from results on every "
            "cycle, so no half is unseen. The permutation test covers evolution."
        )
    if job.window().cycles < 2:
        return "It needs cycles to split into halves; search again without --cycles."
    if evaluated < 2:
        return "It needs at least two bots to rank."
    return None


def choose_splits(cycles: int, seed: int) -> Floats:
    """[split, cycle]: 1 for the cycles that choose the best bot, which are half, rounded down."""
    half = cycles // 2
    if math.comb(cycles, half) <= MOST_SPLITS:
        chosen = np.array(list(combinations(range(cycles), half)))
    else:
        chosen = np.random.default_rng(seed).random((MOST_SPLITS, cycles)).argsort(axis=1)[:, :half]
    splits = np.zeros((len(chosen), cycles))
    np.put_along_axis(splits, chosen, 1.0, axis=1)
    return splits


@dataclass(frozen=True)
class OverfittingWorkload:
    """The second pass has ids of its own, after those of the first."""

    bots: BotWorkload
    splits: Floats
    seconds_a_bot: float

    @property
    def plan(self) -> Plan:
        plan = self.bots.plan
        return replace(
            plan,
            name="overfitting",
            total=2 * plan.total,
            unit="backtests",
            is_validation=True,
            top_size=1,
            bytes_per_id=plan.bytes_per_id + 24 * self.splits.shape[1],
            seconds_per_id=self.seconds_a_bot + _SECONDS_A_SUM * len(self.splits),
            score_name="sum of cycle returns",
            histogram_edges=(),
        )

    def prepare(self, device: str) -> "OverfittingEvaluator":
        return OverfittingEvaluator(self.bots.prepare(device), self.splits)

    def measure(self, run_stage: Callable[[Stage], Partial], seed: int) -> Overfitting:
        total = self.bots.plan.total
        best = np.sort(run_stage(Stage(0, total, "overfitting, pass 1 of 2")).top, order="group")
        counts = run_stage(Stage(total, total, "overfitting, pass 2 of 2", best["other"].copy()))
        bots, cycles = counts.totals["bots"][0], self.splits.shape[1]
        # Tied bots share the mean of their ranks.
        ranks = np.add(counts.totals["below"], counts.totals["up_to"]) / 2 + 0.5
        probability = float(np.mean(ranks <= (bots + 1) / 2))
        losses = float(np.mean(best["other"] < 0))
        possible = math.comb(cycles, cycles // 2)
        ways = f"{'the' if possible == len(best) else 'a sample of'} {len(best):,} ways"
        return Overfitting(
            text=(
                f"The probability of backtest overfitting is {probability:.0%}: in that share of "
                f"{ways} to halve the cycles, the best of {bots:,} bots on one half was at or "
                f"below the median on the other. It lost money there in {losses:.0%}. Pure noise "
                "without costs gives about 50% for both; costs lower the first, by pulling the "
                "median down."
            ),
            probability=probability,
            loss_share=losses,
            bots=bots,
            cycles=cycles,
            possible_splits=float(possible),
            seed=seed,
            ranks=(ranks / (bots + 1)).tolist(),
            in_sample=best["score"].tolist(),
            out_of_sample=best["other"].tolist(),
        )


class OverfittingEvaluator:
    def __init__(self, bots: BotEvaluator, splits: Floats) -> None:
        self._bots, self._device = bots, bots.device
        self._chosen, self._others = self._device.upload((splits, 1 - splits))

    @property
    def buffer_bytes(self) -> Mapping[str, int]:
        return self._bots.buffer_bytes

    def check(self) -> None:
        self._bots.check()

    def evaluate(self, first: int, count: int, inputs: Floats | None) -> Batch:
        if inputs is None:
            return Batch(self._find_best(first, count))
        return Batch(self._count_beaten(first - self._bots.workload.plan.total, count, inputs))

    def _find_best(self, first: int, count: int) -> Partial:
        xp, size = self._device.xp, len(self._chosen)
        scores, others, ids = xp.full(size, -np.inf), xp.zeros(size), xp.zeros(size, np.int64)
        for bot_ids, returns in self._cycle_returns(first, count):
            sums = self._chosen @ returns.T
            places = sums.argmax(axis=1)
            highest = sums[xp.arange(size), places]
            is_better = highest > scores  # A tie stays with the lower id.
            scores = xp.where(is_better, highest, scores)
            others = xp.where(is_better, returns[places].sum(axis=1) - highest, others)
            ids = xp.where(is_better, bot_ids[places], ids)
        best = np.zeros(size, _BEST)
        best["id"], best["score"], best["other"] = map(self._device.download, (ids, scores, others))
        best["group"] = np.arange(size)
        return merge([Partial(best[best["score"] > -np.inf])], 1)

    def _count_beaten(self, first: int, count: int, levels: Floats) -> Partial:
        xp, level = self._device.xp, self._device.upload(levels)[:, None]
        below, up_to = xp.zeros((2, len(levels)), np.int64)
        bots = 0
        for _, returns in self._cycle_returns(first, count):
            sums = self._others @ returns.T
            below += (sums < level).sum(axis=1, dtype=np.int32)
            up_to += (sums <= level).sum(axis=1, dtype=np.int32)
            bots += len(returns)
        totals = {"below": below.tolist(), "up_to": up_to.tolist(), "bots": [bots]}
        return Partial(np.empty(0, _BEST), totals)

    def _cycle_returns(self, first: int, count: int) -> Iterator[tuple[Any, Any]]:
        """Ids and their returns, a few at a time. Bots that fail a constraint count too."""
        xp, step = self._device.xp, _SUMS_AT_ONCE[self._device.name] // len(self._chosen)
        for start, _, results, returns in self._bots.backtest(first, count, with_cycles=True):
            places = xp.flatnonzero(results["outcome"] != NO_BOT)
            limited = xp.clip(xp.nan_to_num(returns[places]), -_LIMIT, _LIMIT)
            ids, exact = start + places, xp.rint(limited / _UNIT) * _UNIT
            for row in range(0, len(ids), step):
                yield ids[row : row + step], exact[row : row + step]
