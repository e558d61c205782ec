"""Repeating a run's search on other bars. Each id is one whole search, on one worker."""

import json
import math
import time
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypedDict

import numpy as np

from orchestrator.cluster.top_k import NOTHING, best_score
from orchestrator.cluster.workload import Batch, Partial, Plan
from orchestrator.data.bars import Bars
from orchestrator.errors import InputError
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.searches.job import SearchJob
from orchestrator.validation.searching import search_here

_USUAL_BAR_VISITS = 800_000_000  # bots times bars, in each search
_USUAL_BOTS = (2000, 100_000)  # the fewest and the most
_LEAST_GENERATION = 256


class Repeat(NamedTuple):
    first: int  # bars of the search window
    stop: int
    shuffle: tuple[int, ...] | None = None  # a seed


class Found(TypedDict):
    score: float | None
    bot: dict[str, Any] | None


def bots_a_search(job: BotJob, asked: int | None) -> int:
    fewest, most = _USUAL_BOTS
    return min(job.total, asked or min(most, max(fewest, _USUAL_BAR_VISITS // job.search_bars)))


@dataclass(frozen=True)
class StandIn:
    """The run's search, or one like it with fewer bots. It has no holdout to leak."""

    job: BotJob
    searched: int
    full_size: int
    seconds: float  # for one search on one CPU core

    @classmethod
    def of(cls, job: BotJob, bots: int | None) -> Self:
        size = bots_a_search(job, bots)
        changes = {}
        if isinstance(job, SearchJob):
            least = 1 if bots else min(job.settings.bots, _LEAST_GENERATION)
            changes["bots"] = max(least, size // job.settings.generations)
        seconds_a_bot = job.pilot.seconds_alone
        started = time.thread_time()
        smaller = job.on(job.market[: job.search_bars], holdout="0%", **changes)
        smaller.evaluator("cpu")
        setting_up = time.thread_time() - started
        searched = smaller.total if changes else size
        # A copy is without the buffers.
        return cls(copy(smaller), searched, job.total, setting_up + searched * seconds_a_bot)

    def describe(self) -> str:
        """Empty if nothing was left out."""
        if self.searched == self.full_size:
            return ""
        return (
            f"Each search tried {self.searched:,} {self.job.unit}, standing in for the run's "
            f"{self.full_size:,}; --bots all repeats it whole."
        )

    def search(self, repeat: Repeat, device: str) -> Found:
        market = self.job.market[repeat.first : repeat.stop]
        if repeat.shuffle is not None:
            market = replace(market, bars=shuffle_bars(market.bars, repeat.shuffle))
        # A shorter window is asked for as many trades a bar, not as many trades.
        trades = self.job.settings.min_trades * len(market.bars) / self.job.search_bars
        try:
            job = self.job.on(market, min_trades=math.ceil(trades))
        except InputError:
            # An indicator has no values yet on these bars, so no bot qualifies, as the result says.
            return Found(score=None, bot=None)
        found = search_here(job, device, self.searched if self.searched < job.total else None)
        bots = job.bots(found.top["id"][:1].tolist())
        return Found(score=best_score(found), bot=bots[0].written() if bots else None)


@dataclass(frozen=True)
class RepeatWorkload:
    name: str
    stand_in: StandIn
    repeats: Sequence[Repeat]

    @property
    def plan(self) -> Plan:
        bars = sum(repeat.stop - repeat.first for repeat in self.repeats) / len(self.repeats)
        seconds = self.stand_in.seconds * bars / self.stand_in.job.search_bars
        return Plan(
            self.name, "searches", len(self.repeats), 1, block_size=1, seconds_per_id=seconds
        )

    def prepare(self, device: str) -> "RepeatEvaluator":
        return RepeatEvaluator(self, device)

    def answers(self, partial: Partial) -> list[Found]:
        return [json.loads(bytes(partial.totals[str(i)])) for i in range(len(self.repeats))]


@dataclass(frozen=True)
class RepeatEvaluator:
    workload: RepeatWorkload
    device: str

    @property
    def buffer_bytes(self) -> Mapping[str, int]:
        return self.workload.stand_in.job.buffer_estimate()

    def evaluate(self, first: int, count: int, inputs: Any) -> Batch:
        # Each answer travels as a total of its own, its text's bytes, which merging leaves alone.
        stand_in, repeats = self.workload.stand_in, self.workload.repeats
        answers = {
            str(index): list(json.dumps(stand_in.search(repeats[index], self.device)).encode())
            for index in range(first, first + count)
        }
        return Batch(Partial(NOTHING.top, answers))

    def check(self) -> None:
        self.workload.stand_in.job.bare_workload.prepare(self.device).check()


def shuffle_bars(bars: Bars, seed: Sequence[int]) -> Bars:
    """Each bar keeps its gap, shape and volume. The first bar and the last close stay as they were.

    Times and the file's other columns stay in place: they keep their own persistence, and lose
    whatever they said of the prices.
    """
    order = np.concatenate([[0], 1 + np.random.default_rng(seed).permutation(len(bars) - 1)])
    moves = np.diff(np.log(bars.close), prepend=np.log(bars.close[0]))
    close = bars.close[0] * np.exp(np.cumsum(moves[order]))
    # One factor for all four prices keeps their order, and so every high and low valid.
    scale = close / bars.close[order]
    return replace(
        bars,
        open=bars.open[order] * scale,
        high=bars.high[order] * scale,
        low=bars.low[order] * scale,
        close=bars.close[order] * scale,
        volume=None if bars.volume is None else bars.volume[order],
    )
