"""One bot's orders, entries and exits on all markets, in order of time."""

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.records import Array, at, copy_record, local_record, or_none
from orchestrator.kernels.shared_account.cross_margin import (
    falls_short,
    liquidation_bar,
    next_margin_test,
    worst_excess,
)
from orchestrator.kernels.shared_account.curve import book_entry, book_exit
from orchestrator.kernels.shared_account.places import give_places, set_due
from orchestrator.kernels.shared_account.structures import (
    ENTRIES,
    EXIT_ORDERS,
    EXITS_AT_CLOSE,
    EXITS_AT_OPEN,
    EXITS_WITHIN,
    MARGIN_TEST,
    NO_END,
    PHASES,
    SELLS,
    SLOT,
    BotState,
    SharedLedger,
    Slot,
    Tile,
    Timeline,
)
from orchestrator.kernels.trading.accounting import enter, place_order, record_trade, settle
from orchestrator.kernels.trading.cross_margin import liquidate
from orchestrator.kernels.trading.entries import count_entry, has_cooldown
from orchestrator.kernels.trading.one_position import trace_trade
from orchestrator.kernels.trading.structures import (
    AT_CLOSE,
    AT_OPEN,
    EXIT_SEARCH,
    Account,
    BotRecord,
    ExitSearch,
    MarketArrays,
    Sweep,
)
from orchestrator.kernels.trading.vectors import choose
from orchestrator.kernels.trading.votes import next_signal

_new_slot, _new_search = local_record(SLOT), local_record(EXIT_SEARCH)


@shared
def trade_tile(
    ledger: SharedLedger,
    bot: BotRecord,
    own: BotState,
    sweep: Sweep,
    timeline: Timeline,
    tile: Tile,
) -> None:
    """It is one loop with one way round it, so that a warp's threads meet again in every turn."""
    market = sweep.market
    while ledger.now < tile.stop:
        index, due = 0, tile.stop << 32
        for other in range(ledger.slots):
            index = choose(at(own.slots, other).due < due, other, index)
            due = min(due, int(at(own.slots, other).due))
        moment = next_margin_test(ledger, own.slots, timeline, due >> 32)
        ordered = give_places(ledger, bot, own, market, timeline, tile, moment)
        if ordered >= 0:
            index, moment = ordered, int(at(own.slots, ordered).due) >> 32
        # A liquidation is settled after the test that called for it.
        ledger.now, phase = max(ledger.now + 0, moment), moment & (PHASES - 1)
        if phase == ENTRIES:
            _work_order(at(own.slots, index), ledger, bot, own, market, timeline, tile)
        elif phase == EXIT_ORDERS:
            _order_out(at(own.slots, index), ledger, bot, own, market, timeline)
        elif phase == MARGIN_TEST:
            _test_margin(ledger, bot, own.slots, market, timeline)
        elif moment < tile.stop:
            _release(at(own.slots, index), ledger, bot, own, sweep, timeline, tile)


@shared
def _work_order(
    stored: Slot,
    ledger: SharedLedger,
    bot: BotRecord,
    own: BotState,
    market: MarketArrays,
    timeline: Timeline,
    tile: Tile,
) -> None:
    """At the open of its bar. What it then holds doesn't depend on whether it is going to fill."""
    slot, search, extended = _new_slot(), _new_search(), or_none(market.extended)
    slot.market, slot.entry_bar, slot.sides = stored.market, stored.entry_bar, stored.sides
    slot.starts, slot.ends, slot.serial = stored.starts, NO_END, ledger.serial
    ledger.serial += 1
    account, bar = at(timeline.accounts, slot.market), slot.entry_bar + 0
    fills, short = True, int(slot.sides == SELLS)
    if extended is not None and bot.order:
        signal, short = next_signal(market, bot, None, bar - 1, bar, 0)
        fills = signal < bar
    free = 0.0 if ledger.ruined else _free_balance(ledger, own.slots)
    slot.is_filled = _size(slot, search, short, bot, ledger, market, account, free) & fills
    closes = int(at(timeline.bars, bar).closes)
    slot.reserved_until, slot.last_closed = closes * PHASES, bar - 1
    set_due(slot, closes, EXITS_WITHIN)
    if slot.is_filled:
        trace_trade(slot, search, bot, market, account, None)
        _plan_exit(slot, timeline)
        if timeline.has_cross_margin:
            slot.worst_excess = worst_excess(slot, market, account)
        counts = at(own.counts, slot.market)
        counts.allowed = max(counts.allowed + 0, count_entry(counts, bot, bar, extended))
        ledger.positions += 1
        book_entry(slot, own, timeline, tile)
    copy_record(stored, slot)


@shared
def _size(
    slot: Slot,
    search: ExitSearch,
    last_short: int,
    bot: BotRecord,
    ledger: SharedLedger,
    market: MarketArrays,
    account: Account,
    free: float,
) -> bool:
    """An order on both sides reserves enough for either. False if the last side's is dropped."""
    sides, is_placed = int(slot.sides), False
    while sides:
        short = last_short ^ int(sides != 1 << last_short)
        sides ^= 1 << short
        slot.side = 1.0 - 2 * short
        is_placed = place_order(slot, search, bot, ledger, market, account, free)
        if is_placed:
            enter(slot, bot, account)
            slot.reserved = max(slot.reserved, slot.margin + slot.entry_fee)
        is_placed &= short == last_short
    return is_placed


@shared
def _free_balance(ledger: SharedLedger, slots: Array) -> float:
    free = ledger.balance
    for index in range(ledger.slots):
        slot = at(slots, index)
        is_order = ledger.now < slot.reserved_until
        free -= choose(is_order, slot.reserved, slot.margin + slot.entry_fee)
    return free


@shared
def _plan_exit(slot: Slot, timeline: Timeline) -> None:
    bar, is_ordered = at(timeline.bars, slot.frees_at), slot.frees_at < slot.exit_bar
    is_gap = (slot.phase == AT_OPEN) & (not is_ordered)
    phase = choose(slot.phase == AT_CLOSE, EXITS_AT_CLOSE, EXITS_WITHIN)
    phase = choose(is_ordered, EXIT_ORDERS, choose(is_gap, EXITS_AT_OPEN, phase))
    set_due(slot, choose(is_gap, bar.opens, bar.closes), phase)


@shared
def _order_out(
    slot: Slot,
    ledger: SharedLedger,
    bot: BotRecord,
    own: BotState,
    market: MarketArrays,
    timeline: Timeline,
) -> None:
    _give_up_place(slot, ledger, bot, own, market)
    slot.ends = at(timeline.bars, slot.exit_bar).opens
    set_due(slot, slot.ends, EXITS_AT_OPEN)


@shared
def _give_up_place(
    slot: Slot, ledger: SharedLedger, bot: BotRecord, own: BotState, market: MarketArrays
) -> None:
    counts = at(own.counts, slot.market)
    ledger.places -= 1
    counts.places -= 1
    if has_cooldown(bot, or_none(market.extended)) and slot.is_filled:
        counts.allowed = max(counts.allowed + 0, slot.exit_bar + bot.cooldown)


@shared
def _test_margin(
    ledger: SharedLedger, bot: BotRecord, slots: Array, market: MarketArrays, timeline: Timeline
) -> None:
    if falls_short(ledger, slots, market, timeline):
        for index in range(ledger.slots):
            slot = at(slots, index)
            account = at(timeline.accounts, slot.market)
            if slot.is_filled and account.is_cross:
                bar = liquidation_bar(slot, ledger, timeline)
                if bar < slot.exit_bar:
                    liquidate(slot, bar, bot, market, account)
                    _plan_exit(slot, timeline)


@shared
def _release(
    slot: Slot,
    ledger: SharedLedger,
    bot: BotRecord,
    own: BotState,
    sweep: Sweep,
    timeline: Timeline,
    tile: Tile,
) -> None:
    """Settle a position, or let an order lapse."""
    if slot.ends == NO_END:
        _give_up_place(slot, ledger, bot, own, sweep.market)
    if slot.is_filled:
        account, before = at(timeline.accounts, slot.market), ledger.balance
        ledger.positions -= 1
        settle(slot, ledger, account, timeline.has_cross_margin & (ledger.positions > 0))
        record_trade(slot, 1.0, ledger, account, sweep.journal)
        book_exit(slot, ledger.balance - before, ledger, own, timeline, tile)
    ledger.slots -= 1
    copy_record(slot, at(own.slots, ledger.slots))
