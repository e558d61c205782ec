"""What random search, evolution and template grids share: bots, backtested on one market."""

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
from orchestrator.engine.market import Market
from orchestrator.engine.replay import Replay, replay_bots
from orchestrator.engine.schedules import gpu_bytes_a_bot
from orchestrator.engine.split_market import SplitMarket
from orchestrator.engine.tape import build_tape
from orchestrator.engine.window import Window
from orchestrator.jobs.backtests.assumptions import describe_costs, describe_market, warn_of_funding
from orchestrator.jobs.backtests.leaderboard import confirmed_rows, holding_the_market
from orchestrator.jobs.backtests.memory import STORED_ROW_BYTES, SearchSize, bytes_a_bot
from orchestrator.jobs.backtests.pilot import Pilot, fly_pilot
from orchestrator.jobs.backtests.population import describe_population
from orchestrator.jobs.backtests.workload import BotEvaluator, BotSource, BotWorkload
from orchestrator.jobs.footprint import Demand
from orchestrator.jobs.job import RunStage
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.jobs.settings import BotJobSettings, MachineSettings
from orchestrator.jobs.strategy_job import SHORTLIST, Outlook, Ranking, Row, Split, StrategyJob
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.structures import Tape
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.stored_market import BARS_FILE, BENCHMARK_FILE, market_entry, save_market
from orchestrator.statistics.bot_verdict import judge_bots
from orchestrator.statistics.verdict_json import Verdict

SECONDS_A_BAR_VISIT = 1e-9  # for one bot, until a pilot has been timed
_PERIOD = ("start", "end", "adjust")
_PILOT_BOTS = 1024
_BAR_VISITS_A_BLOCK = 2**25  # bots times bars, so that a block stays short on long histories


class BotJob(StrategyJob):
    settings: BotJobSettings
    unit = "bots"
    data_noun = "Market"
    stored_row_bytes = STORED_ROW_BYTES
    # Whether later ids are made from the results of earlier ones.
    evolves = False

    def __init__(self, settings: BotJobSettings, market: Market) -> None:
        self.settings, self.market = settings, market
        self.search_bars = self.windows.search_bars
        self.notices: list[str] = []

    def __getstate__(self) -> dict[str, Any]:
        """A job travels to workers without its buffers."""
        cached = {n for n in vars(self) if isinstance(getattr(type(self), n, 0), cached_property)}
        return {name: value for name, value in vars(self).items() if name not in cached}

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

    def shrunk_to(self, ids: int, exactly: bool) -> dict[str, Any]:
        """The settings that give a search like this with about so many ids, if any can."""
        return {}

    @cached_property
    def windows(self) -> SplitMarket:
        return self.settings.split(self.market)

    def window(self, name: str = "search") -> Window:
        return self.windows.window(name)

    @property
    def has_holdout(self) -> bool:
        return self.windows.held_out > 0

    @property
    def split(self) -> Split:
        windows, time_at = self.windows, self.market.bars.time_at
        span = (time_at(windows.holdout_start), time_at(-1)) if self.has_holdout else None
        return Split(self.search_bars, windows.held_out, windows.holdout_years, span)

    @property
    def title(self) -> str:
        return describe_market(self.market.bars)

    @property
    def costs(self) -> str:
        return describe_costs(self.settings, self.market.bars)

    @property
    def warnings(self) -> Sequence[str]:
        return self.market.bars.warnings

    @cached_property
    def tape(self) -> Tape:
        """While the job holds it, other tapes of the search window share its tables."""
        source, funding = self.source, self.settings.funding.value
        return build_tape(
            self.window(),
            source.conditions,
            funding,
            source.needs.volatility,
            0.0,
            self.settings.funding_interval,
        )

    def evaluator(self, device: str) -> BotEvaluator:
        """In this process, from the features that the job has already."""
        workload = self.bare_workload
        self.tape  # noqa: B018
        return workload.prepare(device)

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
            title=self.title,
            histogram_edges=(-1.0, 0.0, 1.0),
        )

    @cached_property
    def bare_workload(self) -> BotWorkload:
        """Without the pilot's measurements, and keeping no rows."""
        return BotWorkload(self.rough_plan, self.windows.search_market, self.settings, self.source)

    @cached_property
    def pilot(self) -> Pilot:
        count = min(self.total, _PILOT_BOTS, 16 * self.bare_workload.plan.block_size)
        return fly_pilot(self.evaluator("cpu"), count, self.ids_share_exits)

    @property
    def ids_share_exits(self) -> bool:
        """Whether most ids come in long runs that have one exit plan."""
        return False

    @property
    def outlook(self) -> Outlook:
        results = self.pilot.results
        share = float(np.mean(results["total_pnl"] > 0)) if len(results) else 1.0
        return Outlook(results["fitness_score"], 0.6, self.total, share)

    @cached_property
    def workload(self) -> BotWorkload:
        plan = replace(
            self.bare_workload.plan,
            seconds_per_id=self.pilot.seconds_a_bot,
            histogram_edges=self.histogram_edges,
        )
        return replace(self.bare_workload, plan=plan, keep=self.keeping.whose)

    def introduce(self, observer: Observer) -> None:
        super().introduce(observer)
        warn_of_funding(observer, self.settings, self.market.bars, self.most_leverage)
        for notice in [*self.notices, *self.window().series.notices]:
            observer.note(f"Note: {notice}.")

    def market_entry(self) -> dict[str, Any]:
        return market_entry(self.market) | {"search_bars": self.search_bars}

    def save_inputs(self, run: RunFolder) -> None:
        save_market(self.market, run)

    def config(self) -> dict[str, Any]:
        local = {"out", "data", "columns", "date_format", "symbol", *MachineSettings.model_fields}
        config = {key: value for key, value in self.settings.written().items() if key not in local}
        if self.settings.data is not None or not self.market.bars.synthetic:
            # They are cut already, and a resampled bar can open before the --start that it obeyed.
            config = {"data": BARS_FILE} | {k: v for k, v in config.items() if k not in _PERIOD}
        return config | ({"benchmark": BENCHMARK_FILE} if self.market.benchmark else {})

    def config_text(self) -> str:
        return tomli_w.dumps(self.config())

    def search(
        self, run_stage: RunStage, observer: Observer = SILENT, run: RunFolder | None = None
    ) -> Partial:
        # Without `workload`, whose pilot a search that validation repeats has no use for.
        return run_stage(Stage(0, self.total))

    def ranking(self, found: Partial, run: RunFolder) -> Ranking:
        rows = self.confirm(found.top[: max(self.settings.top, SHORTLIST)])
        if rows:
            run.write("best.json", rows[0]["bot"])
        yardstick = {"buy_and_hold": holding_the_market(self.windows)}
        population = describe_population(found.totals)
        return Ranking(population, rows[: self.settings.top], rows[:SHORTLIST], yardstick)

    def judge(self, found: Partial, ranking: Ranking, earlier_runs: Sequence[str]) -> Verdict:
        return self.verdict(ranking.shortlist, ranking.population["evaluated"], earlier_runs)

    def verdict(
        self, rows: Sequence[Row], trials: int, earlier_runs: Sequence[str] = ()
    ) -> Verdict:
        """`rows` are confirmed leaderboard rows, best first; the first few are the finalists."""
        windows = self.windows.search, self.windows.holdout
        return judge_bots(rows, trials, windows, self.settings, self.settings.seed, earlier_runs)

    def confirm(self, top: Array) -> list[Row]:
        ids = top["id"].tolist()
        survivals = list(map(self.generations_survived, ids))
        return confirmed_rows(top, self.bots(ids), survivals, self.windows)

    def generations_survived(self, bot_id: int) -> int:
        return 0

    def replay(self, bot_id: int, window: str = "search") -> Replay:
        self.check_id(bot_id)
        return replay_bots(self.bots([bot_id]), self.window(window), self.settings)[0]
