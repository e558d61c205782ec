"""Cross margin over all of the account's positions, each at its market's last close."""

import math

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import Array, at
from orchestrator.kernels.shared_account.structures import (
    MARGIN_TEST,
    PHASES,
    PlannedTrade,
    SharedLedger,
    Slot,
    Timeline,
)
from orchestrator.kernels.trading.accounting import open_profit
from orchestrator.kernels.trading.cross_margin import MARGIN_ROUNDING
from orchestrator.kernels.trading.structures import Account, MarketArrays, Position
from orchestrator.kernels.trading.vectors import rarely

_SAFE_EXCESS = 1e-6  # far over any rounding


@shared
def _excess_at(position: Position, close: float, account: Account) -> float:
    """Its open profit less its maintenance margin."""
    maintenance = times(times(account.maintenance, position.quantity), close)
    return open_profit(position, close) - maintenance


@shared
def worst_excess(position: Position, trade: PlannedTrade, account: Account) -> float:
    return min(_excess_at(position, trade.worst_close, account), 0.0)


@shared
def worst_close(position: Position, market: MarketArrays) -> float:
    """None in its life is worse. It only tells when no test is needed, so it may read ahead."""
    column, worst = int(position.side > 0), math.inf
    for block in range(int(position.entry_bar) >> 4, (int(position.exit_bar) >> 4) + 1):
        worst = min(worst, times(position.side, at(market.block_closes, 2 * block + column)))
    return abs(worst)


@shared
def is_at_risk(ledger: SharedLedger, scale: float) -> bool:
    """Whether it could fail at a close. `scale` is that of its sums' rounding errors."""
    return ledger.balance + ledger.worst_excess <= times(_SAFE_EXCESS, scale)


@shared
def next_margin_test(ledger: SharedLedger, timeline: Timeline, until: int) -> int:
    """The moment of the next close, if the account could fail there. `until` at the latest."""
    if (
        rarely(is_at_risk(ledger, ledger.balance))
        and timeline.has_cross_margin
        and ledger.positions
    ):
        instant = at(timeline.instants, (int(ledger.now) + PHASES - MARGIN_TEST) >> 3).next_close
        return min(until, int(instant) * PHASES + MARGIN_TEST)
    return until


@shared
def falls_short(
    ledger: SharedLedger, slots: Array, market: MarketArrays, timeline: Timeline
) -> bool:
    """A position counts from its first close on. This moves each one's `last_closed` to now."""
    excess = ledger.balance
    for index in range(ledger.slots):
        slot = at(slots, index)
        if slot.is_filled:
            while at(timeline.bars, slot.last_closed + 1).closes <= ledger.now >> 3:
                slot.last_closed += 1
            if slot.last_closed >= slot.entry_bar:
                close = at(market.close, slot.last_closed)
                account = at(timeline.accounts, slot.market)
                excess += times(slot.stake, _excess_at(slot, close, account))
    return excess <= times(MARGIN_ROUNDING, ledger.balance)


@shared
def liquidation_bar(slot: Slot, ledger: SharedLedger, timeline: Timeline) -> int:
    """After `falls_short`. A market that has no close now must wait for its next."""
    bar = int(slot.last_closed)
    return bar + int(at(timeline.bars, bar).closes < ledger.now >> 3)
