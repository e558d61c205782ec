"""The spread that prices reveal by bouncing between a bid and an ask.

Roll's estimate is from how much of each move the next one takes back, so it takes any reversal for
a spread. A bounce is gone with the next print, while a real reversal takes the bar to unfold. So
only the part of the next move counts that shifts the bar's whole range. With one price a row, that
is Roll's estimate.
"""

import math

import numpy as np

from orchestrator.data.bars import Floats

TRUSTED_SCORE = 5.0  # standard errors; docs/benchmarks.md has those of real markets
_FEWEST_BARS, _MOST_BARS = 30, 200_000


def revealed_spread(high: Floats, low: Floats, close: Floats, tested: slice) -> float:
    """In the tested bars, as a share of the price; 0 unless all the bars leave no doubt of one."""
    if estimate_spread(high, low, close)[1] < TRUSTED_SCORE:
        return 0.0
    return estimate_spread(high[tested], low[tested], close[tested])[0]


def estimate_spread(high: Floats, low: Floats, close: Floats) -> tuple[float, float]:
    """The spread, and how many standard errors its square lies above 0."""
    if len(close) < _FEWEST_BARS:
        return 0.0, 0.0
    bars = np.arange(2, len(close), 1 + len(close) // _MOST_BARS)
    move = np.log(close[bars - 1] / close[bars - 2])
    shift = np.log(high[bars] / close[bars - 1]) + np.log(low[bars] / close[bars])
    squares = -4 * (move - move.mean()) * (shift - shift.mean())
    square, error = float(squares.mean()), float(squares.std()) / math.sqrt(len(bars))
    return math.sqrt(max(square, 0.0)), square / error if error else 0.0
