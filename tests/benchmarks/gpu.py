"""Everything that needs a GPU: its tests, a million bots against the CPU, and timings.

`make gpu-check` runs each step. For one alone, run `python -m tests.benchmarks.gpu STEP [BOTS]`.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from orchestrator.cluster.dask_internals import cpu_count
from orchestrator.cluster.gpus import survey_gpus
from orchestrator.engine.backtester import Backtester
from orchestrator.kernels.compiler import Kernel
from orchestrator.kernels.device import open_device
from orchestrator.kernels.trading.scoring import METRICS
from tests.benchmarks import gpu_jobs, plain_loop
from tests.benchmarks.gpu_check import FINDING
from tests.benchmarks.standard import (
    STANDARD_BOTS,
    describe,
    standard_bars,
    standard_workload,
    timed,
)
from tests.cuda_tools import ROOT
from tests.engine.agreement import assert_same_bits

BOTS = 1_000_000
# A search grows until it runs clearly longer than start-up, but writes no more than about 8 GB.
GROWTH, CLEAR_SECONDS = 5, 3.0
MOST_GROWTHS = {"none": 6, "profitable": 4, "all": 3}


def note(name, value):
    print(FINDING + json.dumps({name: value}), flush=True)


@Kernel
def loop_over_bars(index, bots, market, rules, results):
    plain_loop.run_one(bots[index], market, rules, results[index])


def compare_and_time(workload, device, count, block_sizes):
    """On bots from the middle of a search of ten million, where groups share trade caches."""
    needs = (workload.space.conditions, workload.space.needs)
    backtester = Backtester(workload.window, workload.settings, *needs, device)
    on_host = workload.records(count, first=STANDARD_BOTS // 2)
    expected, bots = workload.backtester.run(on_host), device.upload(on_host)
    for caches in ("never", "always"):
        assert_same_bits(device.download(backtester.run(bots, caches=caches)), expected)
    note("bots equal to the CPU's bit for bit, with trade caches and without", count)

    plain_arguments = device.upload(plain_loop.prepare(workload))
    zeros = np.zeros(count, METRICS)

    def plain(results):
        device.launch(loop_over_bars, count, bots, *plain_arguments, results)
        return results

    def seconds_of(launch, needs_zeros=False):
        times = []
        for _ in range(3):
            given = [device.upload(zeros)] if needs_zeros else []
            # Reading a result waits for the kernel.
            seconds, trades = timed(lambda: int(launch(*given)["total_trades"].sum()))  # noqa: B023
            assert abs(trades / expected["total_trades"].sum() - 1) < 1e-3
            times.append(seconds)
        return min(times)

    def note_time(name, seconds):
        rates = {"bots_a_second": round(count / seconds), "times_the_loop": baseline / seconds}
        note(name, {"seconds": seconds, **rates})

    baseline = seconds_of(plain, needs_zeros=True)
    note_time("plain CUDA loop over bars", baseline)
    variants = {
        "direct": ("all", "never"),
        "caches": ("all", "always"),
        "trade caches, for ranking only": ("none", "always"),
    }
    for device.threads_a_block, name in product(block_sizes, variants):
        launch = partial(backtester.run, bots, *variants[name])
        note_time(f"{device.threads_a_block} a block, {name}", seconds_of(launch))


def search_seconds(bots, keep, workers):
    return timed_search(bots, keep, workers, "cuda")[0]


def timed_search(bots, keep, workers, device):
    """The seconds of the whole command, from its start to its exit, and its leaders."""
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(standard_bars().to_arrow(), Path(folder, "bars.parquet"))
        line = f"submit --data {folder}/bars.parquet --out {folder}/run --holdout 0% --json"
        line += f" --device {device} --workers {workers} --bots {bots} --keep {keep}"
        line += " --dashboard off"
        seconds, result = timed(answer_of, line)
    assert (result["device"], result["evaluated"]) == (device, bots)
    return round(seconds, 2), result["top"]


def answer_of(line):
    command = [sys.executable, "-m", "orchestrator", *line.split()]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def describe_machine(bots):
    note("survey", asdict(survey_gpus()))
    note("cores", os.cpu_count())
    note("bars", describe(standard_bars()))
    names = ("numpy", "numba", "numba-cuda", "cuda-bindings", "pyarrow", "scipy", "dask-cuda")
    note("versions", {"python": sys.version} | {name: version(name) for name in names})
    note("free_bytes", open_device("cuda").free_bytes())
    from orchestrator.kernels.cuda_cache import toolchain

    note("toolchain", toolchain())
    assert toolchain()["nvvm"], "libNVVM was not found: set CUDA_HOME to the toolkit's folder"


def time_headline(bots):
    """The README's search, on one GPU and on all cores. Each one's first run has to compile."""
    bots, leaders = STANDARD_BOTS * bots // BOTS, []
    for (device, workers), turn in product((("cuda", 1), ("cpu", cpu_count())), ("first", "next")):
        seconds, top = timed_search(bots, "auto", workers, device)
        note(f"seconds for {bots} bots on {workers} {device}, {turn} run", seconds)
        leaders.append(top)
    assert all(top == leaders[0] for top in leaders)


def time_kinds_of_search(bots):
    # Other processes compile side by side, into the cache on disk.
    with ProcessPoolExecutor(min(4, cpu_count()), get_context("spawn")) as pool:
        list(pool.map(gpu_jobs.compile_kernels, gpu_jobs.SEARCHES.values()))
    for name, search in gpu_jobs.SEARCHES.items():
        note(name, gpu_jobs.profile(search))


def time_kernels(bots):
    compare_and_time(standard_workload(), open_device("cuda"), bots, (64, 128, 256))


def time_searches(keep, bots, workers=1):
    search_seconds(bots, keep, workers)  # It may have to compile.
    start_up = search_seconds(bots, keep, workers)
    note(f"seconds for {bots} bots", start_up)
    for growths in range(1, MOST_GROWTHS[keep] + 1):
        more = bots * GROWTH**growths
        note(f"seconds for {more} bots", seconds := search_seconds(more, keep, workers))
        if seconds - start_up >= CLEAR_SECONDS:
            note("bots a second, start-up aside", round((more - bots) / (seconds - start_up)))
            return
    note("bots a second, start-up aside, about at least", round((more - bots) / CLEAR_SECONDS))


def time_all_gpus(bots):
    note("workers", workers := len(survey_gpus().gpus))
    if workers > 1:
        time_searches("none", bots * workers, workers)


def check_devices(bots):
    note("gpus", answer_of("devices --json")["gpus"])


def files_with_gpu_tests():
    """Collecting the others would import oracles that a CUDA image lacks."""
    files = sorted((ROOT / "tests").rglob("test_*.py"))
    return [path for path in files if "\n@pytest.mark.gpu" in path.read_text()]


def run_tests(bots):
    # The image's own plugins for pytest are none of ours, and may not load beside our wheels.
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    options = "-m gpu -v -rs --tb=short --continue-on-collection-errors -p no:cacheprovider"
    options += f" -p xdist.plugin -n {min(4, os.cpu_count() // 4)}"
    command = [sys.executable, "-m", "pytest", *options.split(), *files_with_gpu_tests()]
    sys.exit(subprocess.run(command, cwd=ROOT).returncode)


STEPS = {
    "machine": describe_machine,
    "headline": time_headline,
    "keep-none": partial(time_searches, "none"),
    "searches": time_kinds_of_search,
    "tests": run_tests,
    "kernels": time_kernels,
    "keep-profitable": partial(time_searches, "profitable"),
    "keep-all": partial(time_searches, "all"),
    "devices": check_devices,
    "all-gpus": time_all_gpus,
}


def main(step=None, bots=BOTS):
    if step not in STEPS:
        sys.exit(f"Name a step: {', '.join(STEPS)}.")
    survey = survey_gpus()
    if survey.problem or survey.simulated:
        sys.exit(f"This needs a GPU, but {survey.problem or 'the CUDA simulator is on'}.")
    STEPS[step](int(bots))


if __name__ == "__main__":
    main(*sys.argv[1:])
