"""How many ids to give a worker next."""

import math
from dataclasses import dataclass

from orchestrator.cluster.workload import Plan

TARGET_SECONDS = 0.5
LONGEST_SECONDS = 1.0  # when there are so many workers that the scheduler needs the rest
TASK_SECONDS = 0.004  # of the scheduler's and client's time
FIRST_SECONDS = 0.1
SHORTEST_SECONDS = 0.02  # Below this, a task's own cost shows.
GROWTH = 8
FLAT = 1.3  # A larger batch that takes less than this many times as long has found idle threads.
BATCHES_A_THREAD = 2  # one running and one waiting, so that a worker never idles
MOST_BATCHES_A_THREAD = 6
MOST_ROW_BYTES = 32 * 2**20
MOST_CPU_BATCH_BYTES = 128 * 2**20  # Larger batches gain a CPU nothing.


def ids_that_fit(plan: Plan, device: str, free_bytes: int) -> int:
    """The most ids for one launch. Half of the memory is left for sorting and for others."""
    room = free_bytes // 2 if device == "cuda" else min(free_bytes // 2, MOST_CPU_BATCH_BYTES)
    size = plan.id_bytes(device)
    return whole_blocks(plan, room // size if size else 2**62)


def whole_blocks(plan: Plan, count: float) -> int:
    """Round down, but never to nothing."""
    return max(1, int(count) // plan.block_size) * plan.block_size


def batch_seconds(seconds_left: float, threads: int) -> float:
    """How long the next batch should take, when the cluster runs `threads` of them at once."""
    # Batches shrink towards the end, so that unlike workers finish together. They stop shrinking
    # where handing them out would take longer than waiting for the last one.
    shortest = max(SHORTEST_SECONDS, math.sqrt(seconds_left * threads * TASK_SECONDS))
    longest = min(max(TARGET_SECONDS, 2 * threads * TASK_SECONDS), LONGEST_SECONDS)
    return min(max(seconds_left / 2, shortest), longest)


@dataclass
class BatchSizer:
    """What one worker has shown that it can do."""

    plan: Plan
    most_ids: int  # by memory
    rate: float = 0.0  # ids a second
    largest: int = 0  # of the batches that it has finished
    row_bytes_per_id: float = 0.0
    ids_to_fill: int = 0
    packers: int = MOST_BATCHES_A_THREAD
    fewest_ids: int = 0  # that are worth a launch
    depth: int = BATCHES_A_THREAD  # batches that each of its threads should have
    probe: tuple[int, float] = (0, math.inf)  # the ids and seconds that last raised `fewest_ids`

    def __post_init__(self) -> None:
        self.rate = self.rate or 1 / max(self.plan.seconds_per_id, 1e-12)

    def record(self, count: int, seconds: float, row_bytes: int = 0) -> None:
        rate = count / max(seconds, 1e-6)
        if not self.largest:
            # A first batch may have compiled its kernel, so it can only be good news.
            self.rate = max(self.rate, rate)
        elif seconds > TARGET_SECONDS or rate > self.rate:
            self.rate = rate
        else:
            # A short batch is mostly overhead, and says little about a full one.
            self.rate += (rate - self.rate) * seconds / TARGET_SECONDS
        self.largest = max(self.largest, count)
        self.row_bytes_per_id = row_bytes / count
        if count >= self.fewest_ids:
            self._probe(count, seconds)

    def record_packing(self, seconds: float, packing_seconds: float) -> None:
        """Where rows take longer than their kernels, as on a GPU, several are packed at once."""
        packing = int(packing_seconds / max(seconds, SHORTEST_SECONDS))
        self.depth = min(BATCHES_A_THREAD + packing, 1 + self.packers, MOST_BATCHES_A_THREAD)

    def _probe(self, count: int, seconds: float) -> None:
        """A GPU with idle threads takes as long as its slowest one, so a rate alone starves it.

        Double the batch until the GPU is full, while that stays short or costs no more time.
        """
        ids, earlier_seconds = self.probe
        if seconds <= TARGET_SECONDS or (count > ids and seconds < FLAT * earlier_seconds):
            self.fewest_ids, self.probe = min(2 * count, self.ids_to_fill), (count, seconds)
        elif count > ids:
            self.fewest_ids = min(ids, self.ids_to_fill)

    def next_size(self, seconds: float, asked: int | None = None) -> int:
        """Whole blocks that take about this long, or else as many ids as the user asked for."""
        fitting = min(self.most_ids, MOST_ROW_BYTES / max(self.row_bytes_per_id, 1e-9))
        if asked is not None:
            return whole_blocks(self.plan, min(asked, fitting))
        proven = self.largest * GROWTH or math.ceil(self.rate * FIRST_SECONDS)
        return whole_blocks(
            self.plan, min(max(min(self.rate * seconds, proven), self.fewest_ids), fitting)
        )
