"""A job from the offer to the shutdown.

The run's folder is made here, with its bars and settings, so bad input costs nothing and the
machine may be lost at any moment.
"""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from orchestrator.cloud.connection import Connection
from orchestrator.cloud.following import Follower
from orchestrator.cloud.rental import Rental
from orchestrator.cloud.sky import Sky, check_programs
from orchestrator.cloud.task import OUT_OF_TIME, RUN, make_task, task_yaml
from orchestrator.cloud.wheel import write_wheel
from orchestrator.cluster.addresses import Address
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.partitions import PartitionStore
from orchestrator.errors import InputError, RunError
from orchestrator.jobs.job import Job, load_job
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.jobs.storing import is_whole, new_run
from orchestrator.runs.folder import RunFolder, check_vacant
from orchestrator.settings.job import MachineSettings


@dataclass(frozen=True)
class CloudRunner:
    rental: Rental
    machine: MachineSettings
    # Called after the prices are shown. Nothing is rented unless it returns True.
    approve: Callable[[str], bool]
    observer: Observer = SILENT

    def __post_init__(self) -> None:
        for name in ("scheduler", "tls", "insecure"):
            if getattr(self.machine, name):
                raise InputError(f"--{name} has no use on a rented machine; leave it out")
        if self._dashboard and not self._dashboard.is_loopback:
            raise InputError("--dashboard: a rented machine's is tunnelled to 127.0.0.1 only")

    @property
    def _dashboard(self) -> Address | None:
        return ClusterOptions(dashboard=self.machine.dashboard).dashboard_address

    def check(self, work: Job | RunFolder) -> None:
        """Say what would run, and raise whatever its input would raise on the machine."""
        job = load_job(work) if isinstance(work, RunFolder) else work
        if job is work and job.settings.out is not None:
            check_vacant(Path(job.settings.out))
        job.introduce(self.observer)
        if job.keeping.notice:
            self.observer.note(job.keeping.notice)

    def run(self, work: Job | RunFolder) -> RunFolder:
        """Start a job, or finish a run."""
        if isinstance(work, RunFolder) and is_whole(work):
            self.observer.note("The run is finished, so nothing is rented.")
            return work
        self.check(work)
        check_programs()
        sky = Sky()
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            task, upload = scratch / "task.yaml", scratch / "upload"
            upload.mkdir()
            write_wheel(upload)
            task.write_text(task_yaml(make_task(self.rental, self.machine, str(upload))))
            if isinstance(work, RunFolder):
                stack.enter_context(work.locked())
            sky.show_offers(task)
            if not self.approve(f"Rent {self.rental.describe()}?"):
                raise RunError("nothing was rented")
            run = work if isinstance(work, RunFolder) else stack.enter_context(new_run(work))
            self.observer.note(f"Run folder: {run.path}")
            # Dropped here, because the copy back deletes nothing.
            PartitionStore(run.path).open(self.observer.warn)
            run.update(state="running", error=None)
            hidden = shutil.ignore_patterns(".*")
            shutil.copytree(run.path, upload / RUN, ignore=hidden, copy_function=_link_or_copy)
            self._rent(sky, task, run)
        return run

    def _rent(self, sky: Sky, task: Path, run: RunFolder) -> None:
        try:
            with _interrupted_by_signals(), self._shutting_down(sky):
                sky.launch(task)
                status = Follower(
                    Connection(sky.name), run, self._dashboard, self.observer
                ).follow()
            if status and not is_whole(run):
                raise RunError(self._explain(status))
        except BaseException:
            if run.state != "finished":
                self.observer.note(
                    "The work so far is kept. Carry on here, or after `cloud ... --`:"
                )
                self.observer.note(run.resume_command)
            raise

    def _explain(self, status: int) -> str:
        if status == OUT_OF_TIME:
            return f"the job was stopped by --max-hours {self.rental.max_hours:g}"
        return f"the job failed on the machine, with status {status}, for the reason above"

    @contextmanager
    def _shutting_down(self, sky: Sky) -> Iterator[None]:
        try:
            yield
        finally:
            try:
                self.observer.note(f"Shutting down {sky.name}; `sky status` shows what is left.")
            finally:  # After a hang-up there is no terminal to write to.
                complaint = sky.down()
            if complaint is not None:
                self.observer.note(complaint)
                raise RunError(
                    f"{sky.name} may still be running and costing money; "
                    f"run `sky down {sky.name}`, and check your cloud's console"
                )


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


@contextmanager
def _interrupted_by_signals() -> Iterator[None]:
    """A closed terminal or `kill` must end the rental too. Under `nohup`, a hang-up is ignored."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    taken = [number for number in numbers if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
