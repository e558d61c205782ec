"""A signal's entry and exit, which no size changes. A CPU works them out once for each plan."""

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.records import at, local_record, or_none
from orchestrator.kernels.shared_account.cross_margin import worst_close
from orchestrator.kernels.shared_account.structures import (
    EXIT_ORDERS,
    EXITS_AT_CLOSE,
    EXITS_AT_OPEN,
    EXITS_WITHIN,
    PHASES,
    PlannedTrade,
    Slot,
    Timeline,
)
from orchestrator.kernels.trading.costs import half_spread
from orchestrator.kernels.trading.entries import admit_order
from orchestrator.kernels.trading.one_position import trace_trade
from orchestrator.kernels.trading.structures import (
    AT_CLOSE,
    AT_OPEN,
    EXIT_SEARCH,
    POSITION,
    BotRecord,
    MarketArrays,
    Position,
)
from orchestrator.kernels.trading.vectors import choose
from orchestrator.kernels.trading.votes import may_order

_new_position, _new_search = local_record(POSITION), local_record(EXIT_SEARCH)


@shared
def plan_trade(
    trade: PlannedTrade,
    slot: Slot,
    short: int,
    bot: BotRecord,
    market: MarketArrays,
    timeline: Timeline,
) -> None:
    position, search, account = _new_position(), _new_search(), at(timeline.accounts, slot.market)
    position.side, position.entry_bar = slot.side, slot.entry_bar
    trade.is_admitted = admit_order(position, search, bot, market, account)
    trade.entry_price, trade.stop_reading = position.entry_price, search.stop_reading
    extended = or_none(market.extended)
    if trade.is_admitted and may_order(market.signals, extended, bot, slot.entry_bar - 1, short):
        trace_trade(position, search, bot, market, account, None)
        trade.exit_price, trade.funding_due = position.exit_price, position.funding_due
        trade.phase, trade.reason = position.phase, position.reason
        trade.exit_bar, trade.contested = position.exit_bar, position.contested
        trade.exit_step = at(timeline.bars, position.exit_bar).step
        trade.exit_moment = exit_moment(position, timeline)
        if timeline.has_cross_margin:
            trade.worst_close = worst_close(position, market)


@shared
def exit_moment(position: Position, timeline: Timeline) -> int:
    """Or that at which it is ordered out."""
    bar, is_ordered = at(timeline.bars, position.frees_at), position.frees_at < position.exit_bar
    is_gap = (position.phase == AT_OPEN) & (not is_ordered)
    phase = choose(position.phase == AT_CLOSE, EXITS_AT_CLOSE, EXITS_WITHIN)
    phase = choose(is_ordered, EXIT_ORDERS, choose(is_gap, EXITS_AT_OPEN, phase))
    return int(choose(is_gap, bar.opens, bar.closes)) * PHASES + int(phase)


@shared
def take_exit(slot: Slot, trade: PlannedTrade, market: MarketArrays) -> None:
    slot.exit_price, slot.funding_due = trade.exit_price, trade.funding_due
    slot.phase, slot.reason, slot.contested = trade.phase, trade.reason, trade.contested
    slot.exit_bar, slot.exit_step = trade.exit_bar, trade.exit_step
    slot.frees_at = trade.exit_bar - int(trade.exit_moment & (PHASES - 1) == EXIT_ORDERS)
    slot.exit_spread = half_spread(market, trade.exit_bar + 0)
