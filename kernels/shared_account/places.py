"""Which signals get the account's places."""

import math

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import trailing_zeros
from orchestrator.kernels.records import Array, at, or_none
from orchestrator.kernels.shared_account.structures import (
    BUYS,
    ENTRIES,
    ENTRY_ORDERS,
    NO_END,
    PHASES,
    SELLS,
    BotState,
    Queued,
    SharedLedger,
    Slot,
    Tile,
    Timeline,
)
from orchestrator.kernels.trading.entries import can_order
from orchestrator.kernels.trading.structures import BotRecord, Extended, MarketArrays
from orchestrator.kernels.trading.vectors import choose
from orchestrator.kernels.trading.votes import ALL, Word


@shared
def set_due(slot: Slot, instant: int, phase: int) -> None:
    slot.due = (int(instant) * PHASES + phase) << 32 | int(slot.serial)


@shared
def give_places(
    ledger: SharedLedger,
    bot: BotRecord,
    own: BotState,
    market: MarketArrays,
    timeline: Timeline,
    tile: Tile,
    until: int,
) -> int:
    """To the signals before a moment, or before a new order's entry if that comes first.

    Returns that order's slot, or -1. While no place is free no signal is read, except to record it.
    """
    stop, soonest, is_recorded = _queued_before(timeline, until), -1, len(own.crowded_out) > 0
    extended = or_none(market.extended)
    while (
        (ledger.cursor < stop)
        & ((ledger.places < timeline.max_open) | is_recorded)
        & (ledger.ruined == 0)
    ):
        first = ledger.cursor = _next_signal(own, tile, ledger.cursor + 0, stop)
        if first < stop:
            chosen = first
            if ledger.places < timeline.max_open:
                chosen = _foremost(first, bot, own, market, timeline, tile, extended)
            queued = at(timeline.queue, chosen)
            sides = _ordered_sides(_voted_sides(own, tile, chosen), queued, bot, own, market)
            if chosen == first:
                ledger.cursor = first + 1
            else:
                _strike_out(own, tile, chosen)
            if sides and _has_room(ledger, own.slots, timeline.max_open, queued.next_opens + 0):
                if queued.next_opens * PHASES + ENTRIES < until:
                    until, soonest = queued.next_opens * PHASES + ENTRIES, ledger.slots + 0
                    stop = _queued_before(timeline, until)
                _take_place(ledger, own, queued, sides)
            elif (sides != 0) & is_recorded:
                own.crowded_out[queued.bar] = True
    ledger.cursor = max(ledger.cursor + 0, stop)
    return soonest


@shared
def _queued_before(timeline: Timeline, moment: int) -> int:
    return int(at(timeline.instants, (moment - ENTRY_ORDERS + PHASES - 1) >> 3).first_queued)


@shared
def _next_signal(own: BotState, tile: Tile, first: int, stop: int) -> int:
    """A place in the queue, or `stop`."""
    word, unseen = first >> 6, ALL << Word(first & 63)
    while word << 6 < stop:
        place = word - tile.first_word
        found = (at(own.buys, place) | at(own.sells, place)) & unseen
        if found:
            return min((word << 6) + trailing_zeros(found), stop)
        word += 1
        unseen = ALL
    return stop


@shared
def _voted_sides(own: BotState, tile: Tile, place: int) -> int:
    word, bit = (place >> 6) - tile.first_word, Word(1) << Word(place & 63)
    buys, sells = at(own.buys, word) & bit, at(own.sells, word) & bit
    return BUYS * int(buys != 0) + SELLS * int(sells != 0)


@shared
def _strike_out(own: BotState, tile: Tile, place: int) -> None:
    word, others = Word((place >> 6) - tile.first_word), ~(Word(1) << Word(place & 63))
    own.buys[word] &= others
    own.sells[word] &= others


@shared
def _ordered_sides(
    voted: int, queued: Queued, bot: BotRecord, own: BotState, market: MarketArrays
) -> int:
    """Those on which the market's limits, and all that is known at the close, allow an order."""
    counts, bar = at(own.counts, queued.market), queued.bar + 0
    if (counts.places >= bot.max_positions) | (bar < counts.allowed):
        return 0
    if voted == BUYS | SELLS:
        buys, sells = can_order(bot, bar, False, market), can_order(bot, bar, True, market)
        return BUYS * int(buys) + SELLS * int(sells)
    return voted * int(can_order(bot, bar, voted == SELLS, market))


@shared
def _foremost(
    first: int,
    bot: BotRecord,
    own: BotState,
    market: MarketArrays,
    timeline: Timeline,
    tile: Tile,
    extended: Extended | None,
) -> int:
    """Of the signals left at the close of this one, the first with the highest priority."""
    if extended is None or not bot.long_priority | bot.short_priority:
        return first
    stop = int(at(timeline.instants, at(timeline.queue, first).closes + 1).first_queued)
    place, best, highest = first, first, math.nan
    while place < stop:
        sides = _voted_sides(own, tile, place)
        if _outranks(_priority(sides, place, bot, timeline, extended), highest):
            sides = _ordered_sides(sides, at(timeline.queue, place), bot, own, market)
            priority = _priority(sides, place, bot, timeline, extended)
            if (sides != 0) & _outranks(priority, highest):
                best, highest = place, priority
        place = _next_signal(own, tile, place + 1, stop)
    return best


@shared
def _outranks(priority: float, other: float) -> bool:
    """A NaN comes last."""
    return (priority == priority) & (not priority <= other)


@shared
def _priority(
    sides: int, place: int, bot: BotRecord, timeline: Timeline, extended: Extended
) -> float:
    """An order on both sides has the higher of theirs."""
    row = choose(sides == SELLS, bot.short_priority, bot.long_priority)
    priority = _reading(row, place, timeline, extended)
    if sides == BUYS | SELLS:
        other = _reading(bot.short_priority, place, timeline, extended)
        priority = choose(_outranks(other, priority), other, priority)
    return priority


@shared
def _reading(row: int, place: int, timeline: Timeline, extended: Extended) -> float:
    if row == 0:
        return float(at(timeline.turnover, place))
    return float(extended.levels[Word(row), Word(at(timeline.queue, place).bar)])


@shared
def _has_room(ledger: SharedLedger, slots: Array, max_open: int, opens: int) -> bool:
    """For one more position from this instant on.

    One that is ordered out has no place, but may stay open for longer while its market is closed.
    """
    if (ledger.slots < max_open) | (ledger.places == max_open):
        return ledger.places < max_open
    most = _open_at(ledger, slots, opens)
    for index in range(ledger.slots):
        if at(slots, index).starts > opens:
            most = max(most, _open_at(ledger, slots, at(slots, index).starts + 0))
    return most < max_open


@shared
def _open_at(ledger: SharedLedger, slots: Array, instant: int) -> int:
    count = 0
    for index in range(ledger.slots):
        count += int((at(slots, index).starts <= instant) & (instant < at(slots, index).ends))
    return count


@shared
def _take_place(ledger: SharedLedger, own: BotState, queued: Queued, sides: int) -> None:
    slot = at(own.slots, ledger.slots)
    slot.market, slot.entry_bar, slot.sides = queued.market, queued.bar + 1, sides
    slot.starts, slot.ends, slot.serial = queued.next_opens, NO_END, ledger.serial
    slot.is_filled, slot.worst_excess = False, 0.0
    slot.reserved, slot.reserved_until = 0.0, NO_END
    set_due(slot, queued.next_opens, ENTRIES)
    at(own.counts, queued.market).places += 1
    ledger.serial += 1
    ledger.slots += 1
    ledger.places += 1
