"""Finding the first bar that reaches a level, without looking at every bar.

Prices here are signed: multiplied by the side, so that up is good for longs and shorts alike.
"""

import numpy as np

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times, trailing_zeros
from orchestrator.kernels.records import Array, at
from orchestrator.kernels.trading.structures import BLOCK, Bar, ExitSearch, MarketArrays
from orchestrator.kernels.trading.vectors import choose, reaching

_PAST_THE_BLOCK = np.uint64(1 << BLOCK)


@shared
def signed_range(bar: Bar | ExitSearch, side: float) -> tuple[float, float]:
    """The bar's worst and best price."""
    high, low = times(side, bar.high), times(side, bar.low)
    return min(high, low), max(high, low)


@shared
def bound_levels(short: bool, loss_level: float, profit_level: float) -> tuple[float, float]:
    """What the two rows of bounds must reach: the high, and minus the low."""
    return choose(short, -loss_level, profit_level), choose(short, profit_level, -loss_level)


@shared
def _scan(bounds: Array, first: int, alignment: int, above: float, below: float) -> int:
    """The first of `bounds` from `first` on that reaches a level, or else the first one unread."""
    start = first & -alignment
    hits = reaching(bounds, start, np.float32(above), np.float32(below))
    return first + trailing_zeros((hits | _PAST_THE_BLOCK) >> np.uint64(first - start))


@shared
def skip_blocks(market: MarketArrays, first: int, above: float, below: float) -> int:
    """From `first`, pass over up to 16 blocks that surely reach neither level."""
    block = (first >> 4) + 1
    here = _scan(market.bar_bounds, first, BLOCK, above, below)
    later = _scan(market.block_bounds, block, 4, above, below)
    # Both scans always run: that is cheaper than guessing which of them is needed.
    return int(choose(here < block << 4, here, later << 4))


@shared
def skip_bars(market: MarketArrays, first: int, above: float, below: float) -> int:
    """Likewise for the bars of one block."""
    return _scan(market.bar_bounds, first, BLOCK, above, below)


@shared
def first_touch(
    market: MarketArrays, short: int, first: int, last: int, loss_level: float, profit_level: float
) -> int:
    """The first bar of `first..last` that reaches either level, or `last + 1`."""
    side = 1.0 - 2 * short
    above, below = bound_levels(short != 0, loss_level, profit_level)
    while first <= last:
        if first & (BLOCK - 1) == 0:
            first = _first_block(market, first >> 4, last >> 4, above, below) << 4
        next_block, first = (first | (BLOCK - 1)) + 1, skip_bars(market, first, above, below)
        if first < min(next_block, last + 1):
            if touches(at(market.bars, first), side, loss_level, profit_level):
                return first
            first += 1
    return last + 1


@shared
def _first_block(market: MarketArrays, first: int, last: int, above: float, below: float) -> int:
    """The first block from `first` on that may reach a level. Past `last`, any will do."""
    unread = first
    while first == unread and first <= last:
        unread, first = (first & -4) + BLOCK, _scan(market.block_bounds, first, 4, above, below)
    return first


@shared
def touches(bar: Bar, side: float, loss_level: float, profit_level: float) -> bool:
    worst, best = signed_range(bar, side)
    # One test, where `or` would make the processor guess which level it is.
    return max(loss_level - worst, best - profit_level) >= 0


@shared
def first_trailing_touch(
    market: MarketArrays,
    short: int,
    first: int,
    last: int,
    loss_level: float,
    profit_level: float,
    distance: float,
) -> tuple[int, float]:
    """As `first_touch`, with a stop that follows the best price. Also gives its last level."""
    side = 1.0 - 2 * short
    while first <= last:
        if first & (BLOCK - 1) == 0 and _is_quiet(
            market, short, first >> 4, loss_level, profit_level, distance
        ):
            first += BLOCK
            continue
        if touches(at(market.bars, first), side, loss_level, profit_level):
            return first, loss_level
        loss_level = max(loss_level, signed_range(at(market.bars, first), side)[1] - distance)
        first += 1
    return last + 1, loss_level


@shared
def _is_quiet(
    market: MarketArrays,
    short: int,
    block: int,
    loss_level: float,
    profit_level: float,
    distance: float,
) -> bool:
    """Whether a block surely reaches no level and doesn't move the stop."""
    best = market.block_bounds[short, block]
    clear = market.block_bounds[1 - short, block] < np.float32(-loss_level) and best < np.float32(
        profit_level
    )
    # One float32 step covers the rounding of the bound.
    return bool(
        clear and float(best) + times(abs(best), 2.0**-23) + 2.0**-149 - distance <= loss_level
    )
