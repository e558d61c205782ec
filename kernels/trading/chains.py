"""The CPU's schedule for bots that have all of their summaries in a book.

Each link of a bot's chain of trades waits for the last, so several bots follow theirs in turns,
and only note their trades. A bot's notes are then folded in one go. Long histories are cut into
tiles that fit the cache, and a group of bots shares each tile.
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
    local_array,
    local_lanes,
    local_record,
    or_none,
    record_type,
)
from orchestrator.kernels.trading.accounting import open_ledger
from orchestrator.kernels.trading.books import (
    Shelf,
    add_brief_trade,
    follow_link,
    least_plain_balance,
)
from orchestrator.kernels.trading.entries import next_cursor
from orchestrator.kernels.trading.scoring import RETURNS, WHOLE, score
from orchestrator.kernels.trading.structures import LEDGER, BotRecord, Further, Ledger, Sweep, Terms
from orchestrator.kernels.trading.summaries import Trade, add_gain, add_whole_trade, has_seams
from orchestrator.kernels.trading.votes import (
    Votes,
    index_signals,
    indexed_signal,
    is_short,
    vote_ahead,
)

CHAINS = 8
TILE_WORDS = 256
NOTES_A_CHAIN = 64 * TILE_WORDS + 16
_IDLE = -1  # as a chain's `place`


class Chain:
    """Its bars count from the start of the tile."""

    place: Int32  # of its bot in the group
    cursor: Int32
    signal: Int32  # the first from the cursor on
    noted: Int32  # where among the notes its next trade goes
    cooldown: Int32  # These five are as in its bot and its ledger, if the tape goes further.
    max_entries_a_day: Int32
    zone: Int32
    day_end: Int32
    day_entries: Int32


class Chains(NamedTuple):
    chains: Array
    votes: Array  # [lane, long or either, word of a tile and a spare]
    later: Array  # as `index_signals` fills it
    notes: Array  # a stretch for each lane, with the book's entries that its bot has taken


class Group(NamedTuple):
    rows: Array
    bots: Array
    ledgers: Array  # beside `rows`, kept from tile to tile


_new_ledger, _new_chains = local_record(LEDGER), local_lanes(record_type(Chain), CHAINS)
_new_votes = local_array(np.uint64, CHAINS, 2, TILE_WORDS + 8)
_new_later = local_array(np.int64, CHAINS, TILE_WORDS + 8)


@compile_for_cpu
def fold_chains(
    rows: Array,
    bots: Array,
    results: Array,
    sweep: Sweep,
    shelf: Shelf,
    depth: int,
    ledgers: Array,
    notes: Array,
) -> None:
    """The bots in `rows` all use the shelf's first book. `notes` has NOTES_A_CHAIN for each."""
    tape, account, _, _ = sweep
    words = tape.signals.shape[1]
    lanes = Chains(_new_chains(), _new_votes(), _new_later(), notes)
    for start in range(0, len(rows), len(ledgers)):
        group = Group(rows[start : start + len(ledgers)], bots, ledgers)
        for place in range(len(group.rows)):
            copy_record(at(ledgers, place), _new_ledger())
            open_ledger(at(ledgers, place), tape, account, at(group.rows, place))
        for first in range(0, words, TILE_WORDS):
            _fold_tile(group, first, min(words, first + TILE_WORDS), sweep, shelf, depth, lanes)
        for place in range(len(group.rows)):
            score(at(results, at(group.rows, place)), at(ledgers, place), sweep, depth)


@shared
def _fold_tile(
    group: Group, first: int, stop: int, sweep: Sweep, shelf: Shelf, depth: int, lanes: Chains
) -> None:
    (rows, bots, ledgers), (tape, account, _, _) = group, sweep
    origin, further = first << 6, or_none(tape.further)
    until = min(len(tape.bars), stop << 6) - origin
    plan = at(bots, at(rows, 0))
    least = least_plain_balance(plan, account)
    for lane in range(CHAINS):
        at(lanes.chains, lane).place, at(lanes.chains, lane).signal = _IDLE, until
    taken = busy = 0
    while taken < len(rows) or busy:
        waiting = _follow_chains(lanes, origin, until, shelf, further)
        while waiting:
            lane, waiting = trailing_zeros(waiting), waiting & (waiting - 1)
            chain = at(lanes.chains, lane)
            if chain.place != _IDLE:
                ledger = at(ledgers, chain.place)
                noted = lanes.notes[lane * NOTES_A_CHAIN : chain.noted]
                _fold_notes(ledger, noted, plan, least, sweep, shelf, depth)
                ledger.cursor, chain.place = origin + chain.cursor, _IDLE
                if further is not None:
                    ledger.day_end, ledger.day_entries = chain.day_end, chain.day_entries
                busy -= 1
            while taken < len(rows) and chain.place == _IDLE:
                ledger, bot = at(ledgers, taken), at(bots, at(rows, taken))
                if ledger.cursor < origin + until and ledger.balance >= least:
                    votes = Votes(lanes.votes, lane, first, stop)
                    vote_ahead(tape.signals, further, bot, votes, 0, 1)
                    votes = Votes(lanes.votes, lane, 0, stop - first)
                    index_signals(votes, lanes.later)
                    chain.place, chain.noted = taken, lane * NOTES_A_CHAIN
                    chain.cursor = max(ledger.cursor - origin, 0)
                    chain.signal = indexed_signal(votes, lanes.later, chain.cursor)
                    if further is not None:
                        _take_limits(chain, bot, ledger)
                    busy += 1
                taken += 1


@shared
def _take_limits(chain: Chain, bot: Terms, ledger: Ledger) -> None:
    chain.cooldown, chain.max_entries_a_day = bot.cooldown, bot.max_entries_a_day
    chain.zone, chain.day_end, chain.day_entries = bot.zone, ledger.day_end, ledger.day_entries


@shared
def _follow_chains(
    lanes: Chains, origin: int, until: int, shelf: Shelf, further: Further | None
) -> int:
    """Take a trade in each chain. Returns a bit for each that had none left to take."""
    ended = 0
    for lane in range(CHAINS):
        chain = at(lanes.chains, lane)
        if chain.signal < until:
            votes, signal = Votes(lanes.votes, lane, 0, TILE_WORDS), chain.signal
            entry = 2 * (origin + signal) + is_short(votes, signal)
            fills, bars = follow_link(shelf, entry, origin + signal)
            after = bars[1]
            if further is not None and fills:
                after = next_cursor(chain, chain, bars, further)
            chain.cursor = after - origin
            chain.signal = indexed_signal(votes, lanes.later, min(after - origin, until))
            noted = chain.noted
            lanes.notes[np.uint64(noted)], chain.noted = entry, noted + fills
        else:
            ended |= 1 << lane
    return ended


@shared
def _fold_notes(
    kept: Ledger,
    notes: Array,
    plan: BotRecord,
    least: float,
    sweep: Sweep,
    shelf: Shelf,
    depth: int,
) -> None:
    """A loop for each depth, so that each has its own figures in registers."""
    tape, _, _, journal = sweep
    ledger, seams, place = _new_ledger(), has_seams(plan, or_none(tape.further)), 0
    copy_record(ledger, kept)
    if depth == WHOLE:
        while place < len(notes) and ledger.balance >= least:
            entry, place = at(notes, place) + 0, place + 1
            add_whole_trade(
                ledger, Trade(shelf.summaries, entry, entry), plan, tape, journal, seams
            )
    elif depth == RETURNS and not seams:
        while place < len(notes) and ledger.balance >= least:
            add_gain(ledger, at(shelf.summaries.gains, at(notes, place)))
            place += 1
    else:
        while place < len(notes) and ledger.balance >= least:
            entry, place = at(notes, place) + 0, place + 1
            trade = Trade(shelf.summaries, entry, entry)
            add_brief_trade(ledger, trade, shelf, plan, tape, seams, depth)
    copy_record(kept, ledger)
