"""From a finished ledger to metrics and fitness."""

import math

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import Flag, Float, Hash, Int8, Int32, record_type
from orchestrator.kernels.trading.accounting import close_cycle
from orchestrator.kernels.trading.curve import stay_flat
from orchestrator.kernels.trading.structures import Ledger, Scoring, Sweep, Weights

# Why a bot has no fitness: the first of these that applies.
OUTCOMES = (
    "qualified",
    "ruined",
    "min_trades",
    "max_drawdown",
    "max_liquidations",
    "min_profitable_cycles",
    "overflow",
    "no_bot",
)
QUALIFIED, RUINED, FEW_TRADES, DEEP_DRAWDOWN, LIQUIDATED, FEW_CYCLES, OVERFLOW, NO_BOT = range(8)

# What a ratio counts for in an objective when something was gained and nothing lost.
UNBOUNDED_RATIO = 1e6


class Metrics:
    fitness_score: Float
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
    trades_hash: Hash
    total_trades: Int32
    winning_trades: Int32
    losing_trades: Int32
    max_consecutive_wins: Int32
    max_consecutive_losses: Int32
    profitable_cycles: Int32
    liquidations: Int32
    ruined: Flag
    outcome: Int8
    screened: Flag  # the record holds only what `screen.py` says of such bots


METRICS = record_type(Metrics)


@shared
def score(metrics: Metrics, ledger: Ledger, sweep: Sweep) -> None:
    """For a ledger whose last trade is settled."""
    tape, account, scoring, journal = sweep
    bars = len(tape.bars)
    while ledger.cycle_end < bars:
        close_cycle(ledger, ledger.balance, tape, journal)
    stay_flat(ledger, True)
    losses = ledger.trades - ledger.wins
    metrics.sharpe_ratio = sharpe_ratio(ledger.returns, ledger.squared_returns, bars, scoring)
    metrics.final_balance = ledger.balance
    metrics.total_pnl = ledger.balance - account.balance
    metrics.total_return = metrics.total_pnl / account.balance
    metrics.max_drawdown = 1.0 - ledger.trough
    metrics.win_rate = ledger.wins / max(ledger.trades, 1)
    metrics.avg_win = ledger.won / max(ledger.wins, 1)
    metrics.avg_loss = ledger.lost / max(losses, 1)
    metrics.profit_factor = ledger.won / abs(ledger.lost) if ledger.lost < 0 else math.nan
    metrics.worst_cycle_return = ledger.worst_cycle
    metrics.trades_hash = ledger.trades_hash
    metrics.total_trades = ledger.trades
    metrics.winning_trades = ledger.wins
    metrics.losing_trades = losses
    metrics.max_consecutive_wins = ledger.longest_win_streak
    metrics.max_consecutive_losses = ledger.longest_loss_streak
    metrics.profitable_cycles = ledger.profitable_cycles
    metrics.liquidations = ledger.liquidations
    metrics.ruined = ledger.ruined
    metrics.screened = False
    fitness = _fitness(metrics, _ratio(ledger.won, abs(ledger.lost)), scoring.weights)
    metrics.outcome = _outcome(metrics, fitness, scoring)
    metrics.fitness_score = fitness if metrics.outcome == QUALIFIED else math.nan


@shared
def sharpe_ratio(returns: float, squared_returns: float, bars: int, scoring: Scoring) -> float:
    mean = returns / bars
    spread = squared_returns - times(mean, returns)
    if bars < 2 or not spread > 0:
        return 0.0
    return times(mean / math.sqrt(spread / (bars - 1)), math.sqrt(scoring.bars_a_year))


@shared
def _ratio(gain: float, loss: float) -> float:
    if loss > 0:
        return gain / loss
    return UNBOUNDED_RATIO if gain > 0 else 0.0


@shared
def _fitness(metrics: Metrics, profit_factor: float, weights: Weights) -> float:
    return (
        times(weights.sharpe_ratio, metrics.sharpe_ratio)
        + times(weights.total_return, metrics.total_return)
        + times(weights.profit_factor, profit_factor)
        + times(weights.return_over_drawdown, _ratio(metrics.total_return, metrics.max_drawdown))
        + times(weights.worst_cycle_return, metrics.worst_cycle_return)
        + times(weights.max_drawdown, metrics.max_drawdown)
        + times(weights.win_rate, metrics.win_rate)
        + times(weights.total_pnl, metrics.total_pnl)
        + times(weights.final_balance, metrics.final_balance)
        + times(weights.avg_win, metrics.avg_win)
        + times(weights.avg_loss, metrics.avg_loss)
        + times(weights.total_trades, metrics.total_trades)
        + times(weights.winning_trades, metrics.winning_trades)
        + times(weights.losing_trades, metrics.losing_trades)
        + times(weights.max_consecutive_wins, metrics.max_consecutive_wins)
        + times(weights.max_consecutive_losses, metrics.max_consecutive_losses)
        + times(weights.profitable_cycles, metrics.profitable_cycles)
        + times(weights.liquidations, metrics.liquidations)
    )


@shared
def _outcome(metrics: Metrics, fitness: float, scoring: Scoring) -> int:
    if metrics.ruined:
        return RUINED
    if metrics.total_trades < scoring.min_trades:
        return FEW_TRADES
    if metrics.max_drawdown > scoring.max_drawdown:
        return DEEP_DRAWDOWN
    if metrics.liquidations > scoring.max_liquidations:
        return LIQUIDATED
    if metrics.profitable_cycles < scoring.min_profitable_cycles:
        return FEW_CYCLES
    return QUALIFIED if abs(fitness) < math.inf else OVERFLOW
