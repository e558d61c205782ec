"""The CPU's schedule for one-position bots.

A trade is a long chain of steps that each wait for the last. So several bots, one in each lane,
take every step together: arithmetic runs in vectors, and one bot's bars load while another works.
Long histories are cut into tiles that fit the cache, and a group of bots shares each tile.
"""

from typing import NamedTuple

from orchestrator.kernels.compiling import compile_for_cpu, shared
from orchestrator.kernels.primitives import trailing_zeros
from orchestrator.kernels.records import (
    Array,
    Int32,
    at,
    copy_record,
    local_lanes,
    local_record,
    record_type,
)
from orchestrator.kernels.trading.accounting import open_ledger, place_order, record_trade
from orchestrator.kernels.trading.curve import read_span, walk_span
from orchestrator.kernels.trading.exits import approach_bar, approach_block, find_exit
from orchestrator.kernels.trading.layout import (
    BOT,
    LEDGER,
    PLAN,
    POSITION,
    SPAN,
    Account,
    Sweep,
    Tape,
)
from orchestrator.kernels.trading.one_position import close_position, open_position, seek_entry
from orchestrator.kernels.trading.scoring import score
from orchestrator.kernels.trading.sweep import is_bot
from orchestrator.kernels.trading.vectors import choose
from orchestrator.kernels.trading.votes import Votes, signal_nearby, vote_ahead

LANES = 16
_IDLE = -1  # as a ledger's `place`


class Scratch(NamedTuple):
    ledgers: Array  # one for each bot of a group, kept from tile to tile
    votes: Array  # [lane, long or either, word of a tile]


class Tile:
    """A stretch of the signal table's words, and how far a group has got through it."""

    first: Int32
    stop: Int32
    bots: Int32
    taken: Int32
    finished: Int32


class Lanes(NamedTuple):
    terms: Array  # the bots, without their rules
    ledgers: Array
    positions: Array
    plans: Array
    spans: Array


_new_ledger, _new_tile = local_record(LEDGER), local_record(record_type(Tile))
_new_terms, _new_ledgers, _new_positions, _new_plans, _new_spans = (
    local_lanes(dtype, LANES) for dtype in (BOT, LEDGER, POSITION, PLAN, SPAN)
)


@compile_for_cpu
def sweep_lanes(bots: Array, results: Array, sweep: Sweep, scratch: Scratch) -> None:
    tape, account, scoring, journal = sweep
    lanes = Lanes(_new_terms(), _new_ledgers(), _new_positions(), _new_plans(), _new_spans())
    terms, ledgers, positions, plans, spans = lanes
    words, tile_words = tape.signals.shape[1], scratch.votes.shape[2]
    for lane in range(LANES):
        at(ledgers, lane).place = _IDLE
    for start in range(0, len(bots), len(scratch.ledgers)):
        tile = _new_tile()
        tile.bots = _open_group(bots, results, start, account, scratch.ledgers)
        for first in range(0, words, tile_words):
            tile.first, tile.stop = first, min(words, first + tile_words)
            tile.taken = tile.finished = 0
            # Each round is one trade in each lane. What the arithmetic does in idle ones is unread.
            while _place_orders(lanes, tile, bots, sweep, scratch):
                for lane in range(LANES):
                    open_position(at(positions, lane), at(plans, lane), at(terms, lane), account)
                _find_exits(lanes, tile, bots, tape, scratch)
                for lane in range(LANES):
                    position, plan, span = at(positions, lane), at(plans, lane), at(spans, lane)
                    close_position(position, plan, span, at(ledgers, lane), account)
                for lane in range(LANES):
                    if at(ledgers, lane).place != _IDLE:
                        walk_span(at(ledgers, lane), at(spans, lane), tape)
                        record_trade(at(positions, lane), at(ledgers, lane), journal)
        for place in range(tile.bots):
            ledger = at(scratch.ledgers, place)
            score(at(results, ledger.row), ledger, len(tape.bars), account, scoring)


@shared
def _open_group(bots: Array, results: Array, start: int, account: Account, ledgers: Array) -> int:
    count = 0
    for row in range(start, min(len(bots), start + len(ledgers))):
        if is_bot(at(bots, row), at(results, row)) and at(bots, row).max_positions == 1:
            copy_record(at(ledgers, count), _new_ledger())
            open_ledger(at(ledgers, count), account, row)
            count += 1
    return count


@shared
def _place_orders(lanes: Lanes, tile: Tile, bots: Array, sweep: Sweep, scratch: Scratch) -> bool:
    """Give every lane an order that will be filled, or leave it idle. False if all are idle."""
    tape, account, _, _ = sweep
    until = min(len(tape.bars), tile.stop << 6)
    seeking = _take_nearby_signals(lanes, tile, scratch, until)
    while True:
        while seeking:
            _seek(lanes, trailing_zeros(seeking), tile, bots, sweep, scratch, until)
            seeking &= seeking - 1
        for lane in range(LANES):
            position, ledger = at(lanes.positions, lane), at(lanes.ledgers, lane)
            plan, terms = at(lanes.plans, lane), at(lanes.terms, lane)
            if ledger.place != _IDLE:
                filled = place_order(position, plan, terms, ledger, tape, account, ledger.balance)
                seeking |= int(not filled) << lane
        if not seeking:
            return tile.finished < tile.bots


@shared
def _take_nearby_signals(lanes: Lanes, tile: Tile, scratch: Scratch, until: int) -> int:
    """A shortcut past `seek_entry`, as most trades soon follow the last one in the same cycle.

    Returns a bit for each lane where none does.
    """
    seeking = 0
    for lane in range(LANES):
        position, ledger = at(lanes.positions, lane), at(lanes.ledgers, lane)
        votes = Votes(scratch.votes, lane, tile.first + 0, tile.stop + 0)
        signal, short, found = signal_nearby(votes, ledger.cursor + 0)
        found &= signal < min(at(lanes.plans, lane).last, until)
        found &= (ledger.place != _IDLE) & (ledger.ruined == 0)
        position.side, position.entry_bar = 1.0 - 2 * short, signal + 1
        ledger.cursor = choose(found, signal + 1, ledger.cursor)
        seeking |= int(not found) << lane
    return seeking


@shared
def _seek(
    lanes: Lanes, lane: int, tile: Tile, bots: Array, sweep: Sweep, scratch: Scratch, until: int
) -> None:
    """Find a lane's next signal. A bot that has none in the tile makes way for another."""
    tape = sweep[0]
    position, ledger = at(lanes.positions, lane), at(lanes.ledgers, lane)
    votes = Votes(scratch.votes, lane, tile.first + 0, tile.stop + 0)
    while ledger.place != _IDLE or tile.taken < tile.bots:
        if ledger.place == _IDLE:
            copy_record(ledger, at(scratch.ledgers, tile.taken))
            copy_record(at(lanes.terms, lane), at(bots, ledger.row))
            vote_ahead(tape.signals, at(bots, ledger.row), votes)
            ledger.place = tile.taken
            tile.taken += 1
        if seek_entry(position, at(bots, ledger.row), ledger, sweep, votes, until):
            return
        copy_record(at(scratch.ledgers, ledger.place), ledger)
        ledger.place = _IDLE
        tile.finished += 1


@shared
def _find_exits(lanes: Lanes, tile: Tile, bots: Array, tape: Tape, scratch: Scratch) -> None:
    terms, ledgers, positions, plans, spans = lanes
    for lane in range(LANES):
        if at(ledgers, lane).place != _IDLE:
            approach_block(at(plans, lane), at(terms, lane), tape)
    for lane in range(LANES):
        if at(ledgers, lane).place != _IDLE:
            approach_bar(at(plans, lane), at(terms, lane), tape)
    for lane in range(LANES):
        position, ledger = at(positions, lane), at(ledgers, lane)
        if ledger.place != _IDLE:
            votes = Votes(scratch.votes, lane, tile.first + 0, tile.stop + 0)
            find_exit(at(plans, lane), position, at(bots, ledger.row), tape, votes)
            read_span(at(spans, lane), tape, position.entry_bar, position.exit_bar)
