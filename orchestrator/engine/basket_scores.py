"""Gathering a batch's metrics market by market, on its device, and combining them."""

from typing import Any

import numpy as np

from orchestrator.engine.settings import BacktestSettings
from orchestrator.kernels.device import Device
from orchestrator.kernels.trading.baskets import (
    COMBINATIONS,
    MARKET_SUMS,
    MEDIAN,
    Combining,
    Gathered,
    add_market,
    combine_markets,
)
from orchestrator.kernels.trading.scoring import METRICS


def for_one_market(settings: BacktestSettings) -> BacktestSettings:
    """`min_trades` counts all markets' trades together."""
    return settings.model_copy(update={"min_trades": 0})


def gathering_bytes(markets: int, settings: BacktestSettings) -> int:
    """For each bot."""
    by_market = 4 + 16 * (settings.combine == "median")
    return MARKET_SUMS.itemsize + METRICS.itemsize + markets * by_market


class BasketScores:
    def __init__(self, device: Device, bots: int, markets: int, settings: BacktestSettings) -> None:
        rule, xp = COMBINATIONS.index(settings.combine), device.xp
        self._device, self._bots, self._added = device, bots, 0
        weights = settings.objective_weights
        self._how = Combining(markets, rule, settings.min_trades, settings.balance, weights)
        sums = device.empty(bots, MARKET_SUMS)
        device.words(sums)[:] = 0
        self.returns = xp.zeros((bots, markets), np.float32)
        objectives = xp.zeros((bots if rule == MEDIAN else 0, markets), np.float64)
        self._gathered = Gathered(sums, self.returns, objectives)

    def add(self, results: Any) -> None:
        """The next market's metrics, from the settings of `for_one_market`."""
        self._device.launch(add_market, self._bots, self._added, results, self._how, self._gathered)
        self._added += 1

    def combined(self) -> Any:
        device, gathered = self._device, self._gathered
        if self._how.rule == MEDIAN:
            gathered = gathered._replace(objectives=device.xp.sort(gathered.objectives, axis=1))
        results = device.empty(self._bots, METRICS)
        device.launch(combine_markets, self._bots, gathered, self._how, results)
        return results
