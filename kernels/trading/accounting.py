"""Money: opening positions, settling them, and closing cycles."""

import math

import numpy as np

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import scramble, times
from orchestrator.kernels.records import at, copy_record
from orchestrator.kernels.trading.costs import affordable, fill_cost, in_whole_lots, nearest_lots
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
    return size_order(position, search, bot, ledger, market, account, free)


@shared
def size_order(
    position: Position,
    search: ExitSearch,
    bot: BotRecord,
    ledger: Ledger,
    market: MarketArrays,
    account: Account,
    free: float,
) -> bool:
    """Likewise, once it is admitted."""
    share = margin_share(position, search, bot, ledger, market, account)
    return _set_margin(position, times(share, ledger.balance), free, 1.0, bot, account)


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
    is_solvent = (ledger.balance >= account.ruin_balance) & (ledger.balance > 0)
    return is_solvent and _set_margin(position, share, 1.0, ledger.balance, bot, account)


@shared
def _set_margin(
    position: Position, wanted: float, free: float, unit: float, plan: ExitPlan, account: Account
) -> bool:
    """`unit` is the money that a margin of 1 stands for. False if the order is too small."""
    position.min_commission = account.min_commission / unit if account.min_commission else 0.0
    position.margin = min(wanted, affordable(free, position, plan, account))
    is_enough = times(position.margin, unit) >= account.least_margin
    if is_enough & (account.lot > 0):
        lot_margin = times(account.lot, position.entry_price) / times(plan.leverage, unit)
        position.margin = in_whole_lots(position.margin, lot_margin)
        is_enough = position.margin > 0
    return is_enough


@shared
def can_enter(share: float, balance: float, account: Account) -> bool:
    return (balance >= account.ruin_balance) & (times(share, balance) >= account.least_margin)


@shared
def enter(position: Position, plan: ExitPlan, account: Account) -> None:
    price = position.entry_price
    position.quantity = times(position.margin, plan.leverage) / price
    position.entry_fee = fill_cost(position, price, account.fee, position.entry_spread, account)


@shared
def open_profit(position: Position, price: float) -> float:
    return times(times(position.side, position.quantity), price - position.entry_price)


@shared
def work_out_pnl(position: Position, account: Account) -> None:
    loses_margin = (position.reason == LIQUIDATION) & (not account.is_cross)
    fee = choose(position.reason == TARGET, account.maker_fee, account.fee)
    fee = fill_cost(position, position.exit_price, fee, position.exit_spread, account)
    position.exit_fee = choose(loses_margin, 0.0, fee)
    units = times(position.side, position.quantity)
    position.funding = choose(loses_margin, 0.0, times(units, position.funding_due))
    result = open_profit(position, position.exit_price) - fee - position.funding
    isolated = choose(loses_margin, -position.margin, max(result, -position.margin))
    position.pnl = choose(account.is_cross, result, isolated) - position.entry_fee


@shared
def settle(position: Position, ledger: Ledger, account: Account, may_owe: bool) -> None:
    work_out_pnl(position, account)
    signal, exit_bar, reason = signal_of(position), position.exit_bar + 0, position.reason + 0
    book_trade(ledger, position.pnl, signal, exit_bar, reason, account, may_owe)
    position.balance = ledger.balance


@shared
def book_trade(
    ledger: Ledger,
    pnl: float,
    signal: int,
    exit_bar: int,
    reason: int,
    account: Account,
    may_owe: bool,
) -> None:
    """With `may_owe`, the balance can go below 0, against the profit of other open positions."""
    balance = ledger.balance + pnl
    ledger.balance = balance if may_owe else max(balance, 0.0)
    ledger.ruined |= ledger.balance < account.ruin_balance
    ledger.trades += 1
    add_pnl(ledger, pnl)
    count_trade(ledger, pnl, signal, exit_bar, reason)
    remember_balance(ledger)


@shared
def record_trade(
    position: Position, unit: float, ledger: Ledger, account: Account, journal: Journal
) -> None:
    """Once it is settled. `unit` is the money that a margin of 1 stands for."""
    starts, row = journal.trade_starts, ledger.row + 0
    if len(journal.trades) and at(starts, row) + ledger.trades <= at(starts, row + 1):
        kept = at(journal.trades, at(starts, row) + ledger.trades - 1)
        copy_record(kept, position)
        kept.quantity = nearest_lots(times(kept.quantity, unit), account)
        kept.entry_fee, kept.exit_fee = times(kept.entry_fee, unit), times(kept.exit_fee, unit)
        kept.margin, kept.funding = times(kept.margin, unit), times(kept.funding, unit)
        kept.pnl, kept.balance = times(kept.pnl, unit), ledger.balance
        kept.min_commission = account.min_commission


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
    ledger.cycle_end = ledger.cycle_end + 1 if is_last else at(market.cycle_ends, ledger.cycle)


@shared
def curve_length(market: MarketArrays) -> int:
    return int(at(market.cycle_ends, len(market.cycle_ends) - 1)) + 1
