"""The metrics of an equity curve that no kernel made: a basket's, a portfolio's, the market's.

They are defined as the kernels' are. `growth` is equity over its start, after each period.
"""

import math
from typing import TypedDict

import numpy as np

from orchestrator.data.arrays import Mask
from orchestrator.data.bars import Bars, Floats


class Performance(TypedDict):
    """Runs of formats 1 and 2 stored only the first three."""

    sharpe_ratio: float
    total_return: float
    max_drawdown: float
    sortino_ratio: float | None  # None without a fall
    cagr: float | None  # None where it overflows
    calmar_ratio: float | None  # None for either reason
    exposure: float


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


def buy_and_hold(bars: Bars, bars_a_year: float) -> Performance:
    return performance(market_growth(bars), np.ones(len(bars), bool), bars_a_year)


def market_growth(bars: Bars) -> Floats:
    """Of money put into the market at the first open, without leverage or costs."""
    growth: Floats = bars.close / bars.open[0]
    return growth


def returns_of(equity: Floats, start: float = 1.0) -> Floats:
    return over_equity(np.diff(equity, prepend=start), equity, start)


def over_equity(money: Floats, equity: Floats, start: float) -> Floats:
    """Each period's money as a share of the equity before it; 0 once nothing is left."""
    before = np.concatenate([[start], equity])[:-1]
    shares: Floats = np.divide(money, before, out=np.zeros(len(money)), where=before > 0)
    return shares


def drawdowns(growth: Floats) -> Floats:
    """Along the last axis. The start counts as a peak."""
    falls: Floats = 1 - growth / np.maximum(np.maximum.accumulate(growth, axis=-1), 1)
    return falls


def sharpe_ratio(returns: Floats, periods_a_year: float = 1.0) -> float:
    """Mean over sample deviation; 0 where nothing moved."""
    if len(returns) < 2 or returns.min() == returns.max():
        return 0.0
    return float(returns.mean() / returns.std(ddof=1)) * math.sqrt(periods_a_year)


def sortino_ratio(returns: Floats, periods_a_year: float) -> float | None:
    """Periods without a fall count 0 in the downside deviation."""
    downside = math.sqrt(np.mean(np.minimum(returns, 0.0) ** 2))
    return float(returns.mean()) / downside * math.sqrt(periods_a_year) if downside else None


def cagr(growth: Floats, periods_a_year: float) -> float | None:
    try:
        return math.pow(max(growth[-1], 0.0), periods_a_year / len(growth)) - 1
    except OverflowError:
        return None
