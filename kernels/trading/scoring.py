"""From a finished ledger to metrics and fitness.

A search needs few metrics of most bots. Such a record is `brief`: it has its outcome, its fitness,
and the metrics of its depth, each to the same bit as in a whole record.
"""

import math

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import Flag, Float, Hash, Int8, Int32, record_type
from orchestrator.kernels.trading.accounting import close_cycle, curve_length
from orchestrator.kernels.trading.compounding import compounded
from orchestrator.kernels.trading.curve import add_return, mark_equity
from orchestrator.kernels.trading.structures import WHOLE, Ledger, Scoring, Sweep, Weights
from orchestrator.kernels.trading.vectors import choose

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

# What is known at a depth, beside all that is known at a lesser one.
METRICS_OF_RETURNS = (
    "sharpe_ratio",
    "total_return",
    "total_pnl",
    "final_balance",
    "total_trades",
    "cagr",
)
METRICS_OF_RISK = ("sortino_ratio", "max_drawdown", "return_over_drawdown", "calmar_ratio")

# What a ratio counts for in an objective when something was gained and nothing lost.
UNBOUNDED_RATIO = 1e6


class Metrics:
    fitness_score: Float
    sharpe_ratio: Float
    sortino_ratio: Float
    calmar_ratio: Float
    cagr: Float
    total_return: Float
    total_pnl: Float
    final_balance: Float
    max_drawdown: Float
    win_rate: Float
    avg_win: Float
    avg_loss: Float
    profit_factor: Float
    worst_cycle_return: Float
    exposure: Float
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
    brief: Flag


METRICS = record_type(Metrics)


@shared
def score(metrics: Metrics, ledger: Ledger, sweep: Sweep) -> None:
    """For a ledger whose last trade is settled."""
    market, account, scoring, _ = sweep
    bars, weights, depth = curve_length(market), scoring.weights, ledger.depth
    add_return(ledger, ledger.exit_return)
    mark_equity(ledger, ledger.balance)
    mean, yearly = ledger.returns / bars, math.sqrt(scoring.bars_a_year)
    variation = ledger.squares - times(mean, ledger.returns)
    metrics.sharpe_ratio = 0.0
    if bars > 1 and variation > 0:
        metrics.sharpe_ratio = times(mean / math.sqrt(variation / (bars - 1)), yearly)
    metrics.sortino_ratio = _ratio(times(mean, yearly), math.sqrt(ledger.downside / bars))
    metrics.final_balance = ledger.balance
    metrics.total_pnl = ledger.balance - account.balance
    metrics.total_return = metrics.total_pnl / account.balance
    metrics.max_drawdown = 1.0 - ledger.trough
    metrics.total_trades = ledger.trades
    metrics.ruined = (ledger.ruined != 0) | (ledger.balance < account.ruin_balance)
    metrics.brief = depth < WHOLE
    metrics.cagr = 0.0
    if depth == WHOLE or weights.cagr != 0 or weights.calmar_ratio != 0:
        metrics.cagr = compounded(ledger.balance / account.balance, scoring.bars_a_year / bars)
    metrics.calmar_ratio = _ratio(metrics.cagr, metrics.max_drawdown)
    if depth == WHOLE:
        _score_trades(metrics, ledger, sweep)
    fitness = weigh(metrics, weights, UNBOUNDED_RATIO)
    metrics.outcome = _outcome(metrics, ledger, fitness, scoring)
    metrics.fitness_score = choose(metrics.outcome == QUALIFIED, fitness, math.nan)


@shared
def _score_trades(metrics: Metrics, ledger: Ledger, sweep: Sweep) -> None:
    market, _, _, journal = sweep
    while ledger.cycle_end < curve_length(market):
        close_cycle(ledger, ledger.balance, market, journal)
    losses = ledger.trades - ledger.wins
    metrics.win_rate = ledger.wins / max(ledger.trades, 1)
    metrics.avg_win = ledger.won / max(ledger.wins, 1)
    metrics.avg_loss = ledger.lost / max(losses, 1)
    metrics.profit_factor = _ratio(ledger.won, abs(ledger.lost))
    metrics.worst_cycle_return = ledger.worst_cycle
    metrics.exposure = ledger.bars_held / curve_length(market)
    metrics.trades_hash = ledger.trades_hash
    metrics.winning_trades = ledger.wins
    metrics.losing_trades = losses
    metrics.max_consecutive_wins = ledger.longest_win_streak
    metrics.max_consecutive_losses = ledger.longest_loss_streak
    metrics.profitable_cycles = ledger.profitable_cycles
    metrics.liquidations = ledger.liquidations


@shared
def _ratio(gain: float, loss: float) -> float:
    return gain / loss if loss > 0 else math.nan


@shared
def _weighed(weight: float, value: float) -> float:
    """Without a weight a metric adds nothing, even where it is infinite or was left out."""
    return float(choose(weight != 0, times(weight, value), 0.0))


@shared
def weigh(metrics: Metrics, weights: Weights, unbounded: float) -> float:
    """The objective. A ratio with nothing lost counts `unbounded`, if anything was gained."""
    lossless = choose(metrics.total_pnl > 0, unbounded, 0.0)
    fitness = _weigh_curve(metrics, weights, lossless)
    return fitness if metrics.brief else fitness + _weigh_trades(metrics, weights, lossless)


@shared
def _or_else(ratio: float, lossless: float) -> float:
    return float(choose(ratio == ratio, ratio, lossless))


@shared
def _weigh_curve(metrics: Metrics, weights: Weights, lossless: float) -> float:
    over_drawdown = _ratio(metrics.total_return, metrics.max_drawdown)
    return (
        0.0  # so that no fitness is -0
        + _weighed(weights.sharpe_ratio, metrics.sharpe_ratio)
        + _weighed(weights.sortino_ratio, _or_else(metrics.sortino_ratio, lossless))
        + _weighed(weights.calmar_ratio, _or_else(metrics.calmar_ratio, lossless))
        + _weighed(weights.cagr, metrics.cagr)
        + _weighed(weights.total_return, metrics.total_return)
        + _weighed(weights.return_over_drawdown, _or_else(over_drawdown, lossless))
        + _weighed(weights.max_drawdown, metrics.max_drawdown)
        + _weighed(weights.total_pnl, metrics.total_pnl)
        + _weighed(weights.final_balance, metrics.final_balance)
        + _weighed(weights.total_trades, float(metrics.total_trades))
    )


@shared
def _weigh_trades(metrics: Metrics, weights: Weights, lossless: float) -> float:
    return (
        _weighed(weights.profit_factor, _or_else(metrics.profit_factor, lossless))
        + _weighed(weights.avg_win, metrics.avg_win)
        + _weighed(weights.avg_loss, metrics.avg_loss)
        + _weighed(weights.worst_cycle_return, metrics.worst_cycle_return)
        + times(weights.win_rate, metrics.win_rate)
        + times(weights.exposure, metrics.exposure)
        + times(weights.winning_trades, metrics.winning_trades)
        + times(weights.losing_trades, metrics.losing_trades)
        + times(weights.max_consecutive_wins, metrics.max_consecutive_wins)
        + times(weights.max_consecutive_losses, metrics.max_consecutive_losses)
        + times(weights.profitable_cycles, metrics.profitable_cycles)
        + times(weights.liquidations, metrics.liquidations)
    )


@shared
def _outcome(metrics: Metrics, ledger: Ledger, fitness: float, scoring: Scoring) -> int:
    """Each line overrides those before it."""
    outcome = choose((abs(fitness) < math.inf) & (ledger.balance < math.inf), QUALIFIED, OVERFLOW)
    outcome = choose(ledger.profitable_cycles < scoring.min_profitable_cycles, FEW_CYCLES, outcome)
    outcome = choose(ledger.liquidations > scoring.max_liquidations, LIQUIDATED, outcome)
    outcome = choose(metrics.max_drawdown > scoring.max_drawdown, DEEP_DRAWDOWN, outcome)
    outcome = choose(ledger.trades < scoring.min_trades, FEW_TRADES, outcome)
    return int(choose(metrics.ruined != 0, RUINED, outcome))
