"""Counting a population. All counts are whole numbers, so they add up the same in any order."""

from typing import NamedTuple

from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import Array, at
from orchestrator.kernels.trading.scoring import NO_BOT, OUTCOMES, QUALIFIED

SHARPE_UNIT = 2**12
LOW_BITS = 20  # Squares are summed in two parts, since the plain sum could overflow.
STRIP = 256  # bots that one thread counts
_SHARPE_LIMIT = 2.0**14

# A row of counts has the outcomes, then these, then the histogram.
TRADES, PROFITABLE, TRADED, SHARPE_SUM, SQUARES_HIGH, SQUARES_LOW, FIRST_BIN = range(
    len(OUTCOMES), len(OUTCOMES) + 7
)


class Bins(NamedTuple):
    """Of the fitness histogram. The end bins also hold what lies beyond them."""

    start: float
    width: float
    number: int


@shared
def sharpe_units(ratio: float) -> int:
    if ratio != ratio:
        return 0
    return round(times(min(max(ratio, -_SHARPE_LIMIT), _SHARPE_LIMIT), SHARPE_UNIT))


@shared
def bin_of(fitness: float, bins: Bins) -> int:
    """Within the histogram even for NaN, which `max` would let through."""
    place = (fitness - bins.start) / bins.width
    return int(min(place, bins.number - 1.0)) if place > 0 else 0


@Kernel
def count_bots(strip: int, results: Array, bins: Bins, counts: Array) -> None:
    """`counts` is [strip, column], all zeros."""
    for row in range(strip * STRIP, min(len(results), (strip + 1) * STRIP)):
        metrics = at(results, row)
        counts[strip, metrics.outcome] += 1
        if metrics.outcome == QUALIFIED:
            counts[strip, FIRST_BIN + bin_of(metrics.fitness_score, bins)] += 1
        if metrics.outcome != NO_BOT and metrics.total_trades > 0:
            units = sharpe_units(metrics.sharpe_ratio)
            counts[strip, TRADES] += metrics.total_trades
            counts[strip, PROFITABLE] += metrics.total_pnl > 0
            counts[strip, TRADED] += 1
            counts[strip, SHARPE_SUM] += units
            counts[strip, SQUARES_HIGH] += units * units >> LOW_BITS
            counts[strip, SQUARES_LOW] += units * units & (2**LOW_BITS - 1)
