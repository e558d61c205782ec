"""The life cycle of a job that chooses strategies on a search window and judges them on a holdout.

A kind of job says what its data and its ids are. The steps, and the files they leave, are here.
"""

import json
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

from orchestrator.cluster.workload import Partial
from orchestrator.data.arrays import text_column
from orchestrator.errors import InputError
from orchestrator.files import write_text
from orchestrator.jobs.histogram import histogram_edges
from orchestrator.jobs.job import Job, Keeping
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.kernels.records import Array
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.look_record import HoldoutAccess
from orchestrator.runs.looks import RunLooks, given_verdict, looks_at, recall, remember
from orchestrator.runs.manifest import Description, Resolved
from orchestrator.runs.migrations import is_outdated
from orchestrator.runs.renewal import renew
from orchestrator.runs.results import SUMMARY
from orchestrator.statistics.looks import Past
from orchestrator.statistics.price_prints import PricePrint
from orchestrator.statistics.verdict_json import Verdict
from orchestrator.statistics.verdict_text import describe_reach

SHORTLIST = 100  # the best rows that a run remembers, whatever --top is

Row = dict[str, Any]


class Split(NamedTuple):
    """How the bars or trades are shared out."""

    searched: int
    held_out: int
    holdout_years: float
    holdout_span: tuple[datetime, datetime] | None


class Outlook(NamedTuple):
    """What a sample of the ids leads one to expect."""

    scores: Array
    headroom: float  # how far past those scores the best may lie, in spans of them
    rows: int  # at most
    profitable_share: float


class Ranking(NamedTuple):
    """Rows are as in JSON, each confirmed on this CPU."""

    population: dict[str, Any]  # with `evaluated`
    shown: list[Row]
    shortlist: list[Row]
    yardstick: dict[str, Any]  # what the result sets the rows against, under its key


class StrategyJob(Job):
    data_noun: ClassVar[str]
    stored_row_bytes: ClassVar[int]
    settings: Any
    resolved: Resolved = {}  # noqa: RUF012  It is replaced, never changed.

    @property
    @abstractmethod
    def total(self) -> int:
        """The number of ids."""

    @property
    @abstractmethod
    def split(self) -> Split: ...

    @property
    @abstractmethod
    def title(self) -> str:
        """The data, in a line."""

    @property
    @abstractmethod
    def costs(self) -> str: ...

    @property
    @abstractmethod
    def warnings(self) -> Sequence[str]: ...

    @property
    @abstractmethod
    def outlook(self) -> Outlook: ...

    @abstractmethod
    def describe_data(self) -> Description:
        """`markets` for `run.json`, and any `basket`."""

    @abstractmethod
    def config_text(self) -> str:
        """`job.toml`. It names the folder's own files, which need no hints on how to read them."""

    @abstractmethod
    def save_inputs(self, run: RunFolder) -> None: ...

    @classmethod
    @abstractmethod
    def load_inputs(cls, run: RunFolder) -> Self: ...

    @abstractmethod
    def ranking(self, found: Partial, run: RunFolder) -> Ranking:
        """It may write files of its own kind into the run."""

    @property
    @abstractmethod
    def price_prints(self) -> list[PricePrint]: ...

    @abstractmethod
    def holdout_accesses(self, ranking: Ranking, name: str) -> list[HoldoutAccess]:
        """What the result shows of which prices. The first is of those that the verdict is on."""

    @abstractmethod
    def holdout_access(self, name: str, ids: Sequence[int], trials: int) -> HoldoutAccess:
        """Of these ids, shown in the holdout without a verdict."""

    @abstractmethod
    def shown_rows(self, ids: Sequence[int]) -> list[Row]:
        """As the leaderboard would have them."""

    def detail_columns(self, ids: Array) -> dict[str, Any]:
        """What a table of many rows has in this kind of job alone."""
        return {}

    @abstractmethod
    def judge(self, found: Partial, ranking: Ranking, past: Past) -> Verdict: ...

    @cached_property
    def keeping(self) -> Keeping:
        keep, outlook = self.resolved.get("keep", self.settings.keep), self.outlook
        return Keeping.decide(keep, outlook.rows, outlook.profitable_share, self.stored_row_bytes)

    @cached_property
    def histogram_edges(self) -> tuple[float, ...]:
        stored = self.resolved.get("histogram_edges")
        return tuple(stored or histogram_edges(self.outlook.scores, self.outlook.headroom))

    def decisions(self) -> Resolved:
        """What becomes `resolved`."""
        return {"keep": self.keeping.whose, "histogram_edges": list(self.histogram_edges)}

    def introduce(self, observer: Observer) -> None:
        for warning in self.warnings:
            observer.warn(warning)
        searched, held_out, years, _ = self.split
        shares = f"{searched:,} to search and {held_out:,} held out"
        observer.note(f"{self.data_noun}: {self.title}; {shares if held_out else 'none held out'}.")
        observer.note(describe_reach(years))
        observer.note(f"Costs: {self.costs}.")

    def describe(self) -> Description:
        return {**self.describe_data(), "resolved": self.decisions()}

    def save(self, run: RunFolder) -> None:
        self.save_inputs(run)
        write_text(run.path / "job.toml", self.config_text())

    @classmethod
    def load(cls, run: RunFolder) -> Self:
        job = cls.load_inputs(run)
        if not is_outdated(manifest := run.manifest):
            job.resolved = manifest["resolved"]
        return job

    def reopen(self, run: RunFolder, observer: Observer) -> None:
        manifest = run.manifest
        if is_outdated(manifest):
            # Whoever saw that release's result has still seen the holdout.
            remember(self.settings.record, RunLooks.of(run).accesses, observer.warn)
            own = self.settings.replace(looks=manifest["settings"].get("looks"))
            renew(run, own.written(), self.config_text(), self.decisions())
        self.resolved = run.manifest["resolved"]

    def conclude(
        self, found: Partial, run: RunFolder, observer: Observer = SILENT
    ) -> dict[str, Any]:
        ranking = self.ranking(found, run)
        histogram = {"edges": self.histogram_edges, "counts": found.totals["histogram"]}
        run.write(SUMMARY, {"histogram": histogram, "shortlist": ranking.shortlist})
        population = dict(ranking.population)
        verdict = given_verdict(run) or self._first_verdict(found, ranking, run, observer)
        confirmed = {row["bot_id"] for row in verdict["finalists"] if row["confirmed"]}
        unlisted = sorted(confirmed - {row["bot_id"] for row in ranking.shown})
        return {
            "evaluated": population.pop("evaluated"),
            "objective": self.settings.objective,
            "costs": self.costs,
            "population": population,
            "top": ranking.shown,
            **ranking.yardstick,
            "verdict": verdict,
        } | ({"confirmed": self.shown_rows(unlisted)} if unlisted else {})

    def _first_verdict(
        self, found: Partial, ranking: Ranking, run: RunFolder, observer: Observer
    ) -> Verdict:
        name = run.path.absolute().name
        accesses = self.holdout_accesses(ranking, name) if ranking.shown else []
        span, past = self.split.holdout_span, Past()
        if accesses:
            past = recall(run, self.settings.record, accesses, span, observer.warn)
        verdict = self.judge(found, ranking, past)
        RunLooks(accesses=accesses, verdict=dict(verdict)).save(run)
        return verdict

    def pack(self, run: RunFolder, observer: Observer) -> None:
        if not given_verdict(run):
            earlier = looks_at(self.settings.record, self.price_prints, observer.warn)
            RunLooks(earlier=earlier).save(run)

    def check_id(self, bot_id: int) -> None:
        if not 0 <= bot_id < self.total:
            raise InputError(f"--bot {bot_id}: this run's ids go from 0 to {self.total - 1:,}")


def read_shortlist(run: RunFolder, command: str) -> list[Row]:
    shortlist: list[Row] = run.read(SUMMARY)["shortlist"]
    if not shortlist:
        raise InputError(
            f"no bot qualified in {run.path}, so {command} has nothing to work on; "
            "search again with looser constraints, such as a lower --min-trades"
        )
    return shortlist


def parameter_column(parameters: Iterable[Row]) -> dict[str, Any]:
    return {
        "parameters": text_column([json.dumps(each, ensure_ascii=False) for each in parameters])
    }
