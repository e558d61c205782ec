"""The CPU's schedule for bots that have all of their summaries in a trade cache.

Each link of a bot's chain of trades waits for the last, so several bots follow theirs in turns,
and only note their trades. A bot's notes are then folded in one go. Long histories are cut into
tiles that fit the cache, and a group of bots shares each tile.
"""

import math
from typing import NamedTuple

import numpy as np

from orchestrator.kernels.compiler import compile_for_cpu, shared
from orchestrator.kernels.primitives import prefetch, trailing_zeros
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
from orchestrator.kernels.trading.accounting import can_enter, open_ledger
from orchestrator.kernels.trading.entries import next_cursor
from orchestrator.kernels.trading.scoring import score
from orchestrator.kernels.trading.structures import (
    LEDGER,
    MAX_RULES,
    RETURNS,
    RISK,
    WHOLE,
    Account,
    BotRecord,
    Extended,
    Ledger,
    Sweep,
    Terms,
)
from orchestrator.kernels.trading.summaries import (
    Trade,
    add_counts,
    add_gain,
    add_trade,
    join_shared_bar,
    may_share_bars,
)
from orchestrator.kernels.trading.trade_cache import (
    TradeCaches,
    follow_link,
    plain_share,
)
from orchestrator.kernels.trading.vectors import rarely
from orchestrator.kernels.trading.votes import (
    EITHER,
    Votes,
    index_signals,
    indexed_signal,
    is_short,
    vote_ahead,
)

CHAINS = 8
TILE_WORDS = 256
_TILE_BARS = 64 * TILE_WORDS
_NOTES_A_CHAIN = _TILE_BARS + 16
_NOTES_AHEAD = 12
_HOPS = 4 * (_TILE_BARS + 1)
SCRATCH = (_HOPS + CHAINS * _NOTES_A_CHAIN, np.uint16)
_STEPS_A_ROUND = 4  # Only then is it asked which chains have ended.
_IDLE = -1  # as a chain's `place`


class Chain:
    """Its bars and its trade cache's entries count from the start of the tile."""

    place: Int32  # of its bot in the group
    cursor: Int32
    noted: Int32  # where among the notes its next trade goes
    allowed: Int32  # where the cooldown and the day's limit put the cursor, in the whole window
    cooldown: Int32  # These five are its bot's and its ledger's, and only for extended fields.
    max_entries_a_day: Int32
    zone: Int32
    day_end: Int32
    day_entries: Int32


class Chains(NamedTuple):
    states: Array
    votes: Array  # [slot, long or either, word of a tile and a spare]
    later: Array  # as `index_signals` fills it
    # [entry, 2], flat: the cursor after it, and 1 if it is a trade. The tile's end leads to itself.
    hops: Array
    notes: Array  # a stretch for each slot, with the entries that its bot has taken


class Notes(NamedTuple):
    """The trades that a bot takes in a tile, unless it is ruined on the way."""

    entries: Array  # Some more follow them, which may be fetched but mean nothing.
    trades: int
    origin: int  # the trade cache's entry that they count from
    caches: TradeCaches
    share: float  # of the balance, that each puts up


class TileExtent(NamedTuple):
    first: int  # words of the signal table
    stop: int
    bars: int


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
    caches: TradeCaches,
    depth: int,
    refolds: bool,
    ledgers: Array,
    scratch: Array,
) -> None:
    """The bots in `rows` all use the first trade cache.

    With `refolds`, a bot that gains is folded again in full, if its notes cover all the bars.
    """
    market, account, _, _ = sweep
    words = market.signals.shape[1]
    refolds &= words <= TILE_WORDS
    chains = Chains(_new_chains(), _new_votes(), _new_later(), scratch[:_HOPS], scratch[_HOPS:])
    for start in range(0, len(rows), len(ledgers)):
        group = Group(rows[start : start + len(ledgers)], bots, ledgers)
        for place in range(len(group.rows)):
            copy_record(at(ledgers, place), _new_ledger())
            open_ledger(at(ledgers, place), market, account, at(group.rows, place), depth)
        for first in range(0, words, TILE_WORDS):
            bars = min(len(market.bars) - (first << 6), _TILE_BARS)
            tile = TileExtent(first, min(words, first + TILE_WORDS), bars)
            if start == 0 or words > TILE_WORDS:
                _list_hops(chains.hops, tile, caches)
            _fold_tile(group, tile, sweep, caches, refolds, chains)
        for place in range(len(group.rows)):
            score(at(results, at(group.rows, place)), at(ledgers, place), sweep)


@shared
def _list_hops(hops: Array, tile: TileExtent, caches: TradeCaches) -> None:
    origin = tile.first << 6
    for entry in range(2 * tile.bars):
        fills, (_, frees_at, _) = follow_link(caches, 2 * origin + entry, 0)
        hops[2 * entry], hops[2 * entry + 1] = min(frees_at - origin, tile.bars), fills
    for entry in range(2 * tile.bars, 2 * tile.bars + 2):
        hops[2 * entry], hops[2 * entry + 1] = tile.bars, 0


@shared
def _fold_tile(
    group: Group, tile: TileExtent, sweep: Sweep, caches: TradeCaches, refolds: bool, chains: Chains
) -> None:
    (rows, bots, ledgers), (market, account, _, _) = group, sweep
    origin, extended, plan = tile.first << 6, or_none(market.extended), at(bots, at(rows, 0))
    share, words = plain_share(plan, account), tile.stop - tile.first
    for slot in range(CHAINS):
        chain = at(chains.states, slot)
        chain.place, chain.cursor, chain.noted = _IDLE, tile.bars, slot * _NOTES_A_CHAIN
        chains.votes[slot, EITHER, tile.bars >> 6], chains.later[slot, tile.bars >> 6] = (
            0,
            tile.bars,
        )
    taken = busy = 0
    while taken < len(rows) or busy:
        waiting = _follow_chains(chains, tile, caches, extended)
        while waiting:
            slot, waiting = trailing_zeros(waiting), waiting & (waiting - 1)
            chain, first_note = at(chains.states, slot), slot * _NOTES_A_CHAIN
            if chain.place != _IDLE:
                ledger, count = at(ledgers, chain.place), chain.noted - first_note
                notes = Notes(chains.notes[first_note:], count, 2 * origin, caches, share)
                while True:
                    _fold_notes(ledger, notes, plan, sweep)
                    if not (refolds & (ledger.depth < WHOLE) & (ledger.balance > account.balance)):
                        break
                    copy_record(ledger, _new_ledger())
                    open_ledger(ledger, market, account, at(rows, chain.place), WHOLE)
                if count:
                    _, bars = follow_link(caches, _noted_trade(notes, count - 1).entry, 0)
                    ledger.cursor = bars[1]
                if extended is not None:
                    ledger.day_end, ledger.day_entries = chain.day_end, chain.day_entries
                    ledger.cursor = max(ledger.cursor, chain.allowed)
                chain.place, chain.noted, busy = _IDLE, first_note, busy - 1
            while taken < len(rows) and chain.place == _IDLE:
                ledger, bot = at(ledgers, taken), at(bots, at(rows, taken))
                _fetch_rules(at(bots, at(rows, min(taken + 2, len(rows) - 1))))
                if ledger.cursor < origin + tile.bars and can_enter(share, ledger.balance, account):
                    votes = Votes(chains.votes, slot, tile.first, tile.stop)
                    vote_ahead(market.signals, extended, bot, votes, 0, 1)
                    index_signals(Votes(chains.votes, slot, 0, words), chains.later, tile.bars)
                    chain.place, chain.cursor = taken, max(ledger.cursor - origin, 0)
                    if extended is not None:
                        _take_limits(chain, bot, ledger)
                    busy += 1
                taken += 1


@shared
def _fetch_rules(bot: BotRecord) -> None:
    prefetch(bot.long_rows, -MAX_RULES)  # `min_votes` lies just before them
    prefetch(bot.short_rows, 0)
    prefetch(bot.short_rows, MAX_RULES - 1)


@shared
def _take_limits(chain: Chain, bot: Terms, ledger: Ledger) -> None:
    chain.cooldown, chain.max_entries_a_day = bot.cooldown, bot.max_entries_a_day
    chain.zone, chain.day_end, chain.day_entries = bot.zone, ledger.day_end, ledger.day_entries
    chain.allowed = 0


@shared
def _follow_chains(
    chains: Chains, tile: TileExtent, caches: TradeCaches, extended: Extended | None
) -> int:
    """Take a few steps in each chain. Returns a bit for each that has reached the tile's end."""
    for _ in range(_STEPS_A_ROUND):
        for slot in range(CHAINS):
            chain, votes = at(chains.states, slot), Votes(chains.votes, slot, 0, TILE_WORDS)
            signal = indexed_signal(votes, chains.later, chain.cursor)
            entry, noted = 2 * signal + is_short(votes, signal), chain.noted
            chain.cursor, fills = at(chains.hops, 2 * entry), at(chains.hops, 2 * entry + 1)
            chains.notes[np.uint64(noted)], chain.noted = entry, noted + fills
            if extended is not None and (chain.cooldown | chain.max_entries_a_day) and fills:
                origin = tile.first << 6
                _, bars = follow_link(caches, 2 * origin + entry, origin + signal)
                chain.allowed = next_cursor(chain, chain, bars, extended)
                chain.cursor = min(chain.allowed - origin, tile.bars)
    ended = 0
    for slot in range(CHAINS):
        ended |= int(at(chains.states, slot).cursor == tile.bars) << slot
    return ended


@shared
def _fold_notes(kept: Ledger, notes: Notes, plan: BotRecord, sweep: Sweep) -> None:
    """A loop for each depth and one for the counts, so that each has its figures in registers."""
    ledger, shares_bars = _new_ledger(), may_share_bars(plan, or_none(sweep[0].extended))
    if kept.depth == RETURNS and _fold_returns(kept, notes, sweep[1], shares_bars):
        return
    copy_record(ledger, kept)
    if ledger.depth == WHOLE:
        _fold(ledger, notes, plan, sweep, shares_bars, WHOLE)
        for place in range(ledger.trades - kept.trades):
            add_counts(ledger, _noted_trade(notes, place))
    else:
        _fold(ledger, notes, plan, sweep, shares_bars, RISK)
    copy_record(kept, ledger)


@shared
def _noted_trade(notes: Notes, place: int) -> Trade:
    entry = notes.origin + at(notes.entries, place)
    return Trade(notes.caches.summaries, entry, entry)


@shared
def _fold_returns(kept: Ledger, notes: Notes, account: Account, shares_bars: bool) -> bool:
    """Most bots' whole fold, without a test in its loop. False, and undone, if one had to stop."""
    ledger, lowest, gains = _new_ledger(), kept.balance, notes.caches.gains
    _copy_returns(ledger, kept)
    for place in range(notes.trades if shares_bars else 0):
        lowest = min(lowest, ledger.balance)
        join_shared_bar(ledger, _noted_trade(notes, place))
        add_gain(ledger, at(gains, _noted_trade(notes, place).entry))
    for place in range(0 if shares_bars else notes.trades):
        lowest = min(lowest, ledger.balance)
        add_gain(ledger, at(gains, _noted_trade(notes, place).entry))
    # A balance that overflows and is then lost is NaN, which `min` passes over.
    if not can_enter(notes.share, lowest, account) or math.isnan(ledger.balance):
        return False
    _copy_returns(kept, ledger)
    return True


@shared
def _copy_returns(target: Ledger, source: Ledger) -> None:
    target.balance, target.returns, target.squares = source.balance, source.returns, source.squares
    target.exit_return, target.last_exit, target.trades = (
        source.exit_return,
        source.last_exit,
        source.trades,
    )


@shared
def _fold(
    ledger: Ledger, notes: Notes, plan: BotRecord, sweep: Sweep, shares_bars: bool, depth: int
) -> None:
    account = sweep[1]
    clear = max(account.ruin_balance, 2 * account.least_margin / notes.share)
    for place in range(_NOTES_AHEAD):
        prefetch(notes.caches.summaries.main, _noted_trade(notes, place).entry)
    for place in range(notes.trades):
        prefetch(notes.caches.summaries.main, _noted_trade(notes, place + _NOTES_AHEAD).entry)
        if rarely(not ledger.balance >= clear) and not can_enter(
            notes.share, ledger.balance, account
        ):
            break
        add_trade(ledger, _noted_trade(notes, place), plan, sweep, shares_bars, depth)
