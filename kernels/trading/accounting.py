"""Money: opening positions, settling them, and closing cycles."""

import math

import numpy as np

from orchestrator.kernels.compiling import shared
from orchestrator.kernels.primitives import scramble, times
from orchestrator.kernels.records import at, copy_record
from orchestrator.kernels.trading.layout import (
    LIQUIDATION,
    TARGET,
    Account,
    Bot,
    Journal,
    Ledger,
    Plan,
    Position,
    Tape,
)
from orchestrator.kernels.trading.sizing import margin_share, remember_balance
from orchestrator.kernels.trading.vectors import choose


@shared
def open_ledger(ledger: Ledger, account: Account, row: int) -> None:
    """Prepare a ledger that is all zeros."""
    ledger.row = row
    ledger.balance = ledger.equity = ledger.peak = account.balance
    ledger.best_balance = ledger.average_balance = ledger.cycle_balance = account.balance
    ledger.per_balance = 1.0 / account.balance
    ledger.trough = 1.0
    ledger.worst_cycle = math.inf


@shared
def place_order(
    position: Position,
    plan: Plan,
    bot: Bot,
    ledger: Ledger,
    tape: Tape,
    account: Account,
    free: float,
) -> bool:
    """Size a position that has its side and entry bar. False if the order is dropped."""
    bar = at(tape.bars, position.entry_bar)
    if free <= 0 or (bar.last_atr == 0 and bot.target_in_atr | bot.stop_in_atr):
        return False
    plan.entry_open, plan.atr = bar.open, bar.last_atr
    plan.last = at(tape.cycle_ends, ledger.cycle)
    share = margin_share(bot, ledger, tape, account, position.entry_bar - 1)
    affordable = free / (1.0 + times(bot.leverage, account.fee))
    position.margin = min(times(share, ledger.balance), affordable)
    return position.margin >= account.least_margin


@shared
def enter(position: Position, plan: Plan, bot: Bot, account: Account) -> None:
    position.entry_price = times(plan.entry_open, 1.0 + times(position.side, account.slippage))
    position.quantity = times(position.margin, bot.leverage) / position.entry_price
    position.entry_fee = times(times(account.fee, position.quantity), position.entry_price)


@shared
def open_profit(position: Position, price: float) -> float:
    return times(times(position.side, position.quantity), price - position.entry_price)


@shared
def settle(position: Position, ledger: Ledger, account: Account) -> None:
    liquidated = position.reason == LIQUIDATION
    fee = choose(position.reason == TARGET, account.maker_fee, account.fee)
    fee = times(times(fee, position.quantity), position.exit_price)
    position.exit_fee = choose(liquidated, 0.0, fee)
    result = open_profit(position, position.exit_price) - fee - position.funding
    result = choose(liquidated, -position.margin, max(result, -position.margin))
    position.pnl = result - position.entry_fee
    ledger.balance += position.pnl
    ledger.liquidations += int(liquidated)
    ledger.ruined |= ledger.balance < account.ruin_balance
    _count(position, ledger)
    remember_balance(ledger)


@shared
def record_trade(position: Position, ledger: Ledger, journal: Journal) -> None:
    if ledger.trades <= len(journal.trades):
        copy_record(at(journal.trades, ledger.trades - 1), position)


@shared
def _count(position: Position, ledger: Ledger) -> None:
    won = int(position.pnl > 0)
    ledger.trades += 1
    ledger.wins += won
    ledger.won += max(position.pnl, 0.0)
    ledger.lost += min(position.pnl, 0.0)
    ledger.win_streak = (ledger.win_streak + 1) & -won
    ledger.loss_streak = (ledger.loss_streak + 1) & (won - 1)
    ledger.longest_win_streak = max(ledger.longest_win_streak, ledger.win_streak)
    ledger.longest_loss_streak = max(ledger.longest_loss_streak, ledger.loss_streak)
    trade = int(position.entry_bar) << 32 | int(position.exit_bar) << 1 | int(position.side < 0)
    ledger.trades_hash = scramble(ledger.trades_hash ^ np.uint64(trade))


@shared
def close_cycle(ledger: Ledger, journal: Journal) -> None:
    start = ledger.cycle_balance
    change = ledger.balance / start - 1.0 if start > 0 else 0.0
    ledger.profitable_cycles += int(change > 0)
    ledger.worst_cycle = min(ledger.worst_cycle, change)
    if len(journal.cycle_returns):
        journal.cycle_returns[ledger.row, ledger.cycle] = change
    ledger.cycle_balance = ledger.balance
    ledger.cycle += 1
