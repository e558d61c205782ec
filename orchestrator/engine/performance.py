"""From fills to curves, and from curves to metrics: of a bot, a basket, a portfolio or the market.

Metrics are defined as the kernels' are. `growth` is equity over its start, after each period, and
`positions` are one market's POSITION records, in the order in which they closed.
"""

import math
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from orchestrator.data.arrays import Mask
from orchestrator.data.bars import Bars, Floats
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.structures import AT_OPEN


class Performance(TypedDict):
    """Runs of formats 1 and 2 stored only the first three."""

    sharpe_ratio: float
    total_return: float
    max_drawdown: float
    sortino_ratio: float | None  # None without a negative return
    cagr: float | None  # None where it overflows
    calmar_ratio: float | None  # None for either reason
    exposure: float


class CurveMetrics(Performance):
    total_pnl: float
    final_balance: float
    worst_cycle_return: float
    profitable_cycles: int


class TradeStatistics(TypedDict):
    win_rate: float
    avg_win: float
    avg_loss: float
    profit_factor: float | None  # None without a loss
    total_trades: int
    winning_trades: int
    losing_trades: int
    max_consecutive_wins: int
    max_consecutive_losses: int


def closed_balance(positions: Array, bars: int, start: float) -> Floats:
    """After each bar."""
    edges = np.concatenate(([0], positions["exit_bar"], [bars]))
    return np.concatenate(([start], positions["balance"])).repeat(edges[1:] - edges[:-1])


def with_open_profit(balance: Floats, positions: Array, close: Floats) -> Floats:
    equity = balance.copy()
    fields = ("entry_bar", "exit_bar", "side", "quantity", "entry_price")
    columns = (positions[name].tolist() for name in fields)
    for first, stop, side, quantity, entry in zip(*columns, strict=True):
        equity[first:stop] += side * quantity * (close[first:stop] - entry)
    return equity


def open_positions(positions: Array, bars: int) -> Floats:
    """How many each bar ends with."""
    return held_total(np.ones(len(positions)), positions["entry_bar"], positions["exit_bar"], bars)


def units_held(positions: Array, bars: int) -> Floats:
    """During each bar; negative for shorts."""
    gone_at = positions["exit_bar"] + (positions["phase"] != AT_OPEN)
    units = positions["side"] * positions["quantity"]
    return held_total(units, positions["entry_bar"], gone_at, bars)


def held_total(amounts: Floats, starts: Array, stops: Array, periods: int) -> Floats:
    """In each period, the sum of the amounts that have started and not yet stopped."""
    changes = np.zeros(periods + 1)
    np.add.at(changes, starts, amounts)
    np.add.at(changes, stops, -amounts)
    return np.cumsum(changes, out=changes)[:-1]


def performance(growth: Floats, is_exposed: Mask, periods_a_year: float) -> Performance:
    """`is_exposed` says which periods end with a position open."""
    returns, drawdown = returns_of(growth), float(drawdowns(growth).max())
    yearly = cagr(growth, periods_a_year)
    calmar = yearly / drawdown if yearly is not None and drawdown else math.inf
    return Performance(
        sharpe_ratio=sharpe_ratio(returns, periods_a_year),
        total_return=float(growth[-1] - 1),
        max_drawdown=drawdown,
        sortino_ratio=sortino_ratio(returns, periods_a_year),
        cagr=yearly,
        calmar_ratio=calmar if math.isfinite(calmar) else None,
        exposure=float(is_exposed.mean()),
    )


def curve_metrics(
    equity: Floats, is_exposed: Mask, balance: float, cycles: int, steps_a_year: float
) -> CurveMetrics:
    """`balance` is the equity before the first step. No position is open after the last."""
    by_cycle = cycle_returns(equity, balance, cycles)
    return {
        **performance(equity / balance, is_exposed, steps_a_year),
        "total_pnl": float(equity[-1] - balance),
        "final_balance": float(equity[-1]),
        "worst_cycle_return": float(by_cycle.min()),
        "profitable_cycles": int(np.sum(by_cycle > 0)),
    }


def cycle_returns(equity: Floats, balance: float, cycles: int) -> Floats:
    return returns_of(equity[np.arange(1, cycles + 1) * len(equity) // cycles - 1], balance)


def trade_metrics(pnl: Floats) -> TradeStatistics:
    """`pnl` is in the order in which the trades closed."""
    is_win = pnl > 0
    wins, losses = pnl[is_win], pnl[~is_win]
    return {
        "win_rate": len(wins) / max(1, len(pnl)),
        "avg_win": float(wins.sum()) / max(1, len(wins)),
        "avg_loss": float(losses.sum()) / max(1, len(losses)),
        "profit_factor": float(wins.sum() / -losses.sum()) if losses.sum() else None,
        "total_trades": len(pnl),
        "winning_trades": len(wins),
        "losing_trades": len(losses),
        "max_consecutive_wins": _longest_streak(is_win),
        "max_consecutive_losses": _longest_streak(~is_win),
    }


def _longest_streak(holds: Mask) -> int:
    return int(np.diff(np.flatnonzero(~holds), prepend=-1, append=len(holds)).max()) - 1


def buy_and_hold(bars: Bars, bars_a_year: float) -> Performance:
    return performance(market_growth(bars), np.ones(len(bars), bool), bars_a_year)


def market_growth(bars: Bars) -> Floats:
    """Of money put into the market at the first open, without leverage or costs."""
    growth: Floats = bars.close / bars.open[0]
    return growth


def continued(curves: Sequence[Floats]) -> list[Floats]:
    """Each goes on from where the one before it ended."""
    starts = np.cumprod([1.0, *(curve[-1] for curve in curves[:-1])])
    return [start * curve for start, curve in zip(starts, curves, strict=True)]


def returns_of(equity: Floats, start: float = 1.0) -> Floats:
    return over_equity(np.diff(equity, prepend=start), equity, start)


def over_equity(money: Floats, equity: Floats, start: float) -> Floats:
    """Each period's money as a share of the equity before it; 0 once nothing is left."""
    before = np.concatenate([[start], equity])[:-1]
    shares: Floats = np.divide(money, before, out=np.zeros(len(money)), where=before > 0)
    return shares


def drawdowns(growth: Floats) -> Floats:
    """Along the last axis. The start counts as a peak."""
    depths: Floats = 1 - growth / np.maximum(np.maximum.accumulate(growth, axis=-1), 1)
    return depths


def sharpe_ratio(returns: Floats, periods_a_year: float = 1.0) -> float:
    """Mean over sample deviation; 0 where nothing moved."""
    if len(returns) < 2 or returns.min() == returns.max():
        return 0.0
    return float(returns.mean() / returns.std(ddof=1)) * math.sqrt(periods_a_year)


def sortino_ratio(returns: Floats, periods_a_year: float) -> float | None:
    """Periods without a loss count 0 in the downside deviation."""
    downside = math.sqrt(np.mean(np.minimum(returns, 0.0) ** 2))
    return float(returns.mean()) / downside * math.sqrt(periods_a_year) if downside else None


def cagr(growth: Floats, periods_a_year: float) -> float | None:
    try:
        return math.pow(max(growth[-1], 0.0), periods_a_year / len(growth)) - 1
    except OverflowError:
        return None
