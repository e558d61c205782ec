"""The replay of a bot that trades a basket from one account, with a cap on its open positions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from orchestrator.data.arrays import Integers
from orchestrator.data.bars import Floats
from orchestrator.engine.metrics import MarketMetrics, Metrics
from orchestrator.engine.performance import cycle_returns, trade_metrics, with_open_profit
from orchestrator.engine.replay import MarketResult, Replay
from orchestrator.engine.window import Window
from orchestrator.kernels.records import Array


@dataclass(frozen=True, eq=False, repr=False)
class SharedAccountReplay(Replay):
    """Each of `markets` has that market's trades, and the metrics that they give by themselves."""

    account_balance: Floats

    @property
    def max_open(self) -> int:
        return cast(int, self.settings.max_open)

    @cached_property
    def balance(self) -> Floats:
        return self.account_balance

    @cached_property
    def equity(self) -> Floats:
        equity = self.balance.copy()
        for member, _, positions, *_ in self.results:
            profit = with_open_profit(np.zeros(len(member)), positions, member.bars.close)
            equity += self.window.held(member, profit, 0.0)
        return equity

    @property
    def cycle_returns(self) -> Floats:
        return cycle_returns(self.equity, self.settings.balance, self.window.cycles)

    @cached_property
    def account(self) -> Metrics:
        return self.metrics

    @property
    def by_market(self) -> dict[str, MarketMetrics]:
        return {
            symbol: {"metrics": each.metrics, "share": each.metrics["total_return"]}
            for symbol, each in zip(self.window.symbols, self.results, strict=True)
        }

    @property
    def accounts(self) -> int:
        return 1

    @property
    def account_text(self) -> str:
        return f"All markets share one account, with at most {self.max_open:,} open at once."

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"max_open": self.max_open, "crowded_out": self.crowded_out}


def market_result(
    window: Window, positions: Array, crowded_out: Integers, balance: float
) -> MarketResult:
    """With the metrics that need no curve, since the market has no account of its own."""
    pnl = positions["pnl"]
    positions["balance"] = np.maximum(balance + np.cumsum(pnl), 0.0)
    profit = float(pnl.sum())
    metrics = {"total_return": profit / balance, "total_pnl": profit, **trade_metrics(pnl)}
    return MarketResult(window, cast(Metrics, metrics), positions, np.empty(0), crowded_out)
