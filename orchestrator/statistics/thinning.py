"""A curve as `validation.json` and `portfolio.json` store it."""

import numpy as np

from orchestrator.data.bars import Bars, Floats
from orchestrator.reports.curves import thin
from orchestrator.statistics.curves import drawdowns, market_growth
from orchestrator.statistics.verdict_json import Curve

_EQUITY_POINTS = 2000
_DRAWDOWN_POINTS = 500


def thinned_curve(bars: Bars, growth: Floats, balance: float) -> Curve:
    falls = drawdowns(growth)
    kept = np.union1d(thin(growth, _EQUITY_POINTS), thin(falls, _DRAWDOWN_POINTS))
    return Curve(
        time=bars.time[kept].astype("datetime64[ms]").astype(np.int64).tolist(),
        equity=(balance * growth[kept]).tolist(),
        drawdown=falls[kept].tolist(),
        buy_and_hold=(balance * market_growth(bars)[kept]).tolist(),
    )
