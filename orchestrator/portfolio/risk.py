"""Historical value at risk and expected shortfall."""

import math

import numpy as np

from orchestrator.data.bars import Bars, Floats
from orchestrator.portfolio.portfolio_json import Risk


def tail_risk(returns: Floats, confidence: float) -> Risk:
    """The least loss in the worst `1 - confidence` of the periods, and the mean loss there."""
    tail = round(len(returns) * (1 - confidence), 9)  # periods, the last of them perhaps in part
    if tail < 1:
        return Risk(periods=len(returns), value_at_risk=None, expected_shortfall=None)
    losses = 0.0 - np.sort(returns)[: math.ceil(tail)]
    shares = np.minimum(1, tail - np.arange(len(losses)))
    return Risk(
        periods=len(returns),
        value_at_risk=float(losses[-1]),
        expected_shortfall=float(np.average(losses, weights=shares)),
    )


def at_day_ends(bars: Bars, growth: Floats) -> Floats:
    """The last value of each day; nothing where a bar is longer than a day."""
    if bars.interval_seconds > 86_400:
        return np.empty(0)
    days = bars.dates
    last: Floats = growth[np.append(days[1:] != days[:-1], True)]
    return last
