"""Whole commands through a LocalCUDACluster, against the CPU."""

import json
import os
import re
import subprocess
from importlib.util import find_spec

import pytest
import tomli_w

from orchestrator.api.device_jobs import EVERY_FIELD
from orchestrator.cluster.gpus import survey_gpus
from orchestrator.cluster.launch.child_processes import Child
from orchestrator.data.demo import synthetic_market
from tests import warps
from tests.cluster.processes import ORCHESTRATOR
from tests.cluster.scheduling.test_faults import stored_rows, template_grid, trade_grid
from tests.commands import command, document, write_prices
from tests.warps.building import HERE

pytestmark = pytest.mark.slow

EVOLUTION = {"generations": 2, "min_trades": 2, "cycles": 2, "keep": "all", "funding": "0.01%"}
QUIET = ["--dashboard", "off"]


def emulated(test):
    needs_dask_cuda = pytest.mark.skipif(not find_spec("dask_cuda"), reason="needs dask-cuda")
    return warps.needs_emulator(needs_dask_cuda(test))


def search(folder, bars, **settings):
    prices = write_prices(folder / "prices.csv", synthetic_market(2, bars))
    (folder / "job.toml").write_text(tomli_w.dumps({"data": str(prices), **settings}))
    return ["submit", folder / "job.toml"]


def in_a_process(environment, *line):
    finished = subprocess.run(
        [*ORCHESTRATOR, *map(str, line), "--json"],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout), finished.stderr


def assert_equal_to_the_cpu(found, line, folder):
    expected = document(*line, *QUIET, "--device", "cpu", "--out", folder / "cpu")
    assert (found["device"], len(found["top"])) == ("cuda", 10)
    for part in expected.keys() - {"run", "seconds", "device", "workers", "verdict"}:
        assert found[part] == expected[part], part
    rows = stored_rows(folder / "cuda")
    assert len(rows) and rows == stored_rows(folder / "cpu")


def run_and_compare(line, folder, environment, *flags):
    """Returns what the command said, and what it used."""
    flags = [*QUIET, *flags, "--device", "cuda", "--out", folder / "cuda"]
    found, notes = in_a_process(environment, *line, *flags)
    assert_equal_to_the_cpu(found, line, folder)
    return notes, json.loads((folder / "cuda" / "run.json").read_text())["usage"]


@emulated
def test_a_search_halves_the_batches_that_find_no_memory(tmp_path):
    line = search(tmp_path, 1000, bots=40_960, min_trades=5, keep="profitable")
    small_cards = warps.environment() | {
        "WARPS_MEMORY_BYTES": str(6 * 2**20),
        "WARPS_JOURNAL": str(tmp_path / "journal"),
        "WARPS_MEET_AT": "refused",
    }
    notes, usage = run_and_compare(line, tmp_path, small_cards, "--batch-size", 10_240)
    assert "Running on 2 GPU workers." in notes and "lost" not in notes and usage["workers"] == 2
    journal = warps.read_journal(tmp_path / "journal")
    for card in "01":
        events = [event for its_card, event, _ in journal if its_card == card]
        # No self-check runs out of memory, so what follows is the search's own.
        assert {"fill_caches", "fold_returns"} <= set(events[events.index("refused") :])


@emulated
def test_an_evolution_outlives_a_worker_and_says_why_that_died(tmp_path):
    line = search(tmp_path, 300, bots=8192, space=EVERY_FIELD, **EVOLUTION)
    (once := tmp_path / "crash").touch()
    faults = {"WARPS_MEMORY_BYTES": str(4 * 2**20), "WARPS_CRASH_ONCE": str(once)}
    notes, _ = run_and_compare(line, tmp_path, warps.environment() | faults, "--batch-size", 8192)
    assert re.search(r"Worker [01] was lost; its batches will be run again", notes)
    death = r"Worker [01] ended on signal 6 .* in _crash_if_asked .*: the emulated card fell off"
    assert re.search(death, " ".join(notes.split())) and "memory is short" not in notes


@pytest.fixture(scope="module")
def two_cards():
    """The address of a LocalCUDACluster that is already running."""
    environment = warps.environment()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(HERE / "site")  # A child's path is this process's.
        host = Child("cuda-cluster", environment)
    try:
        yield host.start({"gpus": ["0", "1"], "dashboard": "off"})
    finally:
        host.stop()


@emulated
@pytest.mark.parametrize("grid", [template_grid, trade_grid])
def test_a_grid_on_a_running_cluster(grid, two_cards, tmp_path):
    line = [*grid(tmp_path), "--keep", "all"]
    if grid is template_grid:
        line += ["--data", write_prices(tmp_path / "prices.csv", synthetic_market(2, 500))]
        line += ["--min-trades", 2]
    flags = [*QUIET, "--scheduler", two_cards, "--device", "cuda", "--out", tmp_path / "cuda"]
    assert_equal_to_the_cpu(document(*line, *flags), line, tmp_path)


@emulated
def test_a_basket_and_its_retest_on_a_running_cluster(two_cards, tmp_path):
    markets = []
    for seed, bars in enumerate((400, 300, 350)):
        markets += ["--data", write_prices(tmp_path / f"{seed}.csv", synthetic_market(seed, bars))]
    lines = {
        "basket": ["submit", "--bots", 3000, "--min-trades", 5, "--keep", "all", *markets],
        "retest": ["retest", tmp_path / "basket" / "cpu", "--limit", 500, "--fee", "0.2%"],
    }
    for name, line in lines.items():
        flags = ["--scheduler", two_cards, "--device", "cuda", "--out", tmp_path / name / "cuda"]
        assert_equal_to_the_cpu(document(*line, *QUIET, *flags), line, tmp_path / name)


@emulated
def test_auto_leaves_a_small_job_to_a_running_clusters_cores(two_cards, tmp_path):
    line = search(tmp_path, 300, bots=1000)
    finished = command(*line, *QUIET, "--scheduler", two_cards, "--out", tmp_path / "run")
    assert finished.code == 0
    expected = r"2 CPU workers: the job is too small .*under 1 s on 2 cores, against .* on 2 GPUs"
    assert re.search(expected, " ".join(finished.err.split()))


@emulated
def test_devices_checks_and_times_both_cards():
    found, _ = in_a_process(warps.environment(), "devices")
    assert [(gpu["name"], gpu["check"]) for gpu in found["gpus"]] == [
        ("Warp emulator", "passed")
    ] * 2
    assert all(gpu["cores"] > 0 for gpu in found["gpus"])


@pytest.mark.gpu
@pytest.mark.parametrize("space", [{}, EVERY_FIELD], ids=["default", "every field"])
def test_gpus_equal_the_cpu(tmp_path, space):
    if problem := survey_gpus().problem:
        pytest.skip(problem)
    run_and_compare(search(tmp_path, 5000, bots=50_000, space=space, **EVOLUTION), tmp_path, {})
