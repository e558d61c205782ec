"""What random search, evolution and template grids share: windows, finalists and the result."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import tomli_w

from orchestrator.bots.definition import Bot
from orchestrator.cluster.workload import GPU_THREADS, Partial, Plan, Stage
from orchestrator.engine.backtester import FEWEST_FOR_A_BOOK
from orchestrator.engine.market import BARS_FILE, BENCHMARK_FILE, Market
from orchestrator.engine.replay import Replay, replay_bots, score_bots
from orchestrator.engine.schedules import gpu_bytes_a_bot
from orchestrator.engine.tape import build_tape
from orchestrator.engine.window import Window, bars_a_year
from orchestrator.errors import InputError, RunError
from orchestrator.features.series import Series
from orchestrator.files import write_text
from orchestrator.jobs.backtests.assumptions import describe_costs, describe_market, warn_of_funding
from orchestrator.jobs.backtests.memory import STORED_ROW_BYTES, SearchSize, bytes_a_bot
from orchestrator.jobs.backtests.pilot import Pilot, fly_pilot
from orchestrator.jobs.backtests.population import describe_population, histogram_edges
from orchestrator.jobs.backtests.workload import BotEvaluator, BotSource, BotWorkload
from orchestrator.jobs.footprint import Demand
from orchestrator.jobs.job import Job, Keeping, RunStage
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.jobs.settings import BotJobSettings, MachineSettings
from orchestrator.jobs.windows import choose_window, split_bars
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.structures import Tape
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.looks import earlier_looks
from orchestrator.statistics.bot_verdict import judge_bots
from orchestrator.statistics.curves import buy_and_hold
from orchestrator.statistics.verdict_json import Performance, Verdict
from orchestrator.statistics.verdict_text import describe_reach

SHORTLIST = 100  # the best bots that a run remembers, whatever --top is
SUMMARY = "summary.json"
SECONDS_A_BAR_VISIT = 1e-9  # for one bot, until a pilot has been timed
_PERIOD = ("start", "end")
_PILOT_BOTS = 1024
_BAR_VISITS_A_BLOCK = 2**25  # bots times bars, so that a block stays short on long histories


class BotJob(Job):
    settings: BotJobSettings
    unit = "bots"

    def __init__(self, settings: BotJobSettings, market: Market) -> None:
        self.settings, self.market = settings, market
        self.search_bars = split_bars(settings, len(market.bars))
        self.notices: list[str] = []
        self.resolved: dict[str, Any] = {}  # what a stored run decided, which a resume must keep

    def __getstate__(self) -> dict[str, Any]:
        """A job travels to workers without its buffers."""
        cached = {n for n in vars(self) if isinstance(getattr(type(self), n, 0), cached_property)}
        return {name: value for name, value in vars(self).items() if name not in cached}

    @property
    @abstractmethod
    def total(self) -> int:
        """The number of ids."""

    @property
    @abstractmethod
    def source(self) -> BotSource: ...

    @property
    @abstractmethod
    def most_leverage(self) -> float: ...

    @property
    @abstractmethod
    def feature_count(self) -> int:
        """How many its conditions read."""

    @abstractmethod
    def bots(self, ids: Sequence[int]) -> list[Bot]:
        """The bots that these ids stand for."""

    @abstractmethod
    def on(self, market: Market, **changes: Any) -> Self:
        """The same search from the start on other bars, with some settings changed."""

    @cached_property
    def search_market(self) -> Market:
        return self.market[: self.search_bars]

    @cached_property
    def search_series(self) -> Series:
        return self.search_market.series()

    @cached_property
    def tape(self) -> Tape:
        """While the job holds it, other tapes of the search window share its tables."""
        source, funding = self.source, self.settings.funding.value
        return build_tape(self.window(), source.conditions, funding, source.needs.volatility)

    def evaluator(self, device: str) -> BotEvaluator:
        """In this process, from the features that the job has already."""
        workload = self.bare_workload
        self.tape  # noqa: B018
        return workload.prepare(device)

    def window(self, name: str = "search") -> Window:
        if name == "search":
            return Window.searched(self.search_series, self.settings)
        if name == "holdout":
            return self._holdout_window
        return choose_window(self.market, self.settings, name)

    @cached_property
    def _holdout_window(self) -> Window:
        return choose_window(self.market, self.settings, "holdout")

    @property
    def has_holdout(self) -> bool:
        return self.search_bars < len(self.market.bars)

    @property
    def top_size(self) -> int:
        return max(self.settings.top, SHORTLIST)

    @property
    def size(self) -> SearchSize:
        books = self.source.needs.books and self.total >= FEWEST_FOR_A_BOOK
        buffers, features = self.buffer_estimate(), self.feature_count
        return SearchSize(
            self.market, self.search_bars, buffers, features, self.total, books, False
        )

    def demands(self, device: str) -> list[Demand]:
        return [self.size.demand(device)]

    @cached_property
    def rough_plan(self) -> Plan:
        block = min(1024, max(1, _BAR_VISITS_A_BLOCK // self.search_bars))
        return Plan(
            name=self.kind,
            unit=self.unit,
            total=self.total,
            top_size=self.top_size,
            block_size=1 << (block.bit_length() - 1),
            bytes_per_id=sum(bytes_a_bot(self.search_bars, "cpu").values()),
            more_bytes_on_gpu=gpu_bytes_a_bot(self.search_bars),
            ids_to_fill_gpu=GPU_THREADS,
            seconds_per_id=SECONDS_A_BAR_VISIT * self.search_bars,
            score_name=self.settings.objective,
            title=describe_market(self.market.bars),
            histogram_edges=(-1.0, 0.0, 1.0),
        )

    @cached_property
    def bare_workload(self) -> BotWorkload:
        """Without the pilot's measurements, and keeping no rows."""
        return BotWorkload(self.rough_plan, self.search_market, self.settings, self.source)

    @cached_property
    def pilot(self) -> Pilot:
        count = min(self.total, _PILOT_BOTS, 16 * self.bare_workload.plan.block_size)
        return fly_pilot(self.evaluator("cpu"), count, self.ids_share_exits)

    @property
    def ids_share_exits(self) -> bool:
        """Whether most ids come in long runs that have one exit plan."""
        return False

    @property
    def profitable_share(self) -> float:
        results = self.pilot.results
        return float(np.mean(results["total_pnl"] > 0)) if len(results) else 1.0

    @cached_property
    def keeping(self) -> Keeping:
        keep = self.resolved.get("keep", self.settings.keep)
        return Keeping.decide(keep, self.total, self.profitable_share, STORED_ROW_BYTES)

    @property
    def fitness_headroom(self) -> float:
        """How far past the pilot's scores the histogram reaches, in spans of those scores."""
        return 0.6

    @cached_property
    def workload(self) -> BotWorkload:
        edges = histogram_edges(self.pilot.results["fitness_score"], self.fitness_headroom)
        plan = replace(
            self.bare_workload.plan,
            seconds_per_id=self.pilot.seconds_a_bot,
            histogram_edges=tuple(self.resolved.get("histogram_edges", edges)),
        )
        return replace(self.bare_workload, plan=plan, keep=self.keeping.whose)

    def introduce(self, observer: Observer) -> None:
        bars = self.market.bars
        for warning in bars.warnings:
            observer.warn(warning)
        held_out = len(bars) - self.search_bars
        split = f"{self.search_bars:,} to search and {held_out:,} held out"
        observer.note(f"Market: {describe_market(bars)}; {split if held_out else 'none held out'}.")
        observer.note(describe_reach(self._holdout_years))
        observer.note(f"Costs: {describe_costs(self.settings, bars)}.")
        warn_of_funding(observer, self.settings, bars, self.most_leverage)
        for notice in [*self.notices, *self.search_series.notices]:
            observer.note(f"Note: {notice}.")

    @property
    def _holdout_years(self) -> float:
        if not self.has_holdout:
            return 0.0
        window = self.window("holdout")
        pace = bars_a_year(window, self.settings)
        return len(window) / pace if pace else 0.0

    def describe(self) -> dict[str, Any]:
        edges = self.workload.plan.histogram_edges
        return {
            "markets": [self.market.describe() | {"search_bars": self.search_bars}],
            "resolved": {"keep": self.keeping.whose, "histogram_edges": edges},
        }

    def save(self, run: RunFolder) -> None:
        self.market.save(run)
        write_text(run.path / "job.toml", tomli_w.dumps(self.config()))

    def config(self) -> dict[str, Any]:
        """`job.toml`. It names the folder's own bars, which need no hints on how to read them."""
        local = {"out", "data", "columns", "date_format", "symbol", *MachineSettings.model_fields}
        config = {key: value for key, value in self.settings.written().items() if key not in local}
        if self.settings.data is not None or not self.market.bars.synthetic:
            # They are cut already, and a resampled bar can open before the --start that it obeyed.
            config = {"data": BARS_FILE} | {k: v for k, v in config.items() if k not in _PERIOD}
        return config | ({"benchmark": BENCHMARK_FILE} if self.market.benchmark else {})

    def search(
        self, run_stage: RunStage, observer: Observer = SILENT, run: RunFolder | None = None
    ) -> Partial:
        # Without `workload`, whose pilot a search that validation repeats has no use for.
        return run_stage(Stage(0, self.total))

    def conclude(self, found: Partial, run: RunFolder) -> dict[str, Any]:
        rows = self.confirm(found.top[: max(self.settings.top, SHORTLIST)])
        if rows:
            run.write("best.json", rows[0]["bot"])
        edges = self.workload.plan.histogram_edges
        histogram = {"edges": edges, "counts": found.totals["histogram"]}
        run.write(SUMMARY, {"histogram": histogram, "shortlist": rows[:SHORTLIST]})
        population = describe_population(found.totals)
        evaluated, bars = population.pop("evaluated"), self.market.bars
        looks = []
        if self.has_holdout:
            looks = earlier_looks(run, bars.time_at(self.search_bars), bars.time_at(-1))
        return {
            "evaluated": evaluated,
            "objective": self.settings.objective,
            "costs": describe_costs(self.settings, self.market.bars),
            "population": population,
            "top": rows[: self.settings.top],
            "buy_and_hold": {
                "search": self._buy_and_hold("search"),
                "holdout": self._buy_and_hold("holdout") if self.has_holdout else None,
            },
            "verdict": self.verdict(rows, evaluated, looks),
        }

    def verdict(
        self, rows: Sequence[dict[str, Any]], trials: int, earlier_runs: Sequence[str] = ()
    ) -> Verdict:
        """`rows` are confirmed leaderboard rows, best first; the first few are the finalists."""
        windows = self.window(), self.window("holdout") if self.has_holdout else None
        return judge_bots(rows, trials, windows, self.settings, earlier_runs)

    def _buy_and_hold(self, name: str) -> Performance:
        window = self.window(name)
        return buy_and_hold(window.bars, bars_a_year(window, self.settings))

    def confirm(self, top: Array) -> list[dict[str, Any]]:
        """Leaderboard rows. Each bot is written out and backtested again from that text."""
        ids = top["id"].tolist()
        bots = self.bots(ids)
        searched = score_bots(bots, self.window(), self.settings)
        for (bot_id, score, key), metrics in zip(
            top[["id", "score", "key"]], searched, strict=True
        ):
            if (metrics["fitness_score"], metrics["trades_hash"]) != (score, f"{key:016x}"):
                raise RunError(
                    f"bot {bot_id} scored {score} on a worker but {metrics['fitness_score']} on "
                    "this CPU, so the result cannot be trusted; check the workers with "
                    "`orchestrator devices`, and run the search again"
                )
        held_out: Sequence[dict[str, Any] | None] = [None] * len(bots)
        if self.has_holdout:
            held_out = score_bots(bots, self.window("holdout"), self.settings)
        rows = zip(ids, bots, searched, held_out, strict=True)
        return [self.row(*row) for row in rows]

    def row(
        self, bot_id: int, bot: Bot, metrics: dict[str, Any], holdout: dict[str, Any] | None
    ) -> dict[str, Any]:
        survived = {"generation_survived": self.generations_survived(bot_id)}
        return {
            "bot_id": bot_id,
            "bot": bot.written(),
            "metrics": metrics | survived,
            "holdout": holdout and holdout | survived,
        }

    def generations_survived(self, bot_id: int) -> int:
        return 0

    def replay(self, bot_id: int, window: str = "search") -> Replay:
        if not 0 <= bot_id < self.total:
            raise InputError(f"--bot {bot_id}: this run's ids go from 0 to {self.total - 1:,}")
        return replay_bots(self.bots([bot_id]), self.window(window), self.settings)[0]
