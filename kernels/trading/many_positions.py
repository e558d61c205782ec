"""A bot that holds several positions: a queue of planned exits, settled in order of time."""

from orchestrator.kernels.compiler import shared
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
from orchestrator.kernels.trading.structures import (
    AT_ENTRY,
    MAX_POSITIONS,
    PHASES,
    POSITION,
    ROUTE,
    SPAN,
    Account,
    BotRecord,
    Journal,
    Ledger,
    Position,
    Tape,
)
from orchestrator.kernels.trading.votes import Votes, next_signal

_new_route, _new_span = local_record(ROUTE), local_record(SPAN)
_new_queue = local_records(POSITION, MAX_POSITIONS + 1)  # one spare, for reordering


@shared
def trade_many_positions(
    bot: BotRecord, ledger: Ledger, tape: Tape, account: Account, journal: Journal, votes: Votes
) -> None:
    queue = _new_queue()  # the last to leave comes first, so that settling takes from the end
    held = 0
    unmarked = 0  # the first bar whose close is not yet in the curve
    while ledger.cursor < len(tape.bars):
        last = int(at(tape.bars, ledger.cursor).closing_bar)
        first = ledger.cursor + 0
        if ledger.ruined:
            first = last
        elif held == bot.max_positions:
            first = max(first, _first_vacancy(queue, held))
        signal, short = next_signal(tape.signals, bot, votes, first, last, 0)
        entry_bar = min(signal, last) + 1

        while True:
            leaving = held > 0 and _exit_moment(queue, held - 1) < entry_bar * PHASES + AT_ENTRY
            bar = int(at(queue, held - 1).exit_bar) if leaving else entry_bar
            if bar > unmarked:
                _hold_all(queue, held, ledger, tape, unmarked, bar)
                while ledger.cycle_end < bar:
                    profit = _open_profits(queue, held, at(tape.close, ledger.cycle_end))
                    close_cycle(ledger, ledger.balance + profit, tape, journal)
                unmarked = bar
            if not leaving:
                break
            held -= 1
            settle(at(queue, held), ledger, account)
            record_trade(at(queue, held), ledger, journal)

        ledger.cursor = entry_bar
        if entry_bar <= last and not ledger.ruined:
            position = at(queue, held)
            position.side = 1.0 - 2 * short
            position.entry_bar = entry_bar
            free = _free_balance(queue, held, ledger)
            if _open(position, bot, ledger, tape, account, free, votes):
                _file_newest(queue, held)
                held += 1


@shared
def _open(
    position: Position,
    bot: BotRecord,
    ledger: Ledger,
    tape: Tape,
    account: Account,
    free: float,
    votes: Votes,
) -> bool:
    route = _new_route()
    if not place_order(position, route, bot, ledger, tape, account, free):
        return False
    enter(position, route, bot, account)
    set_levels(route, position, bot, account)
    find_exit(route, position, bot, tape, votes)
    leave(position, route, account)
    return True


@shared
def _exit_moment(queue: Array, place: int) -> int:
    position = at(queue, place)
    return int(position.exit_bar) * PHASES + int(position.phase)


@shared
def _file_newest(queue: Array, newest: int) -> None:
    """Move the newest position behind all that leave no later than it: the oldest leave first."""
    place, moment = newest, _exit_moment(queue, newest)
    while place > 0 and _exit_moment(queue, place - 1) <= moment:
        place -= 1
    if place < newest:
        copy_record(at(queue, newest + 1), at(queue, newest))
        for index in range(newest, place, -1):
            copy_record(at(queue, index), at(queue, index - 1))
        copy_record(at(queue, place), at(queue, newest + 1))


@shared
def _first_vacancy(queue: Array, held: int) -> int:
    vacancy = int(at(queue, 0).frees_at)
    for place in range(1, held):
        vacancy = min(vacancy, int(at(queue, place).frees_at))
    return vacancy


@shared
def _free_balance(queue: Array, held: int, ledger: Ledger) -> float:
    free = ledger.balance
    for place in range(held):
        free -= at(queue, place).margin + at(queue, place).entry_fee
    return free


@shared
def _open_profits(queue: Array, held: int, price: float) -> float:
    profit = 0.0
    for place in range(held):
        profit += open_profit(at(queue, place), price)
    return profit


@shared
def _hold_all(queue: Array, held: int, ledger: Ledger, tape: Tape, first: int, stop: int) -> None:
    span = _new_span()
    read_span(span, tape, first, stop)
    for place in range(held):
        span.quantity += times(at(queue, place).side, at(queue, place).quantity)
    span.equity = ledger.balance + _open_profits(queue, held, span.first_close)
    hold(ledger, span)
    walk_span(ledger, span, tape)
