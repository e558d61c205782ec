"""The one table of the kinds of job: how each is loaded, and how what it found is shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

from orchestrator.errors import InputError
from orchestrator.files import PathText
from orchestrator.jobs.job import Job
from orchestrator.reports.blocks import View
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.migrations import upgrade_result


@dataclass(frozen=True)
class Lazy:
    """Something of this package, imported on first use: each kind brings kernels of its own."""

    name: str

    def __call__(self, *arguments: Any) -> Any:
        return resolve_name(f"orchestrator.{self.name}")(*arguments)


@dataclass(frozen=True)
class Kind:
    noun: str
    load: Lazy
    view: Lazy  # of a run and its result
    page: Lazy | None = None  # the same, with what its job adds
    replay_view: Lazy | None = None
    replay_files: Mapping[str, Lazy] = field(default_factory=dict)  # by flag
    detail_view: Lazy | None = None  # of a job: what draws one id for the dashboard, or None
    has_bots: bool = False  # that `validate` and `portfolio` can run again

    def view_of(self, run: RunFolder, document: dict[str, Any]) -> View:
        """`document` is what `--json` prints."""
        view: View = self.view(run, upgrade_result(document))
        return view


_TRADES_FILE = {"csv": Lazy("reports.replay_files:write_trades")}
BOT_REPLAY_FILES = _TRADES_FILE | {
    "html": Lazy("reports.replay_files:write_replay_page"),
    "signals": Lazy("reports.replay_files:write_bar_by_bar"),
}
_OF_BOTS: dict[str, Any] = {
    "view": Lazy("reports.views.run:bots_view"),
    "replay_view": Lazy("reports.views.replay:replay_view"),
    "replay_files": BOT_REPLAY_FILES,
    "detail_view": Lazy("reports.views.dashboard:detail_view_of"),
    "has_bots": True,
}
# By the `kind` in `run.json`.
KINDS = {
    "search": Kind(
        "a search",
        Lazy("searches.job:SearchJob.load"),
        page=Lazy("reports.run_report:search_page"),
        **_OF_BOTS,
    ),
    "grid": Kind(
        "a grid over a bot template",
        Lazy("grids.job:GridJob.load"),
        page=Lazy("reports.run_report:grid_page"),
        **_OF_BOTS,
    ),
    "retest": Kind(
        "a retest",
        Lazy("retests.job:RetestJob.load"),
        page=Lazy("reports.run_report:retest_page"),
        **_OF_BOTS,
    ),
    "trade_grid": Kind(
        "a grid over a trade log",
        Lazy("tradelogs.job:TradeGridJob.load"),
        Lazy("reports.views.run:combinations_view"),
        Lazy("reports.run_report:trade_log_page"),
        Lazy("reports.views.combination_replay:combination_view"),
        _TRADES_FILE,
    ),
    "workload": Kind(
        "a workload of your own",
        Lazy("workloads.job:OwnJob.load"),
        Lazy("reports.views.run:workload_view"),
    ),
}


def kind_of(run: RunFolder) -> Kind:
    if (name := run.manifest["kind"]) not in KINDS:
        raise InputError(f"{run.path} is a run of kind {name!r}; upgrade to open it")
    return KINDS[name]


def load_job(run: RunFolder, looks: PathText | None = None) -> Job:
    """`looks` names another record than the run's settings do."""
    run.check_unedited()
    job: Job = kind_of(run).load(run)
    if looks is not None:
        job.settings = job.settings.replace(looks=looks)
    return job
