"""One market's part in a basket's replay, to be shown by itself."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from orchestrator.data.bars import Floats
from orchestrator.engine import performance
from orchestrator.engine.metrics import Metrics
from orchestrator.engine.replay import Replay
from orchestrator.kernels.trading.structures import LIQUIDATION


class MarketInAccount(Replay):
    """The trades that one account made on this market, and the curve that they alone give."""

    @property
    def account_text(self) -> str:
        return (
            "These are this market's trades within the basket's one account, where "
            f"{self.crowded_out:,} of its signals found no place. The curve is the starting "
            "balance plus their profit."
        )

    @property
    def cycle_returns(self) -> Floats:
        return performance.cycle_returns(self.equity, self.settings.balance, self.window.cycles)


def replays_by_market(replay: Replay) -> Iterator[Replay]:
    """In the order of the window's symbols."""
    for each in replay.each_market():
        yield _in_account(each, replay.metrics) if replay.settings.max_open else each


def _in_account(market: Replay, whole: Metrics) -> Replay:
    positions, settings = market.positions.copy(), market.settings
    positions["balance"] = settings.balance + np.cumsum(positions["pnl"])
    liquidations = int(np.sum(positions["reason"] == LIQUIDATION))
    unmeasured: Metrics = {**whole, "fitness_score": None, "liquidations": liquidations}
    results = (market.results[0]._replace(positions=positions),)
    part = MarketInAccount(market.bot, market.window, settings, unmeasured, results)
    return replace(part, metrics=part.measured())
