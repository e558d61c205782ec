"""Batch planning, against a clock that is only simulated."""

import heapq
from dataclasses import replace

import pytest

from orchestrator.cluster.ranges import IdRange
from orchestrator.cluster.scheduling.batch_runner import BatchRunner
from orchestrator.cluster.scheduling.batch_sizes import (
    MOST_ROW_BYTES,
    Pace,
    batch_seconds,
    ids_that_fit,
)
from orchestrator.cluster.workload import Plan
from orchestrator.errors import RunError
from tests.cluster.stand_in import StandIn, expected_ids

PLAN = Plan("search", "bots", 10**10, 10, bytes_per_id=320, seconds_per_id=6e-6)
CARDS = {4: 2e6, 8: 6e6, 24: 3e7, 80: 1e8}  # gigabytes, and supposed bots a second
LAUNCH_SECONDS = 0.002


def simulate(plan, cards, compile_seconds=0.0):
    """Each card holds two batches, as in a real run. Returns its (size, seconds, end) of each."""
    paces = {gb: Pace(plan, ids_that_fit(plan, "cuda", gb * 10**9)) for gb in cards}
    batches, events, remaining = {gb: [] for gb in cards}, [], plan.total

    def hand_out(gb):
        nonlocal remaining
        rate = sum(pace.rate for pace in paces.values())
        size = paces[gb].next_size(batch_seconds(remaining / rate, len(cards)))
        if size := min(remaining, size):
            remaining -= size
            seconds = LAUNCH_SECONDS + size / CARDS[gb] + (0 if batches[gb] else compile_seconds)
            batches[gb].append((size, seconds, seconds + (batches[gb] or [[0]])[-1][-1]))
            heapq.heappush(events, (batches[gb][-1][2], gb, size, seconds))

    for gb in [*cards, *cards]:
        hand_out(gb)
    while events:
        _, gb, size, seconds = heapq.heappop(events)
        paces[gb].record(size, seconds)
        hand_out(gb)
    return batches


@pytest.mark.parametrize("gb", CARDS)
@pytest.mark.parametrize("bytes_per_id", [320, 20_000])
def test_batches_fit_the_card_and_its_watchdog(gb, bytes_per_id):
    plan = replace(PLAN, bytes_per_id=bytes_per_id, total=int(CARDS[gb] * 60))
    sizes, seconds, _ = zip(*simulate(plan, [gb])[gb], strict=True)
    assert sum(sizes) == plan.total
    assert all(size % plan.block_size == 0 for size in sizes[:-1])
    assert max(sizes) * bytes_per_id <= gb * 10**9 / 2
    assert max(seconds) < 1
    assert max(sizes) > 0.9 * min(CARDS[gb] / 2, gb * 10**9 / 2 / bytes_per_id)


def test_unlike_cards_finish_together():
    ends = [batches[-1][2] for batches in simulate(PLAN, CARDS).values()]
    assert max(ends) - min(ends) < 0.1
    assert max(ends) < 1.02 * PLAN.total / sum(CARDS.values())


def test_compiling_in_the_first_batch_does_not_shrink_the_next():
    plain, compiling = (simulate(PLAN, [80], seconds)[80] for seconds in (0, 30))
    assert compiling[2][0] >= compiling[0][0]
    assert len(compiling) <= len(plain) + 2


def test_many_workers_get_longer_batches_within_the_watchdog():
    assert [batch_seconds(3600, lanes) for lanes in (2, 100, 1000)] == [0.5, 0.8, 1.0]
    assert batch_seconds(0.1, 64) > 2 * batch_seconds(0.1, 2)


def test_a_slowdown_is_followed_at_once():
    pace = Pace(PLAN, 10**9, rate=1e7, largest=10**7)
    pace.record(5 * 10**6, 1.5)
    assert pace.next_size(0.5) == pytest.approx(5e6 / 3, rel=0.01)


@pytest.mark.parametrize(("asked", "size"), [(1, 1024), (5000, 4096), (10**15, 2**20)])
def test_a_chosen_size_is_rounded_to_blocks_that_fit(asked, size):
    assert Pace(PLAN, 2**20).next_size(0.5, asked) == size


def test_rows_limit_a_batch():
    pace = Pace(PLAN, 10**9)
    pace.record(10**8, 0.5, row_bytes=64 * 10**8)
    assert pace.next_size(0.5) == MOST_ROW_BYTES // 64


class Cramped(StandIn):
    error = None

    def _misbehave(self, first, count):
        assert first % 100 == 0
        if count > self.room:
            raise self.error


@pytest.mark.parametrize(
    "error",
    [
        MemoryError("std::bad_alloc: out_of_memory"),
        RuntimeError("[2] Call to cuMemAlloc results in CUDA_ERROR_OUT_OF_MEMORY"),
        RuntimeError("cudaErrorMemoryAllocation: out of memory"),
    ],
)
def test_out_of_memory_halves_the_batch_and_runs_all_of_it(error):
    workload = Cramped(room=500)
    workload.error = error
    lane = BatchRunner(workload, workload.plan, most_ids=10**6)
    batch = lane.run(IdRange(0, 3250), None, 10**6)
    assert batch.rows["id"].to_pylist() == list(range(3250))
    assert batch.partial.top["id"].tolist() == expected_ids(0, 3250, 10)
    assert 250 <= lane.most_ids <= 500


def test_no_room_for_one_block_is_an_error():
    workload = StandIn(room=99)
    with pytest.raises(RunError, match="out of memory even with 100 numbers"):
        BatchRunner(workload, workload.plan, 10**6).run(IdRange(0, 1000), None, 10**6)


@pytest.mark.parametrize(("wave_seconds", "threads"), [(0.3, 65_536), (0.8, 65_536), (0.2, 2048)])
def test_batches_grow_to_fill_a_gpu_and_stay_under_its_watchdog(wave_seconds, threads):
    plan = Plan("model", "bots", 10**9, 1, block_size=256, seconds_per_id=1e-3)
    pace, sizes = Pace(plan, 10**9, ids_to_fill=65_536), []
    for _ in range(20):
        sizes.append(pace.next_size(0.5))
        seconds = wave_seconds * -(-sizes[-1] // threads)
        assert seconds < 2
        pace.record(sizes[-1], seconds)
    assert min(sizes[-5:]) >= threads
