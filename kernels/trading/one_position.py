"""A bot that holds one position at a time: from signal to exit to the next signal."""

from orchestrator.kernels.compiling import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import at, local_record
from orchestrator.kernels.trading.accounting import close_cycle, enter, open_profit, settle
from orchestrator.kernels.trading.curve import Line, hold, stay_flat
from orchestrator.kernels.trading.exits import plan_exit
from orchestrator.kernels.trading.layout import POSITION, Account, Bot, Journal, Ledger, Tape
from orchestrator.kernels.trading.votes import Votes, next_signal

_new_position = local_record(POSITION)


@shared
def trade_one_position(
    bot: Bot,
    ledger: Ledger,
    tape: Tape,
    votes: Votes | None,
    account: Account,
    journal: Journal,
    until: int,
) -> None:
    """Act on the signals before bar `until`. A later call carries on from there."""
    cursor = ledger.cursor + 0
    while cursor < until:
        last = int(at(tape.cycle_ends, ledger.cycle))
        stop = min(last, until)
        signal, short = next_signal(tape.signals, bot, votes, cursor, stop, 0.0)
        if signal >= stop or ledger.ruined:
            cursor = stop
            if stop == last:
                close_cycle(ledger, journal)
                cursor += 1
            continue

        cursor = signal + 1
        position = _new_position()
        position.side = 1.0 - 2 * short
        position.entry_bar = cursor
        if not enter(position, bot, ledger, tape, account, ledger.balance):
            continue
        plan_exit(position, bot, tape, votes, account, last)
        # A reversal shares its bar, and so that bar's return, with the trade before.
        if cursor > ledger.last_exit:
            stay_flat(ledger)
        if position.exit_bar > cursor:
            close = at(tape.bars, cursor).close
            equity = ledger.balance + open_profit(position, close)
            line = Line(equity, close, times(position.side, position.quantity))
            hold(ledger, tape, line, cursor, position.exit_bar - 1)
        settle(position, bot, ledger, tape, account, journal)
        ledger.last_exit = position.exit_bar
        cursor = position.frees_at + 0
    ledger.cursor = cursor
