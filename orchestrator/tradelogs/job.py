"""`grid --trades`: every combination of filters and exits for a log of trades."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import tomli_w

from orchestrator.cluster.workload import GPU_THREADS, Partial, Plan
from orchestrator.data.asset_classes import AS_GIVEN
from orchestrator.data.zones import iso_times, utc_datetime
from orchestrator.engine.account_settings import defaults_of
from orchestrator.engine.assumed_costs import Costs
from orchestrator.engine.window import WINDOWS
from orchestrator.errors import InputError, RunError, unknown_name
from orchestrator.jobs.compiling import expecting
from orchestrator.jobs.job import RunStage
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.jobs.strategy_job import (
    SHORTLIST,
    Forecast,
    Ranking,
    Split,
    StrategyJob,
    parameter_column,
)
from orchestrator.kernels.records import Array
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.look_record import HoldoutAccess
from orchestrator.runs.manifest import Description, MarketEntry, Resolved
from orchestrator.runs.results import CombinationRow, ResultDetails
from orchestrator.statistics.looks import NO_PAST, Look, Past, digest, spans_of
from orchestrator.statistics.price_fingerprints import PriceFingerprint
from orchestrator.statistics.verdict_json import Verdict
from orchestrator.statistics.verdict_text import FINALISTS
from orchestrator.text import counted
from orchestrator.tradelogs.backtest import Backtest
from orchestrator.tradelogs.description import describe_costs, describe_log
from orchestrator.tradelogs.heat_maps import write_heat_maps
from orchestrator.tradelogs.log import TradeLog, read_log
from orchestrator.tradelogs.metrics import STORED_ROW_BYTES, MetricColumns
from orchestrator.tradelogs.replay import CombinationReplay, replay_on
from orchestrator.tradelogs.results import baseline, describe_population, leaderboard, scored_rows
from orchestrator.tradelogs.settings import TradeGridSettings
from orchestrator.tradelogs.storage import checksum, load_log, save_log, stored_config
from orchestrator.tradelogs.tiling import Tiling
from orchestrator.tradelogs.verdict import (
    binned_returns,
    fingerprints_of,
    judge_combinations,
    span_of,
    years_of,
)
from orchestrator.tradelogs.workload import TradeGridWorkload, buffer_sizes

_CALIBRATION_EXITS, _CALIBRATION_COMBINATIONS = 2**20, 512
_MANY_RUN_OUT = 0.25
# Rough, for one core: a cell of a lattice, a trade added to one, and a trade's exit.
_CELL_SECONDS, _ADD_SECONDS, _EXIT_SECONDS = 6e-9, 2e-9, 2e-7


class TradeGridJob(StrategyJob[CombinationRow]):
    kind = "trade_grid"
    data_noun = "Log"
    stored_row_bytes = STORED_ROW_BYTES
    settings: TradeGridSettings

    def __init__(self, settings: TradeGridSettings, log: TradeLog) -> None:
        if settings.fee is None:  # Written out, so that a later release's default cannot change it.
            asset_class = settings.asset_class or log.prices.inference.asset_class
            settings = settings.model_copy(update={"fee": defaults_of(asset_class).fee})
        self.settings, self.log = settings, log
        self.searched = len(log) - settings.held_out(len(log))
        self.backtest = Backtest.of(settings, log)
        self.grid = self.backtest.grid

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
        log = read_log(settings, data, trades)
        log.prices.refuse_drawn_bars()  # here, so that a stored run still opens
        return cls(settings, log)

    @classmethod
    def load_inputs(cls, run: RunFolder) -> Self:
        settings = TradeGridSettings.checked(run.manifest["settings"])
        return cls(settings, load_log(settings, run))

    def save_inputs(self, run: RunFolder) -> None:
        save_log(self.log, run)

    def config_text(self) -> str:
        return tomli_w.dumps(stored_config(self.settings))

    @property
    def total(self) -> int:
        return self.grid.total

    @property
    def title(self) -> str:
        return describe_log(self.log)

    @property
    def costs(self) -> Costs:
        given, fee = self.settings.asset_class, self.settings.fee
        asset_class, reason = (given, AS_GIVEN) if given else self.log.prices.inference
        text = f"{asset_class} ({reason}), {describe_costs(fee, self.settings.fill)}"
        return {"asset_class": asset_class, "reason": reason, "fee": str(fee), "text": text}

    @property
    def warnings(self) -> Sequence[str]:
        found = [*self.log.warnings, *(w for each in self.grid.filters for w in each.warnings())]
        return list(dict.fromkeys(found))

    @property
    def split(self) -> Split:
        held_out, span = self.log[self.searched :], None
        if self.has_holdout:
            first, last = map(utc_datetime, span_of(held_out))
            span = first, last
        return Split(self.searched, len(held_out), years_of(held_out), span)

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
    def calibration(self) -> MetricColumns:
        """Combinations from all over the grid, which show what to expect of the rest."""
        count = min(_CALIBRATION_COMBINATIONS, 8 + _CALIBRATION_EXITS // self.searched)
        ids = (np.random.PCG64(0).random_raw(64 * count) % self.grid.total).astype(np.int64)
        with expecting(self._precompile, self.settings.workers):
            return self.window().score(ids[self.grid.is_valid(ids)][:count])

    def _precompile(self) -> None:
        plan = Plan(self.kind, "combinations", self.total, 1, histogram_edges=(0.0, 1.0))
        self.window().score_returns(np.empty(0))
        TradeGridWorkload(plan, self.window()).prepare("cpu").load_kernels()

    @property
    def forecast(self) -> Forecast:
        returns = self.calibration["sum_return"]
        share = float(np.mean(returns > 0)) if len(returns) else 1.0
        return Forecast(self.calibration["fitness_score"], 1.0, self.grid.valid_count, share)

    @cached_property
    def workload(self) -> TradeGridWorkload:
        trade_seconds = _ADD_SECONDS / self.tiling.cells + _EXIT_SECONDS / self.grid.filter_count
        plan = Plan(
            name=self.kind,
            unit="combinations",
            total=self.total,
            top_size=max(self.settings.top, SHORTLIST if self.grid.band is None else FINALISTS),
            block_size=self.tiling.cells,
            ids_to_fill_gpu=GPU_THREADS * self.tiling.cells,
            seconds_per_id=_CELL_SECONDS + self.searched * trade_seconds,
            score_name=self.settings.objective,
            title=self.title,
            histogram_edges=self.histogram_edges,
            columns=("sum_return", "total_trades"),
        )
        workload = TradeGridWorkload(plan, self.window(), self.row_storage.keep)
        if workload.keep != "none":
            workload = replace(
                workload, plan=replace(plan, seconds_per_id=plan.seconds_per_id + 2e-7)
            )
        workload.prepare("cpu").load_kernels()  # once for all workers
        return workload

    def buffer_estimate(self) -> dict[str, int]:
        return buffer_sizes(self.window(), self.tiling)

    def introduce(self, observer: Observer) -> None:
        super().introduce(observer)
        grid = self.grid
        invalid = grid.ladders.count - grid.ladders.valid_count
        observer.note(
            f"Grid: {counted(grid.valid_count, 'combination')}, "
            f"{grid.filter_count:,} of filters by "
            f"{grid.ladders.valid_count:,} of exits"
            + (f"; {invalid:,} ladders are out of order, and skipped." if invalid else ".")
        )

    def describe_data(self) -> Description:
        first, last = iso_times(np.array(span_of(self.log)))
        market: MarketEntry = {
            "symbol": self.log.prices.name,
            "checksum": checksum(self.log),
            "synthetic": self.log.prices.synthetic,
            "prices": len(self.log.prices),
            "first": first,
            "last": last,
            "trades": len(self.log),
            "search_trades": self.searched,
        }
        return {"markets": [market]}

    def decisions(self) -> Resolved:
        return super().decisions() | {"tiling": self.tiling.describe()}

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

    def ranking(self, found: Partial, run: RunFolder) -> Ranking[CombinationRow]:
        windows = [self.window(name) for name in WINDOWS[: 1 + self.has_holdout]]
        shown, shortlist = leaderboard(found.top, self.settings.top, *windows)
        write_heat_maps(run, windows[0], found.top, self.settings.objective)
        details: ResultDetails = {"baseline": baseline(self.backtest, self.log, self.searched)}
        return Ranking(describe_population(found.totals), shown, shortlist, details)

    @property
    def price_fingerprints(self) -> list[PriceFingerprint]:
        return fingerprints_of(self.log.prices)

    def holdout_accesses(self, ranking: Ranking[CombinationRow], name: str) -> list[HoldoutAccess]:
        distinct = {row["metrics"]["trades_hash"]: row["bot_id"] for row in ranking.shortlist[::-1]}
        best = [row["bot_id"] for row in ranking.shortlist if row["bot_id"] in distinct.values()]
        finalists = best[:FINALISTS]
        ids = list(dict.fromkeys([*finalists, *(row["bot_id"] for row in ranking.shown)]))
        return [self.holdout_access(name, ids, self.grid.valid_count, len(finalists))]

    def holdout_access(
        self, name: str, ids: Sequence[int], trials: int, finalists: int = 0
    ) -> HoldoutAccess:
        searched, shown = (
            binned_returns(self.window(window), self.log[self.trades_of(window)], ids[:most])
            if window == "search" or self.has_holdout
            else None
            for window, most in zip(WINDOWS, (SHORTLIST, len(ids)), strict=True)
        )
        checksum_of_log = checksum(self.log)
        rules = [digest([checksum_of_log, self.grid.parameters(each)]) for each in ids]
        written = self.settings.written()
        look = Look(
            key=digest([rules[: finalists or None], finalists, spans_of(searched, shown)]),
            name=name,
            markets=self.log.prices.name,
            recipe=digest([checksum_of_log, written.get("filters"), written.get("stages")])
            if finalists
            else "",
            trials=trials,
            finalists=finalists * self.has_holdout,
            rules=rules,
            searched=searched,
            shown=shown,
        )
        return HoldoutAccess(look=look, prices=self.price_fingerprints)

    def shown_rows(self, ids: Sequence[int]) -> list[CombinationRow]:
        windows = [self.window(name) for name in WINDOWS[: 1 + self.has_holdout]]
        return scored_rows(np.array(ids, np.int64), *windows)

    def detail_columns(self, ids: Array) -> dict[str, pa.ChunkedArray]:
        return parameter_column(map(self.grid.parameters, ids.tolist()))

    def judge(self, found: Partial, ranking: Ranking[CombinationRow], past: Past) -> Verdict:
        return self.verdict(found.top, past)

    def verdict(self, top: Array, past: Past = NO_PAST) -> Verdict:
        trials, seed = self.grid.valid_count, self.settings.seed
        return judge_combinations(
            self.backtest, self.log, self.searched, _finalists(top), trials, seed, past
        )

    def replay(self, bot_id: int, window: str = "search") -> CombinationReplay:
        self.check_id(bot_id)
        if not self.grid.is_valid(np.array([bot_id]))[0]:
            raise InputError(
                f"--bot {bot_id} is no combination: its targets don't rise, or a stop is not below "
                "the target before it"
            )
        return replay_on(self.window(window), self.log[self.trades_of(window)], bot_id, window)


def _finalists(top: Array) -> list[int]:
    """Bands may overlap, and so hold the same combination in effect."""
    distinct = np.sort(np.unique(top["key"], return_index=True)[1])
    return list(top["id"][distinct[:FINALISTS]].tolist())
