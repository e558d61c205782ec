"""Launches that end before a display's watchdog would end them, which is after two seconds.

The bound is for a gamer's card, whose multiprocessors each do two float64 operations a cycle: a
warp then takes 400 cycles for a bar's 25 operations, and warps that share one take turns.
"""

from typing import NamedTuple

from orchestrator.errors import RunError

STEPS_A_TRADE = 12  # A step is the work of one bar.
WARP = 32
_STEPS_A_LAUNCH = 3_500_000  # of all the warps on one multiprocessor: a second at 1.4 GHz


class Slices(NamedTuple):
    threads: int  # of each launch
    threads_a_block: int


def slices_for(steps: int, multiprocessors: int, threads_a_block: int) -> Slices:
    """For threads that may each take so many steps."""
    if steps > _STEPS_A_LAUNCH:
        raise RunError(
            "this GPU drives a display, whose watchdog could end a launch on so long a history; "
            "use fewer bars, a GPU without a display, or --device cpu"
        )
    most = WARP * (_STEPS_A_LAUNCH // steps)
    block = min(threads_a_block, most)
    return Slices(multiprocessors * (most // block) * block, block)
