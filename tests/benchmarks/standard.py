"""The standard workload: default bots on 10,000 bars of Bitcoin, with no holdout."""

import os
import statistics
import time
from functools import cached_property
from pathlib import Path

import numpy as np

from orchestrator.bots.encoding import encode_bots
from orchestrator.bots.space import SearchSpace
from orchestrator.bots.space_settings import SpaceSettings
from orchestrator.data.demo import demo_market
from orchestrator.data.read.reader import read_bars
from orchestrator.engine.backtester import Backtester
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import Window
from orchestrator.features.series import Series
from orchestrator.kernels.device import CPU
from orchestrator.searches.breeder import SpaceSource
from orchestrator.searches.job import SearchJob
from orchestrator.searches.settings import EvolutionSettings, SearchSettings
from tests.markets import universe_of

STANDARD_BARS = 10_000
STANDARD_BOTS = 10_000_000
# The leverage and sizes that were the default before generator 3.
STAKES = {"leverage": [1, 2, 3], "size": {"from": "5%", "to": "50%", "step": "5%"}}
# Choices of a search space, each of which every bot gets.
EXTENDED = {
    "filters": [{"long": f"close > sma_{n}", "short": f"close < sma_{n}"} for n in (50, 200)]
    + ["hour >= 6 and hour < 22", "atr_14 > 0.7 * atr_100"],
    "exit_rules": [{"long": f"rsi_14 > {n}", "short": f"rsi_14 < {100 - n}"} for n in (60, 70)],
    "entry": [
        {"order": "stop", "long": "high", "short": "low"},
        {"order": "limit", "long": "close - 0.25 * atr_14", "short": "close + 0.25 * atr_14"},
    ],
    "stop_loss": [
        {"long": f"lowest(low, {n}) - atr_14", "short": f"highest(high, {n}) + atr_14"}
        for n in (10, 40)
    ],
    "break_even": ["2atr", "4atr"],
    "cooldown": [2, 8],
}


class Workload:
    """A search's first bots, too few to share caches, and the direct sweep that scores them."""

    def __init__(self, series, space=None, settings=None, seed=0):
        self.bars = series.bars
        self.settings = BacktestSettings.checked(settings or {})
        self.space, _ = SearchSpace.resolve(SpaceSettings.checked(space or {}), series)
        self.window = Window.searched(series, self.settings)
        needs = (self.space.conditions, self.space.needs)
        self.backtester = Backtester(self.window, self.settings, *needs)
        self._breeder = SpaceSource(self.space, seed, EvolutionSettings()).prepare(CPU)

    def records(self, count, first=0):
        return self._breeder.make(self.backtester, first, count, None)

    def bots(self, count):
        return list(map(self.space.bot, self._breeder.genomes(np.arange(count), None)))

    def encode(self, bots):
        return encode_bots(bots, self.space.conditions)

    @cached_property
    def holds(self):
        """[row of the signal table, bar]: a byte for whether that condition holds."""
        rows = [condition.holds(self.window.series) for condition in self.space.conditions]
        return np.array([np.zeros(len(self.bars), bool), *rows]).view(np.uint8)

    def sweep_seconds(self, records, repeats=5):
        """Seconds a bot. Other bots run in between, or the processor would learn these by heart."""
        others, times = self.records(2 * 10**7 // len(self.bars), first=10**9), []
        for _ in range(repeats):
            self.backtester.run(others, caches="never")
            times.append(timed(self.backtester.run, records, None, "never")[0])
        return statistics.median(times) / len(records)


def search_job(bars, **settings):
    """As `submit` would make it of these bars, which keeps the profitable rows."""
    defaults = {"bots": STANDARD_BOTS, "holdout": "0%", "keep": "profitable"}
    return SearchJob(SearchSettings.checked(defaults | settings), universe_of(bars))


def stretches(count, length, total=STANDARD_BOTS):
    """The first ids of aligned stretches that are spread evenly over a search."""
    return [total * (2 * index + 1) // (2 * count) // length * length for index in range(count)]


def timed(function, *arguments):
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def real_file(name):
    """A file of 2023's Bitcoin bars, or None where ORCHESTRATOR_TEST_DATA is not set."""
    folder = os.environ.get("ORCHESTRATOR_TEST_DATA")
    return Path(folder, "series", "crypto_2023", name) if folder else None


def standard_bars():
    path = real_file("BTC_USDT-15m.feather")
    return read_bars(path)[-STANDARD_BARS:] if path else demo_market()


def standard_workload():
    return Workload(Series(standard_bars()))


def describe(bars):
    note = " (synthetic, as ORCHESTRATOR_TEST_DATA is not set)" if bars.synthetic else ""
    return f"{len(bars):,} bars of {bars.symbol}{note}"


def keep_to_one_core():
    """So that no library gains from threads. Only Linux can promise it."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    else:
        print("This system cannot hold a process to one core: peers may use several.")
