"""The kernel that takes groups of bots through a tile."""

import numpy as np

from orchestrator.kernels.compiler import compile_for_cpu, shared
from orchestrator.kernels.records import (
    Array,
    at,
    copy_record,
    local_array,
    local_lanes,
    local_record,
    or_none,
)
from orchestrator.kernels.shared_account.cross_margin import is_at_risk
from orchestrator.kernels.shared_account.curve import add_step
from orchestrator.kernels.shared_account.lockstep.exits import carry_over, settle_exits, start_lists
from orchestrator.kernels.shared_account.lockstep.orders import give_places
from orchestrator.kernels.shared_account.lockstep.structures import (
    LANES,
    NO_MARKET,
    Group,
    Kept,
    Scratch,
)
from orchestrator.kernels.shared_account.money import open_account
from orchestrator.kernels.shared_account.structures import SHARED_LEDGER, Tile, Timeline
from orchestrator.kernels.trading.accounting import close_cycle
from orchestrator.kernels.trading.structures import AT_ENTRY, PHASES, TERMS, Sweep
from orchestrator.kernels.trading.votes import ALL, NONE, Votes, Word, funnel, vote_orders

_new_ledger = local_record(SHARED_LEDGER)
_new_terms, _new_ledgers = local_lanes(TERMS, LANES), local_lanes(SHARED_LEDGER, LANES)
_new_words, _new_floats = local_array(np.uint64, LANES), local_array(np.float64, LANES)
_new_bits, _new_window = local_array(np.uint64, NO_MARKET + 1), local_array(np.uint64, 2, 2, LANES)


@compile_for_cpu
def trade_in_lockstep(
    bots: Array, kept: Kept, scratch: Scratch, sweep: Sweep, timeline: Timeline, tile: Tile
) -> None:
    """A bot whose ledger then `needs_margin_tests` has stopped early, and must take `events`."""
    for start in range(0, len(kept.rows), LANES):
        count, first = min(LANES, len(kept.rows) - start), start * kept.numbers
        group = Group(
            count,
            kept.places,
            kept.numbers,
            _new_terms(),
            _new_ledgers(),
            kept.counts[start * len(timeline.accounts) :],
            kept.holdings[first:],
            kept.markets[first:],
            kept.waiting[first:],
            _new_words(),
            _new_words(),
            _new_bits(),
        )
        held = _take_bots(group, start, bots, kept, scratch, sweep, timeline, tile)
        start_lists(kept.carried[first : first + held], group, scratch, tile)
        _take_steps(group, bots, scratch, sweep, timeline, tile)
        carry_over(kept.carried[first:], group, scratch, timeline, tile)
        _close_steps(group, scratch, sweep, tile)
        for lane in range(count):
            copy_record(at(kept.ledgers, start + lane), at(group.ledgers, lane))


@shared
def _take_bots(
    group: Group,
    start: int,
    bots: Array,
    kept: Kept,
    scratch: Scratch,
    sweep: Sweep,
    timeline: Timeline,
    tile: Tile,
) -> int:
    """With their votes. Returns how many positions they hold."""
    for lane in range(0 if tile.is_first else group.bots, LANES):
        copy_record(at(group.ledgers, lane), _new_ledger())
        at(group.ledgers, lane).ruined = lane >= group.bots  # so that it takes no signal
    held, extended = 0, or_none(sweep.market.extended)
    for lane in range(group.bots):
        ledger, row = at(group.ledgers, lane), int(at(kept.rows, start + lane))
        bot = at(bots, row)
        if tile.is_first:
            open_account(ledger, bot, row, at(kept.plans, start + lane), sweep)
            ledger.place, ledger.free = lane, lane * group.numbers
            for number in range(ledger.free, ledger.free + group.numbers):
                holding, group.markets[number] = at(group.holdings, number), NO_MARKET
                holding.lane, holding.next_free = lane, number + 1
        else:
            copy_record(ledger, at(kept.ledgers, start + lane))
        copy_record(at(group.terms, lane), bot)
        # Given `lane`, the compiler would find that all lanes' rows overlap, and use no vectors.
        votes = Votes(scratch.votes, ledger.place + 0, tile.first_word, tile.stop_word)
        vote_orders(timeline.signals, extended, bot, votes, 0, 1)
        held += ledger.positions
    return held


@shared
def _take_steps(
    group: Group, bots: Array, scratch: Scratch, sweep: Sweep, timeline: Timeline, tile: Tile
) -> None:
    window, words = _new_window(), 0
    for market in range(NO_MARKET + 1):
        group.bits[market] = NONE
    for step in range(tile.first_step, tile.stop_step):
        words = _read_signals(step, window, words, group, scratch, timeline, tile)
        for phase in range(PHASES):
            if phase == AT_ENTRY:
                give_places(step, bots, group, scratch, sweep.market, timeline, tile)
            else:
                settle_exits(step, phase, group, scratch, sweep.account, timeline, tile)
        for lane in range(LANES):
            ledger = at(group.ledgers, lane)
            scratch.balances[Word(step - tile.first_step), lane] = ledger.balance
            ledger.bars_held += int(ledger.positions > 0)
            ledger.places = ledger.positions + ledger.waiting
        for lane in range(LANES if timeline.has_cross_margin else 0):
            ledger = at(group.ledgers, lane)
            # A running sum keeps the rounding errors of the largest balance.
            needs_test = (ledger.positions > 0) & is_at_risk(ledger, ledger.best_balance)
            ledger.needs_margin_tests |= needs_test
            ledger.ruined |= needs_test


@shared
def _read_signals(
    step: int,
    window: Array,
    words: int,
    group: Group,
    scratch: Scratch,
    timeline: Timeline,
    tile: Tile,
) -> int:
    """Of the close before this step. `window` has the last two of the `words` read so far."""
    first = int(at(timeline.step_queues, max(step - 1, 0)))
    count, word = int(at(timeline.step_queues, step)) - first, (first >> 6) - tile.first_word
    while words < word + 2:
        for side in range(2):
            for lane in range(LANES):
                window[words & 1, side, lane] = scratch.votes[lane, side, Word(words)]
        words += 1
    low, high, shift = word & 1, ~word & 1, Word(first & 63)
    queued = ~(ALL << Word(count >> 1) << Word(count - (count >> 1)))
    for lane in range(LANES):
        buys = funnel(window[low, 0, lane], window[high, 0, lane], shift)
        sells = funnel(window[low, 1, lane], window[high, 1, lane], shift)
        group.buys[lane], group.signals[lane] = buys, (buys | sells) & queued
    for market in range(len(timeline.accounts) if at(scratch.has_gap, max(step - 1, 0)) else 0):
        group.bits[Word(market)] = NONE
    for bit in range(count):
        group.bits[Word(at(timeline.queue, first + bit).market)] = Word(1) << Word(bit)
    return words


@shared
def _close_steps(group: Group, scratch: Scratch, sweep: Sweep, tile: Tile) -> None:
    equities = _new_floats()
    for step in range(tile.stop_step - tile.first_step):
        for lane in range(LANES):
            equities[lane] = scratch.balances[Word(step), lane] + scratch.profits[lane, Word(step)]
        for lane in range(LANES):
            add_step(at(group.ledgers, lane), equities[lane])
        if tile.first_step + step == at(group.ledgers, 0).cycle_end:
            for lane in range(group.bots):
                close_cycle(at(group.ledgers, lane), equities[lane], sweep.market, sweep.journal)
    for lane in range(group.bots):
        for step in range(scratch.profits.shape[1]):
            scratch.profits[Word(lane), Word(step)] = 0.0
