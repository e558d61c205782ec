"""Which of a CPU's faster kernels a job uses. Each takes seconds to compile, and changes no bit."""

from typing import NamedTuple, Self

from orchestrator.bots.encoding import Needs
from orchestrator.bots.generators import GROUP_LAG

FEWEST_FOR_A_BOOK = 128  # bots
FIRST_BOOKED_ID = FEWEST_FOR_A_BOOK << GROUP_LAG  # of a search whose ids share their exits
_UNBOOKED_IDS = 4 * FIRST_BOOKED_ID  # about, as some larger groups trade too little to repay one

# In bots times bars. Below these, the plain kernel loses less than a second.
_WORK_FOR_BOOKS = 10**8
_WORK_FOR_LANES = 5 * 10**8


class Speedups(NamedTuple):
    books: bool = True
    lanes: bool = True

    @classmethod
    def for_job(cls, needs: Needs, bots: int, bars: int, ids_share_exits: bool) -> Self:
        """`bars` are those of all its markets."""
        books = needs.books and bots >= FEWEST_FOR_A_BOOK and bots * bars > _WORK_FOR_BOOKS
        is_booked = books and ids_share_exits and needs.only_books
        unbooked = min(bots, _UNBOOKED_IDS) if is_booked else bots
        return cls(books, unbooked * bars > _WORK_FOR_LANES)


ALL_SPEEDUPS, NO_SPEEDUPS = Speedups(), Speedups(books=False, lanes=False)
