"""A bot that holds one position at a time: the steps from one signal to the next."""

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.records import or_none
from orchestrator.kernels.trading.accounting import enter
from orchestrator.kernels.trading.costs import charge_to_exit
from orchestrator.kernels.trading.entries import next_cursor
from orchestrator.kernels.trading.exits import (
    approach_bar,
    approach_block,
    find_exit,
    leave,
    set_levels,
)
from orchestrator.kernels.trading.structures import (
    Account,
    BotRecord,
    ExitSearch,
    Ledger,
    MarketArrays,
    Position,
)
from orchestrator.kernels.trading.votes import Votes, next_signal


@shared
def seek_entry(
    position: Position,
    bot: BotRecord,
    ledger: Ledger,
    market: MarketArrays,
    votes: Votes | None,
    until: int,
) -> bool:
    """Give the position the side and bar of the next signal. False if none comes before `until`."""
    first = until if ledger.ruined else ledger.cursor + 0
    signal, short = next_signal(market, bot, votes, first, until, 0)
    position.side, position.entry_bar = 1.0 - 2 * short, signal + 1
    ledger.cursor = signal + 1 if signal < until else max(ledger.cursor + 0, until)
    return signal < until


@shared
def open_position(
    position: Position, search: ExitSearch, bot: BotRecord, market: MarketArrays, account: Account
) -> None:
    enter(position, bot, account)
    set_levels(search, position, bot, account, or_none(market.extended))


@shared
def trace_trade(
    position: Position,
    search: ExitSearch,
    bot: BotRecord,
    market: MarketArrays,
    account: Account,
    votes: Votes | None,
) -> None:
    """From an admitted order to its exit, on every path. `lanes` takes each step for many bots."""
    open_position(position, search, bot, market, account)
    approach_block(search, bot, market)
    approach_bar(search, bot, market)
    find_exit(search, position, bot, market, votes)
    leave(position, search, account)
    charge_to_exit(position, bot, market, account)


@shared
def finish_trade(position: Position, ledger: Ledger, account: Account) -> None:
    """Once it is in the ledger."""
    ledger.ruined, ledger.cursor = ledger.balance < account.ruin_balance, position.frees_at


@shared
def apply_cooldown(
    position: Position, bot: BotRecord, ledger: Ledger, market: MarketArrays
) -> None:
    """Pass over the signals that the cooldown and the day's limit forbid after it."""
    bars = position.entry_bar + 0, position.frees_at + 0, position.exit_bar + 0
    ledger.cursor = next_cursor(ledger, bot, bars, or_none(market.extended))
