"""Sessions on workers that are threads of this process."""

import errno
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from distributed import Client, LocalCluster

from orchestrator.cluster.detail_view import DetailView, Trace
from orchestrator.cluster.launch.provision import open_cluster
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.scheduling import dispatcher, worker_pool
from orchestrator.cluster.scheduling.batch_sizes import BatchSizer
from orchestrator.cluster.scheduling.session import Session
from orchestrator.cluster.store import partitions, writer
from orchestrator.cluster.store.inbox import Inbox
from orchestrator.cluster.store.partitions import PartitionStore
from orchestrator.cluster.store.row_bytes import encode_partition
from orchestrator.cluster.workload import Batch, Stage
from orchestrator.errors import InputError, RunError
from tests.cluster.processes import wait_for
from tests.cluster.stand_in import StandIn, expected_ids, run, stored_ids
from tests.cluster.store.test_partitions import flip_a_bit


@pytest.mark.parametrize("batch_size", [None, 1, 777, 10**15])
def test_any_batch_size_gives_the_same_answer(cluster, tmp_path, batch_size):
    seen = []
    workload = StandIn(total=5050)
    session = run(
        replace(cluster, batch_size=batch_size), workload, tmp_path, on_progress=seen.append
    )
    assert (seen[-1].done, seen[-1].total, seen[-1].seconds_left) == (5050, 5050, 0)
    assert seen[-1].best_score == pytest.approx(1008 / 10.09)
    assert session.usage.buffer_bytes == {"table": 1234}
    assert session.usage.peak_resident_bytes > 2**20
    if batch_size:
        assert session.usage.batches == {1: 51, 777: 8, 10**15: 1}[batch_size]


def run_generations(cluster, folder, count):
    """Each stage's inputs are the best id of the one before."""
    with Session(cluster, StandIn(total=4200), PartitionStore(folder)) as session:
        best = 0
        for first in range(0, count * 1050, 1050):
            partial = session.run(Stage(first, 1050, inputs=best))
            assert partial.top["id"].tolist() == expected_ids(first, 1050, 10, shift=best)
            best = int(partial.top["id"][0])
    return session.usage.evaluated


def test_running_the_stages_again_redoes_only_what_is_missing(cluster, tmp_path):
    assert run_generations(cluster, tmp_path, 3) == 3150
    min(tmp_path.glob("results/*")).unlink()
    missing = 4200 - len(stored_ids(tmp_path))
    assert run_generations(cluster, tmp_path, 4) == missing > 1050
    assert run_generations(cluster, tmp_path, 4) == 0
    assert stored_ids(tmp_path) == list(range(4200))


def test_sessions_share_a_cluster(cluster):
    totals = range(3000, 3600, 100)
    with ThreadPoolExecutor(6) as pool:
        sessions = pool.map(lambda n: run(cluster, StandIn(n, 1e-4, 1e-5)), totals)
        assert [session.usage.evaluated for session in sessions] == list(totals)


def test_out_of_memory_is_survived(cluster, tmp_path):
    assert run(cluster, StandIn(room=700), tmp_path).usage.batch_bytes <= 700 * 32


class Overlapping(StandIn):
    """A batch's rows arrive only once its worker has started on another, or the last has begun."""

    started = ()

    def evaluate(self, first, count, inputs):
        batch = super().evaluate(first, count, inputs)
        self.started = seen = (*self.started, first)

        def fetch_rows():
            wait_for(lambda: self.started != seen or first + count == self.total, 10)
            return batch.rows

        return Batch(batch.partial, fetch_rows=fetch_rows)


def test_rows_are_fetched_during_the_next_batch(tmp_path):
    workload = Overlapping(total=1000)
    settings = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **settings) as dask,
        Client(dask, set_as_default=False) as client,
        open_cluster(ClusterOptions(client=client, batch_size=200), workload.plan) as cluster,
    ):
        assert run(cluster, workload, tmp_path).usage.batches == 5


class Unfetchable(StandIn):
    def evaluate(self, first, count, inputs):
        return Batch(super().evaluate(first, count, inputs).partial, fetch_rows=lambda: 1 / 0)


def test_a_passing_failure_is_retried(cluster, tmp_path):
    run(cluster, StandIn(faults={500: ("error", tmp_path / "failed")}), tmp_path)
    assert (tmp_path / "failed").exists()


@pytest.mark.parametrize(
    ("workload", "kind", "message"),
    [
        (StandIn(faults={5: "error"}), RunError, "^numbers 0 to .* 3 times: ZeroDivisionError: no"),
        (StandIn(faults={5: "input"}), InputError, "^bad number"),
        (Unfetchable(), RunError, "3 times: ZeroDivisionError: division"),
        (StandIn(room=1), RunError, "out of memory even with 100 numbers"),
        (StandIn(prepare_error=InputError("too short")), InputError, "^too short"),
        (StandIn(prepare_error=OSError("gone")), RunError, "no worker can run this job: .*gone"),
        (StandIn(faults={-1: threading.Lock()}), InputError, "cannot be sent to the workers"),
    ],
)
def test_a_job_that_cannot_finish_says_why(cluster, workload, kind, message):
    with pytest.raises(kind, match=message):
        run(cluster, workload)


def test_a_worker_that_keeps_failing_is_let_go(cluster):
    notes = []
    workload = StandIn(broken_worker="0", sleep_per_id=2e-5)
    run(replace(cluster, batch_size=500), workload, notify=notes.append)
    assert notes == ["Worker 0 takes no work: RuntimeError: an illegal memory access"]


@pytest.fixture(params=["here", "elsewhere"])
def workers_are(request, monkeypatch):
    """Whether they see the run's folder."""
    if request.param == "elsewhere":
        monkeypatch.setattr(Inbox, "is_here", False)
    return request.param


def test_rows_pass_the_scheduler_only_if_they_must(cluster, tmp_path, monkeypatch, workers_are):
    call, sent = cluster.link._call, []

    def listen(handler, **arguments):
        answer = call(handler, **arguments)
        if handler == "collect":
            sent.extend(report["outcome"]["rows"] is not None for report in answer["reports"])
        return answer

    monkeypatch.setattr(cluster.link, "_call", listen)
    run(replace(cluster, batch_size=5000), StandIn(), tmp_path)
    assert sent == [workers_are == "elsewhere"] * 4
    assert PartitionStore(tmp_path).damaged() == []


def test_a_worker_that_cannot_write_sends_its_rows(cluster, tmp_path, monkeypatch):
    def refuse(path, content):
        path.write_bytes(content[:100])
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr("orchestrator.cluster.store.inbox.write_through", refuse)
    assert run(replace(cluster, batch_size=5000), StandIn(), tmp_path).usage.batches == 4


@pytest.mark.parametrize("size", [1000, 5000])
def test_batches_that_arrive_twice_count_once(cluster, tmp_path, monkeypatch, size, workers_are):
    submit, extra = cluster.link.submit, []

    def submit_twice(job, attempt_id, *details):
        extra.append(submit(job, -1 - attempt_id, *details))
        return submit(job, attempt_id, *details)

    monkeypatch.setattr(cluster.link, "submit", submit_twice)
    assert (
        run(replace(cluster, batch_size=size), StandIn(), tmp_path).usage.batches == 20_000 / size
    )
    assert {path.suffix for path in (tmp_path / "results").iterdir()} == {".parquet"}


def test_a_batch_that_is_never_reported_runs_again(cluster, monkeypatch):
    submit = cluster.link.submit
    monkeypatch.setattr(dispatcher, "UNREPORTED_SECONDS", 0.5)
    monkeypatch.setattr(
        cluster.link,
        "submit",
        lambda job, attempt_id, *rest: submit(job if attempt_id else "x", attempt_id, *rest),
    )
    run(cluster, StandIn())


@pytest.mark.parametrize(
    ("size", "limit", "workers_are"),
    [
        (100, "MOST_WAITING_WRITES", "here"),
        (5000, "MOST_WAITING_WRITES", "here"),
        (5000, "MOST_WAITING_BYTES", "elsewhere"),
    ],
    indirect=["workers_are"],
)
def test_new_batches_wait_while_writing_lags(
    cluster, tmp_path, monkeypatch, size, limit, workers_are
):
    disk, store, seen = threading.Event(), PartitionStore.store, []
    monkeypatch.setattr(writer, "PARTITION_BYTES", 1)
    monkeypatch.setattr(writer, limit, 3 if limit == "MOST_WAITING_WRITES" else 3 * 16 * size)
    monkeypatch.setattr(PartitionStore, "store", lambda *given: disk.wait() and store(*given))

    def watch(progress):
        if progress.done and not disk.is_set():
            seen.append(progress.done)
        if seen[-3:] == [progress.done] * 3:
            disk.set()

    run(replace(cluster, batch_size=size), StandIn(total=50 * size), tmp_path, on_progress=watch)
    assert seen[-1] <= size * 4 * 4


def test_workers_encode_large_batches_and_small_ones_share_a_file(cluster, tmp_path, monkeypatch):
    encoded = []
    monkeypatch.setattr(
        partitions,
        "encode_partition",
        lambda table: encoded.append(len(table)) or encode_partition(table),
    )
    run(replace(cluster, batch_size=5000), StandIn(total=20_300), tmp_path / "large")
    assert (encoded, len(list(tmp_path.glob("large/results/*")))) == ([300], 5)
    assert PartitionStore(tmp_path / "large").damaged() == []
    run(replace(cluster, batch_size=500), StandIn(total=20_000), tmp_path / "small")
    assert sum(encoded[1:]) == 20_000 and len(list(tmp_path.glob("small/results/*"))) < 20


def test_a_workers_partition_is_computed_again_once_damaged(cluster, tmp_path, workers_are):
    cluster = replace(cluster, batch_size=5000)
    run(cluster, StandIn(), tmp_path)
    flip_a_bit(max(tmp_path.glob("results/*")))
    assert run(cluster, StandIn(), tmp_path).usage.evaluated == 5000


def test_a_worker_whose_rows_outlast_its_kernels_gets_more_batches():
    sizer = BatchSizer(StandIn().plan, most_ids=10**6)
    for seconds, packing_seconds, depth in [(0.5, 0.1, 2), (0.04, 0.1, 4), (0.001, 1.0, 6)]:
        sizer.record_packing(seconds, packing_seconds)
        assert sizer.depth == depth
    sizer.packers = 2
    sizer.record_packing(0.001, 1.0)
    assert sizer.depth == 3


@pytest.mark.parametrize("size", [500, 5000])
def test_a_failed_write_ends_the_job(cluster, tmp_path, monkeypatch, size, workers_are):
    def refuse(*given):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("orchestrator.cluster.store.partitions.write_checkpoint", refuse)
    with pytest.raises(RunError, match="is full; free some space"):
        run(replace(cluster, batch_size=size), StandIn(), tmp_path)
    assert list(tmp_path.glob("*/*")) == []


@pytest.fixture
def own_client():
    """A user's cluster: one worker with two threads, and Dask's own dashboard."""
    settings = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **settings) as dask,
        Client(dask, set_as_default=False) as client,
    ):
        yield client


def test_a_users_cluster_is_left_as_it_was(own_client):
    scheduler, worker = own_client.cluster.scheduler, own_client.cluster.workers[0]

    def contents():
        pages = scheduler.http_application.applications
        held = scheduler.plugins, scheduler.handlers, scheduler.worker_plugins, scheduler.tasks
        return [set(part) for part in (*held, pages, worker.plugins)]

    before = contents()
    with open_cluster(ClusterOptions(client=own_client), StandIn().plan) as cluster:
        assert cluster.dashboard_link == own_client.dashboard_link.replace("status", "search")
        run(cluster, StandIn())
        assert contents() != before
    wait_for(lambda: contents() == before, 30)
    assert own_client.submit(abs, -1).result() == 1


def test_a_cluster_without_workers_is_an_error_not_a_hang(own_client, monkeypatch):
    monkeypatch.setattr(worker_pool, "NO_WORKERS_SECONDS", 0)
    monkeypatch.setattr("orchestrator.cluster.launch.remote_cluster.WORKERS_SECONDS", 0)
    options = ClusterOptions(client=own_client, dashboard="off")
    with open_cluster(options, StandIn().plan) as cluster:
        own_client.cluster.scale(0)
        wait_for(lambda: not own_client.nthreads())
        with pytest.raises(RunError, match="has had no workers"):
            run(cluster, StandIn())
    with pytest.raises(RunError, match="has no workers"), open_cluster(options, StandIn().plan):
        pass


def test_a_ctrl_c_that_lands_in_a_finaliser_still_stops_the_job(cluster):
    class Unlucky:
        def __del__(self):
            raise KeyboardInterrupt

    hook, seen = sys.unraisablehook, []
    with pytest.raises(KeyboardInterrupt):
        slow = StandIn(sleep_per_id=2e-4)
        run(
            replace(cluster, batch_size=100),
            slow,
            on_progress=lambda now: (seen.append(now), Unlucky()),
        )
    assert seen[-1].done < slow.total and sys.unraisablehook is hook


def test_a_job_that_nobody_watches_draws_only_its_final_best(cluster):
    drawn = []

    def draw(id_):
        drawn.append(id_)
        return DetailView(id_, Trace("", np.zeros(0, "datetime64[s]"), np.zeros(0)), "", "", "", [])

    with Session(
        replace(cluster, batch_size=100), StandIn(total=2000), detail_view=draw
    ) as session:
        session.run(Stage(0, 1000))
        assert drawn == []
        session.run(Stage(1000, 1000))
    assert drawn == expected_ids(0, 2000, 1)


def test_a_detail_view_that_fails_costs_only_the_charts(cluster):
    warnings = []
    failing = {"notify": warnings.append, "detail_view": lambda id_: 1 / 0}
    with Session(cluster, StandIn(total=2000), **failing) as session:
        assert session.run(Stage(0, 2000)).top["id"].tolist() == expected_ids(0, 2000, 10)
    assert warnings == ["The dashboard cannot show the best so far in detail: division by zero"]
