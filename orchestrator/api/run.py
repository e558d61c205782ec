"""A run, as Python programs see it."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from orchestrator.api.arguments import PathText, observing
from orchestrator.config.loader import load_settings
from orchestrator.errors import InputError
from orchestrator.files import user_path
from orchestrator.jobs.job import Job, load_job
from orchestrator.jobs.runner import Runner
from orchestrator.jobs.settings import MachineSettings
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.leaderboard import LEADERBOARD


class Run:
    """A run's folder. `search`, `grid`, `run_workload` and `open_run` give one."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = RunFolder(folder.path.absolute())

    def __repr__(self) -> str:
        return f"<Run {self.path} ({self.state})>"

    @property
    def path(self) -> Path:
        return self._folder.path

    @property
    def state(self) -> str:
        """`running`, `interrupted`, `failed` or `finished`."""
        return self._folder.state

    @property
    def result(self) -> dict[str, Any]:
        """The document that `orchestrator top --json` prints."""
        return self._folder.result

    def leaderboard(self) -> pa.Table:
        self._folder.require_finished()
        if not self._folder.has(LEADERBOARD):
            raise InputError(f"{self.path} has lost its {LEADERBOARD}; resume() writes it again")
        return pq.ParquetFile(self.path / LEADERBOARD).read()

    def results(self, columns: list[str] | None = None, where: Any = None) -> pa.Table:
        """The stored rows in id order. `where` is a `pyarrow.compute` expression."""
        from pyarrow import dataset

        if not any((self.path / "results").glob("*.parquet")):
            raise InputError(f'{self.path} stores no rows; run it with keep="profitable" or "all"')
        rows = dataset.dataset(self.path / "results")
        key = rows.schema.names[0]
        wanted = columns and list(dict.fromkeys([key, *columns]))
        table = rows.to_table(columns=wanted, filter=where).sort_by(key)
        return table.select(columns) if columns else table

    def replay(self, bot_id: int | None = None, window: str = "search") -> Any:
        """A `Replay` of any bot, by default the best; for a trade log, a `CombinationReplay`."""
        return self._job.replay(self._folder.best_id() if bot_id is None else int(bot_id), window)

    def resume(self, *, client: Any = None, progress: bool = False, **machines: Any) -> Self:
        """Compute whatever is missing or damaged."""
        options = load_settings(MachineSettings, None, machines).cluster_options(client)
        with observing(progress) as observer:
            Runner(options, observer).resume(self._folder)
        return self

    def validate(
        self, *, client: Any = None, progress: bool = False, **settings: Any
    ) -> dict[str, Any]:
        """What `orchestrator validate` does; its flags are the settings."""
        from orchestrator.validation.settings import ValidationSettings
        from orchestrator.validation.validator import validate_run

        machines = {
            key: settings.pop(key) for key in MachineSettings.model_fields & settings.keys()
        }
        options = load_settings(MachineSettings, None, machines).cluster_options(client)
        checked = load_settings(ValidationSettings, None, settings)
        with observing(progress) as observer:
            return dict(validate_run(self._folder, checked, options, observer))

    def portfolio(self, **settings: Any) -> dict[str, Any]:
        """What `orchestrator portfolio` does; its flags are the settings."""
        from orchestrator.portfolio.builder import build_portfolio
        from orchestrator.portfolio.settings import PortfolioSettings

        return dict(build_portfolio(self._folder, load_settings(PortfolioSettings, None, settings)))

    def report(self) -> Path:
        """Write `report.html` again, and return its path."""
        from orchestrator.reports.run_report import write_report

        return write_report(self._folder)

    @cached_property
    def _job(self) -> Job:
        return load_job(self._folder)


def open_run(path: PathText) -> Run:
    return Run(RunFolder.open(user_path(path)))
