"""The scheduler's part: it reduces partial results, ignores repeats, and relays to the client.

One plugin serves all jobs, and removes itself when its last user has gone. Handlers run on the
scheduler's event loop, so each is brief.
"""

import asyncio
import pickle
import time
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, cast, get_args

from distributed import Scheduler, SchedulerPlugin

from orchestrator.cluster import dask_internals
from orchestrator.cluster.dashboard.routes import PageRoute
from orchestrator.cluster.job_state import JobState, Outcome, RunContext, WorkerProgress
from orchestrator.cluster.progress import RateMeter
from orchestrator.cluster.ranges import IdRange, IdSet
from orchestrator.cluster.scheduling.messages import (
    Beginning,
    Handler,
    Opening,
    Preparation,
    Report,
    Update,
    WorkerStatus,
    describe_failure,
    handler_name,
)
from orchestrator.cluster.top_k import from_bytes, to_bytes
from orchestrator.cluster.workload import Plan

NAME = "search-reducer"
MOST_ENDED = 10  # jobs that the dashboard remembers
PAGE_SECONDS = 1.5  # the longest that a command's end waits for an open page to show it
SILENT_SECONDS = 30.0  # without a heartbeat, after which a worker counts as lost


@dataclass
class OpenJob:
    client: str
    state: JobState
    workload: Any  # pickled; only workers open it
    prepared: dict[str, Preparation] = field(default_factory=dict)
    reports: list[Report] = field(default_factory=list)
    has_update: asyncio.Event = field(default_factory=asyncio.Event)


class Reducer(SchedulerPlugin):
    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.users: dict[str, str] = {}  # each one's Dask client
        self.jobs: dict[str, OpenJob] = {}
        self.ended: dict[str, tuple[str, JobState]] = {}  # each with its client
        self.page = PageRoute(scheduler, self.job_states)
        self._tasks: set[asyncio.Task[None]] = set()
        for handler in get_args(Handler):
            answer = getattr(self, f"on_{handler}")
            dask_internals.add_handler(scheduler, handler_name(handler), answer)
        scheduler.add_plugin(self, name=NAME)

    def job_states(self) -> dict[str, JobState]:
        """Oldest first. A job takes the place of an earlier one that did the same to its run."""
        states = {name: state for name, (_, state) in self.ended.items()}
        states |= {name: job.state for name, job in self.jobs.items()}
        latest: dict[str, JobState] = {}
        for name, state in sorted(states.items(), key=lambda item: item[1].started_at):
            key = f"{state.run.folder or name} {state.plan.is_validation}"
            latest.pop(key, None)
            latest[key] = state
        return latest

    def release(self, user: str) -> None:
        self.users.pop(user, None)
        if not self.users and self.scheduler.plugins.get(NAME) is self:
            for name in list(self.jobs):
                self.on_close(name)
            for handler in get_args(Handler):
                dask_internals.remove_handler(self.scheduler, handler_name(handler))
            self.scheduler.remove_plugin(NAME)
            self.page.unmount()

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        """Dask's hook, which covers a client that was killed."""
        for name in [name for name, job in self.jobs.items() if job.client == client]:
            self.on_close(name)
        for state in [state for owner, state in self.ended.values() if owner == client]:
            state.conclude("stopped")
        for user in [user for user, owner in self.users.items() if owner == client]:
            self.release(user)

    def remove_worker(self, scheduler: Scheduler, worker: str, **details: Any) -> None:
        """Dask's hook."""
        for job in self.jobs.values():
            job.prepared.pop(worker, None)
            job.state.workers.pop(worker, None)
            job.has_update.set()

    def on_open(self, job: str, opening: Opening) -> None:
        plan, plugin = Plan.from_message(opening["plan"]), opening["plugin"]
        state = JobState(plan, opening["device"], opening["stored"], RunContext(*opening["run"]))
        self.jobs[job] = OpenJob(opening["client"], state, opening["workload"])
        dask_internals.give_later_workers(self.scheduler, job, plugin)
        for worker in self.scheduler.workers:
            self._in_background(self._install(job, worker, plugin))

    def on_workload(self, job: str) -> Any:
        return self.jobs[job].workload if job in self.jobs else None

    def on_prepared(self, job: str, worker: str, preparation: Preparation) -> None:
        if (opened := self.jobs.get(job)) is None or worker not in self.scheduler.workers:
            return
        opened.prepared[worker] = preparation
        if readiness := preparation.get("readiness"):
            held = readiness["threads"] * sum(readiness["buffer_bytes"].values())
            meter = RateMeter(time.monotonic())
            opened.state.workers[worker] = WorkerProgress(
                self._name(worker), meter, readiness["device"], buffer_bytes=held
            )
        opened.has_update.set()

    def on_begin(self, job: str, beginning: Beginning) -> None:
        stage, stored = IdRange(*beginning["stage"]), IdSet(beginning["stored"])
        partial = from_bytes(beginning["partial"])
        self.jobs[job].state.begin_stage(stage, beginning["label"], stored, partial)
        self.jobs[job].has_update.set()

    def on_report(self, job: str, report: Report) -> None:
        span = IdRange(report["first"], report["stop"])
        if (opened := self.jobs.get(job)) is None or opened.state.is_repeat(span):
            return
        if outcome := report.get("outcome"):
            try:
                partial = from_bytes(outcome["partial"])
                opened.state.add(span, partial, report["worker"], outcome["resident_bytes"])
            except Exception as error:
                del report["outcome"]
                report["failure"] = describe_failure(error, "its results cannot be merged: ")
        opened.reports.append(report)
        opened.has_update.set()

    async def on_collect(self, job: str, patience: float) -> Update:
        """Answer as soon as there is an update, or after `patience` seconds."""
        opened = self.jobs[job]
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await opened.has_update.wait()
        opened.has_update.clear()
        reports, opened.reports = opened.reports, []
        state, leaders = opened.state, opened.state.leaders_to_draw
        state.heard_at = time.monotonic()
        return {
            "reports": reports,
            "workers": self._answering_workers(opened),
            "best_score": state.best_score,
            "leaders_to_draw": None if leaders is None else to_bytes(leaders),
            "stage_partial": to_bytes(state.stage_partial) if state.is_stage_complete else None,
        }

    def on_drawing(self, job: str, pickled: bytes) -> None:
        state, (detail_view, expected_sharpes) = self.jobs[job].state, pickle.loads(pickled)
        state.detail_view = detail_view or state.detail_view
        state.expected_sharpes = expected_sharpes

    def on_close(self, job: str) -> None:
        if (opened := self.jobs.pop(job, None)) is None:
            return
        opened.state.close()
        self.ended = dict([*self.ended.items(), (job, (opened.client, opened.state))][-MOST_ENDED:])
        dask_internals.give_later_workers(self.scheduler, job, None)
        for worker in self.scheduler.workers:
            self._in_background(dask_internals.give_worker(self.scheduler, worker, job, None))

    async def on_conclude(self, job: str, outcome: Outcome, report: str) -> None:
        """The dashboard may close with the command, so a page that is open first shows its end."""
        if job not in self.ended:
            return
        _, state = self.ended[job]
        state.conclude(outcome, report)
        told_at = time.monotonic()
        while state.is_watched and time.monotonic() < told_at + PAGE_SECONDS:
            is_shown = state.shown_at > told_at
            await asyncio.sleep(0.1)  # which also lets the page's update go out
            if is_shown:
                break

    def _answering_workers(self, job: OpenJob) -> dict[str, WorkerStatus]:
        workers: dict[str, WorkerStatus] = {}
        for address in self.scheduler.workers:
            if dask_internals.silent_seconds(self.scheduler, address) < SILENT_SECONDS:
                workers[address] = {**job.prepared.get(address, {}), "name": self._name(address)}
        return workers

    def _name(self, address: str) -> str:
        return str(self.scheduler.workers[address].name)

    async def _install(self, job: str, worker: str, plugin: bytes) -> None:
        answer = await dask_internals.give_worker(self.scheduler, worker, job, plugin)
        if isinstance(answer, Exception):
            self.on_prepared(job, worker, {"failure": describe_failure(answer)})

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def attach(dask_scheduler: Scheduler, user: str, client: str, page: str) -> tuple[str, int] | None:
    """Make sure that the plugin is there. Returns where the Search page is served, if it is.

    `page` is "off", "own" for a scheduler started without Dask's pages, or "guest".
    """
    reducer = _reducer_of(dask_scheduler) or Reducer(dask_scheduler)
    reducer.users[user] = client
    return None if page == "off" else reducer.page.mount(is_guest=page == "guest")


def detach(dask_scheduler: Scheduler, user: str) -> None:
    if reducer := _reducer_of(dask_scheduler):
        reducer.release(user)


def _reducer_of(scheduler: Scheduler) -> Reducer | None:
    return cast(Reducer | None, scheduler.plugins.get(NAME))
