"""The CPU's schedule for bots of one position that make their own summaries.

A trade is a long chain of steps that each wait for the last. So several bots take every step
together, one in each lane of the processor's vectors, and one bot's bars load while another works.
Long histories are cut into tiles that fit the cache, and a group of bots shares each tile.
"""

from typing import NamedTuple

from orchestrator.kernels.compiler import compile_for_cpu, shared
from orchestrator.kernels.primitives import prefetch, trailing_zeros
from orchestrator.kernels.records import (
    Array,
    Int32,
    at,
    copy_record,
    local_lanes,
    local_record,
    or_none,
    record_type,
)
from orchestrator.kernels.trading.accounting import (
    enter,
    open_ledger,
    place_single_order,
    signal_of,
)
from orchestrator.kernels.trading.costs import charge_to_exit
from orchestrator.kernels.trading.cross_margin import liquidate_if_due
from orchestrator.kernels.trading.exits import approach_bar, approach_block, find_exit, leave
from orchestrator.kernels.trading.one_position import (
    apply_cooldown,
    finish_trade,
    open_position,
    seek_entry,
)
from orchestrator.kernels.trading.scoring import score
from orchestrator.kernels.trading.sizing import PLAIN_SIZING, remember_balance
from orchestrator.kernels.trading.structures import (
    EXIT_SEARCH,
    LEDGER,
    POSITION,
    RISK,
    TERMS,
    WHOLE,
    Sweep,
)
from orchestrator.kernels.trading.summaries import (
    BAR_SUMS,
    SUMMARY_PARTS,
    Summaries,
    Trade,
    add_counts,
    add_gain,
    add_money,
    add_own_drawdown,
    add_risk,
    join_shared_bar,
    mark_last_exit,
    may_share_bars,
    pass_cycles,
    sum_bars,
    summarise,
)
from orchestrator.kernels.trading.trade_cache import TradeCaches, look_up_trade
from orchestrator.kernels.trading.vectors import choose
from orchestrator.kernels.trading.votes import Votes, signal_nearby, vote_ahead

LANES = 16
_IDLE = -1  # as a ledger's `place`


class Scratch(NamedTuple):
    ledgers: Array  # one for each bot of a group, kept from tile to tile
    votes: Array  # [lane, long or either, word of a tile and a spare]


class Tile:
    """A stretch of the signal table's words, and how far a group has got through it."""

    first: Int32
    stop: Int32
    bots: Int32
    taken: Int32
    finished: Int32


class Lanes(NamedTuple):
    terms: Array
    ledgers: Array
    positions: Array
    searches: Array
    bar_sums: Array


_new_ledger, _new_tile = local_record(LEDGER), local_record(record_type(Tile))
_new_terms, _new_ledgers, _new_positions, _new_searches, _new_bar_sums = (
    local_lanes(dtype, LANES) for dtype in (TERMS, LEDGER, POSITION, EXIT_SEARCH, BAR_SUMS)
)
_new_summaries, _new_end_bars, _new_fills = (local_lanes(p, LANES) for p in SUMMARY_PARTS)


@compile_for_cpu
def sweep_lanes(
    rows: Array,
    bots: Array,
    results: Array,
    sweep: Sweep,
    caches: TradeCaches,
    depth: int,
    scratch: Scratch,
) -> None:
    """The bots in `rows` all use the first trade cache. Without any, they use none."""
    market, account, _, _ = sweep
    lanes = Lanes(_new_terms(), _new_ledgers(), _new_positions(), _new_searches(), _new_bar_sums())
    own = Summaries(_new_summaries(), _new_end_bars(), _new_fills())
    words, tile_words = market.signals.shape[1], scratch.votes.shape[2] - 1
    for lane in range(LANES):
        at(lanes.ledgers, lane).place = _IDLE
    for start in range(0, len(rows), len(scratch.ledgers)):
        tile = _new_tile()
        tile.bots = min(len(rows) - start, len(scratch.ledgers))
        for place in range(tile.bots):
            copy_record(at(scratch.ledgers, place), _new_ledger())
            open_ledger(at(scratch.ledgers, place), market, account, at(rows, start + place), depth)
        for first in range(0, words, tile_words):
            tile.first, tile.stop = first, min(words, first + tile_words)
            tile.taken = tile.finished = 0
            # Each round is one trade in each lane. What the arithmetic does in idle ones is unread.
            while _place_orders(lanes, tile, bots, sweep, caches, scratch):
                if len(caches.links):
                    _look_up_trades(lanes, sweep, caches, depth)
                else:
                    _trace_trades(lanes, tile, bots, sweep, depth, scratch)
                _add_trades(lanes, own, sweep, depth)
        for place in range(tile.bots):
            score(at(results, at(scratch.ledgers, place).row), at(scratch.ledgers, place), sweep)


@shared
def _place_orders(
    lanes: Lanes, tile: Tile, bots: Array, sweep: Sweep, caches: TradeCaches, scratch: Scratch
) -> bool:
    """Give every lane an order that will be filled, or leave it idle. False if all are idle."""
    market, account, _, _ = sweep
    until = min(len(market.bars) - 1, tile.stop << 6)
    seeking = _take_nearby_signals(lanes, tile, scratch, until)
    for lane in range(LANES):
        prefetch(market.bars, at(lanes.positions, lane).entry_bar)
    for lane in range(LANES if len(caches.links) else 0):
        entry = signal_of(at(lanes.positions, lane))
        prefetch(caches.summaries.fills, entry)
        prefetch(caches.summaries.main, entry)
    while True:
        while seeking:
            _seek(lanes, trailing_zeros(seeking), tile, bots, sweep, scratch, until)
            seeking &= seeking - 1
        for lane in range(LANES):
            position, ledger = at(lanes.positions, lane), at(lanes.ledgers, lane)
            search, terms = at(lanes.searches, lane), at(lanes.terms, lane)
            if ledger.place != _IDLE:
                filled = place_single_order(position, search, terms, ledger, market, account)
                seeking |= int(not filled) << lane
        if not seeking:
            return tile.finished < tile.bots


@shared
def _take_nearby_signals(lanes: Lanes, tile: Tile, scratch: Scratch, until: int) -> int:
    """A shortcut past `seek_entry`, as most trades soon follow the last one.

    Returns a bit for each lane where none does.
    """
    seeking = 0
    for lane in range(LANES):
        position, ledger = at(lanes.positions, lane), at(lanes.ledgers, lane)
        votes = Votes(scratch.votes, lane, tile.first + 0, tile.stop + 0)
        goes_on = (ledger.place != _IDLE) & (ledger.ruined == 0) & (ledger.cursor < until)
        signal, short, found = signal_nearby(votes, choose(goes_on, ledger.cursor, tile.first << 6))
        found &= goes_on & (signal < until)
        position.side, position.entry_bar = 1.0 - 2 * short, signal + 1
        ledger.cursor = choose(found, signal + 1, ledger.cursor)
        seeking |= int(not found) << lane
    return seeking


@shared
def _seek(
    lanes: Lanes, lane: int, tile: Tile, bots: Array, sweep: Sweep, scratch: Scratch, until: int
) -> None:
    """Find a lane's next signal. A bot that has none in the tile makes way for another."""
    market = sweep[0]
    position, ledger = at(lanes.positions, lane), at(lanes.ledgers, lane)
    votes = Votes(scratch.votes, lane, tile.first + 0, tile.stop + 0)
    while ledger.place != _IDLE or tile.taken < tile.bots:
        if ledger.place == _IDLE:
            copy_record(ledger, at(scratch.ledgers, tile.taken))
            copy_record(at(lanes.terms, lane), at(bots, ledger.row))
            vote_ahead(market.signals, or_none(market.extended), at(bots, ledger.row), votes, 0, 1)
            ledger.place = tile.taken
            tile.taken += 1
        if seek_entry(position, at(bots, ledger.row), ledger, market, votes, until):
            return
        copy_record(at(scratch.ledgers, ledger.place), ledger)
        ledger.place = _IDLE
        tile.finished += 1


@shared
def _look_up_trades(lanes: Lanes, sweep: Sweep, caches: TradeCaches, depth: int) -> None:
    (terms, ledgers, positions, _, bar_sums), account = lanes, sweep[1]
    for lane in range(LANES):
        enter(at(positions, lane), at(terms, lane), account)
    for lane in range(LANES):
        if at(ledgers, lane).place != _IDLE:
            position, sums = at(positions, lane), at(bar_sums, lane)
            look_up_trade(position, sums, at(terms, lane), caches, 0, sweep, depth)


@shared
def _trace_trades(
    lanes: Lanes, tile: Tile, bots: Array, sweep: Sweep, depth: int, scratch: Scratch
) -> None:
    (terms, ledgers, positions, searches, bar_sums), (market, account, _, _) = lanes, sweep
    for lane in range(LANES):
        open_position(at(positions, lane), at(searches, lane), at(terms, lane), market, account)
    for lane in range(LANES):
        if at(ledgers, lane).place != _IDLE:
            approach_block(at(searches, lane), at(terms, lane), market)
    for lane in range(LANES):
        if at(ledgers, lane).place != _IDLE:
            approach_bar(at(searches, lane), at(terms, lane), market)
    for lane in range(LANES):
        position, ledger = at(positions, lane), at(ledgers, lane)
        if ledger.place != _IDLE:
            votes = Votes(scratch.votes, lane, tile.first + 0, tile.stop + 0)
            find_exit(at(searches, lane), position, at(bots, ledger.row), market, votes)
    for lane in range(LANES):
        leave(at(positions, lane), at(searches, lane), account)
    for lane in range(LANES):
        if at(ledgers, lane).place != _IDLE:
            charge_to_exit(at(positions, lane), at(terms, lane), market, account)
            liquidate_if_due(at(positions, lane), at(terms, lane), market, account)
            sum_bars(at(bar_sums, lane), at(positions, lane), market, depth)


@shared
def _trade(lanes: Lanes, own: Summaries, lane: int) -> Trade:
    return Trade(own, lane, signal_of(at(lanes.positions, lane)))


@shared
def _add_trades(lanes: Lanes, own: Summaries, sweep: Sweep, depth: int) -> None:
    """The steps of `add_trade`, with those that have branches in loops of their own."""
    (terms, ledgers, positions, _, bar_sums), (market, account, _, journal) = lanes, sweep
    any_share_bars = with_sizing = 0
    for lane in range(LANES):
        position, shares_bars = (
            at(positions, lane),
            may_share_bars(at(terms, lane), or_none(market.extended)),
        )
        summarise(Trade(own, lane, 0), position, at(bar_sums, lane), account, shares_bars)
        any_share_bars |= int(shares_bars)
        with_sizing |= at(terms, lane).sizing & ~PLAIN_SIZING
    if depth >= RISK:
        for lane in range(LANES):
            if at(ledgers, lane).place != _IDLE:
                ledger, trade = at(ledgers, lane), _trade(lanes, own, lane)
                if depth == WHOLE:
                    pass_cycles(ledger, trade, at(terms, lane), market, journal)
                add_own_drawdown(ledger, trade, at(terms, lane), market)
        for lane in range(LANES if any_share_bars else 0):
            mark_last_exit(at(ledgers, lane), _trade(lanes, own, lane))
        for lane in range(LANES):
            add_risk(at(ledgers, lane), _trade(lanes, own, lane))
    for lane in range(LANES if depth == WHOLE or with_sizing else 0):
        add_money(at(ledgers, lane), _trade(lanes, own, lane))
        add_counts(at(ledgers, lane), _trade(lanes, own, lane))
    for lane in range(LANES if any_share_bars else 0):
        join_shared_bar(at(ledgers, lane), _trade(lanes, own, lane))
    for lane in range(LANES):
        add_gain(at(ledgers, lane), at(own.main, lane))
        finish_trade(at(positions, lane), at(ledgers, lane), account)
    for lane in range(LANES if with_sizing else 0):
        remember_balance(at(ledgers, lane))
    if len(market.extended):
        for lane in range(LANES):
            if at(ledgers, lane).place != _IDLE:
                apply_cooldown(at(positions, lane), at(terms, lane), at(ledgers, lane), market)
