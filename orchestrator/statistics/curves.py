"""Long curves, thinned to a few points that keep their shape."""

import numpy as np
from numpy.typing import NDArray

from orchestrator.data.bars import Bars, Floats
from orchestrator.engine.performance import drawdowns, market_growth
from orchestrator.statistics.verdict_json import Curve

_EQUITY_POINTS = 2000
_DRAWDOWN_POINTS = 500


def thin(values: Floats, most: int, lows: Floats | None = None) -> NDArray[np.intp]:
    """At most `most` places: both ends, and the highest and lowest of each stretch between.

    With `lows`, the lowest is sought among those.
    """
    count = len(values)
    if count <= most:
        return np.arange(count)
    size = -(-count // max(1, (most - 2) // 2))
    upper, lower = (
        np.pad(each, (0, -count % size), mode="edge").reshape(-1, size)
        for each in (values, values if lows is None else lows)
    )
    starts = np.arange(len(upper)) * size
    extremes = [starts + lower.argmin(axis=1), starts + upper.argmax(axis=1)]
    return np.unique(np.concatenate([[0, count - 1], *extremes]))


def stretch_starts(count: int, stretches: int) -> NDArray[np.intp]:
    """Of so many stretches of about one length. Too few values are repeated."""
    return np.arange(stretches) * count // stretches


def stretch_means(values: Floats, stretches: int) -> Floats:
    starts = stretch_starts(len(values), stretches)
    sizes = np.maximum(1, np.diff(starts, append=len(values)))
    means: Floats = np.add.reduceat(values, starts) / sizes
    return means


def thinned_curve(bars: Bars, growth: Floats, balance: float) -> Curve:
    drawdown = drawdowns(growth)
    kept = np.union1d(thin(growth, _EQUITY_POINTS), thin(drawdown, _DRAWDOWN_POINTS))
    return Curve(
        time=bars.time[kept].astype("datetime64[ms]").astype(np.int64).tolist(),
        equity=(balance * growth[kept]).tolist(),
        drawdown=drawdown[kept].tolist(),
        buy_and_hold=(balance * market_growth(bars)[kept]).tolist(),
    )
