"""A bot that holds several positions: a queue of planned exits, settled in order of time."""

from typing import NamedTuple

from orchestrator.kernels.compiler import compile_for_cpu, shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import (
    Array,
    at,
    copy_record,
    local_record,
    local_records,
    or_none,
)
from orchestrator.kernels.trading.accounting import (
    close_cycle,
    open_ledger,
    open_profit,
    place_order,
    record_trade,
    settle,
)
from orchestrator.kernels.trading.cross_margin import first_shortfall, liquidate
from orchestrator.kernels.trading.curve import Span, hold
from orchestrator.kernels.trading.direct import ALL_TURNS
from orchestrator.kernels.trading.entries import count_entry, has_cooldown
from orchestrator.kernels.trading.one_position import trace_trade
from orchestrator.kernels.trading.scoring import score
from orchestrator.kernels.trading.structures import (
    AT_ENTRY,
    EXIT_SEARCH,
    LEDGER,
    MAX_POSITIONS,
    PHASES,
    POSITION,
    WHOLE,
    Account,
    BotRecord,
    Ledger,
    MarketArrays,
    Position,
    Sweep,
)
from orchestrator.kernels.trading.votes import Votes, next_signal, vote_ahead

_new_search, _new_ledger = local_record(EXIT_SEARCH), local_record(LEDGER)
_new_queue = local_records(POSITION, MAX_POSITIONS + 1)


class Progress(NamedTuple):
    """What a bot needs to carry on, beside its ledger and its queue."""

    held: int  # positions in the queue
    unmarked: int  # the first bar whose close is not yet in the curve
    allowed: int  # the first close whose signal the cooldown and the day's limit let through


@compile_for_cpu
def trade_many_one_by_one(
    rows: Array, bots: Array, results: Array, sweep: Sweep, depth: int, voted: Array
) -> None:
    """`voted` has room for one bot's votes on all the bars."""
    market, account, _, _ = sweep
    votes, queue = Votes(voted, 0, 0, market.signals.shape[1]), _new_queue()
    for place in range(len(rows)):
        row, ledger = at(rows, place), _new_ledger()
        open_ledger(ledger, market, account, row, depth)
        vote_ahead(market.signals, or_none(market.extended), at(bots, row), votes, 0, 1)
        trade_many_positions(
            at(bots, row), ledger, queue, Progress(0, 0, 0), sweep, votes, ALL_TURNS
        )
        score(at(results, row), ledger, sweep)


@shared
def trade_many_positions(
    bot: BotRecord,
    ledger: Ledger,
    queue: Array,
    progress: Progress,
    sweep: Sweep,
    votes: Votes,
    turns: int,
) -> Progress:
    """For so many entries at most. The queue needs one spare place, for reordering.

    Its first position is the last to leave, so that settling takes from the end.
    """
    market, account, _, journal = sweep
    (held, unmarked, allowed), extended = progress, or_none(market.extended)
    while (turns > 0) & (ledger.cursor < len(market.bars)):
        turns -= 1
        last = int(at(market.bars, ledger.cursor).closing_bar)
        first = max(ledger.cursor + 0, allowed)
        if ledger.ruined:
            first = last
        elif held == bot.max_positions:
            first = max(first, _first_vacancy(queue, held))
        signal, short = next_signal(market, bot, votes, first, last, 0)
        entry_bar, is_ordered = min(signal, last) + 1, signal < last
        ledger.cursor = entry_bar

        while True:
            leaving = held > 0 and _exit_moment(queue, held - 1) < entry_bar * PHASES + AT_ENTRY
            bar = int(at(queue, held - 1).exit_bar) if leaving else entry_bar
            if account.is_cross & (held > 0) & (bar > unmarked):
                span = _held_span(queue, held, ledger, market, unmarked, bar)
                gross = _gross_quantity(queue, held)
                bar = first_shortfall(span, gross, ledger.balance, market, account)
                if bar < span.stop:
                    for place in range(held):
                        liquidate(at(queue, place), bar, bot, market, account)
                        _sort_in(queue, place)
                    # Places are free sooner than was planned, so the next signal is sought again.
                    leaving, is_ordered, entry_bar, ledger.cursor = True, False, bar + 1, bar
            if bar > unmarked:
                hold(ledger, _held_span(queue, held, ledger, market, unmarked, bar), market)
                ledger.bars_held += (bar - unmarked) * int(held > 0)
                while (ledger.cycle_end < bar) & (ledger.depth == WHOLE):
                    profit = _open_profits(queue, held, at(market.close, ledger.cycle_end))
                    close_cycle(ledger, ledger.balance + profit, market, journal)
                unmarked = bar
            if not leaving:
                break
            held -= 1
            position = at(queue, held)
            settle(position, ledger, account, account.is_cross & (held > 0))
            record_trade(position, 1.0, ledger, account, journal)
            if has_cooldown(bot, extended):
                # An exit that nothing had ordered, at the entry's own open, comes too late.
                is_ordered &= not position.frees_at <= signal < position.exit_bar + bot.cooldown
                allowed = max(allowed, position.exit_bar + bot.cooldown)

        if is_ordered and not ledger.ruined:
            position = at(queue, held)
            position.side = 1.0 - 2 * short
            position.entry_bar = entry_bar
            free = _free_balance(queue, held, ledger)
            if _open(position, bot, ledger, market, account, free, votes):
                _sort_in(queue, held)
                held += 1
                allowed = max(allowed, count_entry(ledger, bot, entry_bar, extended))
    return Progress(held, unmarked, allowed)


@shared
def _open(
    position: Position,
    bot: BotRecord,
    ledger: Ledger,
    market: MarketArrays,
    account: Account,
    free: float,
    votes: Votes,
) -> bool:
    search = _new_search()
    if not place_order(position, search, bot, ledger, market, account, free):
        return False
    trace_trade(position, search, bot, market, account, votes)
    return True


@shared
def _exit_moment(queue: Array, place: int) -> int:
    position = at(queue, place)
    return int(position.exit_bar) * PHASES + int(position.phase)


@shared
def _exit_order(queue: Array, place: int) -> int:
    """Of those that leave at one moment, the oldest goes first."""
    return (_exit_moment(queue, place) << 30) + int(at(queue, place).entry_bar)


@shared
def _sort_in(queue: Array, last: int) -> None:
    """Move a position to its place among those before it, which are in order."""
    place, order = last, _exit_order(queue, last)
    while place > 0 and _exit_order(queue, place - 1) < order:
        place -= 1
    if place < last:
        copy_record(at(queue, len(queue) - 1), at(queue, last))
        for index in range(last, place, -1):
            copy_record(at(queue, index), at(queue, index - 1))
        copy_record(at(queue, place), at(queue, len(queue) - 1))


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
def _held_span(
    queue: Array, held: int, ledger: Ledger, market: MarketArrays, first: int, stop: int
) -> Span:
    close, quantity = at(market.close, first), 0.0
    for place in range(held):
        quantity += times(at(queue, place).side, at(queue, place).quantity)
    return Span(first, stop, quantity, close, ledger.balance + _open_profits(queue, held, close))


@shared
def _gross_quantity(queue: Array, held: int) -> float:
    quantity = 0.0
    for place in range(held):
        quantity += at(queue, place).quantity
    return quantity
