"""Money: opening positions, settling them, and closing cycles."""

import math

import numpy as np

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import scramble, times
from orchestrator.kernels.records import at, copy_record
from orchestrator.kernels.trading.entries import admit_order
from orchestrator.kernels.trading.sizing import margin_share, remember_balance
from orchestrator.kernels.trading.structures import (
    LIQUIDATION,
    TARGET,
    Account,
    BotRecord,
    ExitPlan,
    ExitSearch,
    Journal,
    Ledger,
    MarketArrays,
    Position,
)
from orchestrator.kernels.trading.vectors import choose


@shared
def open_ledger(
    ledger: Ledger, market: MarketArrays, account: Account, row: int, depth: int
) -> None:
    """Prepare a ledger that is all zeros."""
    ledger.row, ledger.depth = row, depth
    ledger.balance = ledger.equity = ledger.peak = account.balance
    ledger.best_balance = ledger.average_balance = ledger.cycle_equity = account.balance
    ledger.trough = 1.0
    ledger.worst_cycle = math.inf
    ledger.cycle_end = at(market.cycle_ends, 0)


@shared
def place_order(
    position: Position,
    search: ExitSearch,
    bot: BotRecord,
    ledger: Ledger,
    market: MarketArrays,
    account: Account,
    free: float,
) -> bool:
    """Size a position that has its side and entry bar, in money. False if the order is dropped."""
    if free <= 0 or not admit_order(position, search, bot, market, account):
        return False
    share = margin_share(position, search, bot, ledger, market, account)
    position.margin = min(times(share, ledger.balance), affordable(free, bot, account))
    return position.margin >= account.least_margin


@shared
def place_single_order(
    position: Position,
    search: ExitSearch,
    bot: BotRecord,
    ledger: Ledger,
    market: MarketArrays,
    account: Account,
) -> bool:
    """Likewise where no other position is open, as if the balance were 1."""
    if not admit_order(position, search, bot, market, account):
        return False
    share = margin_share(position, search, bot, ledger, market, account)
    position.margin = min(share, affordable(1.0, bot, account))
    return can_enter(position.margin, ledger.balance, account)


@shared
def can_enter(share: float, balance: float, account: Account) -> bool:
    return (balance >= account.ruin_balance) & (times(share, balance) >= account.least_margin)


@shared
def affordable(free: float, plan: ExitPlan, account: Account) -> float:
    """The largest margin that leaves enough for the entry fee."""
    return free / (1.0 + times(plan.leverage, account.fee))


@shared
def enter(position: Position, plan: ExitPlan, account: Account) -> None:
    position.quantity = times(position.margin, plan.leverage) / position.entry_price
    position.entry_fee = times(times(account.fee, position.quantity), position.entry_price)


@shared
def open_profit(position: Position, price: float) -> float:
    return times(times(position.side, position.quantity), price - position.entry_price)


@shared
def work_out_pnl(position: Position, account: Account) -> None:
    liquidated = position.reason == LIQUIDATION
    fee = choose(position.reason == TARGET, account.maker_fee, account.fee)
    fee = times(times(fee, position.quantity), position.exit_price)
    position.exit_fee = choose(liquidated, 0.0, fee)
    units = times(position.side, position.quantity)
    position.funding = choose(liquidated, 0.0, times(units, position.funding_due))
    result = open_profit(position, position.exit_price) - fee - position.funding
    result = choose(liquidated, -position.margin, max(result, -position.margin))
    position.pnl = result - position.entry_fee


@shared
def settle(position: Position, ledger: Ledger, account: Account) -> None:
    work_out_pnl(position, account)
    # A margin and its fee can add up to a rounding more than the balance that paid for them.
    position.balance = ledger.balance = max(ledger.balance + position.pnl, 0.0)
    ledger.ruined |= ledger.balance < account.ruin_balance
    ledger.trades += 1
    add_pnl(ledger, position.pnl)
    count_trade(
        ledger, position.pnl, signal_of(position), position.exit_bar + 0, position.reason + 0
    )
    remember_balance(ledger)


@shared
def record_trade(position: Position, ledger: Ledger, journal: Journal) -> None:
    if ledger.trades <= len(journal.trades):
        copy_record(at(journal.trades, ledger.trades - 1), position)


@shared
def signal_of(position: Position) -> int:
    """Twice the bar, and one more for a short."""
    return 2 * (position.entry_bar - 1) + int(position.side < 0)


@shared
def add_pnl(ledger: Ledger, pnl: float) -> None:
    ledger.won += max(pnl, 0.0)
    ledger.lost += min(pnl, 0.0)


@shared
def count_trade(ledger: Ledger, pnl: float, signal: int, exit_bar: int, reason: int) -> None:
    """Only the sign of `pnl` matters."""
    won = int(pnl > 0)
    ledger.wins += won
    ledger.liquidations += int(reason == LIQUIDATION)
    ledger.win_streak = (ledger.win_streak + 1) & -won
    ledger.loss_streak = (ledger.loss_streak + 1) & (won - 1)
    ledger.longest_win_streak = max(ledger.longest_win_streak, ledger.win_streak)
    ledger.longest_loss_streak = max(ledger.longest_loss_streak, ledger.loss_streak)
    trade = (int(signal >> 1) + 1) << 32 | int(exit_bar) << 1 | int(signal & 1)
    ledger.trades_hash = scramble(ledger.trades_hash ^ np.uint64(trade))


@shared
def close_cycle(ledger: Ledger, equity: float, market: MarketArrays, journal: Journal) -> None:
    """`equity` is at the close of the cycle's last bar."""
    start = ledger.cycle_equity
    change = equity / start - 1.0 if start > 0 else 0.0
    ledger.profitable_cycles += int(change > 0)
    ledger.worst_cycle = min(ledger.worst_cycle, change)
    if len(journal.cycle_returns):
        journal.cycle_returns[ledger.row, ledger.cycle] = change
    ledger.cycle_equity = equity
    ledger.cycle += 1
    is_last = ledger.cycle == len(market.cycle_ends)
    ledger.cycle_end = len(market.bars) if is_last else at(market.cycle_ends, ledger.cycle)
