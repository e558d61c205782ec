"""Each benchmark runs to its end at a tiny size, with its own checks, so that none rots."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from orchestrator.exports.targets import TARGETS
from tests import warps
from tests.benchmarks.catalogue import NAMES, arguments_of, every_run
from tests.benchmarks.size import SWITCH
from tests.cuda_tools import ROOT
from tests.exports.engines import python_of

# These need a card or a network. test_gpu_command.py and test_gpu_check.py run what they can.
NOT_HERE = {"gpu", "gpu_check", "offline"}
# These only choose a part of the usual work, or how much of it.
NOT_MODES = {
    "--cases",
    "--default",
    "--markets",
    "--no-validate",
    "--record",
    "--seeds",
    "--turns",
    "--workers",
}

needs_peers = pytest.mark.skipif(
    not all(map(find_spec, ("raptorbt", "vectorbt", "vectorbt_rust"))),
    reason="needs the extra `benchmark`",
)
needs_engines = pytest.mark.skipif(
    not all(python_of(target).exists() for target in TARGETS), reason="needs `make engines`"
)
NEEDS = {
    "command": needs_peers,
    "peers": needs_peers,
    "one_account": (needs_peers, warps.needs_emulator),
    "exports": needs_engines,
    **dict.fromkeys(("cuda_cache", "host", "warps"), warps.needs_emulator),
}


def run_tiny(*arguments):
    ran = subprocess.run(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=os.environ | {SWITCH: "1"},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def test_no_benchmark_or_mode_is_left_off_the_list():
    texts = {path.stem: path.read_text() for path in Path(__file__).parent.glob("[!_]*.py")}
    programs = {name for name, text in texts.items() if '\nif __name__ == "__main__":' in text}
    assert programs == {*NAMES, *NOT_HERE}
    flag = r'add_argument\(\s*"(--[\w-]+)"|"(--[\w-]+)" (?:not )?in sys\.argv'
    for name in NAMES:
        offered = {"".join(found) for found in re.findall(flag, texts[name])}
        assert offered - NOT_MODES == {word for _, *words in every_run([name]) for word in words}


@pytest.mark.slow
@pytest.mark.parametrize(
    "run",
    [
        pytest.param(run, id=" ".join(run), marks=NEEDS.get(run[0], ()))
        for run in every_run()
        if run[0] not in ("last_release", "reading")
    ],
)
def test_a_benchmark_runs_to_its_end(run):
    if (arguments := arguments_of(run)) is None:
        pytest.skip("ORCHESTRATOR_TEST_DATA is not set")
    assert re.search(r"\d", run_tiny(*arguments))


@pytest.mark.slow
def test_the_runner_turns_the_switch():
    command = [sys.executable, "-m", "tests.benchmarks", "reading", "--tiny"]
    printed = subprocess.check_output(command, cwd=ROOT, text=True)
    assert "== reading ==\n2,000 bars" in printed and "bars.feather" in printed
