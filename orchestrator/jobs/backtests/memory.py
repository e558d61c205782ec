"""Memory and disk of a search over bots, worked out without building anything."""

import math
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import psutil

from orchestrator.bots.encoding import Needs
from orchestrator.engine.backtester import cache_bytes, caches_at_once
from orchestrator.engine.joined_markets import TIMELINE_BYTES_A_BAR
from orchestrator.engine.market import MOST_FEATURE_BYTES, feature_room
from orchestrator.engine.market_arrays import signal_words
from orchestrator.engine.period_returns import PATH_BYTES_A_BAR
from orchestrator.engine.schedules import gpu_bytes_a_bot
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.shared_backtester import bots_at_once, workspace_bytes
from orchestrator.engine.speedups import FEWEST_FOR_A_CACHE
from orchestrator.engine.universe import Universe, usual_feature_bytes
from orchestrator.jobs.backtests.workload import cpu_chunk
from orchestrator.jobs.footprint import Demand
from orchestrator.kernels.trading.scoring import METRICS
from orchestrator.kernels.trading.structures import BAR, BOT

STORED_ROW_BYTES = 80
_GPU_BATCH = 2**20  # bots; a guess, since real batches follow the card's speed and free memory

# Short-lived arrays, in numbers a bar, as `tests.benchmarks.memory` finds them.
_BUILDING_COLUMNS = 8
_JOINING_COLUMNS = 12
_CONCLUDING_COLUMNS = 14
_WITH_INTERMEDIATES = 1.2  # arrays kept for each feature that is read
_SENT_COPIES = 2  # of the market: the client's message, and the scheduler's copy for late workers
_RECEIVED_COPIES = 2  # the message, and the arrays made of it


def bytes_a_bot(bars: int, device: str) -> dict[str, int]:
    """Beside the records: a genome, and the columns that grouping and ranking work on."""
    on_a_gpu = gpu_bytes_a_bot(bars) if device == "cuda" else 0
    return {"bots": BOT.itemsize + 128 + on_a_gpu, "results": METRICS.itemsize + 32}


def buffer_sizes(
    bars: int, features: int, conditions: int, needs: Needs, costs: int
) -> dict[str, int]:
    """`features` are those that a worker keeps after it has built its signal table.

    `costs` are the bytes a bar that spreads, swaps and funding take.
    """
    close, bounds = 8, 9.5
    a_bar = BAR.itemsize + close + bounds + costs + 16 * needs.volatility
    if needs.extended:
        a_bar += 8 * (1 + needs.levels) + 16.5 * needs.orders + 4 * needs.zones
    return {
        "bars": round(bars * a_bar),
        "indicator buffer": min(8 * bars * features, MOST_FEATURE_BYTES),
        "signal table": 8 * signal_words(bars) * (conditions + 1),
    }


def market_bytes(universe: Universe) -> int:
    every = [*(market.bars for market in universe.markets), universe.benchmark]
    return sum(8 * len(bars) * (1 + len(bars.columns)) for bars in every if bars is not None)


def basket_room() -> int:
    """For the buffers of one CPU worker's markets, and as much for the client's."""
    return psutil.virtual_memory().total // (2 * ((os.cpu_count() or 1) + 1))


def held_at_once(
    buffers: Iterable[tuple[int, dict[str, int]]], settings: BacktestSettings, needs: Needs
) -> tuple[int, dict[str, int]]:
    """How many markets keep their buffers, and their sizes with those of one more in its turn.

    `buffers` has each market's bars and its sizes. One account needs all markets at once.
    """
    count, sizes, room = 0, Counter[str](), math.inf if settings.max_open else basket_room()
    for bars, own in buffers:
        is_full = sizes.total() >= room
        sizes.update(own)
        if settings.max_open:
            timeline = (TIMELINE_BYTES_A_BAR + 8 * (1 + needs.levels) * needs.extended) * bars
            sizes.update({"bars": timeline, "signal table": own["signal table"]})
        if is_full:
            break
        count += 1
    return count, dict(sizes)


@dataclass(frozen=True)
class SearchSize:
    """All that the memory of a job over bots depends on."""

    universe: Universe
    search_bars: int
    buffers: dict[str, int]  # from `buffer_sizes`
    features: int  # that its conditions read
    bots: int
    uses_caches: bool
    shares_tables: bool  # False where each worker writes to its own
    gathering: int = 0  # bytes a bot, in a basket
    slots: int = 0  # of each bot, in one account
    ranks: int = 0  # bytes, for one account on a CPU

    def batch(self, device: str) -> dict[str, int]:
        """What a worker needs for the bots that it has in hand."""
        markets = len(self.universe.markets)
        at_once = min(self.bots, _GPU_BATCH if device == "cuda" else cpu_chunk(markets))
        a_bot = bytes_a_bot(self.search_bars, "cpu" if self.slots else device)
        if self.gathering:
            a_bot["results by market"] = self.gathering
        sizes = {name: size * at_once for name, size in a_bot.items()}
        if self.slots:
            working = min(at_once, bots_at_once(self.slots, markets, device))
            shares = device == "cpu" and len(self.universe.stamps) == len(self.universe)
            a_working_bot = workspace_bytes(self.slots, markets, shares)
            ranks = self.ranks if device == "cpu" else 0
            return sizes | {"open positions": working * a_working_bot + ranks}
        caches = min(caches_at_once(self.search_bars, device), at_once // FEWEST_FOR_A_CACHE)
        if self.uses_caches and caches:
            sizes["trade caches"] = caches * cache_bytes(self.search_bars)
        return sizes

    @property
    def searched_bytes(self) -> int:
        return market_bytes(self.universe.until(self.universe.warm_up + self.search_bars))

    def features_held(self, bars: int) -> int:
        markets = len(self.universe.markets)
        room = feature_room(markets * bars, usual_feature_bytes(markets))
        return min(room, round(8 * markets * bars * _WITH_INTERMEDIATES * self.features))

    @property
    def building(self) -> dict[str, int]:
        """What making the tables takes, beside the tables."""
        joined = sum(len(each.bars) for each in self.universe.markets) if self.slots else 0
        numbers = _BUILDING_COLUMNS * self.search_bars + _JOINING_COLUMNS * joined
        return {
            "indicators being read": self.features_held(self.search_bars),
            "working arrays": 8 * numbers,
        }

    def demand(self, device: str) -> Demand:
        bars, tables = len(self.universe), self.buffers["bars"] + self.buffers["signal table"]
        client = {
            "market": market_bytes(self.universe),
            "market for the workers": _SENT_COPIES * self.searched_bytes,
            "tables": tables,
            "indicator buffer": self.features_held(self.search_bars),
        }
        concluding = 8 * _CONCLUDING_COLUMNS * bars
        if bars > self.search_bars:
            concluding += self.features_held(bars)
        if not self.shares_tables:
            concluding += sum(self.buffers.values())
        worker = {"market": _RECEIVED_COPIES * self.searched_bytes} | self.building
        path = PATH_BYTES_A_BAR * self.search_bars
        worker["returns for the sample"] = path * (len(self.universe.markets) + 1)
        # A GPU takes smaller batches if it must, so they are no reason for a refusal.
        batch = self.batch("cpu")
        if device == "cuda":
            fixed = "open positions" if self.slots else "trade caches"
            batch = {fixed: self.batch(device).get(fixed, 0)}
        return Demand(
            client,
            self.buffers | batch,
            worker,
            inherited=[*self.buffers, *self.building] if self.shares_tables else (),
            staged=sum(self.buffers.values()),
            client_alone={"confirming and report": concluding},
        )
