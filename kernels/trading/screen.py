"""The screen: trade count, return, ruin and Sharpe ratio from two numbers a trade.

It rounds otherwise than the ledger, so it also bounds how far apart the two can be. A bot is left
`screened` only if every figure within those bounds would be counted alike, and all others go on to
the ledger. So the screen changes no count and no row. A screened record holds `outcome`,
`total_trades`, a `sharpe_ratio` and `total_pnl` that are good for counting, and a `fitness_score`
that is at least the true one. Its `avg_win`, `avg_loss` and `win_rate` hold the bounds: of the
fitness, the Sharpe ratio and the return.
"""

import math
from typing import NamedTuple

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import Float, Int32, at, record_type
from orchestrator.kernels.trading.accounting import affordable
from orchestrator.kernels.trading.books import Shelf
from orchestrator.kernels.trading.census import Bins, bin_of, sharpe_units
from orchestrator.kernels.trading.scoring import (
    FEW_TRADES,
    QUALIFIED,
    RUINED,
    Metrics,
    sharpe_ratio,
)
from orchestrator.kernels.trading.sizing import PLAIN_SIZING
from orchestrator.kernels.trading.structures import Account, BotRecord, Sweep
from orchestrator.kernels.trading.vectors import choose

SCREENED_WEIGHTS = ("sharpe_ratio", "total_return")  # all that a screened objective may read

_ROUNDING = 2.0**-46  # 128 roundings, where a trade has about ten on either side
_MOST_DRIFT = 1e-5  # of the balance
_MOST_GROWTH = 1e50  # Far beyond it, the ledger overflows.


Bounded = tuple[float, float]  # a figure, and how far the ledger's can be from it


class Screen(NamedTuple):
    """What will be asked of the results."""

    bins: Bins
    keeps_profitable: bool
    is_partial: bool = False  # The market is one of a basket, whose own figures are counted.


class Estimate:
    """A bot's state in the screen. Balances count in starting balances, and returns in shares."""

    share: Float  # of the balance, put up for every trade
    floor: Float  # A balance under it may be ruined, or too small to trade.
    growth: Float
    factor: Float  # by which the last trade changed the balance
    least_factor: Float
    returns: Float
    squared_returns: Float
    tail: Float  # of the last trade
    last_exit: Int32
    trades: Int32
    cursor: Int32
    row: Int32
    day_end: Int32  # as in the ledger
    day_entries: Int32


ESTIMATE = record_type(Estimate)


@shared
def open_estimate(estimate: Estimate, bot: BotRecord, account: Account, row: int) -> None:
    """Prepare an estimate that is all zeros."""
    estimate.row = row
    estimate.share = min(bot.base_share, affordable(1.0, bot, account))
    least = max(account.ruin_balance, account.least_margin / estimate.share) / account.balance
    # Where sizes depend on the past, the screen stops at once.
    estimate.floor = (
        times(least, 1.0 + 10 * _MOST_DRIFT) if bot.sizing == PLAIN_SIZING else math.inf
    )
    estimate.growth = estimate.least_factor = 1.0


@shared
def is_solvent(estimate: Estimate) -> bool:
    return estimate.growth >= estimate.floor


@shared
def add_trade(estimate: Estimate, shelf: Shelf, entry: int) -> None:
    gain = at(shelf.gains, entry)
    estimate.factor = 1.0 + times(estimate.share, gain.pnl)
    estimate.growth = times(estimate.growth, estimate.factor)
    estimate.least_factor = min(estimate.least_factor, estimate.factor)
    estimate.returns += gain.pnl
    estimate.squared_returns += gain.squares
    estimate.trades += 1


@shared
def join_seam(estimate: Estimate, shelf: Shelf, entry: int) -> None:
    """Before `add_trade`, for a bot that `has_seams`: it can enter on the bar that it left.

    That bar has one return, over the balance from before the earlier trade settled.
    """
    seam, tail = at(shelf.seams, entry), estimate.tail
    head = choose(seam.entry_bar == estimate.last_exit, seam.head, 0.0)
    scaled = times(head, estimate.factor)
    estimate.returns += scaled - head
    estimate.squared_returns += times(scaled, scaled + tail + tail) - times(head, head)
    estimate.tail, estimate.last_exit = seam.tail, seam.exit_bar


@shared
def judge(
    metrics: Metrics, estimate: Estimate, bot: BotRecord, sweep: Sweep, screen: Screen
) -> None:
    """For a bot that has no signal left, or is no longer solvent."""
    tape, account, scoring, _ = sweep
    bars, weights = len(tape.bars), scoring.weights
    sharpe = sharpe_ratio(estimate.returns, estimate.squared_returns, bars, scoring)
    drift, sharpe_error = _errors(estimate, bot, bars, sharpe, scoring.bars_a_year)
    gain, gain_error = estimate.growth - 1.0, times(drift, 1.0 + estimate.growth)
    fitness = times(weights.sharpe_ratio, sharpe) + times(weights.total_return, gain)
    error = times(abs(weights.sharpe_ratio), sharpe_error)
    error += times(abs(weights.total_return), gain_error)

    ruined = times(estimate.growth + gain_error, account.balance) < account.ruin_balance
    outcome = FEW_TRADES if estimate.trades < scoring.min_trades else QUALIFIED
    metrics.outcome = RUINED if ruined else outcome
    metrics.total_trades, metrics.sharpe_ratio = estimate.trades, sharpe
    metrics.total_pnl = times(gain, account.balance)
    metrics.fitness_score = fitness + error if metrics.outcome == QUALIFIED else math.nan
    metrics.avg_win, metrics.avg_loss, metrics.win_rate = error, sharpe_error, gain_error
    figures = (gain, gain_error), (sharpe, sharpe_error), (fitness, error)
    metrics.screened = (
        (0.0 <= drift < _MOST_DRIFT and estimate.growth < _MOST_GROWTH and sharpe_error < 1.0)
        and (ruined or is_solvent(estimate))
        and (screen.is_partial or is_counted_alike(figures, screen))
    )


@shared
def is_counted_alike(figures: tuple[Bounded, Bounded, Bounded], screen: Screen) -> bool:
    """Whether any return, Sharpe ratio and fitness within these bounds would give one count."""
    (gain, gain_error), (sharpe, sharpe_error), (fitness, error) = figures
    return (
        (gain + gain_error <= 0 or (gain > gain_error and not screen.keeps_profitable))
        and sharpe_units(sharpe - sharpe_error) == sharpe_units(sharpe + sharpe_error)
        and bin_of(fitness - error, screen.bins) == bin_of(fitness + error, screen.bins)
    )


@shared
def _errors(
    estimate: Estimate, bot: BotRecord, bars: int, sharpe: float, bars_a_year: float
) -> tuple[float, float]:
    """How far the ledger can be from the estimate: a share of the balance, and in Sharpe ratio."""
    if estimate.trades == 0:
        return 0.0, 0.0
    squares = estimate.squared_returns
    # The sizes of all returns add up to no more than this.
    reach = math.sqrt(times(abs(squares), bars))
    # A trade's roundings are in proportion to the balance and to the value traded.
    rounded = times(estimate.trades, 1.0 / estimate.share + bot.leverage)
    # What is left of a balance after a deep loss carries the rounding of all of it.
    left = max(estimate.least_factor, _ROUNDING)
    drift = times(times(_ROUNDING, estimate.share), rounded + reach) / left
    # Both the sum of the returns and the root of their squares are within this.
    slack = times(_ROUNDING, rounded + times(estimate.trades, reach))
    spread = squares - times(estimate.returns, estimate.returns) / bars
    if not spread > times(0.5, squares) > times(1e6, times(slack, slack)):
        return drift, math.inf
    scale = math.sqrt(bars_a_year / bars) + times(3.0, abs(sharpe))
    return drift, times(slack / math.sqrt(spread), scale)
