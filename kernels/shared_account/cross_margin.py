"""Cross margin over all of the account's positions, each at its market's last close."""

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import Array, at
from orchestrator.kernels.shared_account.structures import (
    MARGIN_TEST,
    PHASES,
    SharedLedger,
    Slot,
    Timeline,
)
from orchestrator.kernels.trading.accounting import open_profit
from orchestrator.kernels.trading.cross_margin import MARGIN_ROUNDING
from orchestrator.kernels.trading.structures import Account, MarketArrays

_SAFE_EXCESS = 1e-6  # of the balance: far over any rounding


@shared
def _excess(slot: Slot, close: float, account: Account) -> float:
    """Its open profit less its maintenance margin."""
    return open_profit(slot, close) - times(times(account.maintenance, slot.quantity), close)


@shared
def worst_excess(slot: Slot, market: MarketArrays, account: Account) -> float:
    """It only tells when the test can be skipped, so it may read ahead."""
    column, worst = int(slot.side > 0), 0.0
    for block in range(int(slot.entry_bar) >> 4, (int(slot.exit_bar) >> 4) + 1):
        worst = min(worst, _excess(slot, at(market.block_closes, 2 * block + column), account))
    return worst


@shared
def next_margin_test(ledger: SharedLedger, slots: Array, timeline: Timeline, until: int) -> int:
    """The moment of the next close, if the account could fail there. `until` at the latest."""
    if not timeline.has_cross_margin:
        return until
    excess = ledger.balance
    for index in range(ledger.slots):
        excess += at(slots, index).worst_excess
    if (excess > times(_SAFE_EXCESS, ledger.balance)) | (ledger.positions == 0):
        return until
    instant = at(timeline.instants, (int(ledger.now) + PHASES - MARGIN_TEST) >> 3).next_close
    return min(until, int(instant) * PHASES + MARGIN_TEST)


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
                excess += _excess(slot, close, at(timeline.accounts, slot.market))
    return excess <= times(MARGIN_ROUNDING, ledger.balance)


@shared
def liquidation_bar(slot: Slot, ledger: SharedLedger, timeline: Timeline) -> int:
    """After `falls_short`. A market that has no close now must wait for its next."""
    bar = int(slot.last_closed)
    return bar + int(at(timeline.bars, bar).closes < ledger.now >> 3)
