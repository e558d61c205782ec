"""A small job that uses every bot field, for comparing a device with the CPU."""

from orchestrator.data.demo import synthetic_market
from orchestrator.engine.market import Market
from orchestrator.jobs.backtests.workload import BotWorkload
from orchestrator.jobs.settings import SearchSettings
from orchestrator.kernels.trading.sizing import SIZING_RULES
from orchestrator.searches.job import SearchJob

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


def self_check_workload(bars: int = 1000, bots: int = 1024) -> BotWorkload:
    costs = {"funding": "0.01%", "maker_fee": "0.02%", "holdout": "0%", "min_trades": 1}
    settings = SearchSettings.checked({"bots": bots, "space": EVERY_FIELD, **costs})
    return SearchJob(settings, Market(synthetic_market(seed=0, count=bars))).bare_workload
