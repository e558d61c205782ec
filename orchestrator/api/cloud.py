"""Jobs on a machine that is rented for them."""

from collections.abc import Callable
from typing import Any, Unpack

from orchestrator.api import keywords
from orchestrator.api.arguments import Config, machines, observing
from orchestrator.api.jobs import build_grid, build_search
from orchestrator.api.kinds import load_job
from orchestrator.api.retests import build_retest
from orchestrator.api.run import Run, needs_computing, open_run
from orchestrator.cloud.rental import Rental
from orchestrator.cloud.runner import CloudRunner
from orchestrator.config.loader import load_settings
from orchestrator.files import PathText
from orchestrator.jobs.job import Job
from orchestrator.jobs.observer import Observer
from orchestrator.jobs.settings import MachineSettings
from orchestrator.runs.folder import RunFolder


class Cloud:
    """What `orchestrator cloud` does; its flags are the settings. Each job rents a machine.

    `approve` is asked once the price is known, with a question that states it, and nothing is
    rented unless it returns True. With `dry_run`, a job is checked and gives the SkyPilot task.
    """

    def __init__(
        self,
        gpus: str,
        *,
        approve: Callable[[str], bool],
        dry_run: bool = False,
        progress: bool = False,
        **settings: Unpack[keywords.Rental],
    ) -> None:
        self._rental = load_settings(Rental, None, {"gpus": gpus, **settings})
        self._approve, self._dry_run, self._progress = approve, dry_run, progress

    def search(
        self, data: Any = None, *, config: Config = None, **settings: Unpack[keywords.Search]
    ) -> Run | str:
        with observing(self._progress) as observer:
            job, _ = build_search(data, config, {**settings}, is_rented=True)
            return self._carry_out(job, None, job.settings, observer)

    def grid(
        self,
        config: Config,
        data: Any = None,
        *,
        trades: Any = None,
        **settings: Unpack[keywords.Grid],
    ) -> Run | str:
        with observing(self._progress) as observer:
            job = build_grid(config, data, trades, {**settings})
            return self._carry_out(job, None, job.settings, observer)

    def retest(
        self,
        sources: Any,
        data: Any = None,
        *,
        config: Config = None,
        **settings: Unpack[keywords.Retest],
    ) -> Run | str:
        with observing(self._progress) as observer:
            job = build_retest(sources, data, config, {**settings}, observer)
            return self._carry_out(job, None, job.settings, observer)

    def resume(self, run: Run | PathText, **settings: Unpack[keywords.Resume]) -> Run | str:
        run = run if isinstance(run, Run) else open_run(run)
        looks = settings.pop("looks", None)
        machine = machines(settings)
        with observing(self._progress) as observer:
            if not self._dry_run and not needs_computing(run.folder, observer):
                observer.note("The run is finished, so nothing is rented.")
                return run
            return self._carry_out(load_job(run.folder, looks), run.folder, machine, observer)

    def _carry_out(
        self, job: Job, begun: RunFolder | None, machine: MachineSettings, observer: Observer
    ) -> Run | str:
        runner = CloudRunner(self._rental, machine, self._approve, observer)
        runner.check(job, begun)
        if self._dry_run:
            return runner.describe_launch()
        run = Run(runner.run(job, begun))
        run.remember(getattr(job.settings, "looks", None), observer)
        return run
