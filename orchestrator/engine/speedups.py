"""Which of a CPU's faster kernels a job uses. Each takes seconds to compile, and changes no bit."""

from typing import NamedTuple, Self

from orchestrator.bots.encoding import Needs
from orchestrator.bots.generators import GROUP_LAG

FEWEST_FOR_A_CACHE = 128  # bots
FIRST_CACHED_ID = FEWEST_FOR_A_CACHE << GROUP_LAG  # of a search whose ids share their exits
_UNCACHED_IDS = 4 * FIRST_CACHED_ID  # about, as some larger groups trade too little to repay one

# In bots times bars. Below these, the plain kernel loses less than a second.
_WORK_FOR_CACHES = 10**8
_WORK_FOR_LANES = 5 * 10**8


class Speedups(NamedTuple):
    caches: bool = True
    lanes: bool = True

    @classmethod
    def for_job(cls, needs: Needs, bots: int, bars: int, ids_share_exits: bool) -> Self:
        """`bars` are those of all its markets."""
        caches = needs.caches and bots >= FEWEST_FOR_A_CACHE and bots * bars > _WORK_FOR_CACHES
        is_cached = caches and ids_share_exits and needs.only_caches
        uncached = min(bots, _UNCACHED_IDS) if is_cached else bots
        return cls(caches, uncached * bars > _WORK_FOR_LANES)


ALL_SPEEDUPS, NO_SPEEDUPS = Speedups(), Speedups(caches=False, lanes=False)
