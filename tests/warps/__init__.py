"""An emulated GPU: the PTX that numba-cuda launches runs on the CPU, in warps of 32.

    site/sitecustomize.py, hook.py, driver.c    catch a launch on its way to the card
    ptx.py, flow.py                             read its PTX into basic blocks
    translation.py, instructions.py             write those as C, which building.py compiles
    program.py, warp.h                          run the warps, count, and check each access
    site/cupy, memory.py                        stand in for CuPy
    nvml.c                                      shows two cards to pynvml and dask-cuda

Lanes that part at a branch meet again at its nearest post-dominator. A warp that runs a block
counts each of its instructions once, however few lanes are active.

This is no GPU. It runs PTX and not the machine code that ptxas makes of it, so it never fuses a
product, and knows nothing of time or caches. Lanes take turns, so it shows no races. Which NaN an
operation gives is the host's choice, and CuPy's arithmetic is NumPy's.
"""

import shutil
from importlib.util import find_spec

import pytest

from tests.warps.checks import assert_ran_cleanly, kernels_in
from tests.warps.errors import KernelFaultError, UnsupportedPtxError
from tests.warps.processes import environment, run_emulated
from tests.warps.records import counting, launched_kernels, launched_ptx, read_journal

__all__ = [
    "KernelFaultError",
    "UnsupportedPtxError",
    "assert_ran_cleanly",
    "counting",
    "environment",
    "kernels_in",
    "launched_kernels",
    "launched_ptx",
    "needs_emulator",
    "read_journal",
    "run_emulated",
]

needs_emulator = pytest.mark.skipif(
    not (find_spec("numba_cuda") and shutil.which("gcc")), reason="needs numba-cuda and gcc"
)
