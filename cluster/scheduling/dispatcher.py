"""Handing out one stage's ids as workers' slots free up, and again when a batch goes astray.

A batch keeps its ids through every retry. That is what lets the scheduler tell a repeat.
"""

import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from orchestrator.cluster.ranges import IdRange
from orchestrator.cluster.scheduling.batch_sizes import (
    LONGEST_SECONDS,
    MOST_BATCHES_A_LANE,
    whole_blocks,
)
from orchestrator.cluster.scheduling.messages import Failure, Report, describe_failure, error_from
from orchestrator.cluster.scheduling.worker_pool import Roster, RosterEntry
from orchestrator.cluster.workload import Plan
from orchestrator.errors import RunError

MOST_FAILURES = 3
MOST_LOSSES = 5
OVERDUE_SECONDS = 5.0
UNREPORTED_SECONDS = 60.0

Submit = Callable[[IdRange, int, str], tuple[int, Any]]  # span, launch, worker -> ticket, future


@dataclass
class Flight:
    """One attempt at a batch."""

    span: IdRange
    worker: str
    future: Any
    overdue_at: float
    finished_at: float | None = None


@dataclass
class Setbacks:
    failed_on: list[str] = field(default_factory=list)
    losses: int = 0


class Dispatcher:
    def __init__(
        self,
        plan: Plan,
        roster: Roster,
        gaps: list[IdRange],
        batch_size: int | None,
        submit: Submit,
    ) -> None:
        self._plan = plan
        self._roster = roster
        self._gaps = deque(gaps)
        self._uncut = sum(gap.size for gap in gaps)
        self._batch_size = batch_size
        self._submit = submit
        self._flights: dict[int, Flight] = {}  # by ticket
        self._retries: list[IdRange] = []
        self._setbacks: dict[IdRange, Setbacks] = {}
        self._landed: deque[Any] = deque()

    def hand_out(self) -> None:
        loads = Counter(flight.worker for flight in self._flights.values())
        members = self._roster.members
        # In rounds, so that a small stage is spread over all workers.
        for depth in range(1, MOST_BATCHES_A_LANE + 1):
            for address, member in members.items():
                while loads[address] < min(depth, member.pace.depth) * member.readiness["lanes"]:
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
            if self._flights.pop(report["ticket"], None):
                self._fail(span, report["worker"], report["failure"])
            return
        if flight := self._flights.pop(report["ticket"], None):
            self._landed.append(flight.future)
        self._flights = {t: other for t, other in self._flights.items() if other.span != span}
        self._retries = [other for other in self._retries if other != span]
        self._setbacks.pop(span, None)
        if member := self._roster.members.get(report["worker"]):
            outcome = report["outcome"]
            member.pace.record(span.size, outcome["seconds"], outcome["row_bytes"])
            member.pace.record_packing(outcome["seconds"], outcome["packing_seconds"])
            member.pace.most_ids = outcome["most_ids"]
            member.failed_spans.clear()

    def recover(self, answering: set[str]) -> None:
        """Take back the batches that will never be reported."""
        now = time.monotonic()
        for ticket, flight in list(self._flights.items()):
            if flight.finished_at is None and flight.future.done():
                flight.finished_at = now
            is_unreported = now - (flight.finished_at or now) > UNREPORTED_SECONDS
            if flight.worker not in answering or is_unreported:
                del self._flights[ticket]
                self._lose(flight.span)
            elif flight.future.status == "error":
                del self._flights[ticket]
                self._fail(flight.span, flight.worker, describe_failure(flight.future.exception()))
        # Letting go of a future any sooner would show its task as cancelled in the dashboard.
        while self._landed and (self._landed[0].done() or len(self._landed) > len(answering)):
            self._landed.popleft()

    def _launch(self, span: IdRange, address: str, member: RosterEntry) -> None:
        launch = span.size
        if span in self._setbacks and self._batch_size is None:
            launch = whole_blocks(
                self._plan, max(LONGEST_SECONDS * member.pace.rate, member.pace.fewest_ids)
            )
        ticket, future = self._submit(span, launch, address)
        expected = member.pace.depth * span.size / member.pace.rate
        overdue_at = time.monotonic() + OVERDUE_SECONDS + 2 * expected
        self._flights[ticket] = Flight(span, address, future, overdue_at)

    def _cut(self, member: RosterEntry) -> IdRange | None:
        if not self._gaps:
            return None
        gap = self._gaps.popleft()
        size = member.pace.next_size(self._roster.batch_seconds(self._uncut), self._batch_size)
        span = IdRange(gap.first, min(gap.first + size, gap.stop))
        if span.stop < gap.stop:
            self._gaps.appendleft(IdRange(span.stop, gap.stop))
        self._uncut -= span.size
        return span

    def _next_retry(self, address: str) -> IdRange | None:
        """A batch goes back to a worker that failed it only if it has failed on all of them."""
        for span in self._retries:
            failed_on = self._setbacks[span].failed_on
            if address not in failed_on or self._roster.members.keys() <= set(failed_on):
                self._retries.remove(span)
                return span
        return None

    def _overdue(self) -> IdRange | None:
        """An idle worker doubles for one that hangs or is cut off, and the first answer counts."""
        now = time.monotonic()
        on_time = {flight.span for flight in self._flights.values() if now < flight.overdue_at}
        for flight in self._flights.values():
            if flight.span not in on_time:
                self._setbacks.setdefault(flight.span, Setbacks())
                return flight.span
        return None

    def _fail(self, span: IdRange, worker: str, failure: Failure) -> None:
        failed_on = self._setbacks.setdefault(span, Setbacks()).failed_on
        failed_on.append(worker)
        if failure["is_input_error"] or len(failed_on) >= MOST_FAILURES:
            raise error_from(failure, f"{self._plan.unit} {span} failed {len(failed_on)} times: ")
        self._roster.blame(worker, span, failure)
        self._retry(span)

    def _lose(self, span: IdRange) -> None:
        setbacks = self._setbacks.setdefault(span, Setbacks())
        setbacks.losses += 1
        if setbacks.losses >= MOST_LOSSES:
            raise RunError(
                f"{setbacks.losses} workers died or fell silent while running {self._plan.unit} "
                f"{span}; {self._roster.explain_losses()}"
            )
        self._retry(span)

    def _retry(self, span: IdRange) -> None:
        if span not in self._retries:
            self._retries.append(span)
