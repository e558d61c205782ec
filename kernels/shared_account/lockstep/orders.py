"""From a close's signals to the positions that a group's bots enter at the next open."""

import numpy as np

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import prefetch, times, trailing_zeros
from orchestrator.kernels.records import Array, at, local_array, local_record, or_none
from orchestrator.kernels.shared_account.cross_margin import worst_excess
from orchestrator.kernels.shared_account.lockstep.exits import list_exit
from orchestrator.kernels.shared_account.lockstep.gaps import (
    entry_step,
    free_places_of_leavers,
    has_room,
    let_wait,
)
from orchestrator.kernels.shared_account.lockstep.structures import (
    LANES,
    PLACES_AT_ONCE,
    RANK_BITS,
    Group,
    Scratch,
    UnitTrade,
)
from orchestrator.kernels.shared_account.money import enter_unit, reserve, size_trade
from orchestrator.kernels.shared_account.planned_trades import plan_trade, take_exit, trade_key
from orchestrator.kernels.shared_account.structures import PLANNED_TRADE, Tile, Timeline
from orchestrator.kernels.trading.accounting import work_out_pnl
from orchestrator.kernels.trading.costs import half_spread
from orchestrator.kernels.trading.entries import can_order, next_cursor
from orchestrator.kernels.trading.structures import (
    POSITION,
    Account,
    BotRecord,
    Extended,
    MarketArrays,
    Terms,
)
from orchestrator.kernels.trading.vectors import choose, rarely
from orchestrator.kernels.trading.votes import NONE, Word

_new_position, _new_trade = local_record(POSITION), local_record(PLANNED_TRADE)
_new_list = local_array(np.int64, LANES + 1)


@shared
def give_places(
    step: int,
    bots: Array,
    group: Group,
    scratch: Scratch,
    market: MarketArrays,
    timeline: Timeline,
    tile: Tile,
) -> None:
    """In rounds, of one signal for each bot that has one left and a place for it.

    An `entry` is twice a signal's place in the queue, and one more for a short.
    """
    if rarely(at(scratch.has_gap, max(step - 1, 0))):
        _enter_waiting(step, bots, group, scratch, market, timeline, tile)
    has_gap = at(scratch.has_gap, step)
    if rarely(has_gap):
        free_places_of_leavers(step, group, timeline)
    seekers, entries, signals = _new_list(), _new_list(), group.signals
    count, cache = _list_seekers(seekers, group), scratch.trade_cache
    while count:
        first = int(at(timeline.step_queues, step - 1))
        for index in range(count):
            lane = int(at(seekers, index))
            buys, either, bot = at(group.buys, lane), at(signals, lane), at(group.terms, lane)
            sides = either & buys, either & ~buys
            bit = _foremost(
                sides, step - 1, first, bot, scratch, timeline, or_none(market.extended)
            )
            signals[Word(lane)] = either ^ Word(1) << Word(bit)
            entry = 2 * (first + bit) + int(np.int64(~buys >> Word(bit) & Word(1)))
            entries[Word(index)] = entry
            prefetch(cache, entry & (len(cache) - 1))
        listed, count = count, 0
        for index in range(listed):
            seeker = seekers[Word(count)] = int(at(seekers, index))
            entry = int(at(entries, index))
            if _take_place(seeker, entry, step, has_gap, group, market, timeline):
                _enter(seeker, entry, step, bots, group, scratch, market, timeline, tile)
            has_place = at(group.ledgers, seeker).places < group.places
            count += int(has_place & (at(signals, seeker) != NONE))


@shared
def _list_seekers(seekers: Array, group: Group) -> int:
    """The lanes with a free place, and a signal on a market that they don't hold."""
    signals, listed, count = group.signals, 0, 0
    for lane in range(LANES):
        ledger = at(group.ledgers, lane)
        signals[lane] &= Word(-int((ledger.places < group.places) & (ledger.ruined == 0)))
    for lane in range(LANES):
        seekers[Word(listed)] = lane
        listed += int(signals[lane] != NONE)
    for first in range(0, group.numbers, PLACES_AT_ONCE):
        count = 0
        for index in range(listed):
            lane, held = int(at(seekers, index)), NONE
            for place in range(PLACES_AT_ONCE):
                held |= at(group.bits, at(group.markets, lane * group.numbers + first + place))
            left = signals[Word(lane)] = at(signals, lane) & ~held
            seekers[Word(count)] = lane
            count += int(left != NONE)
        listed = count
    return count


@shared
def _foremost(
    sides: tuple[Word, Word],
    step: int,
    first: int,
    bot: Terms,
    scratch: Scratch,
    timeline: Timeline,
    extended: Extended | None,
) -> int:
    """Of the buys and sells in a step's queue, which starts at `first`: the bit that goes first."""
    buys, sells = sides
    if extended is None:
        return trailing_zeros(buys | sells)
    longs, shorts, table = Word(bot.long_priority), Word(bot.short_priority), timeline.priorities
    long = _best_ranked(buys, scratch.ranks, longs, step)
    short = _best_ranked(sells, scratch.ranks, shorts, step)
    long, short = choose(buys != NONE, long, short), choose(sells != NONE, short, long)
    to_beat = table[shorts, Word(first + short)] - int(long < short)
    return int(choose(table[longs, Word(first + long)] > to_beat, long, short))


@shared
def _best_ranked(signals: Word, ranks: Array, row: Word, step: int) -> int:
    for digit in range(RANK_BITS):
        ahead = signals & ranks[row, Word(step), digit]
        signals = Word(choose(ahead != NONE, ahead, signals))
    return trailing_zeros(signals)


@shared
def _take_place(
    lane: int,
    entry: int,
    step: int,
    has_gap: bool,
    group: Group,
    market: MarketArrays,
    timeline: Timeline,
) -> bool:
    """Whether the signal gets one, and its order is due at this step."""
    ledger, queued = at(group.ledgers, lane), at(timeline.queue, entry >> 1)
    if rarely((ledger.checks_orders != 0) | (queued.has_atr == 0)):
        bar, counts = (
            queued.bar + 0,
            at(group.counts, lane * len(timeline.accounts) + queued.market),
        )
        if bar < counts.allowed or not can_order(
            at(group.terms, lane), bar, entry & 1 != 0, market
        ):
            return False
    opens = step
    if rarely(has_gap):
        opens = entry_step(entry, timeline)
        if not has_room(lane, opens, step, group, timeline):
            return False
        if opens > step:
            let_wait(lane, entry, group)
    ledger.places += 1  # even if the order is then dropped
    return opens == step


@shared
def _enter_waiting(
    step: int,
    bots: Array,
    group: Group,
    scratch: Scratch,
    market: MarketArrays,
    timeline: Timeline,
    tile: Tile,
) -> None:
    for lane in range(group.bots):
        ledger, first = at(group.ledgers, lane), lane * group.numbers
        count, ledger.waiting = ledger.waiting + 0, 0
        for number in range(first, first + count):
            entry = int(at(group.waiting, number))
            if entry_step(entry, timeline) > step:
                let_wait(lane, entry, group)
            else:
                _enter(lane, entry, step, bots, group, scratch, market, timeline, tile)


@shared
def _enter(
    lane: int,
    entry: int,
    step: int,
    bots: Array,
    group: Group,
    scratch: Scratch,
    market: MarketArrays,
    timeline: Timeline,
    tile: Tile,
) -> None:
    ledger, bot, cache = at(group.ledgers, lane), at(group.terms, lane), scratch.trade_cache
    queued, short = at(timeline.queue, entry >> 1), entry & 1
    symbol, bar = queued.market + 0, queued.bar + 1
    account, key = at(timeline.accounts, symbol), trade_key(ledger, bar, short)
    trade, position = at(cache, entry & (len(cache) - 1)), _new_position()
    if rarely(trade.key != key):
        trade.key = key
        _plan_unit_trade(trade, bar, short, at(bots, ledger.row), account, market, timeline)
    position.entry_bar, position.side = bar, 1.0 - 2 * short
    if not size_trade(position, trade, ledger, bot, market, account):
        return
    number, stake, exit_bar = int(ledger.free), position.margin, trade.exit_bar + 0
    holding, exit_step = at(group.holdings, number), int(trade.exit_step)
    holding.reserved = times(stake, trade.reserved)
    reserve(ledger, holding.reserved)
    holding.entry_price, holding.units = trade.entry_price, times(stake, trade.units)
    holding.pnl, holding.signal = times(stake, trade.pnl), 2 * (bar - 1) + short
    holding.exit_bar, holding.entry_step, holding.exit_step = exit_bar, step, exit_step
    holding.phase, holding.reason = trade.phase, trade.reason
    holding.market, holding.is_ordered_out = symbol, trade.is_ordered_out
    if timeline.has_cross_margin:
        holding.worst_excess = times(stake, trade.worst_excess)
        ledger.worst_excess += holding.worst_excess
    group.markets[Word(number)], ledger.free = symbol, holding.next_free
    ledger.positions += 1
    list_exit(number, exit_step, int(trade.phase), scratch, tile)
    if rarely(ledger.checks_orders != 0):
        counts = at(group.counts, lane * len(timeline.accounts) + symbol)
        bars = bar, exit_bar - trade.is_ordered_out, exit_bar
        counts.allowed = next_cursor(counts, bot, bars, or_none(market.extended))


@shared
def _plan_unit_trade(
    unit: UnitTrade,
    bar: int,
    short: int,
    bot: BotRecord,
    account: Account,
    market: MarketArrays,
    timeline: Timeline,
) -> None:
    trade, position = _new_trade(), _new_position()
    position.entry_bar, position.side = bar, 1.0 - 2 * short
    plan_trade(trade, position, bot, account, market, timeline)
    position.entry_price, position.margin = trade.entry_price, 1.0
    position.entry_spread = half_spread(market, bar)
    unit.reserved = enter_unit(position, bot, account)
    take_exit(position, trade, market)
    work_out_pnl(position, account)
    unit.entry_price, unit.stop_reading = trade.entry_price, trade.stop_reading
    unit.units, unit.pnl = times(position.side, position.quantity), position.pnl
    unit.worst_excess = worst_excess(position, trade, account)
    unit.exit_bar, unit.exit_step = trade.exit_bar, trade.exit_step
    unit.phase, unit.reason = trade.phase, trade.reason
    unit.is_ordered_out, unit.is_admitted = position.frees_at < trade.exit_bar, trade.is_admitted
