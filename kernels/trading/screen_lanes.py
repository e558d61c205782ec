"""The CPU's schedule for the screen.

Each link of a bot's chain of trades waits for the last, so several bots follow theirs in turns.
As in `lanes`, a group of bots shares each tile of a long history.
"""

from typing import NamedTuple

import numpy as np

from orchestrator.kernels.compiler import compile_for_cpu, shared
from orchestrator.kernels.primitives import trailing_zeros
from orchestrator.kernels.records import (
    Array,
    Int32,
    at,
    copy_record,
    local_lanes,
    local_numbers,
    local_record,
    or_none,
    record_type,
)
from orchestrator.kernels.trading.books import Shelf, follow_link, has_seams
from orchestrator.kernels.trading.entries import next_cursor
from orchestrator.kernels.trading.screen import (
    ESTIMATE,
    Estimate,
    Screen,
    add_trade,
    is_solvent,
    join_seam,
    judge,
    open_estimate,
)
from orchestrator.kernels.trading.structures import Further, Sweep, Terms
from orchestrator.kernels.trading.votes import (
    Votes,
    index_signals,
    indexed_signal,
    is_short,
    vote_ahead,
)

CHAINS = 8
TILE_WORDS = 256
_IDLE = -1  # as a chain's `place`


class Chain:
    """Its bars count from the start of the tile."""

    place: Int32  # of its bot in the group
    cursor: Int32
    signal: Int32  # the first from the cursor on
    noted: Int32  # where in `entries` its next trade goes
    cooldown: Int32  # These five are as in its bot and its estimate, if the tape goes further.
    max_entries_a_day: Int32
    zone: Int32
    day_end: Int32
    day_entries: Int32


class ScreenLanes(NamedTuple):
    chains: Array
    votes: Array  # [lane, long or either, word of a tile and a spare]
    later: Array  # as `index_signals` fills it
    entries: Array  # a stretch for each lane, with the shelf's entries that its bot has taken


class ScreenScratch(NamedTuple):
    estimates: Array  # one for each bot of a group, kept from tile to tile
    entries: Array  # ENTRIES_A_CHAIN for each lane


ENTRIES_A_CHAIN = 64 * TILE_WORDS + 16
_new_estimate, _new_chains = local_record(ESTIMATE), local_lanes(record_type(Chain), CHAINS)
_new_votes = local_numbers(np.uint64, CHAINS, 2, TILE_WORDS + 8)
_new_later = local_numbers(np.int64, CHAINS, TILE_WORDS + 8)


@compile_for_cpu
def screen_lanes(
    rows: Array,
    bots: Array,
    results: Array,
    sweep: Sweep,
    shelf: Shelf,
    screen: Screen,
    scratch: ScreenScratch,
) -> None:
    """The bots in `rows` all use the shelf's first book."""
    tape, account, _, _ = sweep
    words = tape.signals.shape[1]
    for start in range(0, len(rows), len(scratch.estimates)):
        count = min(len(rows) - start, len(scratch.estimates))
        for place in range(count):
            row, estimate = at(rows, start + place), at(scratch.estimates, place)
            copy_record(estimate, _new_estimate())
            open_estimate(estimate, at(bots, row), account, row)
        for first in range(0, words, TILE_WORDS):
            _screen_tile(count, first, min(words, first + TILE_WORDS), bots, sweep, shelf, scratch)
        for place in range(count):
            estimate = at(scratch.estimates, place)
            judge(at(results, estimate.row), estimate, at(bots, estimate.row), sweep, screen)


@shared
def _screen_tile(
    count: int,
    first: int,
    stop: int,
    bots: Array,
    sweep: Sweep,
    shelf: Shelf,
    scratch: ScreenScratch,
) -> None:
    tape, lanes = sweep[0], ScreenLanes(_new_chains(), _new_votes(), _new_later(), scratch.entries)
    origin, further = first << 6, or_none(tape.further)
    until = min(len(tape.bars), stop << 6) - origin
    for lane in range(CHAINS):
        at(lanes.chains, lane).place, at(lanes.chains, lane).signal = _IDLE, until
    taken = busy = 0
    while taken < count or busy:
        waiting = _follow_chains(lanes, origin, until, shelf, further)
        while waiting:
            lane, waiting = trailing_zeros(waiting), waiting & (waiting - 1)
            chain = at(lanes.chains, lane)
            if chain.place != _IDLE:
                estimate = at(scratch.estimates, chain.place)
                taken_entries = lanes.entries[lane * ENTRIES_A_CHAIN : chain.noted]
                seams = has_seams(at(bots, estimate.row), further)
                _add_trades(estimate, taken_entries, shelf, seams)
                estimate.cursor, chain.place = origin + chain.cursor, _IDLE
                if further is not None:
                    estimate.day_end, estimate.day_entries = chain.day_end, chain.day_entries
                busy -= 1
            while taken < count and chain.place == _IDLE:
                estimate = at(scratch.estimates, taken)
                if estimate.cursor < origin + until and is_solvent(estimate):
                    votes = Votes(lanes.votes, lane, first, stop)
                    vote_ahead(tape.signals, further, at(bots, estimate.row), votes, 0, 1)
                    votes = Votes(lanes.votes, lane, 0, stop - first)
                    index_signals(votes, lanes.later)
                    chain.place, chain.noted = taken, lane * ENTRIES_A_CHAIN
                    chain.cursor = max(estimate.cursor - origin, 0)
                    chain.signal = indexed_signal(votes, lanes.later, chain.cursor)
                    if further is not None:
                        _take_limits(chain, at(bots, estimate.row), estimate)
                    busy += 1
                taken += 1


@shared
def _take_limits(chain: Chain, bot: Terms, estimate: Estimate) -> None:
    chain.cooldown, chain.max_entries_a_day = bot.cooldown, bot.max_entries_a_day
    chain.zone, chain.day_end, chain.day_entries = bot.zone, estimate.day_end, estimate.day_entries


@shared
def _follow_chains(
    lanes: ScreenLanes, origin: int, until: int, shelf: Shelf, further: Further | None
) -> int:
    """Take a trade in each chain. Returns a bit for each that had none left to take."""
    ended = 0
    for lane in range(CHAINS):
        chain = at(lanes.chains, lane)
        if chain.signal < until:
            votes, signal = Votes(lanes.votes, lane, 0, TILE_WORDS), chain.signal
            entry, fills, bars = follow_link(shelf, 0, origin + signal, is_short(votes, signal))
            after = bars[1]
            if further is not None and fills:
                after = next_cursor(chain, chain, bars, further)
            chain.cursor = after - origin
            chain.signal = indexed_signal(votes, lanes.later, min(after - origin, until))
            noted = chain.noted
            lanes.entries[np.uint64(noted)], chain.noted = entry, noted + fills
        else:
            ended |= 1 << lane
    return ended


@shared
def _add_trades(kept: Estimate, entries: Array, shelf: Shelf, joins_seams: bool) -> None:
    estimate = _new_estimate()
    copy_record(estimate, kept)
    for place in range(len(entries)):
        if not is_solvent(estimate):
            break
        if joins_seams:
            join_seam(estimate, shelf, at(entries, place))
        add_trade(estimate, shelf, at(entries, place))
    copy_record(kept, estimate)
