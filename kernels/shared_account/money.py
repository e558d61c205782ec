"""The account's money: what an order gets of it, and what is then left.

A position's figures are those of a margin of 1, and its stake is the money that this stands for.
Without a minimum commission they are the same at any size, so that a CPU can cache them.
"""

from typing import Protocol

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.records import local_record
from orchestrator.kernels.shared_account.structures import NOT_DUE, SharedLedger
from orchestrator.kernels.trading.accounting import enter, open_ledger, size_order
from orchestrator.kernels.trading.costs import half_spread
from orchestrator.kernels.trading.entries import reads_levels
from orchestrator.kernels.trading.structures import (
    EXIT_SEARCH,
    WHOLE,
    Account,
    BotRecord,
    ExitPlan,
    MarketArrays,
    Position,
    Sweep,
)

_new_search = local_record(EXIT_SEARCH)


class PricedOrder(Protocol):
    entry_price: float
    stop_reading: float
    is_admitted: bool


@shared
def open_account(ledger: SharedLedger, bot: BotRecord, row: int, plan: int, sweep: Sweep) -> None:
    """Prepare a ledger that is all zeros."""
    open_ledger(ledger, sweep.market, sweep.account, row, WHOLE)
    ledger.step_balance, ledger.due, ledger.plan = ledger.balance, NOT_DUE, plan
    ledger.checks_orders = reads_levels(bot) | (bot.cooldown + bot.max_entries_a_day > 0)


@shared
def size_trade(
    position: Position,
    order: PricedOrder,
    ledger: SharedLedger,
    bot: BotRecord,
    market: MarketArrays,
    account: Account,
) -> bool:
    """Give a position that has its side and entry bar a margin in money. False if it is dropped."""
    search, free = _new_search(), ledger.balance - (ledger.reserved + ledger.reserved_error)
    if (order.is_admitted == 0) | (ledger.ruined != 0) | (free <= 0):
        return False
    position.entry_price, search.stop_reading = order.entry_price, order.stop_reading
    position.entry_spread = half_spread(market, position.entry_bar + 0)
    return size_order(position, search, bot, ledger, market, account, free)


@shared
def enter_unit(position: Position, plan: ExitPlan, account: Account) -> float:
    """Turn a position that is sized in money into one of a margin of 1. Returns what that takes."""
    if account.min_commission:
        position.min_commission /= position.margin
    position.margin = 1.0
    enter(position, plan, account)
    return 1.0 + position.entry_fee


@shared
def reserve(ledger: SharedLedger, amount: float) -> None:
    """With Knuth's two-sum, or the rounding errors of a large balance would outlast it."""
    before = ledger.reserved
    ledger.reserved = before + amount
    added = ledger.reserved - before
    ledger.reserved_error += (before - (ledger.reserved - added)) + (amount - added)
