"""The obvious kernel: each default bot looks at every bar, with the sweep's rules and metrics.

It is given every fair advantage: conditions come worked out, votes are counted only when the bot
could enter, and a bar on which the equity stands still costs no arithmetic.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from orchestrator.engine.window import bars_a_year
from orchestrator.kernels.compiler import shared
from orchestrator.kernels.trading.scoring import METRICS

COMPARED = [name for name in METRICS.names if name not in ("trades_hash", "outcome", "brief")]


class Market(NamedTuple):
    open: np.ndarray
    high: np.ndarray
    low: np.ndarray
    close: np.ndarray
    atr: np.ndarray
    holds: np.ndarray


class Rules(NamedTuple):
    balance: float
    fee: float
    slippage: float
    maintenance: float
    ruin: float
    bars_a_year: float
    cycles: int
    min_trades: int


def prepare(workload):
    """The arguments of `run` that are the same for all bots."""
    bars, settings, window = workload.bars, workload.settings, workload.window
    prices = (bars.open, bars.high, bars.low, bars.close, window.series["atr_14"])
    instrument = settings.instrument(bars)
    rates = (instrument.fee, instrument.slippage, instrument.maintenance, settings.ruin)
    counts = (bars_a_year(window, settings), window.cycles, settings.min_trades)
    rules = Rules(settings.balance, *(rate.value for rate in rates), *counts)
    return Market(*map(np.array, prices), workload.holds), rules


def run(bots, market, rules):
    results = np.zeros(len(bots), METRICS)
    _run_all(bots, market, rules, results)
    return results


@numba.njit(error_model="numpy")
def _run_all(bots, market, rules, results):
    for index in range(len(bots)):
        run_one(bots[index], market, rules, results[index])


@shared
def _signal(bot, holds, rule_count, bar):
    longs = shorts = 0
    for slot in range(rule_count):
        longs += holds[np.uint64(bot.long_rows[slot]), np.uint64(bar)]
        shorts += holds[np.uint64(bot.short_rows[slot]), np.uint64(bar)]
    return 1.0 * (longs >= bot.min_votes) - 1.0 * (shorts >= bot.min_votes)


@shared
def _exit(opening, worst, best, levels, held):
    """The signed fill and whether it is a target's or a liquidation's; NaN if nothing is hit."""
    liquidation, floor, target = levels
    if held and opening <= liquidation:
        return liquidation, False, True
    if held and opening >= target:
        return opening, True, False
    if worst <= floor:
        return min(floor, opening), False, floor == liquidation
    return (target if best >= target else math.nan), best >= target, False


@shared
def run_one(bot, market, rules, out):
    opens, highs, lows, closes, atrs, holds = market
    count, rule_count = len(closes), 0
    for slot in range(len(bot.long_rows)):
        rule_count += int(bot.long_rows[slot] != 0)
    needs_atr = bot.target_unit or bot.stop_unit
    balance = equity = peak = rules.balance
    trough, worst_cycle = 1.0, math.inf
    side = entry = quantity = margin = liquidation = floor = target = 0.0
    returns = squares = downside = won = lost = 0.0
    streak, entered, bars_held, order, last = 0, 0, 0, 0.0, count - 1
    for cycle in range(rules.cycles):
        opening_equity = equity
        for bar in range(cycle * count // rules.cycles, (cycle + 1) * count // rules.cycles):
            now = np.uint64(bar)
            if order:
                share = bot.base_share * balance
                margin = min(share, balance / (1 + bot.leverage * rules.fee))
                if margin >= 1e-4 * rules.balance:
                    side, entered, atr = order, bar, atrs[bar - 1]
                    entry = opens[now] * (1 + side * rules.slippage)
                    quantity = margin * bot.leverage / entry
                    liquidation = entry * (side - 1 / bot.leverage) / (1 - side * rules.maintenance)
                    stop = side * entry - bot.stop_loss * (atr if bot.stop_unit else entry)
                    floor = max(stop, liquidation)
                    target = side * entry + bot.take_profit * (atr if bot.target_unit else entry)
                order = 0.0
            worst, best = (lows[now], highs[now]) if side > 0 else (-highs[now], -lows[now])
            if side and (worst <= floor or best >= target or bar == last):
                levels, held = (liquidation, floor, target), bar > entered
                price, hit, liquidated = _exit(side * opens[now], worst, best, levels, held)
                price = closes[now] if math.isnan(price) else abs(price)
                price *= 1.0 if hit else 1 - side * rules.slippage
                gain = side * quantity * (price - entry) - rules.fee * quantity * price
                pnl = (-margin if liquidated else max(gain, -margin)) - rules.fee * quantity * entry
                balance += pnl
                side, bars_held = 0.0, bars_held + bar - entered
                won, lost = won + max(pnl, 0.0), lost + min(pnl, 0.0)
                streak = max(streak, 0) + 1 if pnl > 0 else min(streak, 0) - 1
                _count(out, streak, liquidated, balance < rules.ruin * rules.balance)
            marked = balance + side * quantity * (closes[now] - entry)
            if marked != equity:
                change = marked / equity - 1 if equity > 0 else 0.0
                returns, squares = returns + change, squares + change * change
                downside += min(change, 0.0) ** 2
                equity, peak = marked, max(peak, marked)
                if marked < trough * peak:
                    trough = marked / peak
            if not side and not out.ruined and (not needs_atr or atrs[now] > 0):
                order = _signal(bot, holds, rule_count, bar)
        out.profitable_cycles += equity > opening_equity
        worst_cycle = min(worst_cycle, equity / opening_equity - 1)
    deviation = math.sqrt((squares - returns * returns / count) / (count - 1))
    scaled_mean = returns / count * math.sqrt(rules.bars_a_year)
    out.sharpe_ratio = scaled_mean / deviation if squares else 0
    out.sortino_ratio = scaled_mean / math.sqrt(downside / count) if downside else math.nan
    out.max_drawdown, out.worst_cycle_return = 1 - trough, worst_cycle
    out.cagr = (balance / rules.balance) ** (rules.bars_a_year / count) - 1
    out.calmar_ratio = out.cagr / out.max_drawdown if trough < 1 else math.nan
    out.exposure = bars_held / count
    _summarise(out, balance, won, lost, rules)


@shared
def _count(out, streak, liquidated, ruined):
    out.total_trades += 1
    out.winning_trades += streak > 0
    out.max_consecutive_wins = max(out.max_consecutive_wins, streak)
    out.max_consecutive_losses = max(out.max_consecutive_losses, -streak)
    out.liquidations += liquidated
    out.ruined |= ruined


@shared
def _summarise(out, balance, won, lost, rules):
    out.final_balance, out.total_pnl = balance, balance - rules.balance
    out.total_return = out.total_pnl / rules.balance
    out.losing_trades = out.total_trades - out.winning_trades
    out.win_rate = out.winning_trades / max(out.total_trades, 1)
    out.avg_win, out.avg_loss = won / max(out.winning_trades, 1), lost / max(out.losing_trades, 1)
    out.profit_factor = won / -lost if lost else math.nan
    qualifies = out.total_trades >= rules.min_trades and not out.ruined
    out.fitness_score = out.sharpe_ratio if qualifies else math.nan
