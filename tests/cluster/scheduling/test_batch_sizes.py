"""Batch planning, against a clock that is only simulated."""

import heapq
import itertools
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import pytest

from orchestrator.cluster.ranges import IdRange, IdSet
from orchestrator.cluster.scheduling.batch_runner import BatchRunner
from orchestrator.cluster.scheduling.batch_sizes import (
    MOST_ROW_BYTES,
    BatchSizer,
    batch_seconds,
    ids_that_fit,
)
from orchestrator.cluster.scheduling.dispatcher import Dispatcher
from orchestrator.cluster.scheduling.worker_pool import WorkerPool
from orchestrator.cluster.workload import Plan
from orchestrator.errors import RunError
from tests.cluster.stand_in import StandIn, expected_ids

PLAN = Plan("search", "bots", 10**10, 10, bytes_per_id=320, seconds_per_id=6e-6)
CARDS = {4: 2e6, 8: 6e6, 24: 3e7, 80: 1e8}  # gigabytes, and supposed bots a second
LAUNCH_SECONDS = 0.002


class Cards:
    """Stand in for the scheduler and its workers, under the real Dispatcher and WorkerPool."""

    def __init__(self, plan, cards, compile_seconds):
        self.now, self.compile_seconds = 0.0, compile_seconds
        self.batches = {gb: [] for gb in cards}  # the size, seconds and end of each
        self.reports, self.tickets = [], itertools.count()
        self.pool = WorkerPool(plan, pytest.fail)
        readiness = {"threads": 1, "packers": 8, "ids_to_fill": 0}
        most = {gb: {"most_ids": ids_that_fit(plan, "cuda", gb * 10**9)} for gb in cards}
        self.pool.update({gb: {"name": gb, "readiness": readiness | most[gb]} for gb in cards})

    def submit(self, span, launch, gb):
        earlier, attempt_id = self.batches[gb], next(self.tickets)
        seconds = LAUNCH_SECONDS + span.size / CARDS[gb] + (0 if earlier else self.compile_seconds)
        end = max(self.now, earlier[-1][2] if earlier else 0) + seconds
        earlier.append((span.size, seconds, end))
        outcome = {"seconds": seconds, "packing_seconds": 0, "row_bytes": 0}
        outcome["most_ids"] = self.pool.members[gb].readiness["most_ids"]
        report = {"worker": gb, "attempt_id": attempt_id, **span._asdict(), "outcome": outcome}
        heapq.heappush(self.reports, (end, attempt_id, report))
        return attempt_id, SimpleNamespace(done=lambda: self.now >= end, status="pending")


def simulate(plan, cards, compile_seconds=0.0):
    cluster, done = Cards(plan, cards, compile_seconds), IdSet()
    dispatcher = Dispatcher(plan, cluster.pool, [IdRange(0, plan.total)], None, cluster.submit)
    clock = SimpleNamespace(monotonic=lambda: cluster.now)
    with mock.patch("orchestrator.cluster.scheduling.dispatcher.time", clock):
        while done.size < plan.total:
            dispatcher.hand_out()
            cluster.now, _, report = heapq.heappop(cluster.reports)
            done.add(IdRange(report["first"], report["stop"]))  # It refuses a repeat.
            dispatcher.receive(report)
            dispatcher.recover(set(cards))
    assert list(done) == [(0, plan.total)] and not cluster.reports
    return cluster.batches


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


def test_no_card_waits_for_its_next_batch():
    for batches in simulate(PLAN, CARDS).values():
        assert batches[-1][2] == pytest.approx(sum(seconds for _, seconds, _ in batches))


def test_compiling_in_the_first_batch_does_not_shrink_the_next():
    plain, compiling = (simulate(PLAN, [80], seconds)[80] for seconds in (0, 30))
    assert compiling[2][0] >= compiling[0][0]
    assert len(compiling) <= len(plain) + 2


def test_many_workers_get_longer_batches_within_the_watchdog():
    assert [batch_seconds(3600, threads) for threads in (2, 100, 1000)] == [0.5, 0.8, 1.0]
    assert batch_seconds(0.1, 64) > 2 * batch_seconds(0.1, 2)


def test_a_slowdown_is_followed_at_once():
    sizer = BatchSizer(PLAN, 10**9, rate=1e7, largest=10**7)
    sizer.record(5 * 10**6, 1.5)
    assert sizer.next_size(0.5) == pytest.approx(5e6 / 3, rel=0.01)


@pytest.mark.parametrize(("asked", "size"), [(1, 1024), (5000, 4096), (10**15, 2**20)])
def test_a_chosen_size_is_rounded_to_blocks_that_fit(asked, size):
    assert BatchSizer(PLAN, 2**20).next_size(0.5, asked) == size


def test_rows_limit_a_batch():
    sizer = BatchSizer(PLAN, 10**9)
    sizer.record(10**8, 0.5, row_bytes=64 * 10**8)
    assert sizer.next_size(0.5) == MOST_ROW_BYTES // 64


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
    runner = BatchRunner(workload, workload.plan, most_ids=10**6)
    batch = runner.run(IdRange(0, 3250), None, 10**6)
    assert batch.rows["id"].to_pylist() == list(range(3250))
    assert batch.partial.top["id"].tolist() == expected_ids(0, 3250, 10)
    assert 250 <= runner.most_ids <= 500


def test_no_room_for_one_block_is_an_error():
    workload = StandIn(room=99)
    with pytest.raises(RunError, match="out of memory even with 100 numbers"):
        BatchRunner(workload, workload.plan, 10**6).run(IdRange(0, 1000), None, 10**6)


@pytest.mark.parametrize(("wave_seconds", "threads"), [(0.3, 65_536), (0.8, 65_536), (0.2, 2048)])
def test_batches_grow_to_fill_a_gpu_and_stay_under_its_watchdog(wave_seconds, threads):
    plan = Plan("model", "bots", 10**9, 1, block_size=256, seconds_per_id=1e-3)
    sizer, sizes = BatchSizer(plan, 10**9, ids_to_fill=65_536), []
    for _ in range(20):
        sizes.append(sizer.next_size(0.5))
        seconds = wave_seconds * -(-sizes[-1] // threads)
        assert seconds < 2
        sizer.record(sizes[-1], seconds)
    assert min(sizes[-5:]) >= threads
