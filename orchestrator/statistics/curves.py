"""Figures of a curve of returns, and of holding the market."""

import numpy as np
from numpy.typing import NDArray

from orchestrator.data.bars import Bars, Floats
from orchestrator.statistics.sharpe import sharpe_ratio
from orchestrator.statistics.verdict_json import Curve, Performance

_EQUITY_POINTS = 2000
_DRAWDOWN_POINTS = 500


def drawdowns(growth: Floats) -> Floats:
    """Along the last axis. `growth` is equity over its start, and the start counts as a peak."""
    falls: Floats = 1 - growth / np.maximum(np.maximum.accumulate(growth, axis=-1), 1)
    return falls


def performance(growth: Floats, returns: Floats, periods_a_year: float) -> Performance:
    return Performance(
        sharpe_ratio=sharpe_ratio(returns, periods_a_year),
        total_return=float(growth[-1] - 1),
        max_drawdown=float(drawdowns(growth).max()),
    )


def market_growth(bars: Bars) -> Floats:
    """Of money put into the market at the first open, without leverage or costs."""
    growth: Floats = bars.close / bars.open[0]
    return growth


def returns_of(growth: Floats) -> Floats:
    """Each period's change over the value before it; 0 once nothing is left."""
    before = np.concatenate([[1.0], growth])[:-1]
    returns: Floats = np.divide(growth - before, before, np.zeros(len(growth)), where=before > 0)
    return returns


def buy_and_hold(bars: Bars, bars_a_year: float) -> Performance:
    growth = market_growth(bars)
    return performance(growth, returns_of(growth), bars_a_year)


def thin(values: Floats, most: int) -> NDArray[np.intp]:
    """At most `most` places: both ends, and the highest and lowest of each stretch between."""
    count = len(values)
    if count <= most:
        return np.arange(count)
    size = -(-count // max(1, (most - 2) // 2))
    stretches = np.pad(values, (0, -count % size), mode="edge").reshape(-1, size)
    starts = np.arange(len(stretches)) * size
    extremes = [starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)]
    return np.unique(np.concatenate([[0, count - 1], *extremes]))


def thinned_curve(bars: Bars, growth: Floats, balance: float) -> Curve:
    falls = drawdowns(growth)
    kept = np.union1d(thin(growth, _EQUITY_POINTS), thin(falls, _DRAWDOWN_POINTS))
    return Curve(
        time=bars.time[kept].astype("datetime64[ms]").astype(np.int64).tolist(),
        equity=(balance * growth[kept]).tolist(),
        drawdown=falls[kept].tolist(),
        buy_and_hold=(balance * market_growth(bars)[kept]).tolist(),
    )
