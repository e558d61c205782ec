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
    SharedLedger,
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
    Account,
    BotRecord,
    MarketArrays,
    Position,
)
from orchestrator.kernels.trading.vectors import choose
from orchestrator.kernels.trading.votes import may_order

_new_position, _new_search = local_record(POSITION), local_record(EXIT_SEARCH)


@shared
def trade_key(ledger: SharedLedger, bar: int, short: int) -> int:
    return int(ledger.plan) << 32 | 2 * int(bar) + short


@shared
def plan_trade(
    trade: PlannedTrade,
    order: Position,
    bot: BotRecord,
    account: Account,
    market: MarketArrays,
    timeline: Timeline,
) -> None:
    """For an order that has its side and entry bar."""
    position, search, short = _new_position(), _new_search(), int(order.side < 0)
    position.side, position.entry_bar = order.side, order.entry_bar
    trade.is_admitted = admit_order(position, search, bot, market, account)
    trade.entry_price, trade.stop_reading = position.entry_price, search.stop_reading
    extended = or_none(market.extended)
    if trade.is_admitted and may_order(market.signals, extended, bot, order.entry_bar - 1, short):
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
def take_exit(position: Position, trade: PlannedTrade, market: MarketArrays) -> None:
    position.exit_price, position.funding_due = trade.exit_price, trade.funding_due
    position.phase, position.reason, position.contested = trade.phase, trade.reason, trade.contested
    position.exit_bar = trade.exit_bar
    position.frees_at = trade.exit_bar - int(trade.exit_moment & (PHASES - 1) == EXIT_ORDERS)
    position.exit_spread = half_spread(market, trade.exit_bar + 0)
