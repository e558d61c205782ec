"""The steps that prices move in, which a backtest can mistake for an edge.

Rounding alone looks like a market that snaps back.
"""

import numpy as np

from orchestrator.data.bars import Floats

_PART = 1000  # prices; an exchange may add a digit at any time
_MOST_PARTS = 16
_ON_THE_STEP = 0.8  # of the gaps between the prices seen


def costly_ticks(prices: Floats, costs: float) -> Floats:
    """Each row's tick as a share of its last price; all 0 unless their mean is above the costs."""
    shares: Floats = np.nan_to_num(ticks_of(prices) / prices[:, -1])
    return shares if shares.mean() > costs else np.zeros(len(shares))


def ticks_of(prices: Floats) -> Floats:
    """For each row of prices, the step in force around it; 0 where they show none."""
    parts = np.array_split(prices, min(_MOST_PARTS, 1 + prices.size // _PART))
    return np.repeat([_tick(part) for part in parts], [len(part) for part in parts])


def _tick(prices: Floats) -> float:
    gaps = np.diff(np.unique(prices[~np.isnan(prices)]))
    if not len(gaps):
        return 0.0
    sizes = np.round(100 * np.log(gaps))  # To 1%, since prices may have been through float32.
    kinds, counts = np.unique(sizes, return_counts=True)
    tick = float(np.median(gaps[sizes == kinds[counts.argmax()]]))
    steps = gaps / tick
    is_whole = np.abs(steps - np.maximum(np.round(steps), 1)) < 0.02
    return tick if is_whole.mean() >= _ON_THE_STEP else 0.0
