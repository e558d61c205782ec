"""A run's search, repeated on other bars. The repeats' ids follow one another in one workload.

So the cluster shares them out, stores them and resumes them as it does any search. A worker builds
a repeat's buffers when it first gets some of its ids.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict

import numpy as np
from numpy.lib.recfunctions import append_fields

from orchestrator.cluster.ranges import IdRange
from orchestrator.cluster.scheduling.batch_runner import BatchRunner
from orchestrator.cluster.scheduling.batch_sizes import TARGET_SECONDS, ids_that_fit
from orchestrator.cluster.top_k import NOTHING, best_score, merge
from orchestrator.cluster.workload import Batch, Partial, Plan, Stage
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.jobs.job import RunStage
from orchestrator.validation.proxy_search import ProxySearch, Repeat, sample_spans

_BLOCKS_A_LAUNCH = 256  # short enough for a display GPU's watchdog
_WORK_A_SETUP = 4  # A search is shared out only in pieces that repay setting it up again.


class Found(TypedDict):
    score: float | None
    bot: dict[str, Any] | None
    has_rules: bool  # or else there was no search


@dataclass(frozen=True)
class RepeatedSearch:
    """A top row has the id of its own search, and that search's place as its `group`."""

    name: str
    proxy: ProxySearch
    repeats: Sequence[Repeat]
    wants_bots: bool = True  # Writing one out takes the client its search's vocabulary.

    @property
    def plan(self) -> Plan:
        proxy, job, size = self.proxy, self.proxy.job, self.proxy.searched
        bars = sum(repeat.stop - repeat.first for repeat in self.repeats) / len(self.repeats)
        sweeping = size * proxy.seconds_a_bot * bars / job.search_bars
        pieces = sweeping / max(TARGET_SECONDS, _WORK_A_SETUP * proxy.setup_seconds)
        # A generation waits for the one before, so all workers take part in each.
        block = job.rough_plan.block_size if job.evolves else math.ceil(size / max(1, int(pieces)))
        return Plan(
            self.name,
            job.unit,
            total=size * len(self.repeats),
            top_size=job.top_size if job.evolves else 1,
            block_size=block,
            seconds_per_id=(proxy.setup_seconds + sweeping) / size,
            score_name=job.settings.objective,
            score_shown_as=job.score_metric,
            title=job.title,
            is_validation=True,
        )

    def prepare(self, device: str) -> "RepeatEvaluator":
        return RepeatEvaluator(self, device)

    def search(self, run_stage: RunStage) -> list[Found]:
        places = range(len(self.repeats))
        if self.proxy.job.evolves:
            return [self._evolve(place, run_stage) for place in places]
        top = run_stage(Stage(0, self.plan.total, self.name)).top
        found = []
        for place, repeat in enumerate(self.repeats):
            best = Partial(top[top["group"] == place] if len(top) else top)
            is_needed = self.wants_bots or not len(best.top)
            found.append(_best_of(best, self.proxy.job_for(repeat) if is_needed else None))
        return found

    def _evolve(self, place: int, run_stage: RunStage) -> Found:
        def run_generation(stage: Stage) -> Partial:
            first = place * self.proxy.searched + stage.first
            return run_stage(replace(stage, first=first, label=self.name))

        job = self.proxy.job_for(self.repeats[place])
        return _best_of(NOTHING if job is None else job.search(run_generation), job)


def _best_of(found: Partial, job: BotJob | None) -> Found:
    bots = job.bots(found.top["id"][:1].tolist()) if job else []
    has_rules = job is not None or len(found.top) > 0
    return Found(
        score=best_score(found), bot=bots[0].written() if bots else None, has_rules=has_rules
    )


class RepeatEvaluator:
    def __init__(self, workload: RepeatedSearch, device: str) -> None:
        self._workload, self._proxy, self._device = workload, workload.proxy, device
        self._spans = sample_spans(self._proxy.job.total, self._proxy.searched)
        self._top_size = workload.plan.top_size
        self._place: int | None = None
        self._runner: BatchRunner | None = None

    @property
    def buffer_bytes(self) -> Mapping[str, int]:
        return self._proxy.job.buffer_estimate()

    def check(self) -> None:
        self._proxy.job.bare_workload.prepare(self._device).check()

    def evaluate(self, first: int, count: int, inputs: Any) -> Batch:
        size, partials = self._proxy.searched, []
        for place in range(first // size, (first + count - 1) // size + 1):
            if runner := self._runner_for(place):
                launch = _BLOCKS_A_LAUNCH * runner.plan.block_size
                spans = self._own_ids(first - place * size, first + count - place * size)
                batches = (runner.run(span, inputs, launch).partial for span in spans)
                partials.append(_in_group(merge(batches, self._top_size), place))
        return Batch(merge(partials, self._top_size))

    def _runner_for(self, place: int) -> BatchRunner | None:
        if place != self._place:
            self._place = self._runner = None  # Makes room for the next.
            if job := self._proxy.job_for(self._workload.repeats[place]):
                # Each span of a sample is a few bots, which would leave a GPU idle.
                device = self._device if self._proxy.searched == job.total else "cpu"
                plan, evaluator = job.bare_workload.plan, job.evaluator(device)
                most_ids = ids_that_fit(plan, device, evaluator.device.free_bytes())
                self._runner = BatchRunner(evaluator, plan, most_ids)
            self._place = place
        return self._runner

    def _own_ids(self, first: int, stop: int) -> Iterator[IdRange]:
        """The search's ids that stand at these places of its sample."""
        passed = 0
        for span in self._spans:
            low, high = max(0, first - passed), min(span.size, stop - passed)
            if low < high:
                yield IdRange(span.first + low, span.first + high)
            passed += span.size


def _in_group(found: Partial, group: int) -> Partial:
    if not len(found.top):
        return Partial(NOTHING.top, found.totals)
    groups = np.full(len(found.top), group, np.int64)
    return Partial(append_fields(found.top, "group", groups, usemask=False), found.totals)
