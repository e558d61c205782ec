"""`make gpu-check`: the steps of gpu.py, without a network and within a budget of time.

Each step is a process of its own, so one that crashes or hangs costs only its share. The JSON file
is written again after each. Standard library only: it starts before anything is installed.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.offline import ROOT, install_command, layer_over_this_python

FINDING = "finding: "  # starts a line of a step's output that holds a JSON object
SHARES = {
    "machine": 2,
    "headline": 10,
    "keep-none": 5,
    "searches": 12,
    "tests": 12,
    "kernels": 3,
    "keep-profitable": 3,
    "keep-all": 3,
    "devices": 4,
    "all-gpus": 2,
}
_KEPT_LINES = 200
_SECONDS_TO_STOP = 3


class Step(NamedTuple):
    name: str
    command: list
    share: float


def run_steps(steps, deadline, out, environment):
    """Whether all passed. A step may take up to twice its share of the time that is left."""
    report = {step.name: {"status": "not run"} for step in steps}
    _save(report, out)
    for place, step in enumerate(steps):
        ahead = sum(each.share for each in steps[place:])
        limit = (deadline - time.monotonic()) * 2 * step.share / (ahead + step.share)
        if limit > 0:
            print(f"\n== {step.name}, for at most {limit:.0f} s ==", flush=True)
            try:
                _run(step.command, limit, environment, report[step.name])
            finally:
                _save(report, out)
            print("{status} after {seconds} s".format_map(report[step.name]), flush=True)
    print("\n== In all ==")
    for name, entry in report.items():
        print(f"{name}: {entry['status']}")
        for subject, value in entry.get("findings", {}).items():
            print(f"  {subject}: {json.dumps(value)}")
    return all(entry["status"] == "passed" for entry in report.values())


def _save(report, out):
    out.write_text(json.dumps({"steps": report}, indent=1))


def _run(command, limit, environment, entry):
    start, lines, findings = time.monotonic(), deque(maxlen=_KEPT_LINES), {}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = subprocess.Popen(
        command, cwd=ROOT, env=environment, errors="replace", start_new_session=True, **pipes
    )

    def follow():
        for line in process.stdout:
            print(line.removeprefix(FINDING), end="", flush=True)
            if line.startswith(FINDING):
                findings.update(json.loads(line.removeprefix(FINDING)))
            else:
                lines.append(line.rstrip())

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    entry["status"] = "interrupted"
    try:
        entry["exit_status"] = process.wait(limit)
        entry["status"] = "failed" if process.returncode else "passed"
    except subprocess.TimeoutExpired:
        entry["status"] = "out of time"
    finally:
        _stop(process)
        follower.join(_SECONDS_TO_STOP)
        entry.update(seconds=round(time.monotonic() - start, 1), findings=dict(findings))
        entry["output"] = list(lines)


def _stop(process):
    """With all that it started, or a worker would keep the card from the next step."""
    for how in (signal.SIGINT, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, how)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_STOP)


def _environment(scratch):
    """The cache starts empty, so that start-up is timed as on a new machine."""
    added = {"NUMBA_CACHE_DIR": str(scratch / "cache"), "TMPDIR": str(scratch)}
    added["PYTHONUNBUFFERED"] = "1"
    # Without the nvidia-nvvm wheel, Numba must be told where the image's toolkit is.
    homes = [Path(nvcc).resolve().parents[1]] if (nvcc := shutil.which("nvcc")) else []
    homes = [home for home in [*homes, Path("/usr/local/cuda")] if (home / "nvvm").is_dir()]
    if homes and not {"CUDA_HOME", "CUDA_PATH"} & os.environ.keys():
        added["CUDA_HOME"] = str(homes[0])
    return os.environ | added


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("wheels", type=Path, help="the folder that `make gpu-wheels` filled")
    parser.add_argument("--out", type=Path, default=Path("gpu-check.json"))
    parser.add_argument("--seconds", type=float, default=570, help="for all steps together")
    parser.add_argument("--bots", type=int, default=1_000_000, help="in the smallest search")
    parser.add_argument("--steps", nargs="+", choices=SHARES, default=SHARES)
    given = parser.parse_args()
    deadline = time.monotonic() + given.seconds
    if not (wheels := sorted(given.wheels.resolve().glob("*.whl"))):
        parser.error(
            f"{given.wheels} has no wheels; run `make gpu-wheels` where there is a network"
        )
    if not given.out.parent.is_dir():
        parser.error(f"--out: there is no folder {given.out.parent}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        python = layer_over_this_python(Path(scratch, "python"))
        steps = [Step("install", install_command(python, wheels), 2)]
        for name in given.steps:
            command = [python, "-m", "tests.benchmarks.gpu", name, str(given.bots)]
            steps.append(Step(name, command, SHARES[name]))
        try:
            passed = run_steps(steps, deadline, given.out, _environment(Path(scratch)))
        except KeyboardInterrupt:
            parser.exit(130, f"Interrupted. What was found so far is in {given.out}.\n")
    print(f"All of it is in {given.out}.")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
