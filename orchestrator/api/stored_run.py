"""What all commands need of a stored run: its job, its looks and its report."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from orchestrator.api.kinds import Kind, kind_of, load_job
from orchestrator.errors import InputError
from orchestrator.files import PathText
from orchestrator.jobs.job import Job
from orchestrator.jobs.observer import Observer
from orchestrator.jobs.settings import LookSettings
from orchestrator.jobs.strategy_job import Ranking, StrategyJob
from orchestrator.reports.blocks import View
from orchestrator.runs import earlier_figures
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.look_record import HoldoutAccess, LookRecord
from orchestrator.runs.looks import RunLooks, remember
from orchestrator.runs.outputs import REPORT
from orchestrator.runs.results import Row

if TYPE_CHECKING:
    from orchestrator.jobs.backtests.job import BotJob


class StoredRun:
    def __init__(self, folder: RunFolder) -> None:
        self._named, self._path = folder, folder.path.absolute()
        self._loaded: Job | None = None

    @property
    def path(self) -> Path:
        return self._path

    @property
    def folder(self) -> RunFolder:
        """By the name that the user gave it, for messages, as long as that leads to it."""
        return self._named if self._named.path.absolute() == self.path else RunFolder(self.path)

    @property
    def kind(self) -> Kind:
        return kind_of(self.folder)

    def note_contrast(self, observer: Observer) -> None:
        """For commands that compute figures of its bots."""
        if contrast := earlier_figures.contrast(self.folder.manifest, self.folder.path):
            observer.note(f"Note: {contrast}.")

    def record(self, looks: PathText | None) -> LookRecord | None:
        """The record of looks that is named, or else the one that the run was made with."""
        named = self.folder.manifest["settings"].get("looks") if looks is None else looks
        return LookSettings.checked({"looks": named}).record

    def remember(self, looks: PathText | None, observer: Observer) -> Sequence[HoldoutAccess]:
        """The run may be from another machine or an earlier release, and so in no record here."""
        record, accesses = self.record(looks), RunLooks.of(self.folder).accesses
        if record and not accesses and (result := self.folder.strategy_result)["top"]:
            shortlist = self.folder.summary["shortlist"]
            ranking = Ranking(result["population"], result["top"], shortlist, {})
            accesses = self.strategy_job.holdout_accesses(ranking, self.path.name)
        remember(record, accesses, observer.warn)
        return accesses

    def show_holdout(
        self, command: str, ids: Sequence[int], looks: PathText | None, observer: Observer
    ) -> None:
        """Record that these ids' holdout figures are being shown."""
        job = self.strategy_job
        if ids and job.split.held_out and (record := self.record(looks)):
            self.remember(looks, observer)
            on_leaderboard = {row["bot_id"] for row in self.folder.strategy_result["top"]}
            if new := [each for each in ids if each not in on_leaderboard]:
                access = job.holdout_access(f"{command} {self.path.name}", new, self.trials)
                remember(record, [access], observer.warn)

    @property
    def trials(self) -> int:
        """How many bots its best were chosen from."""
        return self.folder.strategy_result["verdict"]["trials"]

    @property
    def strategy_job(self) -> StrategyJob[Row]:
        if self.kind.page is None:
            raise InputError(f"{self.folder.path} is {self.kind.noun}; results() filters its rows")
        return cast(StrategyJob[Row], self.job)

    @property
    def job(self) -> Job:
        self._loaded = self._loaded or load_job(self.folder)
        return self._loaded

    def bot_job(self, command: str) -> "BotJob":
        self.require_bots(command)
        return cast("BotJob", self.job)

    def require_bots(self, command: str) -> None:
        self.folder.require_finished()
        if not self.kind.has_bots:
            raise InputError(
                f"{self.folder.path} is {self.kind.noun}, and {command} needs bots that it can run "
                "again; use it on a run of `submit`, or of `grid` with a bot template"
            )


def write_report(run: RunFolder, job: Job | None) -> None:
    """Pass the run's `job` if it is at hand: its features need not be computed again."""
    from orchestrator.reports.page import write_page

    write_page(run.path / REPORT, report_view(run, job))


def report_view(run: RunFolder, job: Job | None) -> View:
    run.require_finished()
    if (page := kind_of(run).page) is None:
        raise InputError(f"{run.path} ran a function of your own, and reports are of trading runs")
    view: View = page(run, job or load_job(run))
    return view
