"""Handing out one stage's ids as workers' slots free up, and again when a batch goes astray.

A batch keeps its ids through every retry. That is what lets the scheduler tell a repeat.
"""

import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from distributed import Future

from orchestrator.cluster.ranges import IdRange
from orchestrator.cluster.scheduling.batch_sizes import (
    LONGEST_SECONDS,
    MOST_BATCHES_A_THREAD,
    whole_blocks,
)
from orchestrator.cluster.scheduling.messages import Failure, Report, describe_failure, error_from
from orchestrator.cluster.scheduling.worker_pool import ReadyWorker, WorkerPool
from orchestrator.cluster.workload import Plan
from orchestrator.errors import RunError

MOST_FAILURES = 3
MOST_LOSSES = 5
OVERDUE_SECONDS = 5.0
UNREPORTED_SECONDS = 60.0

# From a span, its longest launch and a worker, to the attempt's id and its future.
Submit = Callable[[IdRange, int, str], tuple[int, Future[None]]]


@dataclass
class Attempt:
    span: IdRange
    worker: str
    future: Future[None]
    overdue_at: float
    finished_at: float | None = None


@dataclass
class RetryHistory:
    failed_on: list[str] = field(default_factory=list)
    losses: int = 0


class Dispatcher:
    def __init__(
        self,
        plan: Plan,
        pool: WorkerPool,
        gaps: list[IdRange],
        batch_size: int | None,
        submit: Submit,
    ) -> None:
        self._plan = plan
        self._pool = pool
        self._gaps = deque(gaps)
        self._uncut = sum(gap.size for gap in gaps)
        self._batch_size = batch_size
        self._submit = submit
        self._attempts: dict[int, Attempt] = {}  # by id
        self._retries: list[IdRange] = []
        self._histories: dict[IdRange, RetryHistory] = {}
        self._reported: deque[Future[None]] = deque()

    def hand_out(self) -> None:
        loads = Counter(attempt.worker for attempt in self._attempts.values())
        members = self._pool.members
        # In rounds, so that a small stage is spread over all workers.
        for depth in range(1, MOST_BATCHES_A_THREAD + 1):
            for address, member in members.items():
                while loads[address] < min(depth, member.sizer.depth) * member.readiness["threads"]:
                    span = self._next_retry(address) or self._cut(member)
                    if span is None and not loads[address]:
                        span = self._overdue()
                    if span is None:
                        break
                    self._launch(span, address, member)
                    loads[address] += 1

    def receive(self, report: Report) -> None:
        span = IdRange(report["first"], report["stop"])
        if "failure" in report:
            if self._attempts.pop(report["attempt_id"], None):
                self._fail(span, report["worker"], report["failure"])
            return
        if attempt := self._attempts.pop(report["attempt_id"], None):
            self._reported.append(attempt.future)
        self._attempts = {t: other for t, other in self._attempts.items() if other.span != span}
        self._retries = [other for other in self._retries if other != span]
        self._histories.pop(span, None)
        if member := self._pool.members.get(report["worker"]):
            outcome = report["outcome"]
            member.sizer.record(span.size, outcome["seconds"], outcome["row_bytes"])
            member.sizer.record_packing(outcome["seconds"], outcome["packing_seconds"])
            member.sizer.most_ids = outcome["most_ids"]
            member.failed_spans.clear()

    def recover(self, answering: set[str]) -> None:
        """Take back the batches that will never be reported."""
        now = time.monotonic()
        for attempt_id, attempt in list(self._attempts.items()):
            if attempt.finished_at is None and attempt.future.done():
                attempt.finished_at = now
            is_unreported = now - (attempt.finished_at or now) > UNREPORTED_SECONDS
            if attempt.worker not in answering or is_unreported:
                del self._attempts[attempt_id]
                self._lose(attempt.span)
            elif attempt.future.status == "error":
                del self._attempts[attempt_id]
                self._fail(
                    attempt.span, attempt.worker, describe_failure(attempt.future.exception())
                )
        # Letting go of a future any sooner would show its task as cancelled in the dashboard.
        while self._reported and (self._reported[0].done() or len(self._reported) > len(answering)):
            self._reported.popleft()

    def _launch(self, span: IdRange, address: str, member: ReadyWorker) -> None:
        launch = span.size
        if span in self._histories and self._batch_size is None:
            launch = whole_blocks(
                self._plan, max(LONGEST_SECONDS * member.sizer.rate, member.sizer.fewest_ids)
            )
        attempt_id, future = self._submit(span, launch, address)
        expected = member.sizer.depth * span.size / member.sizer.rate
        overdue_at = time.monotonic() + OVERDUE_SECONDS + 2 * expected
        self._attempts[attempt_id] = Attempt(span, address, future, overdue_at)

    def _cut(self, member: ReadyWorker) -> IdRange | None:
        if not self._gaps:
            return None
        gap = self._gaps.popleft()
        size = member.sizer.next_size(self._pool.batch_seconds(self._uncut), self._batch_size)
        span = IdRange(gap.first, min(gap.first + size, gap.stop))
        if span.stop < gap.stop:
            self._gaps.appendleft(IdRange(span.stop, gap.stop))
        self._uncut -= span.size
        return span

    def _next_retry(self, address: str) -> IdRange | None:
        """A batch goes back to a worker that failed it only if it has failed on all of them."""
        for span in self._retries:
            failed_on = self._histories[span].failed_on
            if address not in failed_on or self._pool.members.keys() <= set(failed_on):
                self._retries.remove(span)
                return span
        return None

    def _overdue(self) -> IdRange | None:
        """An idle worker doubles for one that hangs or is cut off, and the first answer counts."""
        now = time.monotonic()
        on_time = {attempt.span for attempt in self._attempts.values() if now < attempt.overdue_at}
        for attempt in self._attempts.values():
            if attempt.span not in on_time:
                self._histories.setdefault(attempt.span, RetryHistory())
                return attempt.span
        return None

    def _fail(self, span: IdRange, worker: str, failure: Failure) -> None:
        failed_on = self._histories.setdefault(span, RetryHistory()).failed_on
        failed_on.append(worker)
        if failure["is_input_error"] or len(failed_on) >= MOST_FAILURES:
            raise error_from(failure, f"{self._plan.unit} {span} failed {len(failed_on)} times: ")
        self._pool.note_failure(worker, span, failure)
        self._retry(span)

    def _lose(self, span: IdRange) -> None:
        history = self._histories.setdefault(span, RetryHistory())
        history.losses += 1
        if history.losses >= MOST_LOSSES:
            raise RunError(
                f"{history.losses} workers died or fell silent while running {self._plan.unit} "
                f"{span}; {self._pool.explain_losses()}"
            )
        self._retry(span)

    def _retry(self, span: IdRange) -> None:
        if span not in self._retries:
            self._retries.append(span)
