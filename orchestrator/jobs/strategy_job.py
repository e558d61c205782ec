"""The life cycle of a job that chooses strategies on a search window and judges them on a holdout.

A kind of job says what its data and its ids are. The steps, and the files they leave, are here.
"""

import json
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple, Self

import numpy as np
import pyarrow as pa

from orchestrator.cluster.workload import Partial
from orchestrator.data.arrays import text_column
from orchestrator.engine.assumed_costs import Costs
from orchestrator.errors import InputError, RunError
from orchestrator.figures import Metric, metric
from orchestrator.files import write_text
from orchestrator.jobs.histogram import histogram_edges
from orchestrator.jobs.job import Job, RowStorage
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.kernels.records import Array
from orchestrator.runs.earlier_files import restart
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.look_record import HoldoutAccess
from orchestrator.runs.looks import RunLooks, given_verdict, looks_at, recall, remember
from orchestrator.runs.manifest import Description, Resolved
from orchestrator.runs.migrations import is_outdated
from orchestrator.runs.results import (
    SUMMARY,
    BotRow,
    Histogram,
    Population,
    ResultDetails,
    Row,
    RowT,
    StrategyFindings,
    Summary,
)
from orchestrator.statistics.looks import Past
from orchestrator.statistics.price_fingerprints import PriceFingerprint
from orchestrator.statistics.verdict_json import Verdict
from orchestrator.statistics.verdict_text import describe_reach

SHORTLIST = 100  # the best rows that a run remembers, whatever --top is


class Split(NamedTuple):
    """How the bars or trades are shared out."""

    searched: int
    held_out: int
    holdout_years: float
    holdout_span: tuple[datetime, datetime] | None


class Forecast(NamedTuple):
    """What a sample of the ids leads one to expect."""

    scores: Array
    headroom: float  # how far past those scores the best may lie, in spans of them
    rows: int  # at most
    profitable_share: float


class Ranking(NamedTuple, Generic[RowT]):
    """Each row is confirmed on this CPU."""

    population: Population
    shown: list[RowT]
    shortlist: list[RowT]
    details: ResultDetails

    @property
    def evaluated(self) -> int:
        return self.population["qualified"] + sum(self.population["removed_by"].values())


class StrategyJob(Job, Generic[RowT]):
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
    def costs(self) -> Costs: ...

    @property
    @abstractmethod
    def warnings(self) -> Sequence[str]: ...

    @property
    @abstractmethod
    def forecast(self) -> Forecast: ...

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
    def ranking(self, found: Partial, run: RunFolder) -> Ranking[RowT]:
        """It may write files of its own kind into the run."""

    @property
    @abstractmethod
    def price_fingerprints(self) -> list[PriceFingerprint]: ...

    @abstractmethod
    def holdout_accesses(self, ranking: Ranking[RowT], name: str) -> list[HoldoutAccess]:
        """What the result shows of which prices. The first is of those that the verdict is on."""

    @abstractmethod
    def holdout_access(self, name: str, ids: Sequence[int], trials: int) -> HoldoutAccess:
        """Of these ids, shown in the holdout without a verdict."""

    @abstractmethod
    def shown_rows(self, ids: Sequence[int]) -> list[RowT]:
        """As the leaderboard would have them."""

    def detail_columns(self, ids: Array) -> dict[str, pa.ChunkedArray]:
        """What a table of many rows has in this kind of job alone."""
        return {}

    @abstractmethod
    def judge(self, found: Partial, ranking: Ranking[RowT], past: Past) -> Verdict: ...

    @cached_property
    def row_storage(self) -> RowStorage:
        keep, forecast = self.resolved.get("keep", self.settings.keep), self.forecast
        return RowStorage.decide(
            keep, forecast.rows, forecast.profitable_share, self.stored_row_bytes
        )

    @cached_property
    def histogram_edges(self) -> tuple[float, ...]:
        if stored := self.resolved.get("histogram_edges"):
            return tuple(stored)
        scores = np.array(list(map(self.score_metric.bounded, self.forecast.scores)), float)
        return histogram_edges(scores, self.forecast.headroom)

    @property
    def score_metric(self) -> Metric:
        return metric(self.settings.objective)

    def decisions(self) -> Resolved:
        """What becomes `resolved`."""
        return {"keep": self.row_storage.keep, "histogram_edges": list(self.histogram_edges)}

    @property
    def reach(self) -> str:
        return describe_reach(self.split.holdout_years)

    def introduce(self, observer: Observer) -> None:
        for warning in self.warnings:
            observer.warn(warning)
        searched, held_out, *_ = self.split
        shares = f"{searched:,} to search and {held_out:,} held out"
        observer.note(f"{self.data_noun}: {self.title}; {shares if held_out else 'none held out'}.")
        observer.note(self.reach)
        observer.note(f"Costs: {self.costs['text']}.")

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
            restart(run, own.written(), self.config_text(), self.decisions())
        self.resolved = run.manifest["resolved"]

    def conclude(
        self, found: Partial, run: RunFolder, observer: Observer = SILENT
    ) -> StrategyFindings[RowT]:
        ranking = self.ranking(found, run)
        histogram = Histogram(edges=list(self.histogram_edges), counts=found.totals["histogram"])
        run.write(SUMMARY, Summary(histogram=histogram, shortlist=ranking.shortlist))
        verdict = given_verdict(run) or self._first_verdict(found, ranking, run, observer)
        findings: StrategyFindings[RowT] = {
            "evaluated": ranking.evaluated,
            "objective": self.settings.objective,
            "costs": self.costs,
            "population": ranking.population,
            "top": ranking.shown,
            "verdict": verdict,
        }
        findings.update(ranking.details)  # type: ignore[typeddict-item]  # as in `new_manifest`
        confirmed = {row["bot_id"] for row in verdict["finalists"] if row["confirmed"]}
        if unlisted := sorted(confirmed - {row["bot_id"] for row in ranking.shown}):
            findings["confirmed"] = self.shown_rows(unlisted)
        return findings

    def _first_verdict(
        self, found: Partial, ranking: Ranking[RowT], run: RunFolder, observer: Observer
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
            looks_at(self.settings.record, self.price_fingerprints, observer.warn).save(run)

    def check_id(self, bot_id: int) -> None:
        if not 0 <= bot_id < self.total:
            raise InputError(f"--bot {bot_id}: this run's ids go from 0 to {self.total - 1:,}")


def check_rows(top: Array, rows: Sequence[Row], noun: str) -> None:
    """They must have the scores and the trades that the workers gave them."""
    for found, row in zip(top, rows, strict=True):
        score, trades = row["metrics"]["fitness_score"], row["metrics"]["trades_hash"]
        if (score, trades) != (found["score"], f"{found['key']:016x}"):
            raise RunError(
                f"{noun} {row['bot_id']} scored {found['score']} on a worker but {score} on this "
                "CPU, or took other trades, so the result cannot be trusted; unless the run's "
                "files were edited, check the workers with `orchestrator devices`, and run it again"
            )


def read_shortlist(run: RunFolder, command: str) -> list[BotRow]:
    if not (shortlist := run.bot_summary["shortlist"]):
        raise InputError(
            f"no bot qualified in {run.path}, so {command} has nothing to work on; "
            "search again with looser constraints, such as a lower --min-trades"
        )
    return shortlist


def parameter_column(parameters: Iterable[Mapping[str, object]]) -> dict[str, pa.ChunkedArray]:
    return {
        "parameters": text_column([json.dumps(each, ensure_ascii=False) for each in parameters])
    }
