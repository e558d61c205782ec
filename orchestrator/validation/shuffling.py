"""A market with its bars in random order."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from orchestrator.data.bars import Bars


def shuffle_bars(bars: Bars, seed: Sequence[int]) -> Bars:
    """Each bar keeps its gap, shape and volume. The first bar and the last close stay as they were.

    Times and the file's other columns stay in place: they keep their own persistence, and lose
    whatever they said of the prices.
    """
    order = np.concatenate([[0], 1 + np.random.default_rng(seed).permutation(len(bars) - 1)])
    moves = np.diff(np.log(bars.close), prepend=np.log(bars.close[0]))
    close = bars.close[0] * np.exp(np.cumsum(moves[order]))
    # One factor for all four prices keeps their order, and so every high and low valid.
    scale = close / bars.close[order]
    return replace(
        bars,
        open=bars.open[order] * scale,
        high=bars.high[order] * scale,
        low=bars.low[order] * scale,
        close=bars.close[order] * scale,
        volume=None if bars.volume is None else bars.volume[order],
    )
