"""Gathering a batch's metrics market by market, on its device, and combining them."""

from typing import Any

import numpy as np

from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.universe import Universe
from orchestrator.engine.window import UniverseWindow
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


def combines_markets(settings: BacktestSettings, universe: Universe | UniverseWindow) -> bool:
    """Whether a bot's metrics are made from those of several accounts."""
    return universe.is_basket and not settings.max_open


def for_one_market(settings: BacktestSettings, window: UniverseWindow) -> BacktestSettings:
    """In a basket, `min_trades` counts all markets' trades together."""
    return settings.model_copy(update={"min_trades": 0}) if window.is_basket else settings


def gathering_bytes(universe: Universe, settings: BacktestSettings) -> int:
    """For each bot."""
    by_market = len(universe.markets) * (4 + 16 * (settings.combine == "median"))
    gathered = MARKET_SUMS.itemsize + METRICS.itemsize + by_market
    return gathered * combines_markets(settings, universe)


class BasketScores:
    """A lone account's metrics need no combining, and pass through untouched."""

    def __init__(
        self, device: Device, bots: int, window: UniverseWindow, settings: BacktestSettings
    ) -> None:
        self._device, self._bots, self._added = device, bots, 0
        self._latest: Any = None
        self._gathered: Gathered | None = None
        markets, rule = len(window.members), COMBINATIONS.index(settings.combine)
        weights = settings.objective_weights
        self._how = Combining(markets, rule, settings.min_trades, settings.balance, weights)
        if combines_markets(settings, window):
            sums = device.empty(bots, MARKET_SUMS)
            device.words(sums)[:] = 0
            returns = device.xp.zeros((bots, markets), np.float32)
            objectives = device.xp.zeros((bots if rule == MEDIAN else 0, markets), np.float64)
            self._gathered = Gathered(sums, returns, objectives)

    @property
    def returns(self) -> Any:
        """[bot, market], for a basket."""
        return None if self._gathered is None else self._gathered.returns

    def add(self, results: Any) -> None:
        """The next market's metrics, from the settings of `for_one_market`."""
        if (gathered := self._gathered) is not None:
            self._device.launch(add_market, self._bots, self._added, results, self._how, gathered)
        self._latest, self._added = results, self._added + 1

    def combined(self) -> Any:
        device, gathered = self._device, self._gathered
        if gathered is None:
            return self._latest
        if self._how.rule == MEDIAN:
            gathered = gathered._replace(objectives=device.xp.sort(gathered.objectives, axis=1))
        results = device.empty(self._bots, METRICS)
        device.launch(combine_markets, self._bots, gathered, self._how, results)
        return results
