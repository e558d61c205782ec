"""Which signals get the account's places."""

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import trailing_zeros
from orchestrator.kernels.records import Array, at, or_none
from orchestrator.kernels.shared_account.structures import (
    BUYS,
    ENTRIES,
    ENTRY_ORDERS,
    NO_END,
    NO_PRIORITY,
    NOT_DUE,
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
from orchestrator.kernels.trading.vectors import choose, rarely
from orchestrator.kernels.trading.votes import ALL, Word, funnel


@shared
def give_place(
    ledger: SharedLedger,
    bot: BotRecord,
    own: BotState,
    market: MarketArrays,
    timeline: Timeline,
    tile: Tile,
    until: int,
) -> int:
    """To the next signal before a moment that gets one. Returns its slot, or -1."""
    stop, index = _queued_before(timeline, until), -1
    skip_to(ledger, own, timeline, until)
    while (index < 0) & (ledger.cursor < stop):
        place = ledger.cursor = _next_signal(own, tile, ledger.cursor + 0, stop)
        if (place < stop) & (ledger.places < timeline.max_open):
            place = _foremost(ledger, bot, own, timeline, tile, or_none(market.extended))
        if 0 <= place < stop:
            queued, voted = at(timeline.queue, place), _voted_sides(own, tile, place)
            sides = _ordered_sides(voted, queued, ledger, bot, own, market)
            # Without one of its two sides, it may have another priority.
            is_settled = (sides == 0) | (sides == voted)
            _strike_out(own, tile, place, choose(is_settled, voted, voted ^ sides))
            if sides == voted:
                if _has_room(ledger, own.slots, timeline.max_open, queued.next_opens + 0):
                    index = _take_place(ledger, own, queued, place, sides)
                elif len(own.crowded_out):
                    own.crowded_out[queued.bar] = True
    return index


@shared
def skip_to(ledger: SharedLedger, own: BotState, timeline: Timeline, moment: int) -> bool:
    """Whether no signal is left before it. Without a free place none is read, but to record it."""
    stop = _queued_before(timeline, moment)
    is_full = (ledger.places == timeline.max_open) & (len(own.crowded_out) == 0)
    ledger.cursor = max(ledger.cursor + 0, choose(is_full | (ledger.ruined != 0), stop, 0))
    return ledger.cursor >= stop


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
def _strike_out(own: BotState, tile: Tile, place: int, sides: int) -> None:
    word, bit = Word((place >> 6) - tile.first_word), Word(place & 63)
    own.buys[word] ^= Word(sides & BUYS) << bit
    own.sells[word] ^= Word(sides >> 1) << bit


@shared
def _ordered_sides(
    voted: int,
    queued: Queued,
    ledger: SharedLedger,
    bot: BotRecord,
    own: BotState,
    market: MarketArrays,
) -> int:
    """Those on which the market's limits, and all that is known at the close, allow an order."""
    counts, bar = at(own.counts, queued.market), queued.bar + 0
    sides = choose((counts.places >= bot.max_positions) | (bar < counts.allowed), 0, voted)
    if rarely((ledger.checks_orders != 0) | (queued.has_atr == 0)):
        for short in range(2):
            if sides >> short & 1 and not can_order(bot, bar, short != 0, market):
                sides ^= 1 << short
    return int(sides)


@shared
def _foremost(
    ledger: SharedLedger,
    bot: BotRecord,
    own: BotState,
    timeline: Timeline,
    tile: Tile,
    extended: Extended | None,
) -> int:
    """Of the signals left at the cursor's close, the first with the highest priority.

    If all are on markets that have no room, this moves the cursor past them and returns -1.
    """
    first = ledger.cursor + 0
    if extended is None or not bot.long_priority | bot.short_priority:
        return first
    stop = int(at(timeline.instants, at(timeline.queue, first).closes + 1).first_queued)
    table = timeline.priorities
    longs, shorts = table[Word(bot.long_priority)], table[Word(bot.short_priority)]
    best, highest, most = -1, NO_PRIORITY, bot.max_positions + 0
    while first < stop:
        buys, sells = _window(own.buys, tile, first), _window(own.sells, tile, first)
        signals = (buys | sells) & (ALL >> Word(max(first + 64 - stop, 0)))
        while signals:
            bit = trailing_zeros(signals)
            place, signals = first + bit, signals & (signals - Word(1))
            priority = max(
                choose(buys >> Word(bit) & Word(1) != 0, at(longs, place), NO_PRIORITY),
                choose(sells >> Word(bit) & Word(1) != 0, at(shorts, place), NO_PRIORITY),
            )
            has_room = at(own.counts, at(timeline.queue, place).market).places < most
            priority = choose(has_room, priority, NO_PRIORITY)
            best, highest = choose(priority > highest, place, best), max(highest, priority)
        first += 64
    ledger.cursor = choose(best < 0, stop, ledger.cursor)
    return best


@shared
def _window(words: Array, tile: Tile, first: int) -> Word:
    """The 64 bits from a place in the queue on."""
    word = (first >> 6) - tile.first_word
    return funnel(at(words, word), at(words, word + 1), Word(first & 63))


@shared
def _has_room(ledger: SharedLedger, slots: Array, max_open: int, opens: int) -> bool:
    """For one more position from this instant on.

    One that is ordered out has no place, but may stay open for longer while its market is closed.
    """
    if (ledger.places + ledger.leaving < max_open) | (ledger.places == max_open):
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
def _take_place(ledger: SharedLedger, own: BotState, queued: Queued, place: int, sides: int) -> int:
    index = int(ledger.free)
    slot = at(own.slots, index)
    if rarely(index == ledger.slots):
        slot.next_free = ledger.slots = index + 1
        clear_slot(slot)
    slot.market, slot.entry_bar, slot.sides = queued.market, queued.bar + 1, sides
    slot.queued, slot.starts, slot.ends = place, queued.next_opens, NO_END
    slot.enters_at_once = (queued.opens_first != 0) & (sides != BUYS | SELLS)
    slot.serial, ledger.free = ledger.serial, slot.next_free
    set_due(slot, queued.next_opens * PHASES + ENTRIES)
    at(own.counts, queued.market).places += 1
    ledger.serial += 1
    ledger.places += 1
    return index


@shared
def set_due(slot: Slot, moment: int) -> None:
    slot.due = int(moment) << 32 | int(slot.serial)


@shared
def clear_slot(slot: Slot) -> None:
    """So that a loop over all slots needn't ask which are in use."""
    slot.due, slot.reserved, slot.other_side, slot.worst_excess = NOT_DUE, 0.0, 0.0, 0.0
    slot.starts, slot.ends, slot.is_filled = 0, 0, False
