"""Checking CUDA code on a machine without a GPU."""

import os
import re
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

ROOT = Path(__file__).parent.parent
SIMULATOR = {"NUMBA_ENABLE_CUDASIM": "1"}

needs_cuda_tools = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs numba-cuda")


def compile_ptx(kernel, arguments, capability=(9, 0)):
    """The PTX of a kernel for these host arguments."""
    launcher = kernel.cuda.thread
    from numba import cuda
    from numba.cuda.typing.typeof import typeof

    card = SimpleNamespace(compute_capability=capability)
    with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=card):
        signature = (typeof(1), typeof(1), typeof(tuple(arguments)))
        return cuda.compile_ptx(launcher, signature, cc=capability)[0]


def assemble(ptx, capability=(9, 0)):
    """What ptxas reports: registers, and bytes of spills and of local memory."""
    folders = find_spec("nvidia").submodule_search_locations
    ptxas = next(path for folder in folders for path in Path(folder).glob("*/bin/ptxas"))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        architecture = "sm_{}{}".format(*capability)
        # From sm_90 on, a launch compiles for the card's own variant, which is marked "a".
        architecture += "a" * (f".target {architecture}a" in ptx)
        command = [ptxas, "-v", f"-arch={architecture}", "kernel.ptx"]
        report = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)

    def largest(pattern):
        return max(map(int, re.findall(pattern, report.stderr)))

    return SimpleNamespace(
        registers=largest(r"Used (\d+) registers"),
        spills=largest(r"(\d+) bytes spill"),
        local=largest(r"(\d+) bytes stack frame"),
    )


def fusable_instructions(ptx):
    """Float operations whose rounding could differ from the CPU's."""
    return re.findall(r"\b(?:fma\.\w+|mad\.\w+|mul)\.f64\b", ptx)


def run_simulated(function):
    """Call a module-level function in a new process, where "cuda" is the simulator."""
    code = f"from {function.__module__} import {function.__name__} as run; run()"
    result = subprocess.run(
        [sys.executable, "-c", code],
        cwd=ROOT,
        env=os.environ | SIMULATOR,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
