"""Our own way of starting workers against `LocalCluster`'s nannies, on a whole small `submit`.

Run `python -m tests.benchmarks.launching`; `--huge` adds a million bars. The ways take turns. The
nannies get the same lean settings, and no script of the user's to import again. Their fork is timed
though it is never safe: a nanny forks from a thread, while the scheduler's event loop runs.
"""

import multiprocessing
import os
import statistics
import sys
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path

from tests.benchmarks.size import TINY, sized

MACHINE = "--device cpu --workers 2 --dashboard off --json"
WAYS = {
    "command": "Ours, forked, as the command does",
    "script": "Ours, started afresh, as a script does",
    "spawn": "Nanny, spawn",
    "forkserver": "Nanny, forkserver",
    "fork": "Nanny, fork",
}
WORKERS_NEED = ["orchestrator.cluster.scheduling.worker_plugin", "orchestrator.searches.job"]


def start_nannies(method, stack, layout, dashboard, tell):
    """In place of `start_local`."""
    import dask
    from distributed import LocalCluster
    from distributed.utils import get_mp_context

    from orchestrator.cluster.launch.dask_settings import LEAN, quiet_logs, scheduler_settings

    stack.enter_context(quiet_logs())
    stack.enter_context(
        dask.config.set({**LEAN, "distributed.worker.multiprocessing-method": method})
    )
    if method == "forkserver":
        get_mp_context()  # It sets a list of its own, once.
        multiprocessing.set_forkserver_preload(WORKERS_NEED)
    elif method == "fork":
        list(map(import_module, WORKERS_NEED))
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "memory_limit": 0}
    cluster = LocalCluster(n_workers=layout.workers, **settings, **scheduler_settings(dashboard))
    return str(stack.enter_context(cluster).scheduler_address)


def submit(way, line):
    from orchestrator.cli import main as command
    from orchestrator.cluster.launch import child_processes, provision, worker_layout

    worker_layout.THREADS_BELOW_SECONDS = 0
    if way == "script":
        child_processes.can_fork = lambda: False
    elif way != "command":
        provision.start_local = partial(start_nannies, way)
    sys.argv[1:] = line.split()
    command.main()


def compare(bars, bots, turns):
    from orchestrator.data.writer import write_bars
    from tests.benchmarks.memory import measure
    from tests.benchmarks.standard import timed

    def run(way):
        code = f"from tests.benchmarks.launching import submit; submit({way!r}, {line!r})"
        return measure(folder, line, program=["-c", code])

    line, found = f"submit --bots {bots} --data bars.parquet {MACHINE}", {way: [] for way in WAYS}
    print(f"{bots:,} bots on {len(bars):,} bars, {turns} turns each:", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        write_bars(bars, Path(folder, "bars.parquet"))
        expected = run("command").document["top"]  # It may have to compile.
        for way in [*WAYS] * turns:
            seconds, peak = timed(run, way)
            assert peak.document["top"] == expected
            found[way].append((seconds, peak.whole / 2**20))
    for way, pairs in found.items():
        seconds, sizes = zip(*pairs, strict=True)
        times = f"best {min(seconds):.1f} s, median {statistics.median(seconds):.1f} s"
        print(f"  {WAYS[way]:<40}{times}, {max(sizes):,.0f} MiB", flush=True)


def main():
    from tests.benchmarks.memory import long_market
    from tests.benchmarks.standard import standard_bars

    if sys.platform != "linux":
        print("Workers are forked only on Linux, so nothing is measured.")
        return
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])  # Each command imports this file.
    is_huge = "--huge" in sys.argv
    if not (TINY and is_huge):  # One comparison shows that all the ways work.
        compare(standard_bars(), sized(100_000, 3000), turns=sized(3, 1))
    if is_huge:
        compare(long_market(sized(10**6, 3000)), 3000, turns=sized(2, 1))


if __name__ == "__main__":
    main()
