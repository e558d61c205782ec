"""Bots that make their own summaries: those without a book, and those with sizing rules."""

from orchestrator.kernels.compiler import compile_for_cpu, shared
from orchestrator.kernels.records import Array, at, copy_record, local_array, local_record, or_none
from orchestrator.kernels.trading.accounting import enter, open_ledger, place_lone_order, signal_of
from orchestrator.kernels.trading.books import Shelf, look_up_trade
from orchestrator.kernels.trading.one_position import finish_trade, seek_entry, trace_trade
from orchestrator.kernels.trading.scoring import WHOLE, score
from orchestrator.kernels.trading.structures import (
    LEDGER,
    POSITION,
    ROUTE,
    BotRecord,
    Ledger,
    Sweep,
)
from orchestrator.kernels.trading.summaries import (
    SUMMARY_PARTS,
    Summaries,
    Trade,
    copy_summary,
    summarise,
)
from orchestrator.kernels.trading.votes import Votes, vote_ahead

NO_BOOK = -1
ALL_TURNS = 2**31
_SOUGHT_A_TURN = 1024  # bars; a bot with rare signals must not hold up its warp for long

_new_ledger, _new_position, _new_route = map(local_record, (LEDGER, POSITION, ROUTE))
_new_gains, _new_courses, _new_seams, _new_fills = (local_array(p, 1) for p in SUMMARY_PARTS)


@shared
def take_turns(
    ledger: Ledger, bot: BotRecord, votes: Votes, sweep: Sweep, shelf: Shelf, book: int, turns: int
) -> int:
    """Trade the signals of `votes`, for so many turns at most. Returns the turns taken.

    It is one loop with one way round it, so that a warp's threads meet again after every trade.
    """
    tape, account, _, _ = sweep
    position, route = _new_position(), _new_route()
    own = Summaries(_new_gains(), _new_courses(), _new_seams(), _new_fills())
    until, turn = min(len(tape.bars) - 1, votes.stop << 6), 0
    while (turn < turns) & (ledger.cursor < until):
        turn += 1
        reach = until if ledger.ruined else min(until, ledger.cursor + _SOUGHT_A_TURN)
        found = seek_entry(position, bot, ledger, tape, votes, reach)
        if found and place_lone_order(position, route, bot, ledger, tape, account):
            signal = signal_of(position)
            trade = Trade(own, 0, signal)
            booked = Trade(shelf.summaries, book * shelf.entries + signal, signal)
            if book == NO_BOOK:
                trace_trade(position, route, bot, tape, account, votes)
            else:
                enter(position, bot, account)
            if book != NO_BOOK and look_up_trade(position, booked):
                copy_summary(trade, booked)
            else:
                summarise(trade, position, bot, tape, account)
            finish_trade(position, trade, bot, ledger, sweep)
    return turn


@compile_for_cpu
def trade_in_tiles(
    rows: Array,
    bots: Array,
    results: Array,
    sweep: Sweep,
    shelf: Shelf,
    ledgers: Array,
    voted: Array,
) -> None:
    """As many bots as there are `ledgers` share each tile of the bars, while it is in the cache.

    They all use the shelf's first book. On an empty shelf, they use none.
    """
    tape, account, _, _ = sweep
    words, tile_words = tape.signals.shape[1], voted.shape[2] - 1
    book = 0 if len(shelf.links) else NO_BOOK
    for start in range(0, len(rows), len(ledgers)):
        for first in range(0, words, tile_words):
            votes = Votes(voted, 0, first, min(words, first + tile_words))
            for place in range(min(len(rows) - start, len(ledgers))):
                row, ledger = at(rows, start + place), _new_ledger()
                if first:
                    copy_record(ledger, at(ledgers, place))
                else:
                    open_ledger(ledger, tape, account, row)
                if ledger.cursor < votes.stop << 6 and not ledger.ruined:
                    vote_ahead(tape.signals, or_none(tape.further), at(bots, row), votes, 0, 1)
                    take_turns(ledger, at(bots, row), votes, sweep, shelf, book, ALL_TURNS)
                if votes.stop < words:
                    copy_record(at(ledgers, place), ledger)
                else:
                    score(at(results, row), ledger, sweep, WHOLE)
