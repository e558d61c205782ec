"""The integer sums that describe a set of trades, and the figures that follow from them."""

import math
from typing import NamedTuple

from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import Array
from orchestrator.kernels.tradelogs.exits import STOP, TARGET

CHANNELS = 6
TOTAL, WINS, GAINS, SQUARES, TARGETS, STOPS = range(CHANNELS)
FIGURES = ("sum_return", "mean_return", "win_rate", "profit_factor", "t_statistic")
SUM_RETURN, MEAN_RETURN, WIN_RATE, PROFIT_FACTOR, T_STATISTIC = range(len(FIGURES))
FITNESS = len(FIGURES)
CHANNEL_OF_FIGURE = (TOTAL, TOTAL, WINS, GAINS, SQUARES)  # what each needs besides TOTAL
BEST_SCORE = 1e6  # stands for a ratio with nothing to divide by


class TradeScoring(NamedTuple):
    objective: int
    min_trades: int
    is_limited: bool
    limits: tuple[float, ...]  # the least of each figure; -inf for none
    scale: float
    square_scale: float


class Sums(NamedTuple):
    trades: int
    total: int
    wins: int
    gains: int
    squares: int


@shared
def share_of(channel: int, value: int, reason: int, scoring: TradeScoring) -> int:
    """What one trade adds to a channel."""
    if channel == TOTAL:
        return value
    if channel == WINS:
        return 1 if value > 0 else 0
    if channel == GAINS:
        return max(value, 0)
    if channel == SQUARES:
        gain = value / scoring.scale
        return int(times(times(gain, gain), scoring.square_scale) + 0.5)
    return 1 if reason == (TARGET if channel == TARGETS else STOP) else 0


@shared
def _t_statistic(sums: Sums, scoring: TradeScoring) -> float:
    if sums.trades < 2:
        return math.nan
    total, squares = sums.total / scoring.scale, sums.squares / scoring.square_scale
    variation = squares - times(total, total) / sums.trades
    # Equal returns vary by nothing but rounding.
    if variation <= sums.trades / scoring.square_scale + times(squares, 1e-14):
        return math.inf if total > 0 else -math.inf if total < 0 else math.nan
    return total / math.sqrt(times(variation, sums.trades / (sums.trades - 1)))


@shared
def _figure(kind: int, sums: Sums, scoring: TradeScoring) -> float:
    if kind == SUM_RETURN:
        return sums.total / scoring.scale
    if kind == MEAN_RETURN:
        return sums.total / max(sums.trades, 1) / scoring.scale
    if kind == WIN_RATE:
        return sums.wins / max(sums.trades, 1)
    if kind == T_STATISTIC:
        return _t_statistic(sums, scoring)
    if sums.gains == sums.total:
        return math.inf if sums.gains > 0 else math.nan
    return sums.gains / (sums.gains - sums.total)


@shared
def fitness(sums: Sums, scoring: TradeScoring) -> float:
    """NaN for a combination that is not ranked."""
    if sums.trades < scoring.min_trades:
        return math.nan
    if scoring.is_limited:
        for kind in range(FITNESS):
            limit = scoring.limits[kind]
            if limit > -math.inf and not _figure(kind, sums, scoring) >= limit:
                return math.nan
    score = _figure(scoring.objective, sums, scoring)
    return math.copysign(BEST_SCORE, score) if math.isinf(score) else score


@Kernel
def add_up(channel: int, returns: Array, reasons: Array, scoring: TradeScoring, out: Array) -> None:
    """The sums of one list of trades."""
    out[channel] = 0
    for trade in range(len(returns)):
        out[channel] += share_of(channel, returns[trade], reasons[trade], scoring)


@Kernel
def work_out_figures(
    row: int, trades: Array, added: Array, scoring: TradeScoring, out: Array
) -> None:
    """`added` is [row, channel], and `out` [row, figure] with the fitness last."""
    own = added[row]
    sums = Sums(trades[row], own[TOTAL], own[WINS], own[GAINS], own[SQUARES])
    for kind in range(FITNESS):
        out[row, kind] = _figure(kind, sums, scoring)
    out[row, FITNESS] = fitness(sums, scoring)
