"""`grid --trades`: every combination of filters and exits for a log of trades."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import tomli_w

from orchestrator.cluster.workload import GPU_THREADS, Partial, Plan
from orchestrator.errors import InputError, RunError, unknown_name
from orchestrator.files import write_text
from orchestrator.jobs.backtests.job import SHORTLIST, SUMMARY
from orchestrator.jobs.backtests.population import histogram_edges
from orchestrator.jobs.job import Job, Keeping, RunStage
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.jobs.windows import WINDOWS
from orchestrator.kernels.records import Array
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.looks import earlier_looks
from orchestrator.statistics.verdict_json import Verdict
from orchestrator.statistics.verdict_text import FINALISTS, describe_reach
from orchestrator.tradelogs.backtest import Backtest
from orchestrator.tradelogs.description import describe_costs, describe_log
from orchestrator.tradelogs.heat_maps import write_heat_maps
from orchestrator.tradelogs.log import TradeLog, read_log
from orchestrator.tradelogs.metrics import STORED_ROW_BYTES, CombinationMetrics
from orchestrator.tradelogs.replay import CombinationReplay, replay_on, written_time
from orchestrator.tradelogs.results import baseline, describe_population, leaderboard
from orchestrator.tradelogs.settings import TradeGridSettings
from orchestrator.tradelogs.storage import checksum, load_log, save_log, stored_config
from orchestrator.tradelogs.tiling import Tiling
from orchestrator.tradelogs.verdict import judge_combinations, span_of, years_of
from orchestrator.tradelogs.workload import TradeGridWorkload, buffer_sizes

_PILOT_EXITS, _PILOT_COMBINATIONS = 2**20, 512
_MANY_RUN_OUT = 0.25
# Rough, for one core: a cell of a lattice, a trade added to one, and a trade's exit.
_CELL_SECONDS, _ADD_SECONDS, _EXIT_SECONDS = 6e-9, 2e-9, 2e-7


class TradeGridJob(Job):
    kind = "trade_grid"
    settings: TradeGridSettings

    def __init__(self, settings: TradeGridSettings, log: TradeLog) -> None:
        self.settings, self.log = settings, log
        self.searched = len(log) - settings.held_out(len(log))
        self.backtest = Backtest.of(settings, log)
        self.grid = self.backtest.grid
        self.resolved: dict[str, Any] = {}  # what a stored run decided, which a resume must keep

    @classmethod
    def from_config(
        cls,
        config: Path | None,
        overrides: Mapping[str, Any],
        values: Mapping[str, Any] | None = None,
        data: Any = None,
        trades: Any = None,
    ) -> Self:
        """`values` stand in for the config's content; `data` and `trades`, for the files."""
        settings = TradeGridSettings.read(config, overrides, values)
        return cls(settings, read_log(settings, data, trades))

    @classmethod
    def load(cls, run: RunFolder) -> Self:
        settings = TradeGridSettings.checked(run.manifest["settings"])
        job = cls(settings, load_log(settings, run))
        job.resolved = run.manifest["resolved"]
        return job

    def save(self, run: RunFolder) -> None:
        save_log(self.log, run)
        write_text(run.path / "job.toml", tomli_w.dumps(stored_config(self.settings)))

    @property
    def has_holdout(self) -> bool:
        return self.searched < len(self.log)

    def trades_of(self, window: str) -> slice:
        if window not in WINDOWS:
            raise unknown_name("window", window, WINDOWS)
        if window == "holdout" and not self.has_holdout:
            raise InputError("--window holdout needs a holdout, and no trades are held out")
        return slice(self.searched) if window == "search" else slice(self.searched, None)

    def window(self, name: str = "search") -> Backtest:
        return self.backtest.over(self.trades_of(name))

    @cached_property
    def tiling(self) -> Tiling:
        return Tiling(self.window().grid)

    @cached_property
    def pilot(self) -> CombinationMetrics:
        """Combinations from all over the grid, which show what to expect of the rest."""
        count = min(_PILOT_COMBINATIONS, 8 + _PILOT_EXITS // self.searched)
        ids = (np.random.PCG64(0).random_raw(64 * count) % self.grid.total).astype(np.int64)
        return self.window().score(ids[self.grid.is_valid(ids)][:count])

    @cached_property
    def keeping(self) -> Keeping:
        returns, keep = self.pilot["sum_return"], self.resolved.get("keep", self.settings.keep)
        share = float(np.mean(returns > 0)) if len(returns) else 1.0
        return Keeping.decide(keep, self.grid.valid_count, share, STORED_ROW_BYTES)

    @cached_property
    def workload(self) -> TradeGridWorkload:
        edges = histogram_edges(self.pilot["fitness_score"], headroom=1.0)
        trade_seconds = _ADD_SECONDS / self.tiling.cells + _EXIT_SECONDS / self.grid.filter_count
        plan = Plan(
            name=self.kind,
            unit="combinations",
            total=self.grid.total,
            top_size=max(self.settings.top, SHORTLIST if self.grid.band is None else FINALISTS),
            block_size=self.tiling.cells,
            ids_to_fill_gpu=GPU_THREADS * self.tiling.cells,
            seconds_per_id=_CELL_SECONDS + self.searched * trade_seconds,
            score_name=self.settings.objective,
            title=describe_log(self.log),
            histogram_edges=tuple(self.resolved.get("histogram_edges", edges)),
            columns=("sum_return", "total_trades"),
        )
        workload = TradeGridWorkload(plan, self.window(), self.keeping.whose)
        if workload.keep != "none":
            workload = replace(
                workload, plan=replace(plan, seconds_per_id=plan.seconds_per_id + 2e-7)
            )
        # Compiles the kernels once for all workers.
        workload.prepare("cpu").evaluate(0, plan.block_size)
        return workload

    def buffer_estimate(self) -> dict[str, int]:
        return buffer_sizes(self.window(), self.tiling)

    def introduce(self, observer: Observer) -> None:
        settings, grid, held_out = self.settings, self.grid, len(self.log) - self.searched
        of_filters = [
            warning for trade_filter in grid.filters for warning in trade_filter.warnings()
        ]
        for warning in dict.fromkeys([*self.log.warnings, *of_filters]):
            observer.warn(warning)
        if settings.fee is None:
            observer.warn("no fee is set, so trading is free; give your own, like --fee 0.05%")
        split = f"{self.searched:,} to search and {held_out:,} held out"
        observer.note(f"Log: {describe_log(self.log)}; {split if held_out else 'none held out'}.")
        observer.note(f"Costs: {describe_costs(settings.fee, settings.fill)}.")
        invalid = grid.ladders.count - grid.ladders.valid_count
        observer.note(
            f"Grid: {grid.valid_count:,} combinations, {grid.filter_count:,} of filters by "
            f"{grid.ladders.valid_count:,} of exits"
            + (f"; {invalid:,} ladders are out of order, and skipped." if invalid else ".")
        )
        observer.note(describe_reach(years_of(self.log[self.searched :])))

    def describe(self) -> dict[str, Any]:
        first, last = map(written_time, span_of(self.log))
        market = {
            "symbol": self.log.prices.name,
            "checksum": checksum(self.log),
            "synthetic": self.log.prices.synthetic,
            "prices": len(self.log.prices),
            "first": first,
            "last": last,
            "trades": len(self.log),
            "search_trades": self.searched,
        }
        edges, tiling = self.workload.plan.histogram_edges, self.tiling.describe()
        resolved = {"keep": self.keeping.whose, "histogram_edges": edges, "tiling": tiling}
        return {"markets": [market], "resolved": resolved}

    def search(
        self, run_stage: RunStage, observer: Observer = SILENT, run: RunFolder | None = None
    ) -> Partial:
        if self.resolved.get("tiling", self.tiling.describe()) != self.tiling.describe():
            raise RunError(
                "this run was begun by a release that works in another order; finish it with that "
                "release, or start again from its job.toml"
            )
        found = super().search(run_stage)
        if len(found.top):
            best = self.window().score(found.top["id"][:1]).row(0)
            if best["neither"] > _MANY_RUN_OUT * best["total_trades"]:
                observer.warn(
                    f"{best['neither']:,} of the best combination's {best['total_trades']:,} "
                    "trades run out of prices before its last target or a stop, and leave at their "
                    "last price; give longer runs of prices (max_hold), or try nearer levels"
                )
        return found

    def conclude(self, found: Partial, run: RunFolder) -> dict[str, Any]:
        settings, edges = self.settings, self.workload.plan.histogram_edges
        windows = [self.window(name) for name in WINDOWS[: 1 + self.has_holdout]]
        shown, shortlist = leaderboard(found.top, settings.top, *windows)
        histogram = {"edges": edges, "counts": found.totals["histogram"]}
        run.write(SUMMARY, {"histogram": histogram, "shortlist": shortlist})
        write_heat_maps(run, windows[0], found.top, settings.objective)
        population = describe_population(found.totals)
        return {
            "evaluated": population.pop("evaluated"),
            "objective": settings.objective,
            "costs": describe_costs(settings.fee, settings.fill),
            "population": population,
            "baseline": baseline(self.backtest, self.log, self.searched),
            "top": shown,
            "verdict": self.verdict(found.top, run),
        }

    def verdict(self, top: Array, run: RunFolder | None = None) -> Verdict:
        # Bands may overlap, and so hold the same combination in effect.
        distinct = np.sort(np.unique(top["key"], return_index=True)[1])
        finalists, earlier = top["id"][distinct[:FINALISTS]].tolist(), []
        if run is not None and self.has_holdout:
            span = map(written_time, span_of(self.log[self.searched :]))
            earlier = earlier_looks(run, *map(datetime.fromisoformat, span))
        trials, seed = self.grid.valid_count, self.settings.seed
        return judge_combinations(
            self.backtest, self.log, self.searched, finalists, trials, seed, earlier
        )

    def replay(self, bot_id: int, window: str = "search") -> CombinationReplay:
        if not 0 <= bot_id < self.grid.total:
            raise InputError(f"--bot {bot_id}: this run's ids go from 0 to {self.grid.total - 1:,}")
        if not self.grid.is_valid(np.array([bot_id]))[0]:
            raise InputError(
                f"--bot {bot_id} is no combination: its targets don't rise, or a stop is not below "
                "the target before it"
            )
        return replay_on(self.window(window), self.log[self.trades_of(window)], bot_id, window)
