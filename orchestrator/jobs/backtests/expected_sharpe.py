"""A leader's Sharpe ratio on later bars, forecast from the search window alone."""

import math
from typing import NamedTuple

import numpy as np

from orchestrator.data.bars import Floats
from orchestrator.engine.performance import over_equity
from orchestrator.engine.period_returns import costs_of, period_starts
from orchestrator.engine.replay import Replay
from orchestrator.engine.window import bars_a_year
from orchestrator.statistics.shrinkage import lasting_sharpe

_DIGITS = 3


class Forecaster(NamedTuple):
    period_weights: Floats
    trials: int

    def expected_sharpe(self, replay: Replay) -> float:
        """Of its one curve: what should last of its gain, less all of its costs."""
        window, returns = replay.window, replay.returns
        if returns.min() == returns.max():
            return 0.0
        costs, years = _costs_by_step(replay), len(window) / bars_a_year(window, replay.settings)
        to_ratio = 1 / (float(returns.std(ddof=1)) * math.sqrt(len(window) * years))
        by_period = np.add.reduceat(returns + costs, period_starts(window)) * to_ratio
        lasting = lasting_sharpe(by_period, self.period_weights, years, self.trials)
        return round(lasting - math.fsum(costs) * to_ratio, _DIGITS) + 0.0


def _costs_by_step(replay: Replay) -> Floats:
    """Over the equity, each at its trade's exit."""
    settings, entry = replay.settings, replay.bot.entry
    slips_in, by_market = entry is None or entry.order != "limit", []
    for member, _, positions, *_ in replay.results:
        paid = costs_of(positions, settings.instrument(member.series.bars).slippage.value, slips_in)
        by_market.append(np.bincount(positions["exit_bar"], paid, len(member)).astype(float))
    money = replay.window.total(by_market) / replay.accounts
    return over_equity(money, replay.equity, settings.balance)
