"""The offline check keeps to its budget, and keeps what it has found, whatever a step does."""

import json
import os
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from importlib.util import find_spec

import psutil
import pytest

from tests.benchmarks import gpu, gpu_check, offline
from tests.benchmarks.gpu_check import FINDING, Step, run_steps

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs POSIX")]

HANG = f"""
import json, signal, subprocess, sys, time
signal.signal(signal.SIGINT, signal.SIG_IGN)
worker = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
print({FINDING!r} + json.dumps({{"worker": worker.pid}}), flush=True)
time.sleep(600)
"""
COLLECT_WITHOUT_ORACLES = """
import sys, pytest
absent = "backtesting ccxt cryptography playwright polars talib vectorbt"
sys.modules.update(dict.fromkeys(absent.split()))
sys.exit(pytest.main(["--collect-only", "-q", "-m", "gpu", *sys.argv[1:]]))
"""


def step(name, code, share=1):
    return Step(name, [sys.executable, "-c", code], share)


def run(folder, seconds, *steps):
    passed = run_steps(steps, time.monotonic() + seconds, folder / "out.json", os.environ)
    return passed, json.loads((folder / "out.json").read_text())["steps"]


def test_it_goes_on_after_a_crash_and_saves_as_it_goes(tmp_path, capsys):
    crash = step("crash", f"print('{FINDING}' + '{{\"rate\": 5}}'); raise SystemExit('no card')")
    look = step("look", f"assert 'no card' in open({str(tmp_path / 'out.json')!r}).read()")
    passed, report = run(tmp_path, 600, crash, look)
    assert not passed and [entry["status"] for entry in report.values()] == ["failed", "passed"]
    assert (report["crash"]["findings"], report["crash"]["output"]) == ({"rate": 5}, ["no card"])
    assert '{"rate": 5}' in capsys.readouterr().out
    assert run(tmp_path, 600, step("fine", "pass"))[0]


def test_a_step_that_hangs_is_ended_with_its_workers_and_leaves_its_findings(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_check, "_SECONDS_TO_STOP", 1)
    passed, report = run(tmp_path, 3, step("hang", HANG), step("late", "pass", share=1e-9))
    assert not passed and [entry["status"] for entry in report.values()] == [
        "out of time",
        "not run",
    ]
    with suppress(psutil.NoSuchProcess):
        worker = psutil.Process(report["hang"]["findings"]["worker"])
        deadline = time.monotonic() + 60  # A signal takes a moment to arrive.
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_carried_wheels_come_before_the_images_packages(tmp_path):
    wheel, about = tmp_path / "tomli_w-99-py3-none-any.whl", "tomli_w-99.dist-info"
    with zipfile.ZipFile(wheel, "w") as files:
        files.writestr("tomli_w.py", "CARRIED = True")
        files.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: tomli-w\nVersion: 99\n")
        files.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        files.writestr(f"{about}/RECORD", "")
    python = offline.layer_over_this_python(tmp_path / "python")
    subprocess.run(offline.install_command(python, [wheel]), check=True)
    code = "import numpy, orchestrator.kernels, tomli_w; print(tomli_w.CARRIED)"
    if find_spec("numba_cuda"):
        code += "; from cuda.pathfinder import load_nvidia_dynamic_lib as load"
        code += "; assert load('nvJitLink').found_via == 'site-packages'"
    assert subprocess.check_output([python, "-c", code], cwd=tmp_path, text=True) == "True\n"


def test_a_folder_without_wheels_is_refused(tmp_path):
    command = [sys.executable, "-S", "-m", gpu_check.__name__, tmp_path]
    refused = subprocess.run(command, cwd=offline.ROOT, capture_output=True, text=True)
    assert refused.returncode == 2 and "run `make gpu-wheels`" in refused.stderr


def test_every_step_has_a_share_and_the_gpu_tests_need_no_oracle():
    assert list(gpu.STEPS) == list(gpu_check.SHARES)
    files = gpu.files_with_gpu_tests()
    command = [sys.executable, "-c", COLLECT_WITHOUT_ORACLES, *files]
    collected = subprocess.run(command, cwd=offline.ROOT, capture_output=True, text=True)
    assert collected.returncode == 0, collected.stdout
    assert len(files) >= 7
    assert all(f"{path.relative_to(offline.ROOT)}::" in collected.stdout for path in files)
