"""A bot's metrics on a basket, from its metrics on each market in turn.

If the screen has judged it on any market, the basket's record is `screened` too, and has the same
meaning, or else it is DOUBTFUL and the bot must go through the ledger on every market.
"""

import math
from typing import NamedTuple

import numpy as np

from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.primitives import scramble, times
from orchestrator.kernels.records import Array, Flag, Float, Hash, Int8, Int32, at, record_type
from orchestrator.kernels.trading.scoring import FEW_TRADES, NO_BOT, QUALIFIED, RUINED, Metrics
from orchestrator.kernels.trading.screen import Screen, is_counted_alike

COMBINATIONS = ("mean", "median", "worst")
MEAN, MEDIAN, WORST = range(len(COMBINATIONS))
MAX_MARKETS = 2000
DOUBTFUL = 2

_SUMMING = 2.0**-40  # of the largest term: more than the rounding of a mean over MAX_MARKETS


class Combining(NamedTuple):
    markets: int
    rule: int
    min_trades: int  # of all markets together; each market is traded without that constraint
    balance: float


class MarketSums:
    """Starts as zeros."""

    fitness: Float  # or the worst
    sharpe_ratio: Float
    total_return: Float
    total_pnl: Float
    final_balance: Float
    max_drawdown: Float
    win_rate: Float
    avg_win: Float
    avg_loss: Float
    profit_factor: Float
    worst_cycle_return: Float
    fitness_error: Float  # these three are the largest of any market
    sharpe_error: Float
    gain_error: Float
    trades_hash: Hash
    total_trades: Int32
    winning_trades: Int32
    max_consecutive_wins: Int32
    max_consecutive_losses: Int32
    profitable_cycles: Int32
    liquidations: Int32
    factors: Int32  # markets that have a profit factor
    failure: Int8  # the first of the outcomes of any market that removes the bot
    screened: Flag


MARKET_SUMS = record_type(MarketSums)


class Gathered(NamedTuple):
    sums: Array
    returns: Array  # [bot, market], as float32
    objectives: Array  # likewise as float64, for the median; else empty


@Kernel
def add_market(row: int, market: int, results: Array, how: Combining, into: Gathered) -> None:
    """Markets come in their order, so that sums and hashes are the same everywhere."""
    metrics, sums = at(results, row), at(into.sums, row)
    if metrics.outcome != QUALIFIED and not 0 < sums.failure < metrics.outcome:
        sums.failure = metrics.outcome
    if metrics.outcome == NO_BOT:
        return
    counts = metrics.outcome == QUALIFIED and metrics.total_trades > 0
    objective, gain = metrics.fitness_score if counts else 0.0, metrics.total_pnl / how.balance
    into.returns[row, market] = gain
    if how.rule == MEDIAN:
        into.objectives[row, market] = objective
    if how.rule == WORST:
        sums.fitness = min(sums.fitness, objective) if market else objective
    else:
        sums.fitness += objective
    sums.sharpe_ratio += metrics.sharpe_ratio
    sums.total_pnl += metrics.total_pnl
    sums.total_trades += metrics.total_trades
    _bound(sums, metrics, objective, gain)
    if metrics.screened:
        sums.screened = True
    else:
        _add_the_rest(sums, metrics, market)


@shared
def _bound(sums: MarketSums, metrics: Metrics, objective: float, gain: float) -> None:
    error, sharpe_error, gain_error = 0.0, 0.0, 0.0
    if metrics.screened:
        error, sharpe_error, gain_error = metrics.avg_win, metrics.avg_loss, metrics.win_rate
    sharpe_error += times(_SUMMING, abs(metrics.sharpe_ratio))
    sums.fitness_error = max(sums.fitness_error, error + times(_SUMMING, abs(objective)))
    sums.sharpe_error = max(sums.sharpe_error, sharpe_error)
    sums.gain_error = max(sums.gain_error, gain_error + times(_SUMMING, abs(gain)))


@shared
def _add_the_rest(sums: MarketSums, metrics: Metrics, market: int) -> None:
    sums.total_return += metrics.total_return
    sums.final_balance += metrics.final_balance
    sums.win_rate += metrics.win_rate
    sums.avg_win += metrics.avg_win
    sums.avg_loss += metrics.avg_loss
    if not math.isnan(metrics.profit_factor):
        sums.profit_factor += metrics.profit_factor
        sums.factors += 1
    sums.max_drawdown = max(sums.max_drawdown, metrics.max_drawdown)
    if not market or metrics.worst_cycle_return < sums.worst_cycle_return:
        sums.worst_cycle_return = metrics.worst_cycle_return
    sums.max_consecutive_losses = max(sums.max_consecutive_losses, metrics.max_consecutive_losses)
    sums.max_consecutive_wins += metrics.max_consecutive_wins
    sums.winning_trades += metrics.winning_trades
    sums.profitable_cycles += metrics.profitable_cycles
    sums.liquidations += metrics.liquidations
    sums.trades_hash = scramble(scramble(sums.trades_hash + np.uint64(1)) ^ metrics.trades_hash)


@Kernel
def combine_markets(
    row: int, gathered: Gathered, how: Combining, screen: Screen, results: Array
) -> None:
    """For the median, each bot's objectives are sorted."""
    sums, metrics, markets = at(gathered.sums, row), at(results, row), how.markets
    fitness = sums.fitness if how.rule == WORST else sums.fitness / markets
    if how.rule == MEDIAN:
        middle = (
            gathered.objectives[row, (markets - 1) >> 1] + gathered.objectives[row, markets >> 1]
        )
        fitness = times(middle, 0.5)
    metrics.outcome = sums.failure
    if sums.total_trades < how.min_trades and sums.failure != RUINED and sums.failure != NO_BOT:
        metrics.outcome = FEW_TRADES
    metrics.fitness_score = fitness if metrics.outcome == QUALIFIED else math.nan
    metrics.ruined = sums.failure == RUINED
    _write_figures(metrics, sums, markets)
    metrics.screened = False
    if sums.screened:
        # The markets' fitness scores are upper bounds, and so is the basket's.
        figures = (
            (metrics.total_pnl / how.balance, sums.gain_error),
            (metrics.sharpe_ratio, sums.sharpe_error),
            (fitness - sums.fitness_error, sums.fitness_error + sums.fitness_error),
        )
        metrics.screened = 1 if is_counted_alike(figures, screen) else DOUBTFUL


@shared
def _write_figures(metrics: Metrics, sums: MarketSums, markets: int) -> None:
    metrics.sharpe_ratio = sums.sharpe_ratio / markets
    metrics.total_return = sums.total_return / markets
    metrics.total_pnl = sums.total_pnl / markets
    metrics.final_balance = sums.final_balance / markets
    metrics.win_rate = sums.win_rate / markets
    metrics.avg_win, metrics.avg_loss = sums.avg_win / markets, sums.avg_loss / markets
    metrics.profit_factor = sums.profit_factor / sums.factors if sums.factors else math.nan
    metrics.max_drawdown, metrics.worst_cycle_return = sums.max_drawdown, sums.worst_cycle_return
    metrics.total_trades, metrics.winning_trades = sums.total_trades, sums.winning_trades
    metrics.losing_trades = sums.total_trades - sums.winning_trades
    metrics.max_consecutive_wins = int(sums.max_consecutive_wins / markets + 0.5)
    metrics.max_consecutive_losses = sums.max_consecutive_losses
    metrics.profitable_cycles, metrics.liquidations = sums.profitable_cycles, sums.liquidations
    metrics.trades_hash = sums.trades_hash
