"""The search that stands in for a run's own, and the bars that it is repeated on."""

import math
import time
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from orchestrator.cluster.ranges import IdRange
from orchestrator.engine.universe import Universe
from orchestrator.errors import NoRulesError, located
from orchestrator.jobs.backtests.job import BotJob

_USUAL_BAR_VISITS = 800_000_000  # bots times bars, in each search
_USUAL_BOTS = (2000, 100_000)  # the fewest and the most
_SAMPLE_SPANS = 512


class Repeat(NamedTuple):
    first: int  # bars of the market
    stop: int
    shuffle: tuple[int, ...] | None = None  # a seed

    def describe(self) -> str:
        return "shuffled bars" if self.shuffle else f"bars {self.first:,} to {self.stop - 1:,}"

    def of(self, universe: Universe) -> Universe:
        part = replace(universe.until(self.stop), warm_up=self.first)
        return part if self.shuffle is None else part.shuffled(self.shuffle)


def bots_a_search(job: BotJob, asked: int | None) -> int:
    fewest, most = _USUAL_BOTS
    return min(job.total, asked or min(most, max(fewest, _USUAL_BAR_VISITS // job.bar_visits)))


@dataclass(frozen=True)
class ProxySearch:
    """The run's search, or one like it with fewer bots. It has no holdout to leak."""

    job: BotJob
    searched: int  # if fewer than the job's ids, a sample of them: the same on any bars
    full_size: int
    setup_seconds: float  # for one search on one CPU core
    seconds_a_bot: float

    @classmethod
    def of(cls, job: BotJob, bots: int | None) -> Self:
        size = bots_a_search(job, bots)
        changes = job.shrunk_to(size, exactly=bots is not None)
        seconds_a_bot = job.calibration.seconds_alone
        started = time.thread_time()
        smaller = job.on(
            job.universe.until(job.windows.holdout_start),
            holdout="0%",
            holdout_symbols=None,
            **changes,
        )
        smaller.evaluator("cpu")
        setup_seconds = time.thread_time() - started
        searched = smaller.total if changes else size
        # A copy is without the buffers.
        return cls(copy(smaller), searched, job.total, setup_seconds, seconds_a_bot)

    def describe(self) -> str:
        """Empty if nothing was left out."""
        if self.searched == self.full_size:
            return ""
        return (
            f"Each search tried {self.searched:,} {self.job.unit}, standing in for the run's "
            f"{self.full_size:,}; --bots all repeats it whole."
        )

    def job_for(self, repeat: Repeat) -> BotJob | None:
        """None where these bars give no rules to search, as when an indicator has no values."""
        # A shorter window is asked for as many trades a bar, not as many trades.
        trades = self.job.settings.min_trades * (repeat.stop - repeat.first) / self.job.search_bars
        try:
            with located(f"the search cannot be repeated on {repeat.describe()}"):
                return self.job.on(repeat.of(self.job.universe), min_trades=math.ceil(trades))
        except NoRulesError:
            return None


def sample_spans(total: int, count: int) -> list[IdRange]:
    """`count` ids in short runs, one at a random place in each equal stretch of the ids."""
    if count >= total:
        return [IdRange(0, total)]
    runs, spans = min(count, _SAMPLE_SPANS), []
    for index, place in enumerate(np.random.RandomState(0).random_sample(runs)):
        taken, taken_next = index * count // runs, (index + 1) * count // runs
        left, left_next = index * (total - count) // runs, (index + 1) * (total - count) // runs
        skipped = left + int(place * (left_next - left + 1))
        spans.append(IdRange(skipped + taken, skipped + taken_next))
    return spans
