"""The model of every process's memory, the refusal, and the tables that processes share."""

import pickle
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import psutil
import pytest

from orchestrator.bots.numbering import Numbering
from orchestrator.cluster import gpu_speeds
from orchestrator.cluster.launch.worker_layout import WorkerLayout
from orchestrator.cluster.options import ClusterOptions
from orchestrator.data.bars import Bars
from orchestrator.data.demo import synthetic_market
from orchestrator.engine.backtester import cache_bytes
from orchestrator.engine.market import Market
from orchestrator.engine.market_arrays import build_market_arrays
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import Window
from orchestrator.errors import InputError
from orchestrator.features.array_frame import ArrayFrame
from orchestrator.jobs import footprint
from orchestrator.jobs.footprint import Demand, check_machine, footprint_of
from orchestrator.searches.job import SearchJob
from orchestrator.searches.settings import SearchSettings
from tests.commands import command, document, refusal, submit
from tests.markets import universe_of

MIB, GIB = 2**20, 2**30
BARS = synthetic_market(1, 4000)
QUICK = ("--folds", 1, "--permutations", 1, "--device", "cpu", "--dashboard", "off")
DEMAND = Demand(
    client={"market": 100 * MIB},
    buffers={"table": 300 * MIB, "batch": 10 * MIB},
    worker={"market": 50 * MIB},
    inherited=["table"],
    staged=300 * MIB,
    client_alone={"report": 200 * MIB},
)


def job_of(bars=BARS, **settings):
    return SearchJob(SearchSettings.checked({"bots": 1000} | settings), universe_of(bars))


def leave_free(monkeypatch, size):
    memory = psutil.virtual_memory()._replace(available=size)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(footprint, "host_bytes", lambda: size)


def forbid_indicators(monkeypatch):
    monkeypatch.setattr(ArrayFrame, "_compute", lambda *_: pytest.fail("an indicator was computed"))


def without_programs(demand, layout):
    """The whole machine's, the worker's and the card's, in MiB."""
    found = footprint_of(lambda device: [demand], layout)
    program = found.worker["program"]
    total = found.total - found.client["program"] - layout.workers * program
    sizes = total, sum(found.worker.values()) - program, sum(found.card.values())
    return [size / MIB for size in sizes]


@pytest.mark.parametrize(
    ("layout", "forks", "expected"),
    [
        (WorkerLayout("cpu", 8), False, [100 + 8 * 360, 360, 0]),
        (WorkerLayout("cpu", 8), True, [100 + 8 * 60, 60, 0]),
        (WorkerLayout("cpu", 4, threaded=True), False, [100 + 4 * 60, 60, 0]),
        (WorkerLayout("cpu", 1), True, [100 + 200, 60, 0]),  # The report is larger than the search.
        (WorkerLayout("cuda", 2), True, [100 + 2 * 350, 350, 310]),
    ],
)
def test_each_kind_of_worker(layout, forks, expected, monkeypatch):
    monkeypatch.setattr(footprint, "can_fork", lambda: forks)
    assert without_programs(DEMAND, layout) == expected


def test_workers_without_a_task_hold_nothing():
    assert (
        without_programs(replace(DEMAND, most_busy=3), WorkerLayout("cpu", 8))[0] == 100 + 3 * 360
    )


def test_a_card_too_small_is_refused(monkeypatch):
    layout = WorkerLayout("cuda", 2, gpus=("0", "1"), gpu_bytes=200 * MIB)
    monkeypatch.setattr(footprint, "choose_layout", lambda *_: layout)
    with pytest.raises(InputError, match=r"310\.0 MiB on each GPU, and a GPU has 200\.0 MiB"):
        check_machine(lambda device: [DEMAND], ClusterOptions(), job_of().rough_plan)


def test_ten_million_bars_on_sixteen_workers_are_refused_before_any_indicator(monkeypatch):
    count = 10**7
    price = np.broadcast_to(100.0, count)  # Takes no memory.
    time = np.datetime64("2024-01-01", "us") + np.arange(count).astype("m8[m]")
    market = universe_of(Bars("LONG", time, price, price, price, price, price))
    settings = SearchSettings.checked({"bots": 10**6})
    leave_free(monkeypatch, 20 * GIB)
    monkeypatch.setattr(SearchJob, "__init__", lambda *_: None)

    def start(workers):
        return SearchJob.fitting(settings, market, ClusterOptions("cpu", workers))

    with pytest.raises(InputError, match="for each of 16 CPU workers") as refused:
        start(16)
    fitting = int(re.search(r"--workers (\d+), which fits", str(refused.value))[1])
    assert isinstance(start(fitting), SearchJob)
    with pytest.raises(InputError, match=f"--workers {fitting},"):
        start(fitting + 1)


def test_every_command_refuses_before_any_indicator(prices, tmp_path, monkeypatch):
    run, grid = tmp_path / "run", tmp_path / "grid.toml"
    grid.write_text('[bot]\nrules = [{long = "rsi_14 < 30"}]\ntake_profit = ["1%", "2%"]')
    submit(run, "--bots", 200, "--data", prices)
    said = command("validate", run, *QUICK).err
    assert re.search(r"Memory: about [\d.]+ MiB on this machine", said)
    leave_free(monkeypatch, 2 * GIB)
    for kind in ("THREAD", "STARTED"):
        monkeypatch.setattr(footprint, f"_{kind}_PROGRAM", GIB)
    forbid_indicators(monkeypatch)

    def is_refused(*line):
        message = refusal(*line, "--device", "cpu", "--workers", 4)
        return "for each of 4 CPU workers" in message and "--workers 1, which fits" in message

    assert is_refused("validate", run)
    assert is_refused("estimate", "--bots", 200, "--data", prices)
    assert is_refused("submit", "--bots", 200, "--data", prices, "--out", tmp_path / "new")
    assert is_refused("grid", grid, "--data", prices, "--out", tmp_path / "new")
    (run / "result.json").unlink()
    assert is_refused("resume", run)
    assert not (tmp_path / "new").exists()


def test_a_repeated_search_is_never_refused(monkeypatch):
    """Validation would take the refusal for a fold in which no bot qualified."""
    job = job_of()
    leave_free(monkeypatch, 1)
    assert job.on(job.universe).space.rules == job.space.rules


def test_caches_count_only_where_bots_would_share_them():
    def caches(**settings):
        return job_of(**settings).size.batch("cpu").get("trade caches")

    assert caches(bots=10**6) == cache_bytes(3200)
    assert caches(bots=1000) is None
    assert caches(bots=10**6, generations=2) is None
    assert caches(bots=10**6, generator=1) is None


def test_the_model_is_close_to_what_building_the_tables_allocates():
    bars = synthetic_market(1, 40_000)
    job_of().evaluator("cpu")  # Loads the kernels.
    job = job_of(bars)
    workload, size = job.bare_workload, job.size
    tracemalloc.start()
    workload.prepare("cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    expected = sum(size.buffers.values()) + sum(size.building.values())
    assert 1 / 1.3 < expected / peak < 1.3


def test_the_estimate_adds_up(prices):
    estimate = document("estimate", "--bots", 2000, "--data", prices, "--device", "cpu")
    peak, steps = estimate["peak"], ("preparing", "searching", "concluding")
    client, worker = (sum(peak[f"{name}_bytes"].values()) for name in ("client", "worker"))
    assert client < peak["total_bytes"] <= client + estimate["workers"] * worker
    assert estimate["seconds"] == pytest.approx(sum(estimate[f"{s}_seconds"] for s in steps))
    assert estimate["seconds"] > estimate["searching_seconds"] > 0


def test_a_gpus_time_is_given_only_once_it_has_been_timed(monkeypatch, tmp_path):
    layout = WorkerLayout("cuda", 4, gpu_bytes=16 * GIB, cards=("A card",) * 4)
    monkeypatch.setattr(footprint, "choose_layout", lambda options, plan: layout)
    monkeypatch.setattr(gpu_speeds, "_folder", lambda: tmp_path)
    line = "estimate", "--bots", "1e9", "--keep", "none"
    assert document(*line)["seconds"] is None and "orchestrator devices" in command(*line).out
    worth_fifty = {"core_seconds": 100, "card_seconds": 2, "cards": 1}
    timing = gpu_speeds.Timing("search", is_warm=True, compiled="search", **worth_fifty)
    gpu_speeds.remember("A card", timing)
    estimate = document(*line)
    assert estimate["searching_seconds"] == pytest.approx(estimate["core_seconds"] / 200)


def test_a_worker_in_the_client_takes_its_tables(monkeypatch):
    job = job_of()
    arrays, sent = job.market_arrays[0], pickle.dumps(job.bare_workload)
    forbid_indicators(monkeypatch)
    theirs = pickle.loads(sent).prepare("cpu").backtester.sweep.market
    assert theirs.signals is arrays.signals and theirs.bars is arrays.bars


def instrument(funding):
    return BacktestSettings.checked({"funding": f"{100 * funding}%"}).instrument(None)


def bytes_of(arrays):
    *tables, extended = arrays
    return [table.tobytes() for table in (*tables, *extended)]


def test_only_equal_tables_are_shared():
    job = job_of()
    market, conditions = job.windows.search_universe.markets[0], list(job.space.conditions)[:40]
    held = build_market_arrays(
        Window(market.series()), Numbering(conditions), instrument(0.0), True
    )
    other = replace(market, bars=synthetic_market(2, len(market.bars)))
    cases = [
        (other, {}, conditions, 0.0),
        (market[1:], {}, conditions, 0.0),
        (market, {"first": 7}, conditions, 0.0),
        (market, {"cycles": 3}, conditions, 0.0),
        (market, {"cycles": 3, "closes_cycles": False}, conditions, 0.0),
        (market, {"delay": 1}, conditions, 0.0),
        (market, {}, conditions[::-1], 0.0),
        (market, {}, conditions, 1e-4),
    ]
    for each, window, rows, funding in cases:
        found, alone = (
            build_market_arrays(
                Window(source.series(), **window), Numbering(rows), instrument(funding), True
            )
            for source in (each, Market(each.bars))
        )
        assert bytes_of(found) == bytes_of(alone) != bytes_of(held)


def test_a_small_indicator_buffer_changes_no_signal():
    job = job_of()
    starved = replace(job.windows.search_universe.markets[0], feature_bytes=3 * 8 * job.search_bars)
    arrays = build_market_arrays(
        Window(starved.series()), job.space.conditions, instrument(0.0), False
    )
    assert arrays.signals is not job.market_arrays[0].signals
    assert np.array_equal(arrays.signals, job.market_arrays[0].signals)
