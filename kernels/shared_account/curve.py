"""The account's equity at each step of a tile, and its returns.

A trade counts in the steps of its own bars, whatever the other markets' clocks say meanwhile.
"""

import numpy as np

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import at, copy_record
from orchestrator.kernels.shared_account.structures import (
    NO_END,
    BotState,
    SharedLedger,
    Slot,
    Tile,
    Timeline,
)
from orchestrator.kernels.trading.accounting import close_cycle
from orchestrator.kernels.trading.curve import add_return, mark_equity
from orchestrator.kernels.trading.structures import Sweep
from orchestrator.kernels.trading.vectors import choose, rarely


@shared
def book_entry(slot: Slot, own: BotState, timeline: Timeline, tile: Tile) -> None:
    slot.entry_step = at(timeline.instants, slot.starts).step
    at(own.changes, slot.entry_step - tile.first_step).positions += 1


@shared
def book_exit(
    slot: Slot, gain: float, ledger: SharedLedger, own: BotState, timeline: Timeline, tile: Tile
) -> None:
    """Once it is settled, which added `gain` to the balance."""
    step = int(slot.exit_step)
    _add_open_profit(slot, step, own, timeline, tile)
    at(own.changes, step - tile.first_step).positions -= 1
    while rarely(step < ledger.last_settled):  # Another market is in a later step already.
        own.profits[np.uint64(step - tile.first_step)] += gain
        step += 1
    ledger.last_settled, changes = step, at(own.changes, step - tile.first_step)
    changes.balance, changes.has_balance = ledger.balance, True


@shared
def _add_open_profit(slot: Slot, stop: int, own: BotState, timeline: Timeline, tile: Tile) -> None:
    first = max(int(slot.entry_step), tile.first_step)
    units, entry = times(slot.stake, times(slot.side, slot.quantity)), slot.entry_price
    close, place = int(at(timeline.step_offsets, slot.market)) + first, first - tile.first_step
    for step in range(stop - first):
        profit = times(units, at(timeline.step_closes, close + step) - entry)
        own.profits[np.uint64(place + step)] += profit


@shared
def close_steps(
    ledger: SharedLedger, own: BotState, sweep: Sweep, timeline: Timeline, tile: Tile
) -> None:
    """Add the tile's steps to the sums, and move those that are not yet over to the front."""
    serial = -1
    for _ in range(ledger.positions):  # oldest first, so that no sum depends on their slots
        slot = at(own.slots, _entered_after(serial, ledger, own))
        _add_open_profit(slot, tile.stop_step, own, timeline, tile)
        serial = slot.serial + 0
    count = tile.stop_step - tile.first_step
    for place in range(count):
        changes = at(own.changes, place)
        ledger.step_balance = choose(changes.has_balance != 0, changes.balance, ledger.step_balance)
        ledger.step_positions += changes.positions
        ledger.bars_held += int(ledger.step_positions > 0)
        add_step(ledger, ledger.step_balance + at(own.profits, place))
        if tile.first_step + place == ledger.cycle_end:
            close_cycle(ledger, ledger.equity, sweep.market, sweep.journal)
        _clear(own, place)
    if count:
        for place in range(count, tile.begun_steps - tile.first_step):
            own.profits[np.uint64(place - count)] = at(own.profits, place)
            copy_record(at(own.changes, place - count), at(own.changes, place))
            _clear(own, place)


@shared
def add_step(ledger: SharedLedger, equity: float) -> None:
    before, ledger.equity = ledger.equity, equity
    add_return(ledger, choose(before > 0, (equity - before) / before, 0.0))
    mark_equity(ledger, equity)


@shared
def _entered_after(serial: int, ledger: SharedLedger, own: BotState) -> int:
    found, least = 0, NO_END
    for index in range(ledger.slots):
        slot = at(own.slots, index)
        is_sooner = (slot.is_filled != 0) & (serial < slot.serial) & (slot.serial < least)
        found, least = choose(is_sooner, index, found), choose(is_sooner, slot.serial, least)
    return found


@shared
def _clear(own: BotState, place: int) -> None:
    changes = at(own.changes, place)
    own.profits[np.uint64(place)], changes.has_balance, changes.positions = 0.0, False, 0
