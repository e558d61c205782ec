"""A job from the offer to the shutdown.

The run's folder is made here, with its bars and settings, so bad input costs nothing and the
machine may be lost at any moment.
"""

import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from orchestrator.cloud.connection import Connection
from orchestrator.cloud.credentials import identity_config, needs_own_key, stray_credentials
from orchestrator.cloud.job_monitor import JobMonitor
from orchestrator.cloud.offers import Offer, choose_offer
from orchestrator.cloud.rental import Rental
from orchestrator.cloud.shutdown import shutting_down, warn_of_leftovers
from orchestrator.cloud.sky import Sky, check_programs
from orchestrator.cloud.task import OUT_OF_TIME, RUN, make_task, task_yaml
from orchestrator.cloud.wheel import write_wheel
from orchestrator.cluster.addresses import Address
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.store.partitions import PartitionStore
from orchestrator.errors import InputError, RunError
from orchestrator.jobs.job import Job
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.jobs.runner import new_run
from orchestrator.jobs.settings import MachineSettings
from orchestrator.runs.earlier_files import ASIDE
from orchestrator.runs.folder import RunFolder, check_vacant
from orchestrator.runs.inventory import is_whole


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

    def check(self, job: Job, begun: RunFolder | None) -> None:
        """Say what would run, and raise whatever its input would raise on the machine."""
        if begun is None and job.settings.out is not None:
            check_vacant(Path(job.settings.out))
        job.introduce(self.observer)
        if job.row_storage.notice:
            self.observer.note(job.row_storage.notice)

    def describe_launch(self) -> str:
        """The SkyPilot task, under comments on how it would be launched."""
        sky = Sky()
        launch = sky.launch_command(Path("task.yaml"), identity_config(None, sky.name))
        comments = [
            f"Would rent {self.rental.describe()}.",
            "The launch is held to the price approved, and to the places that have that price.",
            "A cloud whose machines need its key to end themselves gets that key.",
            "This package and the run's folder are uploaded once the idle timer is armed.",
            f"  {shlex.join(launch)}",
            f"  {shlex.join(sky.down_command)}",
        ]
        task = task_yaml(make_task(self.rental, self.machine))
        return "".join(f"# {line}\n" for line in comments) + task

    def run(self, job: Job, begun: RunFolder | None = None) -> RunFolder:
        """Start a job, or finish its run, once it has been checked."""
        check_programs()
        sky = Sky()
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            task, upload = scratch / "task.yaml", scratch / "upload"
            upload.mkdir()
            write_wheel(upload)
            if begun:
                stack.enter_context(begun.locked())
            offer = self._agree(sky, task)
            task.write_text(task_yaml(make_task(self.rental, self.machine, offer)))
            config = identity_config(offer.cloud, sky.name)
            run = begun or stack.enter_context(new_run(job))
            self.observer.note(f"Run folder: {run.path}")
            job.reopen(run, self.observer)
            # Dropped here, because the copy back deletes nothing.
            PartitionStore(run.path).open(self.observer.warn)
            run.update(state="running", error=None)
            job.pack(run, self.observer)
            unneeded = shutil.ignore_patterns(".*", ASIDE)
            shutil.copytree(run.path, upload / RUN, ignore=unneeded, copy_function=_link_or_copy)
            self._rent(sky, lambda: sky.launch(task, config), upload, run)
        return run

    def _agree(self, sky: Sky, task: Path) -> Offer:
        self.observer.note("Asking SkyPilot for offers.")
        task.write_text(task_yaml(make_task(self.rental, self.machine)))
        offer = choose_offer(sky, sky.show_offers(task), self.rental)
        warn_of_leftovers(sky, self.observer)
        self._check_credentials(offer.cloud)
        most = offer.price * self.rental.limit_seconds / 3600
        self.observer.note(
            f"At most ${offer.price:.2f} an hour, in {' or '.join(offer.places)}: "
            f"${most:,.2f} if it takes all of its time, plus its start, disk and traffic."
        )
        if not self.approve(f"Rent {self.rental.describe()}, at up to ${offer.price:.2f} an hour?"):
            raise RunError("nothing was rented")
        return offer

    def _check_credentials(self, cloud: str) -> None:
        if stray := ", ".join(stray_credentials(cloud)):
            danger = f"SkyPilot may copy {stray} to the machine, and has no setting against it"
            if not self.rental.share_credentials:
                raise InputError(
                    f"{danger}, so nothing was rented; put that aside, or add --share-credentials"
                )
            self.observer.warn(danger)
        if needs_own_key(cloud):
            self.observer.note(f"The machine gets your {cloud} key, which it needs to end itself.")

    def _rent(self, sky: Sky, launch: Callable[[], None], upload: Path, run: RunFolder) -> None:
        self.observer.note(f"Starting {sky.name}. `sky down {sky.name}` would end it.")
        try:
            with shutting_down(sky, self.observer):
                launch()
                connection = Connection(sky.name, time.time() + self.rental.limit_seconds)
                status = JobMonitor(connection, run, self._dashboard, self.observer).follow(upload)
                if status and not is_whole(run):
                    raise RunError(self._explain(status))
        except BaseException:
            if run.state == "finished":
                self.observer.note("The run is finished. This prints its result:")
            else:
                self.observer.note(
                    "The work so far is kept. Carry on here, or after `cloud ... --`:"
                )
            self.observer.note(run.resume_command)
            raise

    def _explain(self, status: int) -> str:
        if status == OUT_OF_TIME:
            return f"the job was stopped by --max-hours {self.rental.max_hours:g}"
        return f"the job failed on the machine, with status {status}, for the reason above"


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
