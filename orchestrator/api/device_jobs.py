"""What `orchestrator devices` runs: small jobs that use every kernel, and one to time."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from orchestrator.cluster.workload import Workload
from orchestrator.data.demo import synthetic_market
from orchestrator.engine.backtester import BaseBacktester
from orchestrator.engine.market import Market
from orchestrator.engine.universe import Universe
from orchestrator.grids.job import GridJob
from orchestrator.grids.settings import GridSettings
from orchestrator.jobs.backtests.workload import BotWorkload
from orchestrator.kernels.device import CPU, Device
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.sizing import SIZING_RULES
from orchestrator.searches.breeder import Breeder, SpaceSource
from orchestrator.searches.job import SearchJob
from orchestrator.searches.settings import SearchSettings
from orchestrator.tradelogs.demo import demo_log
from orchestrator.tradelogs.job import TradeGridJob
from orchestrator.tradelogs.settings import TradeGridSettings

_PARENTS = 16
_STORING = {"min_trades": 1, "keep": "profitable"}
_TEMPLATE = {
    "parameters": {"level": [20, 25, 30, 40, 50]},
    "bot": {"rules": [{"long": "rsi_14 < {level}"}], "take_profit": ["0.2%", "0.5%", "2%"]},
}
_TRADE_GRID = {
    "filters": {"Entry Adx14": {"min": [0, 10, 20, 30]}, "Entry Adx28": {"max": [20, 40, 80]}},
    "stages": [{"target": ["0.1%", "0.2%", "0.4%"], "stop": ["-0.4%", "-0.2%", "-0.1%"]}],
}
_DISTANCES = ["none", {"min": "0.3%", "max": "4%"}, {"min": "1atr", "max": "12atr"}]
_CHANNEL = {"long": "highest(high, 10)", "short": "lowest(low, 10)"}
_PULLBACK = {"long": "close - 0.3 * atr_14", "short": "close + 0.3 * atr_14"}
EVERY_FIELD = {
    "crossings": True,
    "sides": ["both", "both", "long", "short"],
    "take_profit": [*_DISTANCES, "3atr_20", _CHANNEL],
    "stop_loss": [*_DISTANCES, "150points", {"long": _CHANNEL["short"], "short": _CHANNEL["long"]}],
    "trailing": [False, True],
    "max_bars": ["none", {"min": 1, "max": 100}],
    "exit_on_opposite": [False, True],
    "leverage": [1, 2, 5, 20, 125],
    "sizing": list(SIZING_RULES),
    "sizing_rules": [1, 2],
    "max_positions": [1, 1, 1, 2, 5, 100],
    "filters": ["none", ["hour < 18", {"long": "close > sma_50", "short": "close < sma_50"}]],
    "exit_rules": ["none", {"long": "rsi_14 > 60", "short": "rsi_14 < 40"}],
    "entry": ["none", {"order": "stop"} | _CHANNEL, {"order": "limit"} | _PULLBACK],
    "priority": ["none", "-rsi_2"],
    "break_even": ["none", "0.3%", "1atr"],
    "cooldown": [0, 1, 10],
    "max_entries_a_day": ["none", 1, 3],
    "timezone": "America/New_York",
}


@dataclass(frozen=True)
class _SecondGeneration(SpaceSource):
    """A self-check has no stage, and so no parents but these."""

    def prepare(self, device: Device) -> Breeder:
        return _Children(self, device)


class _Children(Breeder):
    def __init__(self, source: SpaceSource, device: Device) -> None:
        super().__init__(source, device)
        self._parents = Breeder(source, CPU).genomes(np.arange(_PARENTS, dtype=np.int64), None)

    def make(self, backtester: BaseBacktester, first: int, count: int, inputs: Array | None) -> Any:
        return super().make(backtester, first, count, self._parents)


def checked_workloads() -> dict[str, Workload]:
    search = replace(self_check_workload(), keep="profitable")
    source = cast(SpaceSource, search.source)
    children = _SecondGeneration(source.space, source.seed, source.evolution)
    grid = GridJob(GridSettings.checked(_TEMPLATE | _STORING), _synthetic(1000))
    trades = TradeGridJob(TradeGridSettings.checked(_TRADE_GRID | _STORING), demo_log(200, 100))
    return {
        "search": search,
        "evolution": replace(search, source=children, with_median=True),
        "template grid": grid.workload,
        "trade grid": trades.workload,
    }


def timed_workload() -> BotWorkload:
    """A default search, with more ids than any machine gets through in a few seconds."""
    settings = SearchSettings.checked({"bots": 2**36, "keep": "none"})
    workload = SearchJob(settings, _synthetic(4000)).workload
    # It runs for a set time, so a card that it doesn't fill is a slow one, and counts as such.
    return replace(workload, plan=replace(workload.plan, ids_to_fill_gpu=0))


def self_check_workload(bars: int = 1000, bots: int = 1024) -> BotWorkload:
    costs = {"funding": "0.01%", "maker_fee": "0.02%", "holdout": "0%", "min_trades": 1}
    settings = SearchSettings.checked({"bots": bots, "space": EVERY_FIELD, **costs})
    return SearchJob(settings, _synthetic(bars)).bare_workload


def _synthetic(bars: int) -> Universe:
    return Universe.of(Market(synthetic_market(seed=0, count=bars)))
