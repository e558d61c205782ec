"""What fills and holding cost, and how large a position that leaves."""

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import Array, at
from orchestrator.kernels.trading.structures import Account, ExitPlan, MarketArrays, Position

_LOT_ROUNDING = 1e-9  # This little under a whole number of lots counts as that number.
_ALL_WHOLE = 2.0**52  # No larger float has a fraction.


@shared
def half_spread(market: MarketArrays, bar: int) -> float:
    return float(at(market.half_spreads, bar)) if len(market.half_spreads) else 0.0


@shared
def fill_cost(
    position: Position, price: float, fee: float, spread: float, account: Account
) -> float:
    quantity = position.quantity
    commission = max(times(quantity, account.commission), position.min_commission)
    return times(times(fee, quantity), price) + (times(quantity, spread) + commission)


@shared
def margin_leaving(free: float, leverage: float, cost: float) -> float:
    """The largest margin that leaves enough for a cost of this share of the position's value."""
    return free / (1.0 + times(leverage, cost))


@shared
def affordable(free: float, position: Position, plan: ExitPlan, account: Account) -> float:
    """The largest margin that leaves enough for the entry's costs."""
    if position.entry_spread + account.commission + position.min_commission == 0:
        return margin_leaving(free, plan.leverage, account.fee)
    cost = account.fee + position.entry_spread / position.entry_price
    return min(
        margin_leaving(free, plan.leverage, cost + account.commission / position.entry_price),
        margin_leaving(free - position.min_commission, plan.leverage, cost),
    )


@shared
def in_whole_lots(amount: float, lot: float) -> float:
    """Rounded down. Any measure of size will do, if both are in it."""
    lots = amount / lot + _LOT_ROUNDING
    return times(float(int(lots)), lot) if lots < _ALL_WHOLE else amount


@shared
def nearest_lots(quantity: float, account: Account) -> float:
    """A quantity that was worked out from a margin, without the rounding errors of that."""
    if account.lot == 0:
        return quantity
    return in_whole_lots(quantity + times(0.5, account.lot), account.lot)


@shared
def _accrued(sums: Array, position: Position, column: int) -> float:
    short = int(position.side < 0)
    return float(sums[position.exit_bar, short, column] - sums[position.entry_bar, short, column])


@shared
def charge_to_exit(
    position: Position, plan: ExitPlan, market: MarketArrays, account: Account
) -> None:
    """What each unit owes by the exit bar. It is the same at every size, so it can be cached."""
    position.exit_spread, due = half_spread(market, position.exit_bar + 0), 0.0
    if len(market.funding):
        due = _accrued(market.funding, position, 0) + _accrued(market.funding, position, 1)
    if (account.interest != 0) & (plan.leverage > 1):
        bars, borrowed = market.bars, position.entry_price - position.entry_price / plan.leverage
        seconds = at(bars, position.exit_bar).seconds - at(bars, position.entry_bar).seconds
        due += times(times(account.interest, seconds), max(times(position.side, borrowed), 0.0))
    position.funding_due = due
