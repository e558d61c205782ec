"""Steps that a market skips. Its order then waits for its next bar, and so does its exit."""

import numpy as np

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.records import at
from orchestrator.kernels.shared_account.lockstep.structures import NO_MARKET, Group, Holding
from orchestrator.kernels.shared_account.structures import Timeline


@shared
def entry_step(entry: int, timeline: Timeline) -> int:
    return int(at(timeline.instants, at(timeline.queue, entry >> 1).next_opens).step)


@shared
def _is_leaving(holding: Holding, step: int, timeline: Timeline) -> bool:
    """Whether it is ordered out by this step's open, but stays until a later one."""
    is_ordered_later = (holding.is_ordered_out != 0) & (holding.exit_step > step)
    return is_ordered_later and at(timeline.bars, holding.exit_bar - 1).step < step


@shared
def free_places_of_leavers(step: int, group: Group, timeline: Timeline) -> None:
    for number in range(group.bots * group.numbers):
        holding = at(group.holdings, number)
        if _is_leaving(holding, step, timeline):
            at(group.ledgers, holding.lane).places -= 1
            group.markets[np.uint64(number)] = NO_MARKET


@shared
def has_room(lane: int, opens: int, step: int, group: Group, timeline: Timeline) -> bool:
    """For one more position from the step `opens` on. The most are open just after an entry."""
    most, first = _open_at(lane, opens, step, group, timeline), lane * group.numbers
    for number in range(first, first + at(group.ledgers, lane).waiting):
        later = max(opens, entry_step(at(group.waiting, number), timeline))
        most = max(most, _open_at(lane, later, step, group, timeline))
    return most < timeline.max_open


@shared
def _open_at(lane: int, later: int, step: int, group: Group, timeline: Timeline) -> int:
    ledger, first = at(group.ledgers, lane), lane * group.numbers
    count = int(ledger.places)
    for number in range(first, first + ledger.waiting):
        count -= int(entry_step(at(group.waiting, number), timeline) > later)
    for number in range(first, first + group.numbers):
        holding = at(group.holdings, number)
        count += int(_is_leaving(holding, step, timeline) & (holding.exit_step > later))
    return count


@shared
def let_wait(lane: int, entry: int, group: Group) -> None:
    ledger = at(group.ledgers, lane)
    group.waiting[np.uint64(lane * group.numbers + ledger.waiting)] = entry
    ledger.waiting += 1
