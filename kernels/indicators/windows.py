"""Statistics of a rolling window, in constant time a bar and with no memory of bars long gone.

Each index takes a block of `period` bars. A window that ends in the block is a run back from the
block's first bar and a run on from it, so one pass each way serves them all and nothing is ever
subtracted. Values count from that first bar, which lies in every such window: a flat window is
exact, and a high price level costs no digits. A window that holds a NaN gives NaN.

The first `period - 1` bars of `out` are left for the caller to fill.
"""

import math
from typing import Any

from numpy import uint64  # An unsigned index spares Numba's test for counting from the end.

from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.primitives import times

TILE = 256  # bars for each index of `mean_distance`


@shared
def _block(index: int, bars: int, period: int) -> tuple[uint64, int, int]:
    """The row, first bar and end of a block. A row has `bars // period` of them."""
    blocks = bars // period
    row = index // blocks
    first = (index - row * blocks + 1) * period - 1
    return uint64(row), first, first + period if first + period < bars else bars


@Kernel
def mean(index: int, values: Any, period: int, out: Any) -> None:
    row, first, end = _block(index, values.shape[1], period)
    anchor = values[row, first]
    out[row, end - 1] = total = 0.0
    for back in range(1, period):
        total += values[row, uint64(first - back)] - anchor
        at = uint64(first + period - 1 - back)
        if at < uint64(end):
            out[row, at] = total
    total = 0.0
    for bar in range(first, end):
        at = uint64(bar)
        total += values[row, at] - anchor
        out[row, at] = anchor + (out[row, at] + total) / period


@Kernel
def deviation(index: int, values: Any, period: int, out: Any, sums: Any, divisor: int) -> None:
    row, first, end = _block(index, values.shape[1], period)
    anchor = values[row, first]
    sums[row, end - 1] = out[row, end - 1] = total = squares = 0.0
    for back in range(1, period):
        step = values[row, uint64(first - back)] - anchor
        total += step
        squares += times(step, step)
        at = uint64(first + period - 1 - back)
        if at < uint64(end):
            sums[row, at] = total
            out[row, at] = squares
    total = squares = 0.0
    for bar in range(first, end):
        at = uint64(bar)
        step = values[row, at] - anchor
        total += step
        squares += times(step, step)
        whole = sums[row, at] + total
        spread = times(out[row, at] + squares, period) - times(whole, whole)
        out[row, at] = math.sqrt(abs(spread) / times(period, divisor))


@Kernel
def slope(index: int, values: Any, period: int, out: Any, sums: Any) -> None:
    """The least-squares slope against the bar number."""
    row, first, end = _block(index, values.shape[1], period)
    anchor = values[row, first]
    sums[row, end - 1] = out[row, end - 1] = total = weighted = 0.0
    for back in range(1, period):
        step = values[row, uint64(first - back)] - anchor
        total += step
        weighted -= times(step, back)
        at = uint64(first + period - 1 - back)
        if at < uint64(end):
            sums[row, at] = total
            out[row, at] = weighted
    total = weighted = 0.0
    spread = times(period, times(period, period) - 1.0) / 12.0
    for bar in range(first, end):
        at = uint64(bar)
        step = values[row, at] - anchor
        total += step
        weighted += times(step, bar - first)
        middle = bar - first - times(period - 1, 0.5)
        out[row, at] = (out[row, at] + weighted - times(middle, sums[row, at] + total)) / spread


@shared
def _add_powers(sums: Any, step: float) -> tuple[float, float, float, float]:
    square = times(step, step)
    cube, fourth = times(square, step), times(square, square)
    return sums[0] + step, sums[1] + square, sums[2] + cube, sums[3] + fourth


@Kernel
def moments(index: int, values: Any, period: int, out: Any) -> None:
    """`out[k]` gets the central moment of order k + 1; the first, being zero, is scratch."""
    row, first, end = _block(index, values.shape[1], period)
    anchor = values[row, first]
    sums = (0.0, 0.0, 0.0, 0.0)
    for back in range(period):
        sums = _add_powers(sums, values[row, uint64(first - back)] - anchor)
        at = uint64(first + period - 1 - back)
        if at < uint64(end):
            out[0, row, at], out[1, row, at], out[2, row, at], out[3, row, at] = sums
    sums = (0.0, 0.0, 0.0, 0.0)
    share = 1.0 / period
    for bar in range(first, end):
        at = uint64(bar)
        sums = _add_powers(sums, values[row, at] - anchor)
        centre = times(out[0, row, at] + sums[0], share)
        square = times(out[1, row, at] + sums[1], share)
        cube = times(out[2, row, at] + sums[2], share)
        fourth = times(out[3, row, at] + sums[3], share)
        offset = times(centre, centre)
        out[1, row, at] = square - offset
        out[2, row, at] = cube - times(centre, times(3.0, square) - times(2.0, offset))
        inner = times(centre, times(6.0, square) - times(3.0, offset))
        out[3, row, at] = fourth - times(centre, times(4.0, cube) - inner)


@Kernel
def extreme(index: int, values: Any, period: int, out: Any, sign: float) -> None:
    """The highest value, or with a sign of -1 the lowest.

    `taint` is zero until it meets a NaN. Testing for one would cost a branch that can't be guessed.
    """
    row, first, end = _block(index, values.shape[1], period)
    best, taint = -math.inf, 0.0
    for back in range(period):
        value = times(sign, values[row, uint64(first - back)])
        best = value if value > best else best
        taint += value - value
        at = uint64(first + period - 1 - back)
        if at < uint64(end):
            out[row, at] = best + taint
    best, taint = -math.inf, 0.0
    for bar in range(first, end):
        at = uint64(bar)
        value, earlier = times(sign, values[row, at]), out[row, at]
        best = value if value > best else best
        taint += value - value
        out[row, at] = times(sign, best if best > earlier else earlier) + taint


@Kernel
def extreme_age(index: int, values: Any, period: int, out: Any, peaks: Any, sign: float) -> None:
    """Bars since the latest of the highest (or lowest) values, which must all be numbers."""
    row, first, end = _block(index, values.shape[1], period)
    best, place = -math.inf, first
    for back in range(period):
        value = times(sign, values[row, uint64(first - back)])
        place = first - back if value > best else place
        best = value if value > best else best
        at = uint64(first + period - 1 - back)
        if at < uint64(end):
            peaks[row, at] = best
            out[row, at] = first + period - 1 - back - place
    best = -math.inf
    for bar in range(first, end):
        at = uint64(bar)
        value = times(sign, values[row, at])
        place = bar if value >= best else place
        best = value if value > best else best
        earlier = out[row, at]
        out[row, at] = bar - place if best >= peaks[row, at] else earlier


@Kernel
def mean_distance(index: int, values: Any, period: int, out: Any, centres: Any) -> None:
    """The mean absolute deviation. It has no running form, so a tile of bars is vectorised."""
    bars = values.shape[1]
    tiles = (bars - period) // TILE + 1
    row = index // tiles
    first = (index - row * tiles) * TILE + period - 1
    count = TILE if first + TILE < bars else bars - first
    totals, middles = out[row, first:], centres[row, first:]
    for bar in range(count):
        totals[bar] = 0.0
    for back in range(period):
        earlier = values[row, first - back :]
        for bar in range(count):
            totals[bar] += abs(earlier[bar] - middles[bar])
    for bar in range(count):
        totals[bar] /= period


@Kernel
def true_range(index: int, high: Any, low: Any, last_close: Any, out: Any) -> None:
    """Over flat arrays, an index for each bar."""
    close = last_close[index]
    top = close if close > high[index] else high[index]
    bottom = close if close < low[index] else low[index]
    out[index] = top - bottom
