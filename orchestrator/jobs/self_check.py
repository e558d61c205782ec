"""Small jobs that use every kernel, for comparing a device with the CPU, and one to time it."""

from dataclasses import replace

from orchestrator.cluster.workload import Workload
from orchestrator.data.demo import synthetic_market
from orchestrator.jobs.bot_workload import BotWorkload
from orchestrator.jobs.market import Market
from orchestrator.jobs.search import SearchJob
from orchestrator.kernels.trading.sizing import SIZING_RULES
from orchestrator.settings.job import SearchSettings
from orchestrator.tradelogs.demo import demo_log
from orchestrator.tradelogs.job import TradeGridJob
from orchestrator.tradelogs.settings import TradeGridSettings
from orchestrator.tradelogs.workload import TradeGridWorkload

EVERY_FIELD = {
    "crossings": True,
    "sides": ["both", "both", "long", "short"],
    "take_profit": ["none", {"min": "0.3%", "max": "4%"}, {"min": "1atr", "max": "12atr"}],
    "stop_loss": ["none", {"min": "0.3%", "max": "4%"}, {"min": "1atr", "max": "12atr"}],
    "trailing": [False, True],
    "max_bars": ["none", {"min": 1, "max": 100}],
    "exit_on_opposite": [False, True],
    "leverage": [1, 2, 5, 20, 125],
    "sizing": list(SIZING_RULES),
    "sizing_rules": [1, 2],
    "max_positions": [1, 1, 1, 2, 5, 100],
}
_TRADE_GRID = {
    "filters": {"Entry Adx14": {"min": [0, 10, 20, 30]}, "Entry Adx28": {"max": [20, 40, 80]}},
    "stages": [{"target": ["0.1%", "0.2%", "0.4%"], "stop": ["-0.4%", "-0.2%", "-0.1%"]}],
    "min_trades": 1,
    "keep": "profitable",
}


def self_check_workload(bars: int = 1000, bots: int = 1024) -> BotWorkload:
    costs = {"funding": "0.01%", "maker_fee": "0.02%", "holdout": "0%", "min_trades": 1}
    settings = SearchSettings.checked({"bots": bots, "space": EVERY_FIELD, **costs})
    return SearchJob(settings, Market(synthetic_market(seed=0, count=bars))).bare_workload


def trade_grid_workload() -> TradeGridWorkload:
    return TradeGridJob(TradeGridSettings.checked(_TRADE_GRID), demo_log(200, 100)).workload


def every_check() -> list[Workload]:
    """The median and the kept rows bring in the rest of the array library's part."""
    bots = replace(self_check_workload(), keep="profitable", with_median=True)
    return [bots, trade_grid_workload()]


def timed_workload() -> BotWorkload:
    """A default search, with more ids than any machine gets through in a few seconds."""
    settings = SearchSettings.checked({"bots": 2**36, "keep": "none"})
    workload = SearchJob(settings, Market(synthetic_market(seed=0, count=4000))).workload
    # It runs for a set time, so a card that it doesn't fill is a slow one, and counts as such.
    return replace(workload, plan=replace(workload.plan, ids_to_fill_gpu=0))
