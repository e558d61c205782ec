"""How a job's bots are planned, sized, timed and run on the workers."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from orchestrator.cluster.top_k import merge
from orchestrator.cluster.workload import GPU_THREADS, Partial, Plan, Stage
from orchestrator.data.bars import Bars
from orchestrator.engine.basket_scores import gathering_bytes
from orchestrator.engine.costs import cost_bytes
from orchestrator.engine.joined_markets import JoinedMarkets, join_markets
from orchestrator.engine.lockstep import rank_bytes
from orchestrator.engine.market_arrays import build_market_arrays
from orchestrator.engine.schedules import gpu_bytes_a_bot
from orchestrator.engine.shared_backtester import slots_a_bot
from orchestrator.engine.speedups import Speedups
from orchestrator.engine.split import SplitUniverse
from orchestrator.engine.universe import Universe
from orchestrator.engine.window import UniverseWindow
from orchestrator.figures import Metric, objective_metric
from orchestrator.jobs.backtests.assumptions import describe_market
from orchestrator.jobs.backtests.calibration import (
    Calibration,
    calibrate,
    precompile_backtests,
    precompile_features,
)
from orchestrator.jobs.backtests.leaderboard import (
    check_row_count,
)
from orchestrator.jobs.backtests.memory import (
    STORED_ROW_BYTES,
    SearchSize,
    basket_room,
    bytes_a_bot,
    held_at_once,
)
from orchestrator.jobs.backtests.population import Totals
from orchestrator.jobs.backtests.sample import PRODUCTS, Sample, sample_size
from orchestrator.jobs.backtests.universe_backtester import BotSource
from orchestrator.jobs.backtests.workload import BotEvaluator, BotWorkload
from orchestrator.jobs.compiling import expecting
from orchestrator.jobs.footprint import Demand
from orchestrator.jobs.job import RunStage
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.jobs.settings import BotJobSettings
from orchestrator.jobs.strategy_job import (
    SHORTLIST,
    Forecast,
    StrategyJob,
)
from orchestrator.kernels.trading.structures import MarketArrays
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.results import BotRow

SECONDS_A_BAR_VISIT = 1e-9  # for one bot, until a calibration has been timed
_CALIBRATION_BOTS = 1024
_EXPLAINED_TIMES = 16
_WIDEST_GAP = 64  # of ids that it is quicker to backtest than to pass over
_LARGEST_BLOCK = 2**14
_BAR_VISITS_A_BLOCK = 2**25  # bots times bars, so that a block stays short on long histories


class BotSweep(StrategyJob[BotRow]):
    settings: BotJobSettings
    unit = "bots"
    data_noun = "Market"
    stored_row_bytes = STORED_ROW_BYTES

    def __init__(self, settings: BotJobSettings, universe: Universe) -> None:
        self.settings = settings.pinned([each.bars for each in universe.all_markets])
        self.universe = settings.split(universe).whole
        self.search_bars = self.windows.search_bars
        self.notices: list[str] = []
        check_row_count("--top", settings.top, len(universe.markets))

    def __getstate__(self) -> dict[str, Any]:
        """A job travels to workers without its buffers."""
        cached = {n for n in vars(self) if isinstance(getattr(type(self), n, 0), cached_property)}
        return {name: value for name, value in vars(self).items() if name not in cached}

    @property
    @abstractmethod
    def source(self) -> BotSource: ...

    @property
    @abstractmethod
    def feature_count(self) -> int:
        """How many its conditions read."""

    @cached_property
    def windows(self) -> SplitUniverse:
        return self.settings.split(self.universe)

    def window(self, name: str = "search") -> UniverseWindow:
        return self.windows.window(name)

    @property
    def has_holdout(self) -> bool:
        return self.windows.held_out > 0

    @property
    def title(self) -> str:
        before = f", after {self.universe.warm_up:,} to warm up" if self.universe.warm_up else ""
        return describe_market(self.traded_bars) + before

    @property
    def traded_bars(self) -> Bars:
        """Both windows'."""
        return self.universe.bars[self.universe.warm_up :]

    @abstractmethod
    def market_buffers(self, bars: int, costs: int) -> dict[str, int]:
        """What a worker holds for one market of so many bars."""

    @property
    def _held(self) -> tuple[int, dict[str, int]]:
        settings, every = self.settings, (member.bars for member in self.window().members)
        sizes = ((len(bars), cost_bytes(settings.instrument(bars), bars)) for bars in every)
        by_market = ((bars, self.market_buffers(bars, costs)) for bars, costs in sizes)
        return held_at_once(by_market, settings, self.source.needs)

    def buffer_estimate(self) -> dict[str, int]:
        return self._held[1]

    @cached_property
    def market_arrays(self) -> list[MarketArrays] | JoinedMarkets:
        """While the job holds them, other market arrays of the search window share their tables."""
        source, settings = self.source, self.settings
        if settings.max_open:
            return join_markets(self.window(), settings, source.conditions, source.needs.volatility)
        return [
            build_market_arrays(
                member,
                source.conditions,
                settings.instrument(member.series.bars),
                source.needs.volatility,
            )
            for member in self.window().members[: self._held[0]]
        ]

    @property
    def bar_visits(self) -> int:
        """Of one bot, on all markets."""
        return sum(map(len, self.window().members))

    @property
    def speedups(self) -> Speedups:
        return Speedups.for_job(
            self.source.needs, self.total, self.bar_visits, self.ids_share_exits
        )

    def evaluator(self, device: str) -> BotEvaluator:
        """In this process, from the features that the job has already."""
        workload = self.bare_workload
        self.market_arrays  # noqa: B018
        return workload.prepare(device)

    @property
    def top_size(self) -> int:
        return max(self.settings.top, SHORTLIST)

    @property
    def size(self) -> SearchSize:
        buffers, features = self.buffer_estimate(), self.feature_count
        return SearchSize(
            self.universe,
            self.search_bars,
            buffers,
            features,
            self.total,
            self.speedups.caches,
            False,
            self.gathering,
            slots_a_bot(self.settings, len(self.universe.markets), self.source.needs),
            rank_bytes(len(self.universe.markets), self.search_bars, self.source.needs),
        )

    @property
    def gathering(self) -> int:
        return gathering_bytes(self.universe, self.settings)

    def demands(self, device: str) -> list[Demand]:
        return [self.size.demand(device)]

    @property
    def _is_combined(self) -> bool:
        """Whether a row is combined from the figures of an account a market."""
        return self.universe.is_basket and not self.settings.max_open

    @property
    def score_metric(self) -> Metric:
        settings = self.settings
        return objective_metric(settings.objective, settings.weights, self._is_combined)

    @cached_property
    def rough_plan(self) -> Plan:
        block = min(1024, max(1, _BAR_VISITS_A_BLOCK // self.search_bars))
        if self.ids_share_exits:
            # A batch sized by its time would cut groups into parts that each need a trade cache.
            block = max(block, min(self.total // 64, _LARGEST_BLOCK, 16 * block))
        return Plan(
            name=self.kind,
            unit=self.unit,
            total=self.total,
            top_size=self.top_size,
            block_size=1 << (block.bit_length() - 1),
            bytes_per_id=sum(bytes_a_bot(self.search_bars, "cpu").values()) + self.gathering,
            more_bytes_on_gpu=0 if self.settings.max_open else gpu_bytes_a_bot(self.search_bars),
            ids_to_fill_gpu=GPU_THREADS,
            seconds_per_id=SECONDS_A_BAR_VISIT * self.bar_visits,
            score_name="fitness_score" if self._is_combined else self.settings.objective,
            score_shown_as=self.score_metric,
            # Workers know a basket's worst market's drawdown, and not that of its one curve.
            columns=("total_return", "win_rate", "total_trades") * self._is_combined,
            title=self.title,
            histogram_edges=(-1.0, 0.0, 1.0),
        )

    @cached_property
    def bare_workload(self) -> BotWorkload:
        """Without the calibration's measurements, and keeping no rows."""
        universe, source = self.windows.search_universe, self.source
        return BotWorkload(
            self.rough_plan,
            universe,
            self.settings,
            source,
            room=basket_room(),
            speedups=self.speedups,
        )

    @cached_property
    def calibration(self) -> Calibration:
        count = min(self.total, _CALIBRATION_BOTS, 16 * self.bare_workload.plan.block_size)
        count = min(count, max(128, 8 * count // len(self.universe.markets)))
        with expecting(self.precompile, self.settings.workers):
            evaluator = self.evaluator("cpu")
        return calibrate(evaluator, count, self.settings.workers, self.ids_share_exits)

    def precompile(self, features: Iterable[str] = ()) -> None:
        """Call the kernels that the job will, on next to nothing."""
        read = (name for condition in self.source.conditions for name in condition.names)
        series = precompile_features(self.universe, {*read, *features})
        precompile_backtests(series, self.settings, self.source.needs, self.speedups)

    @property
    def ids_share_exits(self) -> bool:
        """Whether most ids come in long runs that have one exit plan."""
        return False

    @property
    def forecast(self) -> Forecast:
        results = self.calibration.results
        share = float(np.mean(results["total_pnl"] > 0)) if len(results) else 1.0
        return Forecast(results["fitness_score"], 0.6, self.total, share)

    def draw_sample(self, size: int) -> Sample | None:
        """Bots that stand for all. Those that were chosen beforehand stand for no others."""
        return None

    @cached_property
    def sample(self) -> Sample | None:
        return self.draw_sample(sample_size(self.total, self.bar_visits))

    @property
    def explained_size(self) -> int:
        """Of the sample of `explain`, which no search waits for."""
        return _EXPLAINED_TIMES * sample_size(self.total, self.bar_visits)

    def sample_here(self, sample: Sample) -> Totals:
        """What workers would send of it, from this process."""
        evaluator, ids = replace(self.bare_workload, sample=sample).prepare("cpu"), sample.ids
        is_apart = (np.diff(ids) > _WIDEST_GAP) | (np.diff(ids // _LARGEST_BLOCK) > 0)
        ends = (each[[0, -1]].tolist() for each in np.split(ids, np.flatnonzero(is_apart) + 1))
        batches = (evaluator.evaluate(first, last + 1 - first, None) for first, last in ends)
        return merge((batch.partial for batch in batches), 1).totals

    @cached_property
    def workload(self) -> BotWorkload:
        plan = replace(
            self.bare_workload.plan,
            seconds_per_id=self.calibration.seconds_a_bot,
            histogram_edges=self.histogram_edges,
            forecast_totals=(PRODUCTS,) if self.sample else (),
        )
        keep = self.row_storage.keep
        return replace(self.bare_workload, plan=plan, keep=keep, sample=self.sample)

    def search(
        self, run_stage: RunStage, observer: Observer = SILENT, run: RunFolder | None = None
    ) -> Partial:
        # Without `workload`, whose calibration a search that validation repeats has no use for.
        return run_stage(Stage(0, self.total))
