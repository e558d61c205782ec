import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from orchestrator.cli.main import run
from orchestrator.cloud.wheel import WHEEL, write_wheel

RENTAL = ["--gpus", "H100:8", "--infra", "aws/us-east-1", "--spot", "--disk", "300"]
LIMITS = ["--max-hours", "1.5", "--idle-minutes", "7"]


@pytest.fixture
def plan(capfd):
    job = ["submit", "--bots", "1e9", "--workers", "8"]
    assert run(["cloud", *RENTAL, *LIMITS, "--dry-run", "--", *job]) == 0
    return capfd.readouterr().out


def test_a_dry_run_prints_the_task_and_touches_nothing(plan, cloud):
    task = yaml.safe_load(plan)
    assert task["resources"] == {
        "accelerators": "H100:8",
        "infra": "aws/us-east-1",
        "use_spot": True,
        "disk_size": 300,
        "autostop": {"idle_minutes": 7, "down": True, "wait_for": "jobs"},
    }
    assert "--device cuda --looks off --workers 8 --dashboard 127.0.0.1:0" in task["run"]
    assert "+ 5400 -" in task["run"]
    assert (cloud.actions, list(Path().iterdir())) == ([], [])


@pytest.mark.slow
def test_an_installed_copy_packs_the_same_wheel(tmp_path):
    with zipfile.ZipFile(write_wheel(tmp_path)) as wheel:
        wheel.extractall("site")
        packed = {name: wheel.read(name) for name in wheel.namelist()}
    Path("again").mkdir()
    code = (
        "import pathlib, orchestrator.cluster.options as o, orchestrator.cloud.wheel as w;"
        "w.write_wheel(pathlib.Path('again')); print(o.__file__)"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    found = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert found.startswith(str(tmp_path / "site"))
    with zipfile.ZipFile(Path("again", WHEEL)) as wheel:
        assert {name: wheel.read(name) for name in wheel.namelist()} == packed
    info = {Path(name).name: data for name, data in packed.items() if ".dist-info/" in name}
    assert re.search(rb'dask-cuda[^;]*>=26.10[^;]*; extra == "cuda12"', info["METADATA"])
    assert b"orchestrator = orchestrator.cli.main:main" in info["entry_points.txt"]
    assert any(name.endswith(".css") for name in packed)
