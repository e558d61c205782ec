"""One bot's orders, entries and exits on all markets, in order of time."""

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import Array, at, local_record, or_none
from orchestrator.kernels.shared_account.cross_margin import (
    falls_short,
    liquidation_bar,
    next_margin_test,
    worst_excess,
)
from orchestrator.kernels.shared_account.curve import book_entry, book_exit
from orchestrator.kernels.shared_account.money import enter_unit, reserve, size_trade
from orchestrator.kernels.shared_account.places import clear_slot, give_place, set_due, skip_to
from orchestrator.kernels.shared_account.planned_trades import (
    exit_moment,
    plan_trade,
    take_exit,
    trade_key,
)
from orchestrator.kernels.shared_account.structures import (
    BUYS,
    ENTRIES,
    EXIT_ORDERS,
    EXITS_AT_OPEN,
    FILLS_KNOWN,
    MARGIN_TEST,
    NO_END,
    NOT_DUE,
    PHASES,
    PLANNED_TRADE,
    SELLS,
    BotState,
    SharedLedger,
    Slot,
    Tile,
    Timeline,
)
from orchestrator.kernels.trading.accounting import (
    book_trade,
    record_trade,
    signal_of,
    work_out_pnl,
)
from orchestrator.kernels.trading.cross_margin import liquidate
from orchestrator.kernels.trading.entries import count_entry, has_cooldown
from orchestrator.kernels.trading.structures import (
    BotRecord,
    MarketArrays,
    Sweep,
)
from orchestrator.kernels.trading.vectors import choose, rarely
from orchestrator.kernels.trading.votes import next_signal

_new_trade = local_record(PLANNED_TRADE)


@shared
def trade_tile(
    ledger: SharedLedger,
    bot: BotRecord,
    own: BotState,
    sweep: Sweep,
    timeline: Timeline,
    tile: Tile,
    cache: Array | None,
) -> None:
    """It is one loop with one way round it, so that a warp's threads meet again in every turn.

    A turn has at most an order, an entry and one other event, which is usually an exit.
    """
    market = sweep.market
    while ledger.now < tile.stop:
        moment = next_margin_test(ledger, timeline, min(int(ledger.due) >> 32, tile.stop))
        ordered = give_place(ledger, bot, own, market, timeline, tile, moment)
        index = choose(ordered < 0, ledger.soonest, ordered)
        # Without a branch, or the compiler would keep apart the threads that `give_place` parted.
        slot, is_entry = at(own.slots, index), moment & (PHASES - 1) == ENTRIES
        goes_first = (slot.enters_at_once != 0) & (slot.due >> 32 < moment)
        if choose(ordered < 0, int(is_entry), int(goes_first)):
            ledger.now = slot.due >> 32
            _work_order(slot, ledger, bot, own, market, timeline, tile, cache)
        if ordered >= 0:
            _count_in(ledger, slot, index)
            moment = next_margin_test(ledger, timeline, min(int(ledger.due) >> 32, tile.stop))
        goes_on = (moment & (PHASES - 1) != ENTRIES) & skip_to(ledger, own, timeline, moment)
        if goes_on:
            _take_event(moment, ledger, bot, own, sweep, timeline, tile)
        if goes_on | (ordered < 0):
            ledger.due, ledger.worst_excess = NOT_DUE, 0.0
            for other in range(ledger.slots):
                _count_in(ledger, at(own.slots, other), other)


@shared
def _take_event(
    moment: int,
    ledger: SharedLedger,
    bot: BotRecord,
    own: BotState,
    sweep: Sweep,
    timeline: Timeline,
    tile: Tile,
) -> None:
    slot, phase = at(own.slots, ledger.soonest), moment & (PHASES - 1)
    ledger.now = max(ledger.now + 0, moment)  # A liquidation settles after the test that it failed.
    if moment == tile.stop:
        return
    if phase == EXIT_ORDERS:
        _order_out(slot, ledger, bot, own, sweep.market, timeline)
    elif rarely(phase == MARGIN_TEST):
        _test_margin(ledger, bot, own.slots, sweep.market, timeline)
    elif rarely(phase == FILLS_KNOWN) and slot.is_filled:
        reserve(ledger, -slot.reserved)
        slot.reserved = times(slot.stake, slot.margin + slot.entry_fee)
        reserve(ledger, slot.reserved)
        set_due(slot, exit_moment(slot, timeline))
    else:
        _release(slot, ledger, bot, own, sweep, timeline, tile)


@shared
def _count_in(ledger: SharedLedger, slot: Slot, index: int) -> None:
    ledger.soonest = choose(slot.due < ledger.due, index, ledger.soonest)
    ledger.due = min(ledger.due, slot.due)
    ledger.worst_excess += slot.worst_excess


@shared
def _work_order(
    slot: Slot,
    ledger: SharedLedger,
    bot: BotRecord,
    own: BotState,
    market: MarketArrays,
    timeline: Timeline,
    tile: Tile,
    cache: Array | None,
) -> None:
    """At the open of its bar. What it then holds doesn't depend on whether it is going to fill.

    An order on both sides reserves enough for either. It is sized in two turns, the last of which
    is for the side that fills.
    """
    account, bar = at(timeline.accounts, slot.market), slot.entry_bar + 0
    sides, extended = int(slot.sides), or_none(market.extended)
    fills, short = True, int(sides == SELLS)
    if extended is not None and bot.order:
        signal, filling = next_signal(market, bot, None, bar - 1, bar, 0)
        short = 1 - filling if sides == BUYS | SELLS else short
        fills = (signal < bar) & (short == filling)
    slot.side, trade = 1.0 - 2 * short, _new_trade()
    key = trade_key(ledger, bar, short)
    if cache is not None:
        trade = at(cache, (2 * int(slot.queued) + short) & (len(cache) - 1))
    if cache is None or rarely(trade.key != key):
        trade.key = key
        plan_trade(trade, slot, bot, account, market, timeline)
    is_placed, needed = size_trade(slot, trade, ledger, bot, market, account), 0.0
    if is_placed:
        slot.stake = slot.margin
        needed = times(slot.stake, enter_unit(slot, bot, account))
    if rarely(sides == BUYS | SELLS):
        slot.sides, slot.other_side = sides ^ 1 << short, needed
        return
    slot.reserved = max(needed, slot.other_side)
    reserve(ledger, slot.reserved)
    slot.serial, slot.is_filled = ledger.serial, fills & is_placed
    ledger.serial += 1
    moment = int(trade.exit_moment)
    if slot.is_filled:
        take_exit(slot, trade, market)
        slot.exit_step = trade.exit_step
        if timeline.has_cross_margin:
            slot.worst_excess = times(slot.stake, worst_excess(slot, trade, account))
        counts, slot.last_closed = at(own.counts, slot.market), bar - 1
        counts.allowed = max(counts.allowed + 0, count_entry(counts, bot, bar, extended))
        ledger.positions += 1
        book_entry(slot, own, timeline, tile)
    if rarely((slot.is_filled == 0) | (needed < slot.other_side)):
        moment = int(at(timeline.bars, bar).closes) * PHASES + FILLS_KNOWN
    set_due(slot, moment)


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
    ledger.leaving += 1
    slot.ends = at(timeline.bars, slot.exit_bar).opens
    set_due(slot, slot.ends * PHASES + EXITS_AT_OPEN)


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
            if slot.is_filled and at(timeline.accounts, slot.market).is_cross:
                bar = liquidation_bar(slot, ledger, timeline)
                if bar < slot.exit_bar:
                    liquidate(slot, bar, bot, market, at(timeline.accounts, slot.market))
                    slot.exit_step = at(timeline.bars, bar).step
                    set_due(slot, exit_moment(slot, timeline))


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
    else:
        ledger.leaving -= 1
    reserve(ledger, -slot.reserved)
    if slot.is_filled:
        account, before = at(timeline.accounts, slot.market), ledger.balance
        ledger.positions -= 1
        work_out_pnl(slot, account)
        pnl, signal = times(slot.stake, slot.pnl), signal_of(slot)
        may_owe = timeline.has_cross_margin & (ledger.positions > 0)
        book_trade(ledger, pnl, signal, slot.exit_bar + 0, slot.reason + 0, account, may_owe)
        record_trade(slot, slot.stake, ledger, account, sweep.journal)
        book_exit(slot, ledger.balance - before, ledger, own, timeline, tile)
    clear_slot(slot)
    slot.next_free, ledger.free = ledger.free, ledger.soonest
