"""A program that tests run beside a copy of the kernels, to which they have added `ramp`."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from numba.cuda.dispatcher import CUDADispatcher
from orchestrator.kernels.ramp import ramp

from orchestrator.kernels.device import open_device

compile_for_cuda, compiled = CUDADispatcher.compile, []


def note_and_compile(dispatcher, signature):
    compiled.append("cuda")
    return compile_for_cuda(dispatcher, signature)


def last_of_the_ramp(device):
    out = device.empty(3, np.int64)
    device.launch(ramp, 3, out)
    return int(device.download(out)[-1])


CUDADispatcher.compile = note_and_compile
gpu, cpu = open_device("cuda"), open_device("cpu")
if rivals := sys.argv[1:]:  # Both reach the cache at the same moment.
    Path(rivals[0]).touch()
    deadline = time.monotonic() + 120
    while not Path(rivals[1]).exists() and time.monotonic() < deadline:
        time.sleep(0.002)
answers = [last_of_the_ramp(gpu), last_of_the_ramp(cpu)]
compiled += ["cpu"] * len(ramp.cpu.stats.cache_misses)
print(json.dumps({"answers": answers, "compiled": compiled}))
