"""A bot that holds one position at a time: the steps from one signal to the next."""

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import at, or_none
from orchestrator.kernels.trading.accounting import enter, record_trade
from orchestrator.kernels.trading.entries import next_cursor
from orchestrator.kernels.trading.exits import (
    approach_bar,
    approach_block,
    find_exit,
    leave,
    set_levels,
)
from orchestrator.kernels.trading.sizing import remember_balance
from orchestrator.kernels.trading.structures import (
    Account,
    BotRecord,
    Ledger,
    Position,
    Route,
    Sweep,
    Tape,
)
from orchestrator.kernels.trading.summaries import Trade, add_whole_trade, has_seams
from orchestrator.kernels.trading.votes import Votes, next_signal


@shared
def seek_entry(
    position: Position, bot: BotRecord, ledger: Ledger, tape: Tape, votes: Votes, until: int
) -> bool:
    """Give the position the side and bar of the next signal. False if none comes before `until`."""
    first = until if ledger.ruined else ledger.cursor + 0
    signal, short = next_signal(tape, bot, votes, first, until, 0)
    position.side, position.entry_bar = 1.0 - 2 * short, signal + 1
    ledger.cursor = signal + 1 if signal < until else max(ledger.cursor + 0, until)
    return signal < until


@shared
def open_position(
    position: Position, route: Route, bot: BotRecord, tape: Tape, account: Account
) -> None:
    enter(position, bot, account)
    set_levels(route, position, bot, account, or_none(tape.further))


@shared
def trace_trade(
    position: Position,
    route: Route,
    bot: BotRecord,
    tape: Tape,
    account: Account,
    votes: Votes | None,
) -> None:
    """From an admitted order to its exit, on every path. `lanes` takes each step for many bots."""
    open_position(position, route, bot, tape, account)
    approach_block(route, bot, tape)
    approach_bar(route, bot, tape)
    find_exit(route, position, bot, tape, votes)
    leave(position, route, account)


@shared
def finish_trade(
    position: Position, trade: Trade, bot: BotRecord, ledger: Ledger, sweep: Sweep
) -> None:
    """`position` is as if the balance were 1."""
    tape, account, _, journal = sweep
    before, further = ledger.balance, or_none(tape.further)
    add_whole_trade(ledger, trade, bot, tape, journal, has_seams(bot, further))
    remember_balance(ledger)
    ledger.ruined = ledger.balance < account.ruin_balance
    bars = position.entry_bar + 0, position.frees_at + 0, position.exit_bar + 0
    ledger.cursor = next_cursor(ledger, bot, bars, further)
    if ledger.trades <= len(journal.trades):
        record_trade(position, ledger, journal)
        pnl = at(trade.summaries.gains, trade.entry).pnl
        _scale(at(journal.trades, ledger.trades - 1), before, pnl, ledger.balance)


@shared
def _scale(position: Position, before: float, pnl: float, after: float) -> None:
    position.quantity = times(position.quantity, before)
    position.margin = times(position.margin, before)
    position.entry_fee = times(position.entry_fee, before)
    position.exit_fee = times(position.exit_fee, before)
    position.funding = times(position.funding, before)
    position.pnl, position.balance = times(pnl, before), after
