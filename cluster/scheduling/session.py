"""One job on a cluster: its stages run in turn, with stored work counted and not repeated."""

import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Self

import psutil
from distributed import Future

from orchestrator.cluster.detail_view import Draw, Drawing, Drawings, Foresee
from orchestrator.cluster.interrupts import catching_lost_interrupts
from orchestrator.cluster.job_state import NO_RUN, RunContext
from orchestrator.cluster.progress import Progress, RateMeter, seconds_left
from orchestrator.cluster.ranges import IdRange
from orchestrator.cluster.scheduling.cluster import Cluster
from orchestrator.cluster.scheduling.dispatcher import Dispatcher
from orchestrator.cluster.scheduling.messages import Beginning, Report, Update, process_name
from orchestrator.cluster.scheduling.worker_pool import WorkerPool
from orchestrator.cluster.store.partitions import PartitionStore, StoredStage
from orchestrator.cluster.store.row_bytes import Partition, read_rows
from orchestrator.cluster.store.writer import Writer
from orchestrator.cluster.top_k import from_bytes, to_bytes
from orchestrator.cluster.workload import Batch, Partial, Stage, Workload
from orchestrator.errors import NoFitWorkersError, RunError

__all__ = ["Progress", "Session", "Usage"]

TICK_SECONDS = 0.25


@dataclass(frozen=True)
class Usage:
    """What a job really used."""

    buffer_bytes: dict[str, int]  # on one worker, by component
    batch_bytes: int  # on the device, for the largest batch
    peak_resident_bytes: int  # the client's and every worker's together, sampled after each batch
    workers: int  # the most that were ready at once
    batches: int
    evaluated: int  # leaves out what a resumed run had already stored
    kernel_seconds: float  # spent evaluating, summed over workers


class Session:
    def __init__(
        self,
        cluster: Cluster,
        workload: Workload,
        store: PartitionStore | None = None,
        on_progress: Callable[[Progress], None] | None = None,
        notify: Callable[[str], None] | None = None,
        run: RunContext = NO_RUN,
        detail_view: Draw | None = None,
        foresee: Foresee | None = None,
    ) -> None:
        self._context = run
        self._cluster = cluster
        self._workload, self._plan = workload, workload.plan
        self._store, self._on_progress = store, on_progress
        self._notify = notify or (lambda message: None)
        self._writer = None if store is None else Writer(store)
        self._drawings: Drawings | None = None
        if (detail_view or foresee) and cluster.dashboard_link:
            self._drawings = Drawings(detail_view, foresee, self._send_drawing, self._notify)
        self._attempt_ids = itertools.count()
        self._meter: RateMeter | None = None
        self._shown_at = 0.0
        self._buffer_bytes: dict[str, int] = {}
        self._resident: dict[str, int] = {}  # by worker
        self._peak_resident = self._largest_batch = self._batches = self._evaluated = 0
        self._kernel_seconds = 0.0

    def __enter__(self) -> Self:
        self._stored = 0 if self._store is None else self._store.open(self._notify)
        self._inbox = None if self._writer is None else self._writer.open_inbox()
        try:
            self._open_job()
        except BaseException:
            if self._writer is not None:
                self._writer.close()
            raise
        return self

    def _open_job(self) -> None:
        cluster = self._cluster
        self._link, self._pool = cluster.link, WorkerPool(self._plan, self._notify, cluster.exits)
        self._job = self._link.open_job(
            self._workload, cluster.device, self._stored, self._inbox, self._context
        )

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if self._drawings is not None:
                self._drawings.close()
            if self._writer is not None:
                # What has arrived is kept whatever went wrong, and the first error is the one told.
                with suppress(*([RunError] if error else [])):
                    self._writer.close()
        finally:
            self._link.close_job(self._job)
            timing, pool = self._cluster.timing, self._pool
            timing.add_loading(pool.seconds_to_ready)
            timing.add_work(self._plan, self._evaluated, self._kernel_seconds, pool.most_at_once)

    @property
    def usage(self) -> Usage:
        return Usage(
            buffer_bytes=self._buffer_bytes,
            batch_bytes=self._largest_batch * self._plan.id_bytes(self._cluster.device),
            peak_resident_bytes=self._peak_resident,
            workers=self._pool.most_at_once,
            batches=self._batches,
            evaluated=self._evaluated,
            kernel_seconds=self._kernel_seconds,
        )

    def run(self, stage: Stage) -> Partial:
        """Evaluate the ids that aren't stored yet, and return the Partial of the whole stage."""
        with catching_lost_interrupts() as raise_if_lost:
            try:
                return self._run(stage, raise_if_lost)
            except NoFitWorkersError as error:
                if self._pool.most_at_once or not self._cluster.open_cores:
                    raise
                self._link.close_job(self._job)
                self._cluster.leave_to_cores(error)
            self._open_job()
            return self._run(stage, raise_if_lost)

    def _run(self, stage: Stage, raise_if_lost: Callable[[], None]) -> Partial:
        gaps, total = self._begin(stage), self._plan.total
        submit = partial(self._submit, self._link.pack(stage.inputs))
        dispatcher = Dispatcher(self._plan, self._pool, gaps, self._cluster.batch_size, submit)
        while True:
            raise_if_lost()
            if self._writer is not None:
                self._writer.tend()
            is_lagging = self._writer is not None and self._writer.is_lagging
            if not is_lagging:
                dispatcher.hand_out()
            patience = TICK_SECONDS / 10 if is_lagging else TICK_SECONDS
            update = self._link.collect(self._job, patience)
            self._take(update, dispatcher)
            is_last = update["stage_partial"] is not None and stage.first + stage.count >= total
            self._show(stage, update, is_last)
            if self._drawings is not None:
                (self._drawings.finish if is_last else self._drawings.tend)(
                    update["leaders_to_draw"]
                )
            if update["stage_partial"] is not None:
                return from_bytes(update["stage_partial"])
            self._pool.check_someone_can_work(update["workers"])
            dispatcher.recover(set(update["workers"]))

    def _begin(self, stage: Stage) -> list[IdRange]:
        """Tell the scheduler what is stored of this stage, and return what is missing."""
        whole = IdRange(int(stage.first), int(stage.first + stage.count))
        stored = StoredStage(whole.first, self._plan.top_size)
        if self._store is not None and self._writer is not None:
            stored = self._store.load(whole.first, self._plan.top_size)
            self._writer.begin(stored)
        beginning: Beginning = {
            "stage": list(whole),
            "label": stage.label,
            "stored": [list(span) for span in stored.done],
            "partial": to_bytes(stored.partial),
        }
        self._link.begin_stage(self._job, beginning)
        return stored.done.gaps(whole)

    def _submit(
        self, inputs: bytes, span: IdRange, launch: int, worker: str
    ) -> tuple[int, Future[None]]:
        # The rate is counted from the first batch, so that start-up doesn't spoil the time left.
        self._meter = self._meter or RateMeter(time.monotonic())
        attempt_id = next(self._attempt_ids)
        return attempt_id, self._link.submit(self._job, attempt_id, span, launch, inputs, worker)

    def _take(self, update: Update, dispatcher: Dispatcher) -> None:
        # Results first: they are worth storing even if another report ends the job.
        for report in sorted(update["reports"], key=lambda report: "failure" in report):
            if "outcome" in report:
                self._keep(report)
            dispatcher.receive(report)
        self._pool.update(update["workers"])

    def _keep(self, report: Report) -> None:
        span, outcome = IdRange(report["first"], report["stop"]), report["outcome"]
        if self._writer is not None:
            found, rows = from_bytes(outcome["partial"]), outcome["rows"]
            if self._inbox and outcome["delivered"]:
                rows = self._inbox.path / outcome["delivered"]
            if (crc := outcome["partition_crc"]) is not None:
                self._writer.add_partition(span, found, Partition(rows, crc))
            else:
                self._writer.add(span, Batch(found, None if rows is None else read_rows(rows)))
        if self._meter is not None:
            self._meter.add(span.size, time.monotonic())
        self._batches += 1
        self._evaluated += span.size
        self._kernel_seconds += outcome["seconds"]
        self._largest_batch = max(self._largest_batch, min(span.size, outcome["most_ids"]))
        self._resident[report["worker"]] = outcome["resident_bytes"]

    def _send_drawing(self, drawing: Drawing) -> None:
        self._link.send_drawing(self._job, drawing)

    def _show(self, stage: Stage, update: Update, is_last: bool) -> None:
        now, done, plan = time.monotonic(), self._stored + self._evaluated, self._plan
        if now - self._shown_at < TICK_SECONDS * 0.9 and not is_last:
            return
        self._shown_at = now
        self._measure_memory()
        if self._on_progress is not None:
            rate = self._meter.rate(now) if self._meter else 0.0
            left = seconds_left(plan.total - done, rate)
            best, score = update["best_score"], plan.score_metric
            self._on_progress(
                Progress(done, plan.total, plan.unit, rate, left, best, stage.label, score)
            )

    def _measure_memory(self) -> None:
        by_process = {}
        for address, member in self._pool.members.items():
            by_process[member.readiness["process"]] = self._resident.get(address, 0)
            self._buffer_bytes = member.readiness["buffer_bytes"]
        by_process[process_name()] = psutil.Process().memory_info().rss
        self._peak_resident = max(self._peak_resident, sum(by_process.values()))
