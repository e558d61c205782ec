"""The scheduler's account of one job: the reduction, and what the dashboard shows of it."""

import math
import time
from dataclasses import dataclass
from typing import Literal, NamedTuple

from orchestrator.cluster.detail_view import DetailView
from orchestrator.cluster.progress import Progress, RateMeter, seconds_left
from orchestrator.cluster.ranges import IdRange, IdSet
from orchestrator.cluster.top_k import NOTHING, best_score, merge
from orchestrator.cluster.workload import Partial, Plan

MOST_HISTORY = 512
SHOWN_ROWS = 10
_WATCHED_SECONDS = 5.0  # after a page has last shown the job
_SILENT_SECONDS = 15.0  # without a call from the client, which hands out all batches

Outcome = Literal["finished", "stopped"]


class RunContext(NamedTuple):
    """The command that a job is part of. One that has a folder says itself how it ended."""

    folder: str = ""  # on the client's machine
    earlier_seconds: float = 0.0  # before a resume, or in earlier parts
    part: int = 0
    part_sizes: tuple[float, ...] = (1.0,)  # the expected work of each of the command's jobs


NO_RUN = RunContext()


@dataclass
class WorkerProgress:
    name: str
    meter: RateMeter
    device: str = "CPU"
    resident_bytes: int = 0
    buffer_bytes: int = 0


class JobState:
    def __init__(self, plan: Plan, device: str, stored_count: int, run: RunContext) -> None:
        self.run = run
        self.plan = plan
        self.device = device
        self.done = self._stored_count = stored_count
        self.stage = IdRange(0, 0)
        self.stage_label = ""
        self.stage_ids = IdSet()
        self.stage_partial = NOTHING
        self.workers: dict[str, WorkerProgress] = {}
        self.history: list[tuple[float, float]] = []  # seconds, and each new best score
        self.ended_at: float | None = None  # of its batches
        self.outcome: Outcome | None = None
        self.concluded_at: float | None = None
        self.report = ""  # its path, once it is written
        self.detail_view: DetailView | None = None
        self.expected_sharpes: dict[int, float] = {}  # by id
        self.shown_at = -math.inf
        self._earlier_stages = NOTHING
        self.started_at = self.heard_at = time.monotonic()
        self._meter = RateMeter(self.started_at)

    @property
    def now(self) -> float:
        """Time stands still once the job has ended, and so do its rates."""
        return self.ended_at or time.monotonic()

    @property
    def seconds(self) -> float:
        return self.run.earlier_seconds + (self.concluded_at or time.monotonic()) - self.started_at

    @property
    def state(self) -> str:
        if self.outcome:
            return self.outcome
        if self.ended_at is not None:
            return "validating" if self.plan.is_validation else "concluding"
        if self.now - self.heard_at > _SILENT_SECONDS:
            return "waiting for the command"
        if not self.workers:
            return "preparing" if self.done == self._stored_count else "waiting for workers"
        return "validating" if self.plan.is_validation else "running"

    @property
    def is_working(self) -> bool:
        return self.ended_at is None and self.state in ("running", "validating")

    @property
    def is_watched(self) -> bool:
        return time.monotonic() - self.shown_at < _WATCHED_SECONDS

    @property
    def share_done(self) -> float:
        """Of all the command's parts."""
        sizes, part = self.run.part_sizes, self.run.part
        own = self.done / max(1, self.plan.total)
        return sum([*sizes[:part], own * sizes[part]]) / sum(sizes)

    @property
    def best_score(self) -> float | None:
        return self.history[-1][1] if self.history else None

    @property
    def leaders_to_draw(self) -> Partial | None:
        """Most jobs are never watched, and pay for no drawing before their last."""
        if not self.is_watched and self.done < self.plan.total:
            return None
        overall, wanted = self.overall(), self.plan.forecast_totals
        totals = {name: overall.totals[name] for name in wanted if name in overall.totals}
        return Partial(overall.top[:SHOWN_ROWS], totals) if len(overall.top) else None

    @property
    def is_stage_complete(self) -> bool:
        return self.stage_ids.size == self.stage.size

    def close(self) -> None:
        """No more batches will come."""
        self.ended_at = time.monotonic()
        if self.done < self.plan.total:
            self.conclude("stopped")
        elif not self.run.folder:
            self.conclude("finished")

    def conclude(self, outcome: Outcome, report: str = "") -> None:
        """The first outcome stands."""
        if self.outcome is None:
            self.outcome, self.concluded_at, self.report = outcome, time.monotonic(), report

    def begin_stage(self, stage: IdRange, label: str, stored: IdSet, partial: Partial) -> None:
        self._earlier_stages = self.overall()
        self.stage, self.stage_label, self.stage_ids = stage, label, stored
        self._update(partial)

    def is_repeat(self, span: IdRange) -> bool:
        """A batch keeps its ids through every retry, so it is counted wholly or not at all."""
        in_stage = self.stage.first <= span.first and span.stop <= self.stage.stop
        return not in_stage or self.stage_ids.overlaps(span)

    def add(self, span: IdRange, partial: Partial, worker: str, resident_bytes: int) -> None:
        self._update(merge([self.stage_partial, partial], self.plan.top_size))
        self.stage_ids.add(span)
        self.done += span.size
        self._meter.add(span.size, self.now)
        if own := self.workers.get(worker):
            own.meter.add(span.size, self.now)
            own.resident_bytes = resident_bytes

    def overall(self) -> Partial:
        return merge([self._earlier_stages, self.stage_partial], self.plan.top_size)

    def progress(self) -> Progress:
        rate, plan = self._meter.rate(self.now), self.plan
        left = seconds_left(plan.total - self.done, rate)
        return Progress(
            self.done,
            plan.total,
            plan.unit,
            rate,
            left,
            self.best_score,
            self.stage_label,
            plan.score_metric,
        )

    def _update(self, stage_partial: Partial) -> None:
        self.stage_partial = stage_partial
        score = best_score(stage_partial)
        if score is not None and (self.best_score is None or score > self.best_score):
            if len(self.history) >= MOST_HISTORY:
                del self.history[1::2]
            self.history.append((self.seconds, score))
