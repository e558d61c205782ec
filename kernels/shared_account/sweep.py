"""The kernels that take some bots through a tile, and that lay out the table which they vote on."""

import numpy as np

from orchestrator.kernels.compiler import Kernel, compile_for_cpu, shared
from orchestrator.kernels.records import Array, at, copy_record, local_record, or_none
from orchestrator.kernels.shared_account.curve import close_steps
from orchestrator.kernels.shared_account.events import trade_tile
from orchestrator.kernels.shared_account.money import open_account
from orchestrator.kernels.shared_account.structures import (
    SHARED_LEDGER,
    BotState,
    Tile,
    Timeline,
    Workspace,
)
from orchestrator.kernels.trading.structures import Extended, Sweep
from orchestrator.kernels.trading.sweep import VOTERS
from orchestrator.kernels.trading.votes import Votes, Word, vote_orders

_new_ledger = local_record(SHARED_LEDGER)


@compile_for_cpu
def queue_signals(table: Array, bars: Array, queued: Array) -> None:
    """Copy the bits of these bars, in their order, from each row of a signal table."""
    for row in range(len(table)):
        for word in range((len(bars) + 63) >> 6):
            bits = Word(0)
            for bit in range(min(64, len(bars) - (word << 6))):
                bar = Word(at(bars, (word << 6) + bit))
                holds = table[Word(row), bar >> Word(6)] >> (bar & Word(63))
                bits |= (holds & Word(1)) << Word(bit)
            queued[np.uint64(row), np.uint64(word)] = bits


@compile_for_cpu
def trade_in_turn(
    bots: Array, space: Workspace, sweep: Sweep, timeline: Timeline, tile: Tile
) -> None:
    votes, extended = Votes(space.votes, 0, tile.first_word, tile.stop_word), sweep.market.extended
    for place in range(len(space.rows)):
        bot = at(bots, at(space.rows, place))
        vote_orders(timeline.signals, or_none(extended), bot, votes, 0, 1)
        _trade(place, bots, space, sweep, timeline, tile, space.trade_cache)


@Kernel
def vote_on_queue(
    index: int,
    bots: Array,
    space: Workspace,
    table: Array,
    extended: Extended | tuple[()],
    tile: Tile,
) -> None:
    place = index // VOTERS
    votes = Votes(space.votes, place, tile.first_word, tile.stop_word)
    bot = at(bots, at(space.rows, place))
    vote_orders(table, or_none(extended), bot, votes, index % VOTERS, VOTERS)


@Kernel
def trade_voted(
    index: int,
    places: Array,
    bots: Array,
    space: Workspace,
    sweep: Sweep,
    timeline: Timeline,
    tile: Tile,
) -> None:
    """A thread for each of these places of the workspace."""
    _trade(int(at(places, index)), bots, space, sweep, timeline, tile, None)


@shared
def _trade(
    place: int,
    bots: Array,
    space: Workspace,
    sweep: Sweep,
    timeline: Timeline,
    tile: Tile,
    cache: Array | None,
) -> None:
    row, ledger = int(at(space.rows, place)), _new_ledger()
    if tile.is_first:
        open_account(ledger, at(bots, row), row, at(space.plans, place), sweep)
    else:
        copy_record(ledger, at(space.ledgers, place))
    voter = min(place, len(space.votes) - 1)
    own = BotState(
        space.slots[_part(space.slots, place, space.slots_a_bot)],
        space.counts[_part(space.counts, place, len(timeline.accounts))],
        space.votes[voter, 0],
        space.votes[voter, 1],
        space.profits[_part(space.profits, place, space.steps_a_bot)],
        space.changes[_part(space.changes, place, space.steps_a_bot)],
        space.crowded_out[_part(space.crowded_out, row, len(sweep.market.bars))],
    )
    trade_tile(ledger, at(bots, row), own, sweep, timeline, tile, cache)
    close_steps(ledger, own, sweep, timeline, tile)
    copy_record(at(space.ledgers, place), ledger)


@shared
def _part(array: Array, place: int, length: int) -> slice:
    """An array with no more than one part is shared."""
    first = place * length if len(array) > length else 0
    return slice(first, first + length)
