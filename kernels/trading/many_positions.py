"""A bot that holds several positions: a book of planned exits, settled in order of time."""

from orchestrator.kernels.compiling import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import Array, at, copy_record, local_record, local_records
from orchestrator.kernels.trading.accounting import (
    close_cycle,
    enter,
    open_profit,
    place_order,
    record_trade,
    settle,
)
from orchestrator.kernels.trading.curve import hold, read_span, walk_span
from orchestrator.kernels.trading.exits import find_exit, leave, set_levels
from orchestrator.kernels.trading.layout import (
    AT_ENTRY,
    MAX_POSITIONS,
    PHASES,
    PLAN,
    POSITION,
    SPAN,
    Account,
    Bot,
    Journal,
    Ledger,
    Position,
    Tape,
)
from orchestrator.kernels.trading.votes import next_signal

_new_plan, _new_span = local_record(PLAN), local_record(SPAN)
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
        signal, short = next_signal(tape.signals, bot, None, first, last, 0)
        entry_bar = min(signal, last) + 1

        while True:
            leaving = held > 0 and _exit_moment(book, held - 1) < entry_bar * PHASES + AT_ENTRY
            bar = int(at(book, held - 1).exit_bar) if leaving else entry_bar
            if bar > unmarked:
                _hold_book(book, held, ledger, tape, unmarked, bar)
                unmarked = bar
            if not leaving:
                break
            held -= 1
            settle(at(book, held), ledger, account)
            record_trade(at(book, held), ledger, journal)

        ledger.cursor = entry_bar
        if entry_bar > last:
            close_cycle(ledger, journal)
        elif not ledger.ruined:
            position = at(book, held)
            position.side = 1.0 - 2 * short
            position.entry_bar = entry_bar
            if _open(position, bot, ledger, tape, account, _free_balance(book, held, ledger)):
                _file_newest(book, held)
                held += 1


@shared
def _open(
    position: Position, bot: Bot, ledger: Ledger, tape: Tape, account: Account, free: float
) -> bool:
    plan = _new_plan()
    if not place_order(position, plan, bot, ledger, tape, account, free):
        return False
    enter(position, plan, bot, account)
    set_levels(plan, position, bot, account)
    find_exit(plan, position, bot, tape, None)
    leave(position, plan, account)
    return True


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
        copy_record(at(book, newest + 1), at(book, newest))
        for index in range(newest, place, -1):
            copy_record(at(book, index), at(book, index - 1))
        copy_record(at(book, place), at(book, newest + 1))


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
def _hold_book(book: Array, held: int, ledger: Ledger, tape: Tape, first: int, stop: int) -> None:
    span = _new_span()
    read_span(span, tape, first, stop)
    profit = 0.0
    for place in range(held):
        position = at(book, place)
        profit += open_profit(position, span.first_close)
        span.quantity += times(position.side, position.quantity)
    span.equity = ledger.balance + profit
    hold(ledger, span)
    walk_span(ledger, span, tape)
