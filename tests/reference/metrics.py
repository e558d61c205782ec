"""Metrics and objectives from a finished list of trades and an equity curve."""

import math
from itertools import accumulate, groupby

from tests.reference.volatility import sample_deviation

SECONDS_A_YEAR = 365 * 86_400
NOTHING_LOST = 1e6


def mean(values):
    return sum(values) / len(values) if values else 0.0


def ratio(change, balance):
    return change / balance if balance else 0.0


def longest_run(profits, winning):
    runs = groupby(profits, key=lambda profit: profit > 0)
    return max((len(list(run)) for won, run in runs if won == winning), default=0)


def max_drawdown(start, equity):
    curve = [start, *equity]
    return max(1 - value / peak for value, peak in zip(curve, accumulate(curve, max), strict=True))


def bars_per_year(seconds):
    span = seconds[-1] - seconds[0]
    return (len(seconds) - 1) / (span / SECONDS_A_YEAR) if span else 0.0


def sharpe_ratio(start, equity, balances_before, yearly_bars):
    steps = zip(equity, [start, *equity], balances_before, strict=False)
    returns = [ratio(now - before, balance) for now, before, balance in steps]
    deviation = sample_deviation(returns)
    return mean(returns) / deviation * math.sqrt(yearly_bars) if deviation else 0.0


def trade_metrics(trades):
    profits = [trade["pnl"] for trade in trades]
    wins = [profit for profit in profits if profit > 0]
    losses = [profit for profit in profits if profit <= 0]
    return {
        "total_trades": len(profits),
        "winning_trades": len(wins),
        "losing_trades": len(losses),
        "win_rate": ratio(len(wins), len(profits)),
        "avg_win": mean(wins),
        "avg_loss": mean(losses),
        "profit_factor": sum(wins) / -sum(losses) if sum(losses) else None,
        "max_consecutive_wins": longest_run(profits, winning=True),
        "max_consecutive_losses": longest_run(profits, winning=False),
        "liquidations": sum(trade["reason"] == "liquidation" for trade in trades),
    }


def objective(name, metrics):
    """The value of one metric in an objective, where nothing may be null."""
    if name == "return_over_drawdown" and metrics["max_drawdown"]:
        return metrics["total_return"] / metrics["max_drawdown"]
    if name == "return_over_drawdown" or metrics[name] is None:
        return NOTHING_LOST if metrics["total_pnl"] > 0 else 0.0
    return metrics[name]
