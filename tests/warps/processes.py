"""Processes in which the device "cuda" is the emulator."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.cuda_tools import ROOT
from tests.warps.building import HERE, build


def environment(capability=(9, 0)):
    """Variables to add to those of a Python process. Its children inherit the emulator."""
    driver = build((HERE / "driver.c").read_text(), "libcuda.so.1")
    nvml = build((HERE / "nvml.c").read_text(), "libnvidia-ml.so.1")
    return {
        "LD_LIBRARY_PATH": _prepended("LD_LIBRARY_PATH", driver.parent, nvml.parent),
        "CUDA_VISIBLE_DEVICES": "0,1",
        "PYTHONPATH": _prepended("PYTHONPATH", HERE / "site", ROOT),
        "NUMBA_CUDA_DRIVER": str(driver),
        "NUMBA_ENABLE_CUDASIM": "0",
        "WARPS_CAPABILITY": "{}{}".format(*capability),
    }


def _prepended(variable, *folders):
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))


def run_emulated(function, *arguments, capability=(9, 0)):
    """Call a module-level function in a new process with the emulator, and give its result."""
    with tempfile.TemporaryDirectory() as folder:
        parcel = Path(folder, "call.pickle")
        parcel.write_bytes(pickle.dumps((function, arguments)))
        result = subprocess.run(
            [sys.executable, "-c", f"from {__name__} import answer; answer({str(parcel)!r})"],
            cwd=ROOT,
            env=os.environ | environment(capability),
            stderr=subprocess.PIPE,
            text=True,
        )
        assert result.returncode == 0, f"exit status {result.returncode}\n{result.stderr}"
        return pickle.loads(parcel.read_bytes())


def answer(parcel):
    function, arguments = pickle.loads(Path(parcel).read_bytes())
    Path(parcel).write_bytes(pickle.dumps(function(*arguments)))
