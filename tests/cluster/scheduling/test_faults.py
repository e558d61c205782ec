"""Faults in the real commands. A run must end like the uninterrupted one, each bot stored once."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pyarrow.dataset
import pytest

from orchestrator.cli.main import run as run_command
from orchestrator.cluster.store.partitions import PartitionStore
from orchestrator.tradelogs.demo import write_demo
from tests.cluster.processes import (
    ORCHESTRATOR,
    Process,
    start_scheduler,
    start_workers,
)
from tests.cuda_tools import ROOT

pytestmark = pytest.mark.slow

TEMPLATE = """
[parameters]
level = { from = 21, to = 40, step = 1 }
[bot]
rules = [{ long = "rsi_14 < {level}" }]
take_profit = { from = "0.1%", to = "5%", step = "0.1%" }
stop_loss = { from = "0.1%", to = "4%", step = "0.1%" }
"""
FILTERS = """
[filters]
"Entry Adx14" = { min = { from = 1, to = 25, step = 1 } }
"Entry Adx28" = { min = { from = 1, to = 20, step = 1 } }
[[stages]]
target = { from = "0.1%", to = "1%", step = "0.1%" }
stop = { from = "-0.8%", to = "-0.1%", step = "0.1%" }
"""


def template_grid(folder):
    (folder / "grid.toml").write_text(TEMPLATE)
    return ["grid", folder / "grid.toml"]


def trade_grid(folder):
    (folder / "grid.toml").write_text(FILTERS)
    trades, prices = write_demo(folder, trades=200, prices_a_trade=100)
    return ["grid", folder / "grid.toml", "--trades", trades, "--data", prices]


# Each writes its inputs and gives its command line, for 40,000 ids.
JOBS = {
    "search": lambda folder: ["submit", "--bots", "40k"],
    "evolution": lambda folder: ["submit", "--bots", "8k", "--generations", "5"],
    "grid": template_grid,
    "trade grid": trade_grid,
}
MACHINE = ["--device", "cpu", "--dashboard", "off", "--json"]
LOCAL = [*MACHINE, "--workers", "2"]
SMALL_BATCHES = ["--batch-size", "2048"]
HELD = {"PYTHONPATH": os.pathsep.join(map(str, [Path(__file__).with_name("gated"), ROOT]))}


class Job:
    def __init__(self, kind, folder):
        self.command = [*ORCHESTRATOR, *JOBS[kind](folder), "--keep", "all", "--out", "run"]
        self.folder = folder / "run"
        process = Process([*self.command, *LOCAL, "--batch-size", "4096"], folder)
        self.result = json.loads(process.finish().out)
        self.rows = stored_rows(self.folder)
        assert len(self.rows) == len(self.rows.column(0).unique()) == self.result["evaluated"]

    def check(self, process, run):
        result = json.loads(process.finish().out)
        assert result["top"] == self.result["top"] != []
        assert result["evaluated"] == self.result["evaluated"]
        assert stored_rows(run) == self.rows
        assert "Traceback" not in process.err
        assert process.family() == []

    def check_resume(self, start, run):
        """It computes only what was missing."""
        stored = PartitionStore(run).done_count()
        assert 0 < stored < manifest(run)["total"]
        self.check(start([*ORCHESTRATOR, "resume", run, *LOCAL]), run)
        assert manifest(run)["usage"]["evaluated"] == manifest(run)["total"] - stored


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    jobs = {}

    def job_of(kind):
        if kind not in jobs:
            jobs[kind] = Job(kind, tmp_path_factory.mktemp(kind))
        return jobs[kind]

    return job_of


@pytest.fixture
def job(uninterrupted, request):
    return uninterrupted(getattr(request, "param", "search"))


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


def stored_rows(run):
    """With NaN made comparable."""
    table = pyarrow.dataset.dataset(run / "results").to_table()
    table = table.sort_by(table.column_names[0])
    floats = [column.name for column in table.schema if column.type == pyarrow.float32()]
    for name in floats:
        bits = pyarrow.array(table[name].to_numpy().view("u4"))
        table = table.set_column(table.column_names.index(name), name, bits)
    return table


def manifest(run):
    return json.loads((run / "run.json").read_text())


def listed_state(run, capsys):
    assert run_command(["runs", str(run.parent), "--json"]) == 0
    (listed,) = json.loads(capsys.readouterr().out)["runs"]
    return listed["state"]


@pytest.fixture
def gate(tmp_path):
    """While this file exists, processes started with HELD stop half way through a job."""
    (tmp_path / "gate").touch()
    return tmp_path / "gate"


def wait_until_stored(process, run, count=1):
    process.until(lambda: PartitionStore(run).done_count() >= count)
    return process


def test_a_worker_is_killed(job, start, run, gate):
    process = wait_until_stored(start([*job.command, *LOCAL, *SMALL_BATCHES], HELD), run)
    process.until(lambda: list(gate.parent.glob("held-*")))
    held = next(gate.parent.glob("held-*"))
    psutil.Process(int(held.name.removeprefix("held-"))).kill()
    process.says("was lost; its batches will be run again")
    gate.unlink()
    job.check(process, run)


def test_a_worker_joins_late(job, start, run, gate):
    _, address = start_scheduler(start)
    start_workers(start, address, environment=HELD).says("Running on")
    process = start([*job.command, *MACHINE, *SMALL_BATCHES, "--scheduler", address])
    wait_until_stored(process, run)
    start_workers(start, address)
    wait_until_stored(process, run, manifest(run)["total"] * 3 // 4)
    gate.unlink()
    job.check(process, run)
    assert json.loads(process.out)["workers"] == 2


def test_the_scheduler_is_killed(job, start, run, gate, capsys):
    scheduler, address = start_scheduler(start)
    workers = start_workers(start, address, environment=HELD)
    workers.says("Running on")
    process = start([*job.command, *MACHINE, *SMALL_BATCHES, "--scheduler", address])
    wait_until_stored(process, run)
    scheduler.kill()
    assert f"Error: lost the connection to the scheduler at {address}" in process.finish(1).err
    assert "orchestrator resume run" in process.err
    assert listed_state(run, capsys) == "failed"
    workers.kill()
    job.check_resume(start, run)


@pytest.mark.parametrize("job", JOBS, indirect=True)
def test_the_job_is_killed(job, start, run, gate, capsys):
    process = start([*job.command, *LOCAL, *SMALL_BATCHES], HELD)
    wait_until_stored(process, run, job.result["evaluated"] // 3)
    assert listed_state(run, capsys) == "running"
    assert run_command(["resume", str(run)]) != 0
    assert "another process is writing" in capsys.readouterr().err
    process.popen.kill()
    assert process.leaves_no_process()
    assert listed_state(run, capsys) == "interrupted"
    job.check_resume(start, run)


def test_ctrl_c(job, start, run, gate, capsys):
    process = wait_until_stored(start([*job.command, *LOCAL, *SMALL_BATCHES], HELD), run)
    os.killpg(process.popen.pid, signal.SIGINT)
    # The gate stays shut, so it must end without waiting for the workers' batches.
    assert process.finish(130).err.strip().endswith("orchestrator resume run")
    assert (process.out, process.family()) == ("", [])
    assert listed_state(run, capsys) == "interrupted"
    job.check_resume(start, run)


def test_the_disk_fills(job, start, run, tmp_path):
    (tmp_path / "small").mkdir()
    inputs = [path for path in job.folder.iterdir() if path.name != "report.html"]
    size = sum(path.stat().st_size for path in inputs)
    size += sum(path.stat().st_size for path in job.folder.glob("results/*")) // 2
    mount = f"mount -t tmpfs -o size={size} none small"
    is_allowed = shutil.which("unshare") and not subprocess.call(
        ["unshare", "-rm", "sh", "-c", mount], cwd=tmp_path, stderr=subprocess.DEVNULL
    )
    if not is_allowed:
        pytest.skip("mount namespaces are not allowed here")
    script = f'{mount} && cd small && "$@"; code=$?; cp -r run ..; exit $code'
    process = start(
        ["unshare", "-rm", "sh", "-c", script, "sh", *job.command, *LOCAL, *SMALL_BATCHES]
    ).finish(1)
    assert "Error: the disk that holds run is full" in process.err
    assert PartitionStore(run).damaged() == []
    job.check_resume(start, run)


@pytest.mark.parametrize("job", ["search", "evolution"], indirect=True)
def test_a_damaged_partition_is_computed_again(job, start, run):
    shutil.copytree(job.folder, run)
    victim = min((run / "results").iterdir())
    lost = pyarrow.dataset.dataset(victim).count_rows()
    victim.write_bytes(victim.read_bytes()[:-100])
    process = start([*ORCHESTRATOR, "resume", "run", *LOCAL])
    job.check(process, run)
    assert victim.name in process.err
    assert lost <= manifest(run)["usage"]["evaluated"] < manifest(run)["total"]


DROPS_A_CTRL_C = """
import contextlib, signal
from orchestrator.cli.main import main
from orchestrator.jobs.backtests.job import BotJob

def drop(job, observer):
    with contextlib.suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)

BotJob.introduce = drop
main()
"""


def test_a_ctrl_c_that_a_library_drops_at_start_up_still_stops_the_command(start):
    line = "submit --bots 100k --device cpu --dashboard off --out run"
    stopped = start([sys.executable, "-c", DROPS_A_CTRL_C, *line.split()]).finish(130)
    assert "orchestrator resume run" in stopped.err
