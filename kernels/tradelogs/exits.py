"""Where a trade leaves under a ladder of targets and stops."""

import math
from typing import NamedTuple

from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import Array

REASONS = ("end", "target", "stop")
END, TARGET, STOP = range(3)
SHORT_BLOCK, LONG_BLOCK = 8, 64  # rows


class Paths(NamedTuple):
    """Trades, and the prices that they run over. A row of NaN is passed over."""

    prices: Array  # [row, 1], or [row, 4] with the open, low, high and close
    short_blocks: Array  # [block, 2]: the lowest and highest price
    long_blocks: Array
    first: Array
    last: Array
    entry: Array
    side: Array
    inside: Array  # Whether a trade was filled inside its first bar.
    final: Array  # Where a trade left inside its last bar, the price that follows the open; or NaN.


class StageLevels(NamedTuple):
    targets: Array  # [ladder, stage]
    stops: Array
    valid: Array  # [ladder]


class Booking(NamedTuple):
    at_level: bool
    fees: float  # both ways
    scale: float  # fixed-point units in a return of 1


class Exits(NamedTuple):
    """Each is [ladder, trade]."""

    returns: Array  # after fees, in fixed point
    reasons: Array
    stages: Array
    rows: Array


@shared
def _gain(paths: Paths, trade: int, price: float) -> float:
    return times(paths.side[trade], price / paths.entry[trade] - 1.0)


@shared
def _is_quiet(paths: Paths, trade: int, block: Array, target: float, stop: float) -> bool:
    # Rounding keeps order, so no price of the block has a return outside these two.
    one, other = _gain(paths, trade, block[0]), _gain(paths, trade, block[1])
    return not (max(one, other) >= target or min(one, other) <= stop)


@shared
def _leave(
    paths: Paths, trade: int, targets: Array, stops: Array, at_level: bool
) -> tuple[float, int, int, int]:
    """The return before fees, the reason, the stage and the row."""
    width, last = paths.prices.shape[1], paths.last[trade]
    row, stage = paths.first[trade], 0
    target, stop, final = targets[0], stops[0], paths.final[trade]
    is_cut, filled_inside = not math.isnan(final), row if paths.inside[trade] else -1
    while row <= last:
        if (
            row % LONG_BLOCK == 0
            and row + LONG_BLOCK <= last
            and _is_quiet(paths, trade, paths.long_blocks[row // LONG_BLOCK], target, stop)
        ):
            row += LONG_BLOCK
            continue
        if (
            row % SHORT_BLOCK == 0
            and row + SHORT_BLOCK <= last
            and _is_quiet(paths, trade, paths.short_blocks[row // SHORT_BLOCK], target, stop)
        ):
            row += SHORT_BLOCK
            continue
        for step in range(width):
            is_extreme = step == 1 or step == 2
            column = 3 - step if is_extreme and paths.side[trade] < 0 else step
            is_final = is_cut and row == last and step > 0
            price = final if is_final else paths.prices[row, column]
            # The open and the better extreme may have come before such a fill.
            is_early = row == filled_inside and step % 2 == 0
            gain = math.nan if is_early else _gain(paths, trade, price)
            if gain <= stop:
                return stop if at_level or is_extreme else gain, STOP, stage, row
            # A valid ladder's next stop lies below this target, so this price cannot reach it.
            while gain >= target:
                if stage == len(targets) - 1:
                    return target if at_level or is_extreme else gain, TARGET, stage, row
                stage += 1
                target, stop = targets[stage], stops[stage]
        row += 1
    return _gain(paths, trade, final if is_cut else paths.prices[last, width - 1]), END, stage, last


@Kernel
def simulate_exits(
    index: int, paths: Paths, levels: StageLevels, booking: Booking, out: Exits
) -> None:
    # Neighbours share a trade, and so its prices.
    trade, ladder = index // len(levels.valid), index % len(levels.valid)
    if levels.valid[ladder]:
        gain, reason, stage, row = _leave(
            paths, trade, levels.targets[ladder], levels.stops[ladder], booking.at_level
        )
        out.returns[ladder, trade] = math.floor(times(gain - booking.fees, booking.scale) + 0.5)
        out.reasons[ladder, trade] = reason
        out.stages[ladder, trade] = stage
        out.rows[ladder, trade] = row
