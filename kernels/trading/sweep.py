"""The kernels that give each bot a thread. `rows` says which bots, and in which order."""

from typing import NamedTuple

from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.records import Array, at, copy_record, local_record, or_none
from orchestrator.kernels.trading.accounting import enter, open_ledger, place_order
from orchestrator.kernels.trading.books import Shelf, follow_link, has_seams, look_up_trade
from orchestrator.kernels.trading.curve import read_span
from orchestrator.kernels.trading.entries import next_cursor
from orchestrator.kernels.trading.many_positions import trade_many_positions
from orchestrator.kernels.trading.one_position import (
    close_position,
    finish_trade,
    pass_cycles,
    seek_entry,
    trace_trade,
)
from orchestrator.kernels.trading.scoring import score
from orchestrator.kernels.trading.screen import (
    ESTIMATE,
    Screen,
    add_trade,
    is_solvent,
    join_seam,
    judge,
    open_estimate,
)
from orchestrator.kernels.trading.structures import LEDGER, POSITION, ROUTE, SPAN, Further, Sweep
from orchestrator.kernels.trading.votes import Votes, signal_nearby, vote_ahead

VOTERS = 32  # threads a bot: a warp, which reads whole sectors of the signal table
_SOUGHT_A_TURN = 1024  # bars; a bot with rare signals must not hold up its warp for long

_new_ledger, _new_estimate = local_record(LEDGER), local_record(ESTIMATE)
_new_position, _new_route, _new_span = map(local_record, (POSITION, ROUTE, SPAN))


class Workplace(NamedTuple):
    """Each array has a place for every row of the batch, unless nothing needs it."""

    bots: Array
    results: Array
    books: Array  # where on the shelf a bot's book is
    votes: Array  # for one tile of the bars
    estimates: Array  # kept from tile to tile,
    ledgers: Array  # and from round to round


class Round(NamedTuple):
    """A few trades of each bot. Those that go on can then be sorted into full warps again."""

    is_first: bool
    turns: int
    outlook: Array  # beside `rows`: about how many trades are left in the tile, or 0 for none


@shared
def _tile(place: Workplace, row: int, table: Array, first: int) -> Votes:
    return Votes(place.votes, row, first, min(table.shape[1], first + place.votes.shape[2] - 1))


@Kernel
def vote_bots(
    index: int,
    rows: Array,
    place: Workplace,
    first: int,
    table: Array,
    further: Further | tuple[()],
) -> None:
    """For the tile that starts at the word `first`."""
    row = at(rows, index // VOTERS)
    bot, votes = at(place.bots, row), _tile(place, row, table, first)
    vote_ahead(table, or_none(further), bot, votes, index % VOTERS, VOTERS)


@Kernel
def screen_bots(
    index: int,
    rows: Array,
    place: Workplace,
    first: int,
    sweep: Sweep,
    shelf: Shelf,
    screen: Screen,
) -> None:
    tape, account, _, _ = sweep
    row, estimate = at(rows, index), _new_estimate()
    bot, votes = at(place.bots, row), _tile(place, row, tape.signals, first)
    if first:
        copy_record(estimate, at(place.estimates, row))
    else:
        open_estimate(estimate, bot, account, row)
    book, further = at(place.books, row), or_none(tape.further)
    joins_seams = has_seams(bot, further)
    cursor, until = estimate.cursor + 0, min(len(tape.bars), votes.stop << 6)
    while (cursor < until) & is_solvent(estimate):
        signal, short, found = signal_nearby(votes, cursor)
        found &= signal < until
        entry, fills, bars = follow_link(shelf, book, signal, short)
        cursor = bars[1] if found else min(cursor + 64, until)
        if found & (fills != 0):
            if further is not None:
                cursor = next_cursor(estimate, bot, bars, further)
            if joins_seams:
                join_seam(estimate, shelf, entry)
            add_trade(estimate, shelf, entry)
    if votes.stop < tape.signals.shape[1]:
        estimate.cursor = cursor
        copy_record(at(place.estimates, row), estimate)
    else:
        judge(at(place.results, row), estimate, bot, sweep, screen)


@Kernel
def trade_directly(
    index: int, rows: Array, place: Workplace, first: int, sweep: Sweep, round: Round
) -> None:
    _take_turns(index, at(rows, index), place, first, sweep, round, None)


@Kernel
def trade_by_book(
    index: int, rows: Array, place: Workplace, first: int, sweep: Sweep, round: Round, shelf: Shelf
) -> None:
    _take_turns(index, at(rows, index), place, first, sweep, round, shelf)


@shared
def _take_turns(
    index: int,
    row: int,
    place: Workplace,
    first: int,
    sweep: Sweep,
    round: Round,
    shelf: Shelf | None,
) -> None:
    """One loop with one way round it, so that a warp's threads meet again after every trade."""
    tape, account, _, journal = sweep
    bot, votes = at(place.bots, row), _tile(place, row, tape.signals, first)
    ledger, position, route, span = _new_ledger(), _new_position(), _new_route(), _new_span()
    if round.is_first:
        open_ledger(ledger, tape, account, row)
    else:
        copy_record(ledger, at(place.ledgers, row))
    start, until, turn = ledger.cursor + 0, min(len(tape.bars) - 1, votes.stop << 6), 0
    while (turn < round.turns) & (ledger.cursor < until):
        turn += 1
        reach = until if ledger.ruined else min(until, ledger.cursor + _SOUGHT_A_TURN)
        found = seek_entry(position, bot, ledger, tape, votes, reach)
        if found and place_order(position, route, bot, ledger, tape, account, ledger.balance):
            if shelf is None:
                trace_trade(position, route, bot, tape, account, votes)
                read_span(span, tape, position.entry_bar + 0, position.exit_bar + 0)
            else:
                enter(position, bot, account)
                look_up_trade(position, span, shelf, at(place.books, row))
            pass_cycles(position, ledger, tape, journal)
            close_position(position, span, ledger, account)
            finish_trade(position, span, bot, ledger, tape, journal)
    round.outlook[index] = 0
    if ledger.cursor < until:
        round.outlook[index] = 1 + turn * (until - ledger.cursor) // max(ledger.cursor - start, 1)
    if ledger.cursor < until or votes.stop < tape.signals.shape[1]:
        copy_record(at(place.ledgers, row), ledger)
    else:
        score(at(place.results, row), ledger, sweep)


@Kernel
def sweep_many_positions(
    index: int, rows: Array, bots: Array, results: Array, sweep: Sweep, voted: Array
) -> None:
    """`voted` has the votes of each row's first bars, which may be none."""
    tape, account, _, journal = sweep
    row, ledger = at(rows, index), _new_ledger()
    open_ledger(ledger, tape, account, row)
    votes = Votes(voted, row, 0, voted.shape[2] - 1)
    trade_many_positions(at(bots, row), ledger, tape, account, journal, votes)
    score(at(results, row), ledger, sweep)
