"""What CUDA kernels cost a worker's host: compiling, loading from the cache, and launching.

Run `python -m tests.benchmarks.cuda_cache`. It counts CPU time under the emulator, less all that
the emulator itself takes. A real driver adds its own time to load and to launch.
"""

import os
import statistics
import tempfile
import time

from tests import warps
from tests.benchmarks.size import sized
from tests.benchmarks.standard import STANDARD_BOTS, search_job, standard_bars

BATCH, BATCHES = sized((2**14, 8), (2**10, 1))


def time_launches():
    """Host seconds: of all launches until the first batch ends, and of each launch after that."""
    from orchestrator.kernels.device import open_device
    from tests.warps import hook

    gpu, emulate, seconds = type(open_device("cuda")), hook._run, []
    launch = gpu.launch

    def timed(function, sign):
        def call(*arguments):
            start = time.process_time()
            function(*arguments)
            seconds[-1] += sign * (time.process_time() - start)

        return call

    def timed_launch(device, kernel, count, *arguments, steps=1):
        if count:
            seconds.append(0.0)
            timed(launch, 1)(device, kernel, count, *arguments)

    gpu.launch, hook._run = timed_launch, timed(emulate, -1)
    evaluator = search_job(standard_bars()).workload.prepare("cuda")
    evaluator.check()
    first = STANDARD_BOTS // 2 // BATCH * BATCH
    evaluator.evaluate(first, BATCH, None).fetched()
    starting = sum(seconds), len(warps.launched_kernels())
    seconds.clear()
    for batch in range(1, BATCHES + 1):
        evaluator.evaluate(first + batch * BATCH, BATCH, None).fetched()
    return *starting, seconds


def main():
    from tests.benchmarks import cuda_cache as importable

    print("A default search's self-check and first batch, in CPU time of the host.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        for name in ("An empty cache", "A warm cache"):
            starting, kernels, later = warps.run_emulated(importable.time_launches)
            print(f"{name}: {starting:.2f} s for {kernels} kernels", flush=True)
    each, batch = statistics.mean(later) * 1e6, sum(later) / BATCHES * 1e3
    print(f"After that: {each:.0f} microseconds a launch, {batch:.1f} ms a batch", end=" ")
    print(f"of {len(later) / BATCHES:.0f} launches")


if __name__ == "__main__":
    main()
