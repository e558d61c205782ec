"""The lists of the holdings that leave at each phase of a step, and settling those."""

import numpy as np

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.records import Array, at
from orchestrator.kernels.shared_account.lockstep.open_profits import add_profits
from orchestrator.kernels.shared_account.lockstep.structures import (
    LANES,
    NO_MARKET,
    Group,
    Holding,
    Scratch,
)
from orchestrator.kernels.shared_account.money import reserve
from orchestrator.kernels.shared_account.structures import Tile, Timeline
from orchestrator.kernels.trading.accounting import book_trade
from orchestrator.kernels.trading.structures import AT_OPEN, PHASES, Account
from orchestrator.kernels.trading.vectors import choose


@shared
def start_lists(carried: Array, group: Group, scratch: Scratch, tile: Tile) -> None:
    for moment in range(_moment(tile.stop_step, AT_OPEN, tile) + 1):
        scratch.lasts[np.uint64(moment)] = LANES * group.numbers + moment
    for number in carried:
        holding = at(group.holdings, number)
        list_exit(int(number), int(holding.exit_step), int(holding.phase), scratch, tile)


@shared
def _moment(step: int, phase: int, tile: Tile) -> int:
    return min(step * PHASES + phase, tile.stop_step * PHASES) - tile.first_step * PHASES


@shared
def list_exit(number: int, step: int, phase: int, scratch: Scratch, tile: Tile) -> None:
    moment = np.uint64(_moment(step, phase, tile))
    scratch.links[scratch.lasts[moment]] = number
    scratch.lasts[moment] = number


@shared
def settle_exits(
    step: int,
    phase: int,
    group: Group,
    scratch: Scratch,
    account: Account,
    timeline: Timeline,
    tile: Tile,
) -> None:
    moment = _moment(step, phase, tile)
    number, last = LANES * group.numbers + moment, int(at(scratch.lasts, moment))
    while number != last:
        number = int(at(scratch.links, number))
        holding = at(group.holdings, number)
        lane, exit_bar = holding.lane, holding.exit_bar + 0
        ledger = at(group.ledgers, lane)
        _add_open_profit(holding, step, scratch, timeline, tile)
        reserve(ledger, -holding.reserved)
        ledger.positions -= 1
        may_owe = False
        if timeline.has_cross_margin:
            ledger.worst_excess, may_owe = (
                ledger.worst_excess - holding.worst_excess,
                ledger.positions > 0,
            )
        book_trade(
            ledger, holding.pnl, holding.signal + 0, exit_bar, holding.reason + 0, account, may_owe
        )
        if phase == AT_OPEN:  # Unless it was ordered out, it had its place at the close before.
            ledger.places -= holding.is_ordered_out
            market = choose(holding.is_ordered_out != 0, NO_MARKET, holding.market)
            group.signals[lane] &= ~at(group.bits, market)
        holding.next_free, ledger.free = ledger.free, number
        group.markets[np.uint64(number)] = NO_MARKET


@shared
def carry_over(
    carried: Array, group: Group, scratch: Scratch, timeline: Timeline, tile: Tile
) -> None:
    """The holdings that outlast the tile."""
    moment, count = _moment(tile.stop_step, AT_OPEN, tile), 0
    number = LANES * group.numbers + moment
    while number != at(scratch.lasts, moment):
        number = carried[count] = int(at(scratch.links, number))
        _add_open_profit(at(group.holdings, number), tile.stop_step, scratch, timeline, tile)
        count += 1


@shared
def _add_open_profit(
    holding: Holding, stop: int, scratch: Scratch, timeline: Timeline, tile: Tile
) -> None:
    profits = scratch.profits, int(holding.lane) * scratch.profits.shape[1]
    closes = timeline.step_closes, int(at(timeline.step_offsets, holding.market)) + tile.first_step
    first, stop = max(holding.entry_step - tile.first_step, 0), stop - tile.first_step
    add_profits(profits, closes, first, stop, holding.units, holding.entry_price)
