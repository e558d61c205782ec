"""Everything that needs a GPU: its tests, a million bots against the CPU, and timings.

Run `make gpu-check`, or `python -m tests.benchmarks.gpu`.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from orchestrator.cluster.gpus import survey_gpus
from orchestrator.engine.backtester import Backtester
from orchestrator.kernels.compiling import Kernel
from orchestrator.kernels.device import open_device
from orchestrator.kernels.trading.census import Bins
from orchestrator.kernels.trading.scoring import METRICS
from orchestrator.kernels.trading.screen import Screen
from tests.benchmarks import plain_loop
from tests.benchmarks.command import measure
from tests.benchmarks.standard import STANDARD_BOTS, describe, standard_workload, timed
from tests.cuda_tools import ROOT
from tests.engine.agreement import assert_same_bits

BOTS = 1_000_000
BOTS_A_GPU = 200_000_000


@Kernel
def loop_over_bars(index, bots, market, rules, results):
    plain_loop.run_one(bots[index], market, rules, results[index])


def compare_and_time(workload, device, count, block_sizes):
    """On bots from the middle of a search of ten million, where groups share books."""
    needs = (workload.space.conditions, workload.space.needs)
    backtester = Backtester(workload.window, workload.settings, *needs, device)
    on_host = workload.records(count, first=STANDARD_BOTS // 2)
    expected, bots = workload.backtester.run(on_host), device.upload(on_host)
    for books in ("never", "always"):
        assert_same_bits(device.download(backtester.run(bots, books=books)), expected)
    print(f"{count:,} bots equal the CPU's bit for bit, with books and without.")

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

    baseline = seconds_of(plain, needs_zeros=True)
    timings = {"plain CUDA loop over bars": baseline}
    screen = Screen(Bins(-20.0, 0.25, 160), keeps_profitable=True)
    variants = {"direct": (None, "never"), "books": (None, "always"), "screen": (screen, "always")}
    for device.threads_a_block, name in product(block_sizes, variants):
        launch = partial(backtester.run, bots, *variants[name])
        timings[f"{device.threads_a_block} a block, {name}"] = seconds_of(launch)
    for name, seconds in timings.items():
        rate = f"{count * len(workload.bars) / seconds:.2e} bot-bars/s"
        print(f"{name:<32} {seconds:8.4f} s  {rate}  {baseline / seconds:6.1f} times the loop")


def one_against_all(bars, gpus):
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(bars.to_arrow(), Path(folder, "bars.parquet"))
        line = "submit --data bars.parquet --holdout 0% --device cuda --keep none --json"

        def rate(workers):
            few, many = (
                measure(folder, f"{line} --workers {workers} --bots {bots}")
                for bots in (BOTS, BOTS_A_GPU * workers)
            )
            return (json.loads(many.out)["evaluated"] - BOTS) / (many.seconds - few.seconds)

        one = rate(1)
        print(f"The whole command on one GPU, start-up aside: {one:,.0f} bots/s")
        if gpus > 1:
            print(f"On {gpus} GPUs: {rate(gpus) / one:.2f} times that")


def main():
    survey = survey_gpus()
    if survey.problem or survey.simulated:
        sys.exit(f"This needs a GPU, but {survey.problem or 'the CUDA simulator is on'}.")
    tests = subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "gpu"], cwd=ROOT)
    workload = standard_workload()
    print(f"{survey.gpus[0].name}; default bots on {describe(workload.bars)}")
    compare_and_time(workload, open_device("cuda"), BOTS, (64, 128, 256))
    one_against_all(workload.bars, len(survey.gpus))
    sys.exit(tests.returncode)


if __name__ == "__main__":
    main()
