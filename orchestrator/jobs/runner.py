"""Carrying a job through: checks, a cluster, the folder, the stages and the result."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from orchestrator.cluster.launch.provision import open_cluster
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.scheduling.cluster import Cluster
from orchestrator.cluster.store.partitions import PartitionStore
from orchestrator.errors import InputError, RunError
from orchestrator.jobs.footprint import check_cluster, check_machine
from orchestrator.jobs.job import Job, load_job
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.jobs.storing import is_whole, new_run, stored_files
from orchestrator.runs.folder import RESULT, RunFolder, check_vacant
from orchestrator.runs.leaderboard import write_leaderboard
from orchestrator.runs.outputs import REPORT


@dataclass(frozen=True)
class Runner:
    options: ClusterOptions
    observer: Observer = SILENT
    # Called before the cluster closes, if there is one, which lets the dashboard stay up.
    when_finished: Callable[[RunFolder, Cluster | None], None] | None = None

    def start(self, job: Job) -> RunFolder:
        started, out = time.monotonic(), job.settings.out
        if out is not None:
            check_vacant(Path(out))
        with self._cluster_for(job) as cluster:
            with new_run(job) as run:
                self._finish(job, run, cluster, started)
            self._linger(run, cluster)
        return run

    def resume(self, run: RunFolder, job: Job | None = None) -> RunFolder:
        """Compute what is missing or damaged. A run that is whole is left as it is."""
        if is_whole(run):
            if not run.has(REPORT):
                self._report(run)
            self._linger(run, None)
            return run
        started = time.monotonic()
        with ExitStack() as stack:
            with run.locked():
                job = job or load_job(run)
                cluster = stack.enter_context(self._cluster_for(job))
                self._finish(job, run, cluster, started)
            self._linger(run, cluster)
        return run

    @contextmanager
    def _cluster_for(self, job: Job) -> Iterator[Cluster]:
        check_machine(job.demands, self.options, job.rough_plan)
        job.introduce(self.observer)
        plan = job.workload.plan
        check_machine(job.demands, self.options, plan, is_built=True)
        if job.keeping.notice:
            self.observer.note(job.keeping.notice)
        with open_cluster(self.options, plan, self.observer.note) as cluster:
            check_cluster(job.demands, self.options, cluster)
            if cluster.dashboard_link:
                self.observer.note(f"Dashboard: {cluster.dashboard_link}")
            yield cluster

    def _finish(self, job: Job, run: RunFolder, cluster: Cluster, started: float) -> None:
        from orchestrator.cluster.scheduling.session import Session

        earlier = run.manifest["seconds"]
        try:
            self.observer.note(f"Run folder: {run.path}")
            run.update(state="running", error=None)
            store, observer = PartitionStore(run.path), self.observer
            with Session(cluster, job.workload, store, observer.update, observer.warn) as session:
                found = job.search(session.run, observer, run)
            result = job.conclude(found, run)
            heading: dict[str, Any] = {
                "kind": job.kind,
                "evaluated": result.pop("evaluated"),
                "seconds": round(earlier + time.monotonic() - started, 3),
                "device": cluster.device,
                "workers": session.usage.workers or cluster.workers,
                "market": next(iter(run.manifest["markets"]), None),
            }
            write_leaderboard(run.path, result["top"])
            run.write(RESULT, heading | result)
            usage = asdict(session.usage) | {"disk_bytes": _disk_bytes(run.path)}
            run.update(
                state="finished", seconds=heading["seconds"], usage=usage, files=stored_files(run)
            )
        except BaseException as error:
            self._record_failure(job, run, error, earlier + time.monotonic() - started)
            if isinstance(error, OSError):
                raise RunError(f"cannot write to {run.path}: {error.strerror or error}") from error
            raise
        self._report(run, job)

    def _report(self, run: RunFolder, job: Job | None = None) -> None:
        """The search is finished and stored, so nothing that goes wrong here may fail it."""
        if not run.manifest["markets"]:
            return
        try:
            from orchestrator.reports.run_report import write_report

            write_report(run, job)
        except Exception as error:
            cause = error if isinstance(error, InputError | RunError) else repr(error)
            self.observer.warn(
                f"the search is finished, but its report was not written: {cause}; "
                "`orchestrator report RUN` tries again"
            )

    def _record_failure(
        self, job: Job, run: RunFolder, error: BaseException, seconds: float
    ) -> None:
        failed = isinstance(error, Exception)
        # On a full disk even this fails; the lock's release then shows that the run has stopped.
        with suppress(OSError):
            state = "failed" if failed else "interrupted"
            run.update(state=state, error=str(error) or None, seconds=round(seconds, 3))
        self.observer.note("Stopped. The work so far is kept; carry on with:")
        self.observer.note(job.resume_hint(run))

    def _linger(self, run: RunFolder, cluster: Cluster | None) -> None:
        if self.when_finished is not None:
            self.when_finished(run, cluster)


def _disk_bytes(folder: Path) -> int:
    return sum(Path(root, n).stat().st_size for root, _, names in os.walk(folder) for n in names)
