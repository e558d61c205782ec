"""The same market twice in a basket, under whatever names and in whatever unit."""

import numpy as np

from orchestrator.data.arrays import Integers
from orchestrator.data.bars import Bars, Floats

_SAMPLE_BARS = 32
_FEWEST_SHARED_BARS = 10
_SAME_SHAPE = 1e-6  # a copy may have been through float32
_MOST = 0.9


def find_copies(markets: list[Bars]) -> dict[int, int]:
    """For each market that repeats a longer or earlier one, that one's place.

    A few bars of each are looked up in all the others, and only a match is compared in full.
    """
    moving = [np.flatnonzero(bars.close != bars.open) for bars in markets]
    samples = [rows[:: max(len(rows) // _SAMPLE_BARS, 1)] for rows in moving]
    pairs = list(zip(markets, samples, strict=True))
    owners = np.repeat(np.arange(len(markets)), [len(rows) for rows in samples])
    times = np.concatenate([bars.time[rows] for bars, rows in pairs])
    shapes = np.concatenate([_shapes(bars, rows) for bars, rows in pairs])
    order = sorted(range(len(markets)), key=lambda number: -len(markets[number]))
    copies: dict[int, int] = {}
    for rank, number in enumerate(order):
        if number in copies:
            continue
        bars = markets[number]
        rows = np.minimum(np.searchsorted(bars.time, times), len(bars) - 1)
        alike = (bars.time[rows] == times) & _agree(_shapes(bars, rows), shapes)
        for other in np.intersect1d(owners[alike], order[rank + 1 :]).tolist():
            if other not in copies and _is_copy(markets[other], moving[other], bars):
                copies[other] = number
    return dict(sorted(copies.items()))


def _shapes(bars: Bars, rows: Integers) -> Floats:
    prices = np.column_stack([bars.high[rows], bars.low[rows], bars.close[rows]])
    return prices / bars.open[rows, None]


def _agree(shapes: Floats, others: Floats) -> np.ndarray:
    return np.asarray((np.abs(shapes - others) < _SAME_SHAPE).all(axis=1))


def _is_copy(copy: Bars, moving: Integers, original: Bars) -> bool:
    _, own, theirs = np.intersect1d(copy.time[moving], original.time, True, True)
    alike = _agree(_shapes(copy, moving[own]), _shapes(original, theirs))
    return len(alike) >= _FEWEST_SHARED_BARS and bool(alike.mean() >= _MOST)
