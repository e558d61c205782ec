"""What workers run for any search over bots. Only the way in which bots are made differs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from orchestrator.cluster.top_k import NOTHING, best_indices, merge
from orchestrator.cluster.workload import Batch, FetchRows, Partial, Plan, joined
from orchestrator.engine.backtester import FEWEST_FOR_A_BOOK
from orchestrator.engine.basket import Arena
from orchestrator.engine.metrics import fetch_rows, of_bots
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import Window
from orchestrator.jobs.backtests.benches import BasketBench, BasketBots, BotSource, MarketBench
from orchestrator.jobs.backtests.device_check import check_bots
from orchestrator.jobs.backtests.population import count_population, histogram_bins
from orchestrator.kernels.device import Device, open_device
from orchestrator.kernels.trading.scoring import NO_BOT
from orchestrator.kernels.trading.screen import Screen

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
    market: Arena  # the search window alone: no worker ever has the holdout
    settings: BacktestSettings
    source: BotSource
    keep: str = "none"
    with_median: bool = False
    room: int = 2**62  # for the buffers of a basket's markets, on a CPU

    def prepare(self, device: str) -> "BotEvaluator":
        return BotEvaluator(self, open_device(device))


class Chunk(NamedTuple):
    first: int
    bots: Any  # BOT records, on the device
    results: Any  # METRICS records, likewise
    cycle_returns: Any  # [bot, cycle], or None


class BotEvaluator:
    def __init__(self, workload: BotWorkload, device: Device) -> None:
        self.workload, self.device = workload, device
        source, settings = workload.source, workload.settings
        window = workload.market.searched(settings)
        self.bench: MarketBench | BasketBench
        if isinstance(window, Window):
            self.bench = MarketBench.open(window, settings, source, device)
        else:
            room = workload.room if device.name == "cpu" else device.free_bytes() // 2
            self.bench = BasketBench(window, settings, source, device, room)
        self.backtester, self.maker = self.bench.first
        self._markets = len(window.members)
        self.bins = histogram_bins(workload.plan.histogram_edges)
        # The screen vouches for the histogram's bins, but not for the median's.
        wants_all = workload.keep == "all" or workload.with_median
        self.screen = None if wants_all else Screen(self.bins, workload.keep == "profitable")

    @property
    def buffer_bytes(self) -> dict[str, int]:
        return self.bench.buffer_bytes

    @property
    def may_use_books(self) -> bool:
        return self.workload.source.needs.books and self.workload.plan.total >= FEWEST_FOR_A_BOOK

    def backtest(
        self,
        first: int,
        count: int,
        inputs: Any = None,
        with_cycles: bool = False,
        screen: Screen | None = None,
    ) -> Iterator[Chunk]:
        stop = first + count
        while first < stop:
            size = min(
                stop - first, cpu_chunk(self._markets) if self.device.name == "cpu" else count
            )
            bots, cycles = self.bench.make(first, size, inputs), None
            if with_cycles:
                cycles = self.device.empty((len(bots), self.backtester.window.cycles), np.float64)
            yield Chunk(first, bots, self.bench.run(bots, screen, cycles), cycles)
            first += len(bots)

    def evaluate(self, first: int, count: int, inputs: Any) -> Batch:
        found, kept, top_size = NOTHING, [], self.workload.plan.top_size
        for start, bots, results, _ in self.backtest(first, count, inputs, screen=self.screen):
            to_beat = found.top["score"][-1] if len(found.top) == top_size else -np.inf
            found = merge([found, self.summarise(start, bots, results, to_beat)], top_size)
            if self.workload.keep != "none":
                kept.append(self._kept_rows(start, results))
        return Batch(found, fetch_rows=joined(kept))

    def check(self) -> None:
        check_bots(self, self.workload.prepare("cpu"))

    def sample(self, count: int, first: int = 0) -> Any:
        """The metrics of the bots among these ids, on the host."""
        # On the stream that stored rows take, so that the self-check covers it.
        chunks = (chunk.results for chunk in self.backtest(first, count))
        return of_bots(np.concatenate(self.device.download_later(*chunks)()))

    def _rank(self, bots: Any, results: Any, to_beat: float) -> Any:
        """The places of the best bots. Screened ones that may rank are finished first."""
        xp = self.device.xp
        scores, top_size = results["fitness_score"], self.workload.plan.top_size
        contenders, step = xp.flatnonzero(scores >= to_beat), top_size
        while True:
            is_screened = results["screened"][contenders] != 0
            known, unknown = contenders[~is_screened], contenders[is_screened]
            best = known[best_indices(xp, scores[known], results["trades_hash"][known], top_size)]
            if len(best) == top_size:
                unknown = unknown[scores[unknown] >= scores[best[-1]]]
            if not len(unknown):
                return best
            step *= 2
            unknown = unknown[best_indices(xp, scores[unknown], unknown, step)]
            finished = self.bench.run(bots.take(unknown))
            self.device.words(results)[unknown] = self.device.words(finished)

    def summarise(self, first: int, bots: Any, results: Any, to_beat: float) -> Partial:
        """Bots that score under `to_beat` are counted, but not ranked."""
        best = self._rank(bots, results, to_beat)
        records = self.device.download(results.take(best))
        top = np.empty(len(records), _TOP_ROW)
        if isinstance(bots, BasketBots):
            top = np.empty(len(records), [*_TOP_ROW.descr, ("markets_gained", "i8")])
            top["markets_gained"] = (self.device.download(bots.returns[best]) > 0).sum(axis=1)
        top["id"] = first + self.device.download(best)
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
