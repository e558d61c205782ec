"""A bot that holds one position at a time: the steps from one signal to the next.

Steps that search the bars alternate with steps of plain arithmetic. The latter have no branches,
so that a CPU can take them for several bots in one vector, and a GPU's threads stay together.
"""

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import at, or_none
from orchestrator.kernels.trading.accounting import (
    close_cycle,
    enter,
    open_profit,
    record_trade,
    settle,
)
from orchestrator.kernels.trading.curve import hold, stay_flat, walk_span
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
    Journal,
    Ledger,
    Position,
    Route,
    Span,
    Tape,
)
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
def pass_cycles(position: Position, ledger: Ledger, tape: Tape, journal: Journal) -> None:
    """Close the cycles that end before this position leaves, while it is still unsettled."""
    while ledger.cycle_end < position.exit_bar:
        equity = ledger.balance
        if ledger.cycle_end >= position.entry_bar:
            equity += open_profit(position, at(tape.close, ledger.cycle_end))
        close_cycle(ledger, equity, tape, journal)


@shared
def close_position(position: Position, span: Span, ledger: Ledger, account: Account) -> None:
    # A reversal shares its bar, and so that bar's return, with the trade before.
    stay_flat(ledger, position.entry_bar > ledger.last_exit)
    span.equity = ledger.balance + open_profit(position, span.first_close)
    span.quantity = times(position.side, position.quantity)
    hold(ledger, span)
    settle(position, ledger, account)
    ledger.last_exit, ledger.cursor = position.exit_bar, position.frees_at


@shared
def finish_trade(
    position: Position, span: Span, bot: BotRecord, ledger: Ledger, tape: Tape, journal: Journal
) -> None:
    """All that follows `close_position` and has branches."""
    walk_span(ledger, span, tape)
    record_trade(position, ledger, journal)
    further = or_none(tape.further)
    if further is not None:
        bars = position.entry_bar + 0, position.frees_at + 0, position.exit_bar + 0
        ledger.cursor = next_cursor(ledger, bot, bars, further)
