"""Cross margin: all positions leave at a close where the equity no longer covers maintenance.

That depends on their size, so an exit is first found without it, and then brought forward.
"""

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import at
from orchestrator.kernels.trading.costs import charge_to_exit
from orchestrator.kernels.trading.curve import Span, equity_at, span_of
from orchestrator.kernels.trading.structures import (
    AT_CLOSE,
    BLOCK,
    LIQUIDATION,
    Account,
    ExitPlan,
    MarketArrays,
    Position,
)

# Of the balance. Equity this near the maintenance margin is at it, so none is ever mere rounding.
MARGIN_ROUNDING = 1e-12


@shared
def first_shortfall(
    span: Span, gross: float, balance: float, market: MarketArrays, account: Account
) -> int:
    """The span's first close that liquidates, or its `stop`. `gross` adds up longs and shorts."""
    required = times(account.maintenance, gross)
    spare = span.equity - times(required, span.price) - times(MARGIN_ROUNDING, balance)
    excess = Span(span.first, span.stop, span.quantity - required, span.price, spare)
    is_safe = _is_covered(excess, market, (len(market.block_closes) >> 1) - 1)
    bar, found = span.stop if is_safe else span.first, span.stop
    while bar < found:
        if _is_covered(excess, market, bar >> 4):
            bar |= BLOCK - 1
        elif equity_at(excess, at(market.close, bar)) <= 0:
            found = bar
        bar += 1
    return found


@shared
def _is_covered(excess: Span, market: MarketArrays, block: int) -> bool:
    worst = at(market.block_closes, 2 * block + int(excess.quantity > 0))
    return equity_at(excess, worst) > 0


@shared
def liquidate(
    position: Position, bar: int, plan: ExitPlan, market: MarketArrays, account: Account
) -> None:
    slipped = 1.0 - times(position.side, account.slippage)
    position.exit_price = times(at(market.close, bar), slipped)
    position.exit_bar = position.frees_at = bar
    position.reason, position.phase, position.contested = LIQUIDATION, AT_CLOSE, False
    charge_to_exit(position, plan, market, account)


@shared
def liquidate_if_due(
    position: Position, plan: ExitPlan, market: MarketArrays, account: Account
) -> bool:
    """For a bot's only position, which has its exit and is sized as if the balance were 1."""
    is_due = False
    if account.is_cross:
        bar = first_shortfall(span_of(position), position.quantity, 1.0, market, account)
        is_due = bar < position.exit_bar
        if is_due:
            liquidate(position, bar, plan, market, account)
    return is_due
