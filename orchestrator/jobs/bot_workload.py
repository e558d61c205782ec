"""What workers run for any search over bots. Only the way in which bots are made differs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from orchestrator.bots.conditions import Condition
from orchestrator.bots.encoding import Needs
from orchestrator.cluster.top import best_indices, merge
from orchestrator.cluster.workload import Batch, FetchRows, Partial, Plan, joined
from orchestrator.engine.backtester import Backtester
from orchestrator.engine.metrics import METRIC_NAMES, result_rows
from orchestrator.engine.window import Window
from orchestrator.errors import RunError
from orchestrator.jobs.market import Market
from orchestrator.jobs.population import count_population
from orchestrator.kernels.device import Device, open_device
from orchestrator.kernels.trading.scoring import NO_BOT
from orchestrator.settings.backtest import BacktestSettings

CPU_CHUNK = 16_384  # bots at once, whatever the batch, so that memory is flat
_CHECKED_BOTS = 256
_SHOWN = ("total_return", "max_drawdown", "win_rate", "total_trades")
_TOP_ROW = np.dtype(
    [("id", "i8"), ("score", "f8"), ("key", "u8")]
    + [(name, "i8" if name == "total_trades" else "f8") for name in _SHOWN]
)


class BotMaker(Protocol):
    def make(self, backtester: Backtester, first: int, count: int, inputs: Any) -> Any:
        """Bot records on the device for the ids from `first`: at least one, at most `count`.

        It may first give the backtester the conditions that these bots need.
        """


class BotSource(Protocol):
    @property
    def needs(self) -> Needs: ...

    @property
    def conditions(self) -> Collection[Condition]:
        """The rows that the signal table starts with."""

    def prepare(self, device: Device) -> BotMaker: ...


@dataclass(frozen=True)
class BotWorkload:
    plan: Plan
    market: Market  # the search window alone: no worker ever has the holdout
    settings: BacktestSettings
    source: BotSource
    keep: str = "none"
    with_median: bool = False

    def prepare(self, device: str) -> "BotEvaluator":
        return BotEvaluator(self, open_device(device))


class Chunk(NamedTuple):
    first: int
    results: Any  # METRICS records, on the device
    cycle_returns: Any  # [bot, cycle], or None


class BotEvaluator:
    def __init__(self, workload: BotWorkload, device: Device) -> None:
        self.workload, self.device = workload, device
        source, settings = workload.source, workload.settings
        window = Window(workload.market.series(), cycles=settings.cycles)
        self.backtester = Backtester(window, settings, source.conditions, source.needs, device)
        window.series.forget(keep={name for each in source.conditions for name in each.names})
        self._maker = source.prepare(device)

    @property
    def buffer_bytes(self) -> dict[str, int]:
        return self.backtester.buffer_bytes

    def backtest(
        self, first: int, count: int, inputs: Any = None, with_cycles: bool = False
    ) -> Iterator[Chunk]:
        stop = first + count
        while first < stop:
            size = min(stop - first, CPU_CHUNK if self.device.name == "cpu" else count)
            bots = self._maker.make(self.backtester, first, size, inputs)
            record = {}
            if with_cycles:
                shape = (len(bots), self.workload.settings.cycles)
                record["cycle_returns"] = self.device.empty(shape, np.float64)
            yield Chunk(first, self.backtester.run(bots, **record), record.get("cycle_returns"))
            first += len(bots)

    def evaluate(self, first: int, count: int, inputs: Any) -> Batch:
        partials, kept = [], []
        for start, results, _ in self.backtest(first, count, inputs):
            partials.append(self._summarise(start, results))
            if self.workload.keep != "none":
                kept.append(self._kept_rows(start, results))
        return Batch(merge(partials, self.workload.plan.top_size), fetch_rows=joined(kept))

    def check(self) -> None:
        count = min(_CHECKED_BOTS, self.workload.plan.total)
        ours, theirs = self.sample(count), self.workload.prepare("cpu").sample(count)
        for name in METRIC_NAMES:
            if len(ours) != len(theirs) or ours[name].tobytes() != theirs[name].tobytes():
                raise RunError(f"its {name} differs from the CPU's on {count} test bots")

    def sample(self, count: int, first: int = 0) -> Any:
        """The metrics of the bots among these ids, on the host."""
        # By the way that stored rows take, so that the self-check covers it.
        chunks = (chunk.results for chunk in self.backtest(first, count))
        results = np.concatenate(self.device.download_later(*chunks)())
        return results[results["outcome"] != NO_BOT]

    def _summarise(self, first: int, results: Any) -> Partial:
        xp, plan = self.device.xp, self.workload.plan
        best = best_indices(xp, results["fitness_score"], results["trades_hash"], plan.top_size)
        records = self.device.download(results.take(best))
        top = np.empty(len(records), _TOP_ROW)
        top["id"] = first + self.device.download(best)
        top["score"], top["key"] = records["fitness_score"], records["trades_hash"]
        for name in _SHOWN:
            top[name] = records[name]
        totals = count_population(xp, results, plan.histogram_edges, self.workload.with_median)
        return Partial(top, totals)

    def _kept_rows(self, first: int, results: Any) -> FetchRows:
        kept = results["outcome"] != NO_BOT
        if self.workload.keep == "profitable":
            kept &= results["total_pnl"] > 0
        places = self.device.xp.flatnonzero(kept)
        download = self.device.download_later(first + places, results.take(places))
        return lambda: result_rows(*download())
