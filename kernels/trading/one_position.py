"""A bot that holds one position at a time: the steps from one signal to the next.

Steps that search the bars alternate with steps of plain arithmetic. The latter have no branches,
so that a CPU can take them for several bots in one vector, and a GPU's threads stay together.
"""

from orchestrator.kernels.compiling import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import at, local_record
from orchestrator.kernels.trading.accounting import (
    close_cycle,
    enter,
    open_profit,
    place_order,
    record_trade,
    settle,
)
from orchestrator.kernels.trading.curve import hold, read_span, stay_flat, walk_span
from orchestrator.kernels.trading.exits import (
    approach_bar,
    approach_block,
    find_exit,
    leave,
    set_levels,
)
from orchestrator.kernels.trading.layout import (
    PLAN,
    POSITION,
    SPAN,
    Account,
    Bot,
    Ledger,
    Plan,
    Position,
    Span,
    Sweep,
)
from orchestrator.kernels.trading.votes import Votes, next_signal

_new_position, _new_plan, _new_span = map(local_record, (POSITION, PLAN, SPAN))


@shared
def trade_one_position(bot: Bot, ledger: Ledger, sweep: Sweep, votes: Votes) -> None:
    """The steps in order, for one bot. `lanes` takes the same steps for many."""
    tape, account, _, journal = sweep
    position, plan, span = _new_position(), _new_plan(), _new_span()
    while seek_entry(position, bot, ledger, sweep, votes, len(tape.bars)):
        if not place_order(position, plan, bot, ledger, tape, account, ledger.balance):
            continue
        open_position(position, plan, bot, account)
        approach_block(plan, bot, tape)
        approach_bar(plan, bot, tape)
        find_exit(plan, position, bot, tape, votes)
        read_span(span, tape, position.entry_bar + 0, position.exit_bar + 0)
        close_position(position, plan, span, ledger, account)
        walk_span(ledger, span, tape)
        record_trade(position, ledger, journal)


@shared
def seek_entry(
    position: Position, bot: Bot, ledger: Ledger, sweep: Sweep, votes: Votes | None, until: int
) -> bool:
    """Give the position the side and bar of the next signal. False if none comes before `until`."""
    tape, _, _, journal = sweep
    while ledger.cursor < until:
        last = int(at(tape.cycle_ends, ledger.cycle))
        stop = min(last, until)
        first = stop if ledger.ruined else ledger.cursor + 0
        signal, short = next_signal(tape.signals, bot, votes, first, stop, 0)
        if signal < stop:
            position.side = 1.0 - 2 * short
            position.entry_bar = ledger.cursor = signal + 1
            return True
        if stop == last:
            close_cycle(ledger, journal)
            ledger.cursor = last + 1
        else:
            ledger.cursor = until
    return False


@shared
def open_position(position: Position, plan: Plan, bot: Bot, account: Account) -> None:
    enter(position, plan, bot, account)
    set_levels(plan, position, bot, account)


@shared
def close_position(
    position: Position, plan: Plan, span: Span, ledger: Ledger, account: Account
) -> None:
    leave(position, plan, account)
    # A reversal shares its bar, and so that bar's return, with the trade before.
    stay_flat(ledger, position.entry_bar > ledger.last_exit)
    span.equity = ledger.balance + open_profit(position, span.first_close)
    span.quantity = times(position.side, position.quantity)
    hold(ledger, span)
    settle(position, ledger, account)
    ledger.last_exit, ledger.cursor = position.exit_bar, position.frees_at
