"""A bot's metrics on a basket, from its metrics on each market in turn.

If its record is `brief` on any market, so is the basket's.
"""

import math
from typing import NamedTuple

import numpy as np

from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.primitives import scramble, times
from orchestrator.kernels.records import Array, Flag, Float, Hash, Int8, Int32, at, record_type
from orchestrator.kernels.trading.scoring import (
    FEW_TRADES,
    NO_BOT,
    QUALIFIED,
    RUINED,
    UNBOUNDED_RATIO,
    Metrics,
    weigh,
)
from orchestrator.kernels.trading.structures import Weights

COMBINATIONS = ("mean", "median", "worst")
MEAN, MEDIAN, WORST = range(len(COMBINATIONS))
MAX_MARKETS = 2000


class Combining(NamedTuple):
    markets: int
    rule: int
    min_trades: int  # of all markets together; each market is traded without that constraint
    balance: float
    weights: Weights


class MarketSums:
    """Starts as zeros."""

    fitness: Float  # or the worst
    sharpe_ratio: Float
    total_return: Float
    total_pnl: Float
    final_balance: Float
    max_drawdown: Float
    sortino_ratio: Float
    calmar_ratio: Float
    cagr: Float
    exposure: Float
    won: Float
    lost: Float
    worst_cycle_return: Float
    trades_hash: Hash
    total_trades: Int32
    winning_trades: Int32
    max_consecutive_wins: Int32
    max_consecutive_losses: Int32
    profitable_cycles: Int32
    liquidations: Int32
    sortino_ratios: Int32  # markets that have one
    calmar_ratios: Int32
    failure: Int8  # the first of the outcomes of any market that removes the bot
    brief: Flag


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
    # Or else one market with a single lucky trade would decide the mean.
    unbounded = UNBOUNDED_RATIO if how.rule == WORST else 0.0
    objective = weigh(metrics, how.weights, unbounded) if counts else 0.0
    into.returns[row, market] = metrics.total_pnl / how.balance
    if how.rule == MEDIAN:
        into.objectives[row, market] = objective
    if how.rule == WORST:
        sums.fitness = min(sums.fitness, objective) if market else objective
    else:
        sums.fitness += objective
    sums.sharpe_ratio += metrics.sharpe_ratio
    sums.total_pnl += metrics.total_pnl
    sums.total_trades += metrics.total_trades
    if metrics.brief:
        sums.brief = True
    else:
        _add_the_rest(sums, metrics, market)


@shared
def _add_the_rest(sums: MarketSums, metrics: Metrics, market: int) -> None:
    sums.total_return += metrics.total_return
    sums.final_balance += metrics.final_balance
    sums.cagr += metrics.cagr
    sums.exposure += metrics.exposure
    sums.won += times(metrics.avg_win, metrics.winning_trades)
    sums.lost += times(metrics.avg_loss, metrics.losing_trades)
    if not math.isnan(metrics.sortino_ratio):
        sums.sortino_ratio += metrics.sortino_ratio
        sums.sortino_ratios += 1
    if not math.isnan(metrics.calmar_ratio):
        sums.calmar_ratio += metrics.calmar_ratio
        sums.calmar_ratios += 1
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
def combine_markets(row: int, gathered: Gathered, how: Combining, results: Array) -> None:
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
    metrics.brief = sums.brief


@shared
def _write_figures(metrics: Metrics, sums: MarketSums, markets: int) -> None:
    metrics.sharpe_ratio = sums.sharpe_ratio / markets
    metrics.total_return = sums.total_return / markets
    metrics.total_pnl = sums.total_pnl / markets
    metrics.final_balance = sums.final_balance / markets
    metrics.cagr, metrics.exposure = sums.cagr / markets, sums.exposure / markets
    metrics.sortino_ratio = _over(sums.sortino_ratio, float(sums.sortino_ratios))
    metrics.calmar_ratio = _over(sums.calmar_ratio, float(sums.calmar_ratios))
    metrics.profit_factor = _over(sums.won, -sums.lost)
    metrics.win_rate = sums.winning_trades / max(sums.total_trades, 1)
    metrics.avg_win = sums.won / max(sums.winning_trades, 1)
    metrics.avg_loss = sums.lost / max(sums.total_trades - sums.winning_trades, 1)
    metrics.max_drawdown, metrics.worst_cycle_return = sums.max_drawdown, sums.worst_cycle_return
    metrics.total_trades, metrics.winning_trades = sums.total_trades, sums.winning_trades
    metrics.losing_trades = sums.total_trades - sums.winning_trades
    metrics.max_consecutive_wins = int(sums.max_consecutive_wins / markets + 0.5)
    metrics.max_consecutive_losses = sums.max_consecutive_losses
    metrics.profitable_cycles, metrics.liquidations = sums.profitable_cycles, sums.liquidations
    metrics.trades_hash = sums.trades_hash


@shared
def _over(amount: float, divisor: float) -> float:
    return amount / divisor if divisor > 0 else math.nan
