"""What workers run for any search over bots. Only the way in which bots are made differs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from orchestrator.cluster.top_k import NOTHING, best_indices, merge, widening_candidates
from orchestrator.cluster.workload import Batch, FetchRows, Partial, Plan, joined
from orchestrator.engine.metrics import fetch_rows, of_bots
from orchestrator.engine.schedules import Whole
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.speedups import ALL_SPEEDUPS, Speedups
from orchestrator.engine.universe import Universe
from orchestrator.jobs.backtests.device_check import check_bots
from orchestrator.jobs.backtests.population import count_population, histogram_bins
from orchestrator.jobs.backtests.sample import Sample, Sampler
from orchestrator.jobs.backtests.universe_backtester import BatchBots, BotSource, UniverseBacktester
from orchestrator.kernels.device import Device, open_device
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.scoring import NO_BOT

CPU_CHUNK = 65_536  # bots at once, whatever the batch, so that memory is flat
_SHOWN = ("total_return", "max_drawdown", "win_rate", "total_trades")
_TOP_ROW = np.dtype(
    [("id", "i8"), ("score", "f8"), ("key", "u8")]
    + [(name, "i8" if name == "total_trades" else "f8") for name in _SHOWN]
)


def cpu_chunk(markets: int) -> int:
    """A bot has a figure for each market of a basket."""
    return CPU_CHUNK if markets <= 128 else CPU_CHUNK // 4


@dataclass(frozen=True)
class BotWorkload:
    plan: Plan
    universe: Universe  # the search window alone: no worker ever has the holdout
    settings: BacktestSettings
    source: BotSource
    keep: str = "none"
    with_median: bool = False
    room: int = 2**62  # for the buffers of a basket's markets, on a CPU
    speedups: Speedups = ALL_SPEEDUPS
    sample: Sample | None = None

    def prepare(self, device: str) -> "BotEvaluator":
        return BotEvaluator(self, open_device(device))


class Chunk(NamedTuple):
    first: int
    bots: BatchBots
    results: Any  # METRICS records, on the device
    cycle_returns: Any  # [bot, cycle], or None


class BotEvaluator:
    def __init__(self, workload: BotWorkload, device: Device) -> None:
        self.workload, self.device = workload, device
        source, settings = workload.source, workload.settings
        window = workload.universe.searched(settings)
        room = workload.room if device.name == "cpu" else device.free_bytes() // 2
        self.markets = UniverseBacktester(window, settings, source, device, room, workload.speedups)
        self.backtester, self.maker = self.markets.first
        self._sampler = Sampler(workload.sample, window, settings) if workload.sample else None
        self.bins = histogram_bins(workload.plan.histogram_edges)
        # Evolution ranks so many bots that it would go through most of them a second time.
        self.whole = cast(Whole, "all" if workload.with_median else workload.keep)

    @property
    def buffer_bytes(self) -> dict[str, int]:
        return self.markets.buffer_bytes

    def backtest(
        self,
        first: int,
        count: int,
        inputs: Any = None,
        with_cycles: bool = False,
        whole: Whole = "all",
        sampler: Sampler | None = None,
    ) -> Iterator[Chunk]:
        stop = first + count
        while first < stop:
            # Chunks end where groups of ids do, or both halves of a group would need its cache.
            most = cpu_chunk(len(self.markets.window.members))
            size = min(stop - first, most - first % most if self.device.name == "cpu" else count)
            bots, cycles = self.markets.make(first, size, inputs), None
            if with_cycles:
                cycles = self.device.empty((len(bots), self.markets.window.cycles), np.float64)
            after_each = partial(sampler.add, first) if sampler else None
            yield Chunk(first, bots, self.markets.run(bots, whole, cycles, after_each), cycles)
            first += len(bots)

    def evaluate(self, first: int, count: int, inputs: Any) -> Batch:
        found, kept, top_size = NOTHING, [], self.workload.plan.top_size
        if sampler := self._sampler:
            sampler.begin(first, count)
        chunks = self.backtest(first, count, inputs, whole=self.whole, sampler=sampler)
        for start, bots, results, _ in chunks:
            to_beat = found.top["score"][-1] if len(found.top) == top_size else -np.inf
            found = merge([found, self.summarise(start, bots, results, to_beat)], top_size)
            if self.workload.keep != "none":
                kept.append(self._kept_rows(start, results))
        if sampler:
            found = Partial(found.top, {**found.totals, **sampler.totals()})
        return Batch(found, fetch_rows=joined(kept))

    def check(self) -> None:
        check_bots(self, self.workload.prepare("cpu"))

    def sample(self, count: int, first: int = 0) -> Any:
        """The metrics of the bots among these ids, on the host."""
        # On the stream that stored rows take, so that the self-check covers it.
        chunks = (chunk.results for chunk in self.backtest(first, count))
        return of_bots(np.concatenate(self.device.download_later(*chunks)()))

    def _rank(self, bots: BatchBots, results: Any, to_beat: float) -> tuple[Array, Array]:
        """The places of the best bots, and their whole records, on the host."""
        device, top_size = self.device, self.workload.plan.top_size
        scores = results["fitness_score"]
        for candidates in widening_candidates(device.xp, scores, top_size, to_beat):
            places, records = device.download(candidates), device.download(results.take(candidates))
            if len(lacking := np.flatnonzero(records["brief"])):
                again = self.markets.run(bots.take(device.upload(places[lacking])))
                records[lacking] = device.download(again)
            best = best_indices(np, records["fitness_score"], records["trades_hash"], top_size)
            if len(best) == top_size:
                break
        return places[best], records[best]

    def summarise(self, first: int, bots: BatchBots, results: Any, to_beat: float) -> Partial:
        """Bots that score under `to_beat` are counted, but not ranked."""
        best, records = self._rank(bots, results, to_beat)
        top = np.empty(len(records), _TOP_ROW)
        if bots.returns is not None:
            top = np.empty(len(records), [*_TOP_ROW.descr, ("markets_gained", "i8")])
            returns = self.device.download(bots.returns[self.device.upload(best)])
            top["markets_gained"] = (returns > 0).sum(axis=1)
        top["id"] = first + best
        top["score"], top["key"] = records["fitness_score"], records["trades_hash"]
        for name in _SHOWN:
            top[name] = records[name]
        totals = count_population(self.device, results, self.bins, self.workload.with_median)
        return Partial(top, totals)

    def _kept_rows(self, first: int, results: Any) -> FetchRows:
        kept = results["outcome"] != NO_BOT
        if self.workload.keep == "profitable":
            kept &= results["total_pnl"] > 0
        return fetch_rows(self.device, results, self.device.xp.flatnonzero(kept), first)
