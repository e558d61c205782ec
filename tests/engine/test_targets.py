"""The same bits from every target: other CPUs, the CUDA simulator, and a GPU if there is one."""

import hashlib
import json
import os
import platform
import re
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features

from orchestrator.bots.space import SearchSpace
from orchestrator.cluster.gpus import survey_gpus
from orchestrator.engine.backtester import Backtester
from orchestrator.jobs.breeder import SpaceSource
from orchestrator.kernels.breeding import evolution, genomes
from orchestrator.kernels.compiling import Kernel
from orchestrator.kernels.device import CPU, Device, open_device
from orchestrator.kernels.trading import lanes, sweep
from orchestrator.kernels.trading.sizing import SIZING_RULES
from orchestrator.settings.job import EvolutionSettings
from orchestrator.settings.space import SpaceSettings
from tests import cuda_tools
from tests.engine.scenarios import draw_scenario

DISTANCES = ["none", "1%", "2%", {"min": "0.5atr", "max": "8atr"}]
EVERY_FIELD = {
    "indicators": ["rsi_14", "sma_20"],
    "crossings": True,
    "min_votes": [1, 1, 2, 3, 5],
    "sides": ["both", "both", "long", "short"],
    "take_profit": DISTANCES,
    "stop_loss": DISTANCES,
    "trailing": [False, True],
    "max_bars": ["none", {"min": 1, "max": 40}],
    "exit_on_opposite": [False, True],
    "leverage": [1, 3, 25],
    "size": ["1%", "5%", "40%"],
    "sizing": list(SIZING_RULES),
    "sizing_rules": [1, 2],
    "max_positions": [1, 1, 3, 100],
}
ACCOUNT = {"fee": "0.05%", "maker_fee": "0.01%", "funding": "0.01%", "ruin": "40%", "cycles": 3}
CPUS = {"generic": "", "haswell": "+avx,+avx2,+bmi,+bmi2,+fma,+lzcnt,+popcnt"}
KERNELS = {
    name: value
    for module in (sweep, genomes, evolution)
    for name, value in vars(module).items()
    if isinstance(value, Kernel)
}


class Recorder(Device):
    """Takes the launches that a GPU would get, and runs them on the CPU."""

    name = "cuda"

    def __init__(self):
        self.launches = {}

    def launch(self, kernel, count, *arguments):
        self.launches[kernel] = arguments
        super().launch(kernel, count, *arguments)


def search(device, count, length):
    """Each metric's bytes, for drawn bots and their children, with every field on."""
    found = {}
    for kind in ("levels", "plain"):
        scenario = draw_scenario(7, kind, length, bots=0, earlier=120)
        scenario.account |= ACCOUNT | {"maintenance": "0.4%"}
        space, _ = SearchSpace.resolve(SpaceSettings.checked(EVERY_FIELD), scenario.window.series)
        needs = (space.conditions, space.needs)
        backtester = Backtester(scenario.window, scenario.settings, *needs, device)
        breeder = SpaceSource(space, 11, EvolutionSettings()).prepare(device)
        parents = device.download(breeder.genomes(device.xp.arange(9, dtype=np.int64), None))
        for generation, table in enumerate((None, parents)):
            results = device.download(backtester.run(breeder.make(backtester, 0, count, table)))
            assert results["total_trades"].sum() > 5 * count and results["liquidations"].any()
            for name in results.dtype.names:
                # Which NaN an operation gives is the one thing that differs between processors.
                values = results[name].copy()
                values[values != values] = -1 if values.dtype == float else 0
                found[f"{kind} {generation} {name}"] = hashlib.sha256(values).hexdigest()
    return found


def compare_with_the_cpu(device, count, length):
    assert search(device, count, length) == search(CPU, count, length)


def compare_the_simulator():
    compare_with_the_cpu(open_device("cuda"), 32, 330)


def test_the_kernels_of_a_gpu_give_the_same_bits_on_the_cpu():
    compare_with_the_cpu(Recorder(), 600, 9000)


@pytest.mark.slow
@cuda_tools.needs_cuda_tools
def test_the_simulator_equals_the_cpu():
    cuda_tools.run_simulated(compare_the_simulator)


@pytest.mark.gpu
def test_a_gpu_equals_the_cpu():
    if problem := survey_gpus().problem:
        pytest.skip(problem)
    compare_with_the_cpu(open_device("cuda"), 20_000, 9000)


@cache
def launches():
    recorder = Recorder()
    search(recorder, 32, 330)
    return recorder.launches


@pytest.mark.slow
@cuda_tools.needs_cuda_tools
@pytest.mark.parametrize("capability", [(8, 0), (9, 0)], ids=["sm_80", "sm_90"])
@pytest.mark.parametrize("name", KERNELS)
def test_cuda_code_has_no_spills_or_fusable_products(name, capability):
    ptx = cuda_tools.compile_ptx(KERNELS[name], launches()[KERNELS[name]], capability)
    report = cuda_tools.assemble(ptx, capability)
    assert cuda_tools.fusable_instructions(ptx) == []
    assert report.spills == 0
    if "one_position" in name:
        assert report.local == 0


def describe_this_build():
    results = search(CPU, 300, 9000)
    # `inspect_asm` refuses cached code, but the cache holds the optimised module too.
    library = next(iter(lanes.sweep_lanes.overloads.values())).library
    assembly = library.codegen._tm.emit_assembly(library._get_module_for_linking())
    print(json.dumps({"results": results, "assembly": assembly}))


@cache
def build_for(cpu):
    if platform.machine().lower() not in ("x86_64", "amd64"):
        pytest.skip("needs an x86-64 processor")
    if cpu == "haswell" and not get_host_cpu_features()["avx2"]:
        pytest.skip("needs AVX2")
    process = subprocess.run(
        [sys.executable, "-c", f"from {__name__} import describe_this_build as run; run()"],
        cwd=cuda_tools.ROOT,
        env=os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": CPUS[cpu]},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


@pytest.mark.slow
@pytest.mark.parametrize("cpu", CPUS)
def test_other_cpus_give_the_same_bits(cpu):
    build = build_for(cpu)
    assert build["results"] == search(CPU, 300, 9000)
    assert "zmm" not in build["assembly"]
    assert ("ymm" in build["assembly"]) == (cpu == "haswell")


@pytest.mark.slow
def test_the_vote_and_the_scan_are_vectorised():
    assembly = build_for("haswell")["assembly"]

    def count(instruction):
        return len(re.findall(rf"\b{instruction}\s.*%ymm", assembly))

    # A side's vote is seven full adders, each with two ANDs; a scan compares 2 x 16 bounds.
    assert count("v(?:pand|andp[sd])") >= 2 * 7
    assert count(r"vcmp\w+ps") >= 4
    assert not re.search(r"\bvfn?m(?:add|sub)", assembly)
