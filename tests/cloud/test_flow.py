"""The whole command, against stand-ins that run the task's own scripts on this machine."""

import io
import json
import os
import re
import shutil
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pyarrow.dataset
import pyarrow.parquet
import pytest

from orchestrator.cli.main import run
from orchestrator.cloud import job_monitor
from orchestrator.cloud.connection import Connection
from orchestrator.cluster.store.partitions import PartitionStore
from orchestrator.data.demo import synthetic_market
from orchestrator.runs.folder import RunFolder
from tests.commands import write_prices
from tests.format import stored
from tests.markets import market

pytestmark = pytest.mark.slow

CLOUD = ["cloud", "--gpus", "H100:8", "--yes", "--"]
ONE_CORE = ["--device", "cpu", "--workers", "1"]
QUIET = [*ONE_CORE, "--dashboard", "off"]
SMALL = ["submit", "--bots", "100", "--out", "run", *QUIET]
ENDLESS = ["submit", "--bots", "1e9", "--out", "run", *ONE_CORE]
AWKWARD = "-it's $HOME `x`; a:b"


def rows(folder):
    return pyarrow.dataset.dataset(Path(folder, "results").absolute()).to_table().sort_by("bot_id")


def once_work_arrives(action):
    """Calls `action` on another thread when the local folder has some of the machine's work."""

    def wait():
        deadline = time.monotonic() + 240
        while not PartitionStore(Path("run")).done_count() and time.monotonic() < deadline:
            time.sleep(0.05)
        action()

    threading.Thread(target=wait, daemon=True).start()


def test_a_grid_with_files_of_awkward_names_equals_a_local_run(cloud, capfd):
    (folder := Path(AWKWARD)).mkdir()
    pyarrow.parquet.write_table(market(600).to_arrow(), (folder / "$(x).parquet").absolute())
    (folder / "grid.toml").write_text(
        'data = "$(x).parquet"\nmin_trades = 3\nkeep = "all"\n'
        "[parameters]\nn = { from = 2, to = 40, step = 1 }\n"
        '[bot]\nrules = [{ long = "close > sma_{n}" }]\nmax_bars = [2, 5]'
    )
    job = ["grid", f"./{folder}/grid.toml", *QUIET, "--json"]
    assert run([*CLOUD, *job, f"--out={AWKWARD}/run"]) == 0
    out, err = capfd.readouterr()
    assert run([*job, "--out", "local"]) == 0
    result, local = json.loads(out), json.loads(capfd.readouterr().out)
    assert (result["run"], result["evaluated"]) == (f"{AWKWARD}/run", 78)
    assert result["top"] == local["top"] != []
    assert rows(folder / "run") == rows("local")
    assert (folder / "run" / "report.html").exists()
    assert "Running on 1 CPU worker" in err
    assert (cloud.actions, cloud.machines) == (["offer", "launch", "down"], [])
    assert "it's" not in (cloud.folder / "calls").read_text()

    assert run([*CLOUD, "resume", f"./{folder}/run", "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["top"] == local["top"]
    assert len(cloud.actions) == 3


def test_a_basket_its_retest_and_one_account_equal_local_runs(cloud, capfd):
    markets = []
    for seed in range(2):
        markets += ["--data", str(write_prices(f"{seed}.csv", synthetic_market(seed, 600)))]
    jobs = {
        "basket": ["submit", "--bots", "300", "--min-trades", "3", *markets],
        "retest": ["retest", "basket", "--fee", "0.2%"],
        "account": ["submit", "--bots", "300", "--min-trades", "3", *markets, "--max-open", "1"],
    }
    for name, job in jobs.items():
        assert run([*CLOUD, *job, *QUIET, "--json", "--out", name]) == 0
        rented = json.loads(capfd.readouterr().out)
        assert run([*job, *QUIET, "--json", "--out", f"local {name}"]) == 0
        assert rented["top"] == json.loads(capfd.readouterr().out)["top"] != []
    assert RunFolder(Path("account")).manifest["settings"]["max_open"] == 1
    assert cloud.machines == []


@pytest.mark.parametrize(
    ("flags", "stored"),
    [([], (1, 7)), (["--cycles", "none"], (1, "none"))],
)
def test_the_generator_and_the_cycles_reach_the_machine(flags, stored, cloud, capfd):
    Path("job.toml").write_text(
        'bots = 300\ngenerator = 1\ncycles = 7\nend = "2024-01-15"\nmin_trades = 3'
    )
    job = ["submit", "job.toml", *flags, *QUIET]
    assert run([*CLOUD, *job, "--out", "run"]) == 0
    assert run([*job, "--out", "local"]) == 0
    rented, local = RunFolder(Path("run")), RunFolder(Path("local"))
    settings = rented.manifest["settings"]
    assert (settings["generator"], settings["cycles"]) == stored
    assert rented.result["top"] == local.result["top"] != []
    assert "is gone" in capfd.readouterr().err


def test_a_lost_machine_is_resumed_on_another(cloud, capfd, monkeypatch):
    monkeypatch.setattr(job_monitor, "PATIENCE_SECONDS", 0.0)
    job = ["submit", "--bots", "60k", "--end", "2024-01-15", "--keep", "all", *QUIET, "--json"]
    copy = Connection.copy_progress

    def copy_until_work_arrives(connection, folder):
        copy(connection, folder)
        if PartitionStore(folder).done_count():
            cloud.start_fault("cut-off")

    with monkeypatch.context() as patch:
        patch.setattr(Connection, "copy_progress", copy_until_work_arrives)
        assert run([*CLOUD, *job, "--out", "run"]) == 1
    err = capfd.readouterr().err
    assert "the machine is lost" in err and "\norchestrator resume run\n" in err
    lost = RunFolder(Path("run"))
    assert (lost.state, cloud.machines) == ("interrupted", [])
    copied = PartitionStore(lost.path).open()
    assert 0 < copied <= 60_000

    cloud.end_fault("cut-off")
    assert run([*CLOUD, "resume", "run", *QUIET]) == 0
    assert lost.manifest["usage"]["evaluated"] == 60_000 - copied
    assert run([*job, "--out", "local"]) == 0
    assert lost.result["top"] == RunFolder(Path("local")).result["top"]
    assert rows("run") == rows("local")
    assert cloud.actions == ["offer", "launch", "down"] * 2


def test_an_earlier_releases_run_is_set_aside_here_and_computed_afresh_there(cloud, capfd):
    folder = shutil.copytree(stored.FOLDER / "2" / "evolution", Path("run"))
    assert run([*CLOUD, "resume", "run", *QUIET]) == 0
    assert "nothing is rented" in capfd.readouterr().err
    stored.interrupt(folder)
    before = stored.contents(folder)
    assert run([*CLOUD, "resume", "run", *QUIET]) == 0
    assert "computed afresh" in " ".join(capfd.readouterr().err.split())
    stored.assert_todays(folder)
    assert stored.contents(folder / "earlier") == before
    assert run(["submit", "run/job.toml", "--out", "local", *QUIET]) == 0
    assert RunFolder(folder).result["top"] == RunFolder(Path("local")).result["top"]
    assert cloud.actions == ["offer", "launch", "down"]


def test_the_dashboard_is_tunnelled_and_a_signal_ends_the_rental(cloud, capfd):
    seen = {}

    def look_and_interrupt():
        try:
            seen["state"] = RunFolder(Path("run")).state
            deadline = time.monotonic() + 30
            while "page" not in seen and time.monotonic() < deadline:
                time.sleep(0.1)
                for call in (call for call in cloud.calls("ssh") if "-L" in call):
                    seen["port"] = call[call.index("-L") + 1].split(":")[1]
                    link = f"http://127.0.0.1:{seen['port']}/search"
                    with suppress(OSError), build_opener(ProxyHandler({})).open(link) as page:
                        seen["page"] = page.read()
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    once_work_arrives(look_and_interrupt)
    assert run([*CLOUD, *ENDLESS, "--dashboard", "127.0.0.1:0"]) == 130
    err = capfd.readouterr().err
    assert b"bokeh" in seen["page"].lower()
    assert re.findall(r"Dashboard: .*", err) == [
        f"Dashboard: http://127.0.0.1:{seen['port']}/search"
    ]
    assert "orchestrator resume run" in err
    assert (seen["state"], RunFolder(Path("run")).state) == ("running", "interrupted")
    assert (cloud.actions[-1], cloud.machines) == ("down", [])


def test_max_hours_stops_the_job_on_the_machine_itself(cloud, capfd):
    assert run(["cloud", "--max-hours", "0.0008", *CLOUD[1:], *ENDLESS, *QUIET]) == 1
    assert "stopped by --max-hours 0.0008" in capfd.readouterr().err
    assert (RunFolder(Path("run")).state, cloud.machines) == ("interrupted", [])


@pytest.mark.parametrize(
    ("fault", "message"),
    [("launch-fails", "could not start the machine"), ("install-fails", "error: No sol")],
)
def test_a_machine_that_fails_is_shut_down(fault, message, cloud, capfd):
    cloud.start_fault(fault)
    assert run([*CLOUD, *SMALL]) == 1
    assert message in capfd.readouterr().err
    assert (cloud.actions, cloud.machines) == (["offer", "launch", "down"], [])


@pytest.mark.parametrize(("answer", "status"), [("n\n", 1), ("\n", 1), ("", 2), ("y\n", 1)])
def test_it_asks_after_showing_the_price(answer, status, cloud, capfd, monkeypatch):
    cloud.start_fault("launch-fails")
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    assert run(["cloud", "--gpus", "H100:8", "--", *SMALL]) == status
    out, err = capfd.readouterr()
    assert not out
    assert err.index("At most $98.32 an hour") < err.index(
        "Rent a machine with H100:8 for up to 4 hours"
    )
    assert ("launch" in cloud.actions) == Path("run").exists() == (answer == "y\n")


def test_no_offer(cloud, capfd):
    cloud.start_fault("no-offer")
    assert run([*CLOUD, *SMALL]) == 1
    assert "sky check" in capfd.readouterr().err
    assert (cloud.actions, Path("run").exists()) == (["offer"], False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cloud", "--gpus", "H100:8"], "after -- comes"),
        ([*CLOUD, "top", "run"], "after -- comes"),
        (["cloud", "--gpus", "H100 x8", "--", *SMALL], "--gpus: 'H100 x8' is not NAME:COUNT"),
        (["cloud", "--max-hours", "0", *CLOUD[1:], *SMALL], "--max-hours: 0 is out of range"),
        (["cloud", "--max-price", "0", *CLOUD[1:], *SMALL], "--max-price: 0 is out of range"),
        (["cloud", "--infra", "a b", *CLOUD[1:], *SMALL], "--infra"),
        ([*CLOUD, "submit", "--bot", "5"], "No such option"),
        ([*CLOUD, *SMALL, "--fee", "0.1"], "--fee"),
        ([*CLOUD, *SMALL, "--data", "missing.csv"], "no such file"),
        ([*CLOUD, *SMALL, "--out", ".."], "not an empty folder"),
        ([*CLOUD, *SMALL, "--scheduler", "127.0.0.1:1"], "--scheduler has no use"),
        ([*CLOUD, *SMALL, "--dashboard", "0.0.0.0:8787"], "127.0.0.1 only"),
        ([*CLOUD, *SMALL, "--keep-dashboard"], "would keep the machine rented"),
        ([*CLOUD, "resume", "nowhere"], "is not a run"),
    ],
)
def test_bad_input_rents_nothing(arguments, message, cloud, capfd):
    assert run(arguments) == 2
    assert message in capfd.readouterr().err
    assert cloud.actions == []


def test_without_skypilot(cloud, capfd, monkeypatch):
    (cloud.folder / "bin" / "sky").unlink()
    monkeypatch.setenv("PATH", str(cloud.folder / "bin"))
    assert run([*CLOUD, *SMALL]) == 2
    assert "needs the `sky` command" in capfd.readouterr().err
