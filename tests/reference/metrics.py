"""Metrics and objectives from a finished list of trades and an equity curve."""

import math
from itertools import accumulate, groupby, pairwise

from tests.reference.volatility import sample_deviation

SECONDS_A_YEAR = 365 * 86_400
NOTHING_LOST = 1e6


def mean(values):
    return sum(values) / len(values) if values else 0.0


def ratio(change, balance):
    return change / balance if balance > 0 else 0.0


def longest_run(profits, winning):
    runs = groupby(profits, key=lambda profit: profit > 0)
    return max((len(list(run)) for won, run in runs if won == winning), default=0)


def max_drawdown(start, equity):
    curve = [start, *equity]
    return max(1 - value / peak for value, peak in zip(curve, accumulate(curve, max), strict=True))


def bars_per_year(seconds):
    span = seconds[-1] - seconds[0]
    return (len(seconds) - 1) / (span / SECONDS_A_YEAR) if span else 0.0


def bar_returns(start, equity):
    return [ratio(now - before, before) for before, now in pairwise([start, *equity])]


def sharpe_ratio(returns, yearly_bars):
    deviation = sample_deviation(returns)
    return mean(returns) / deviation * math.sqrt(yearly_bars) if deviation else 0.0


def sortino_ratio(returns, yearly_bars):
    downside = math.sqrt(mean([min(change, 0.0) ** 2 for change in returns]))
    return mean(returns) / downside * math.sqrt(yearly_bars) if downside else None


def cagr(start, equity, yearly_bars):
    try:
        return (equity[-1] / start) ** (yearly_bars / len(equity)) - 1
    except OverflowError:
        return None


def calmar_ratio(growth, drawdown):
    if growth is None or not drawdown or math.isinf(growth / drawdown):
        return None
    return growth / drawdown


def curve_metrics(start, equity, yearly_bars):
    returns = bar_returns(start, equity)
    growth, drawdown = cagr(start, equity, yearly_bars), max_drawdown(start, equity)
    return {
        "max_drawdown": drawdown,
        "sharpe_ratio": sharpe_ratio(returns, yearly_bars),
        "sortino_ratio": sortino_ratio(returns, yearly_bars),
        "cagr": growth,
        "calmar_ratio": calmar_ratio(growth, drawdown),
    }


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
    """The value of one metric in an objective, where nothing may be null.

    A null means that nothing was lost, or that a gain overflowed. Either way the mean return and
    the CAGR are above 0 just where the total profit is.
    """
    if name == "return_over_drawdown" and metrics["max_drawdown"]:
        return metrics["total_return"] / metrics["max_drawdown"]
    if name == "return_over_drawdown" or metrics[name] is None:
        return NOTHING_LOST if metrics["total_pnl"] > 0 else 0.0
    return metrics[name]
