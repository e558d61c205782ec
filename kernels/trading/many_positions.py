"""A bot that holds several positions: a book of planned exits, settled in order of time."""

from orchestrator.kernels.compiling import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import Array, at, local_records
from orchestrator.kernels.trading.accounting import close_cycle, enter, open_profit, settle
from orchestrator.kernels.trading.curve import Line, hold
from orchestrator.kernels.trading.exits import plan_exit
from orchestrator.kernels.trading.layout import (
    AT_ENTRY,
    MAX_POSITIONS,
    PHASES,
    POSITION,
    Account,
    Bot,
    Journal,
    Ledger,
    Tape,
)
from orchestrator.kernels.trading.votes import next_signal

_new_book = local_records(POSITION, MAX_POSITIONS + 1)  # one spare, for reordering


@shared
def trade_many_positions(
    bot: Bot, ledger: Ledger, tape: Tape, account: Account, journal: Journal
) -> None:
    book = _new_book()  # the last to leave comes first, so that settling takes from the end
    held = 0
    unmarked = 0  # the first bar whose close is not yet in the curve
    while ledger.cycle < len(tape.cycle_ends):
        last = int(at(tape.cycle_ends, ledger.cycle))
        first = ledger.cursor + 0
        if ledger.ruined:
            first = last
        elif held == bot.max_positions:
            first = max(first, _first_vacancy(book, held))
        signal, short = next_signal(tape.signals, bot, None, first, last, 0.0)
        entry_bar = min(signal, last) + 1

        while True:
            leaving = held > 0 and _exit_moment(book, held - 1) < entry_bar * PHASES + AT_ENTRY
            bar = int(at(book, held - 1).exit_bar) if leaving else entry_bar
            if bar > unmarked:
                hold(ledger, tape, _line(book, held, ledger, tape, unmarked), unmarked, bar - 1)
                unmarked = bar
            if not leaving:
                break
            held -= 1
            settle(at(book, held), bot, ledger, tape, account, journal)

        ledger.cursor = entry_bar
        if entry_bar > last:
            close_cycle(ledger, journal)
        elif not ledger.ruined:
            position = at(book, held)
            position.side = 1.0 - 2 * short
            position.entry_bar = entry_bar
            if enter(position, bot, ledger, tape, account, _free_balance(book, held, ledger)):
                plan_exit(position, bot, tape, None, account, last)
                _file_newest(book, held)
                held += 1


@shared
def _exit_moment(book: Array, place: int) -> int:
    position = at(book, place)
    return int(position.exit_bar) * PHASES + int(position.phase)


@shared
def _file_newest(book: Array, newest: int) -> None:
    """Move the newest position behind all that leave no later than it: the oldest leave first."""
    place, moment = newest, _exit_moment(book, newest)
    while place > 0 and _exit_moment(book, place - 1) <= moment:
        place -= 1
    if place < newest:
        book[newest + 1] = book[newest]
        for index in range(newest, place, -1):
            book[index] = book[index - 1]
        book[place] = book[newest + 1]


@shared
def _first_vacancy(book: Array, held: int) -> int:
    vacancy = int(at(book, 0).frees_at)
    for place in range(1, held):
        vacancy = min(vacancy, int(at(book, place).frees_at))
    return vacancy


@shared
def _free_balance(book: Array, held: int, ledger: Ledger) -> float:
    free = ledger.balance
    for place in range(held):
        free -= at(book, place).margin + at(book, place).entry_fee
    return free


@shared
def _line(book: Array, held: int, ledger: Ledger, tape: Tape, bar: int) -> Line:
    close = at(tape.close, bar)
    profit = quantity = 0.0
    for place in range(held):
        position = at(book, place)
        profit += open_profit(position, close)
        quantity += times(position.side, position.quantity)
    return Line(ledger.balance + profit, close, quantity)
