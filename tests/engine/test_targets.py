"""The same bits from every target: other CPUs, compiled and simulated CUDA, and a real GPU."""

import hashlib
import json
import math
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
from orchestrator.bots.space_settings import SpaceSettings
from orchestrator.cluster.gpus import survey_gpus
from orchestrator.cluster.top_k import to_bytes
from orchestrator.data.demo import synthetic_market
from orchestrator.engine import schedules
from orchestrator.engine.backtester import Backtester
from orchestrator.engine.metrics import METRIC_NAMES
from orchestrator.jobs.backtests.population import count_population
from orchestrator.kernels.breeding import evolution, genomes
from orchestrator.kernels.device import CPU, Device, open_device
from orchestrator.kernels.trading import bot_counts, chains, columns, lanes, sweep, trade_cache
from orchestrator.kernels.trading.sizing import PLAIN_SIZING, SIZING_RULES
from orchestrator.kernels.trading.structures import PLAN_WORDS
from orchestrator.searches.breeder import SpaceSource
from orchestrator.searches.settings import EvolutionSettings
from tests import cuda_tools, warps
from tests.benchmarks.standard import search_job
from tests.benchmarks.warps import cost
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
    "exit_on_opposite": [False, False, True],
    "leverage": [1, 3, 25],
    "size": ["1%", "5%", "40%"],
    "sizing": list(SIZING_RULES),
    "sizing_rules": [1, 2],
    "max_positions": [1, 1, 3, 100],
}
EXTENDED_FIELDS = EVERY_FIELD | {
    "filters": ["none", "volatility", {"long": "close > sma_20", "short": "close < sma_20"}],
    "exit_rules": ["none", "average", "channel"],
    "entry": ["none", "breakout", "pullback"],
    "stop_loss": [*DISTANCES, "swing", "2atr_20"],
    "take_profit": [*DISTANCES, "swing"],
    "break_even": ["none", "1atr"],
    "cooldown": [0, 0, 5],
    "max_entries_a_day": ["none", "none", 2],
    "timezone": "Asia/Tokyo",
}
ACCOUNT = {"fee": "0.05%", "maker_fee": "0.01%", "funding": "0.01%", "ruin": "40%"}
IN_PROPORTION = {"margin": "cross", "maintenance": "8%", "spread": "0.03points", "commission": 0.01}
IN_PROPORTION |= {"swap_long": "9%", "swap_short": "-4%", "interest": "20%"}
IN_LOTS = IN_PROPORTION | {"lot_size": 0.25, "min_commission": 0.5, "balance": 10_000}
CPUS = {"generic": "", "haswell": "+avx,+avx2,+bmi,+bmi2,+fma,+lzcnt,+popcnt"}
BINS = bot_counts.Bins(-40.0, 0.5, 160)


class GpuOnCpu(Device):
    """Takes the launches that a GPU would get, and runs them on the CPU."""

    name = "cuda"


def digest(results):
    for name in (*METRIC_NAMES, "outcome"):
        # Which NaN an operation gives is the one thing that differs between processors.
        values = results[name].copy()
        values[values != values] = -1 if values.dtype == float else 0
        yield name, hashlib.sha256(values).hexdigest()


def search(device, count, length, caches=12, fields=EVERY_FIELD, costs=None):
    """Each metric's bytes, for drawn bots and their children, with every field on.

    The last of the drawn ones come from a few groups, which use trade caches.
    """
    found = {}
    for kind, cycles in (("levels", 3), ("plain", "none")):
        scenario = draw_scenario(7, kind, length, bots=0, earlier=120)
        scenario.account |= ACCOUNT | {"maintenance": "0.4%", "cycles": cycles} | (costs or {})
        space, _ = SearchSpace.resolve(SpaceSettings.checked(fields), scenario.window.series)
        needs = (space.conditions, space.needs)
        backtester = Backtester(scenario.window, scenario.settings, *needs, device)
        breeder = SpaceSource(space, 11, EvolutionSettings()).prepare(device)
        parents = device.download(breeder.genomes(device.xp.arange(9, dtype=np.int64), None))
        for generation, table in enumerate((None, parents)):
            results = device.download(backtester.run(breeder.make(backtester, 0, count, table)))
            assert results["total_trades"].sum() > 5 * count and results["liquidations"].any()
            found |= {f"{kind} {generation} {name}": value for name, value in digest(results)}

        bots = device.download(breeder.make(backtester, 0, count, None))
        CPU.words(bots)[:, :PLAN_WORDS] = CPU.words(bots)[np.arange(count) % caches, :PLAN_WORDS]
        bots["sizing"][::3], bots["max_positions"][::3] = PLAIN_SIZING, 1
        bots["exit_on_opposite"][::3] = False
        for limit in (math.inf, 0.3):
            scoring = backtester.sweep.scoring._replace(max_drawdown=limit)
            backtester.sweep, name = backtester.sweep._replace(scoring=scoring), f"{kind} {limit}"
            results = backtester.run(device.upload(bots), "profitable", caches="always")
            found[f"{name} counts"] = count_population(device, results, BINS, with_median=False)
            results = device.download(results)
            # Devices differ in which of the other records they leave brief.
            brief, gained = results["brief"] != 0, results["total_pnl"] > 0
            assert (brief.any() or costs is IN_LOTS) and gained.any() and not brief[gained].any()
            found[f"{name} fitness"] = results["fitness_score"].astype(str).tolist()
            found |= {f"{name} booked {metric}": value for metric, value in digest(results[gained])}
    return found


def compare_with_the_cpu(device, *sizes, **options):
    found, expected = search(device, *sizes, **options), search(CPU, *sizes, **options)
    assert found == expected, [name for name in expected if found[name] != expected[name]]


def compare_brokers_costs(device, *sizes, **options):
    for costs in (IN_PROPORTION, IN_LOTS):
        compare_with_the_cpu(device, *sizes, costs=costs, **options)


def shrink_the_schedule(monkeypatch):
    """So that a small batch takes several tiles, rounds and shelves."""
    monkeypatch.setattr(schedules, "_GPU_TILE_WORDS", 56)
    monkeypatch.setattr(schedules, "_SORTED_FROM", 40)
    monkeypatch.setattr(schedules, "_MOST_TURNS", 200)
    monkeypatch.setattr("orchestrator.engine.backtester._MOST_CACHE_BYTES", 2**23)


def test_the_kernels_of_a_gpu_give_the_same_bits_on_the_cpu(monkeypatch):
    compare_with_the_cpu(GpuOnCpu(), 600, 9000)
    compare_brokers_costs(GpuOnCpu(), 600, 9000)
    shrink_the_schedule(monkeypatch)
    compare_with_the_cpu(GpuOnCpu(), 600, 9000)


def compare_the_emulator():
    gpu = open_device("cuda")
    compare_with_the_cpu(gpu, 600, 9000)
    compare_brokers_costs(gpu, 600, 9000)
    with pytest.MonkeyPatch.context() as monkeypatch:
        shrink_the_schedule(monkeypatch)
        compare_with_the_cpu(gpu, 600, 9000)
    check_whole_batches()
    for kernel in warps.kernels_in(trade_cache, bot_counts, columns, sweep, genomes, evolution):
        warps.assert_ran_cleanly(kernel, ((8, 0), (9, 0)), most_local_bytes=0)


def check_whole_batches():
    """A worker's self-check and batches, and that a warp's threads stay together in them."""
    for settings, least_active in (({}, 0.45), ({"generator": 1}, 0.35)):
        job = search_job(synthetic_market(0, 4000), **settings)
        on_gpu, on_cpu = map(job.workload.prepare, ("cuda", "cpu"))
        on_gpu.check()
        with warps.counting() as launches:
            found = on_gpu.evaluate(2**19, 2**14, None).fetched()
        expected = on_cpu.evaluate(2**19, 2**14, None).fetched()
        assert to_bytes(found.partial) == to_bytes(expected.partial)
        assert found.rows.equals(expected.rows) and len(found.rows)
        assert cost(launches, 1)[1] > least_active
    sampled = (each.evaluate(0, 64, None).partial for each in (on_gpu, on_cpu))
    assert len({*map(to_bytes, sampled)}) == 1


@pytest.mark.slow
@warps.needs_emulator
def test_compiled_cuda_code_equals_the_cpu():
    warps.run_emulated(compare_the_emulator, capability=(8, 0))


def compare_the_extended_fields():
    gpu = open_device("cuda")
    compare_with_the_cpu(gpu, 600, 9000, fields=EXTENDED_FIELDS)
    with pytest.MonkeyPatch.context() as monkeypatch:
        shrink_the_schedule(monkeypatch)
        compare_with_the_cpu(gpu, 600, 9000, fields=EXTENDED_FIELDS)


@pytest.mark.slow
@warps.needs_emulator
def test_compiled_cuda_code_equals_the_cpu_with_the_extended_fields():
    """They are compiled apart, into the direct sweep, the trade caches and the folds."""
    warps.run_emulated(compare_the_extended_fields, capability=(8, 0))


def compare_the_simulator():
    compare_with_the_cpu(open_device("cuda"), 32, 200, caches=2)
    compare_brokers_costs(open_device("cuda"), 32, 200, caches=2)


@pytest.mark.slow
@cuda_tools.needs_cuda_tools
def test_the_simulator_equals_the_cpu():
    cuda_tools.run_simulated(compare_the_simulator)


@pytest.mark.gpu
def test_a_gpu_equals_the_cpu(monkeypatch):
    if problem := survey_gpus().problem:
        pytest.skip(problem)
    compare_with_the_cpu(open_device("cuda"), 20_000, 9000)
    compare_with_the_cpu(open_device("cuda"), 20_000, 9000, fields=EXTENDED_FIELDS)
    compare_brokers_costs(open_device("cuda"), 20_000, 9000)
    shrink_the_schedule(monkeypatch)
    compare_with_the_cpu(open_device("cuda"), 20_000, 9000)


def describe_this_build():
    results = search(CPU, 300, 9000)
    # `inspect_asm` refuses cached code, but the cache holds the optimised module too.
    assembly = ""
    for kernel in (lanes.sweep_lanes, chains.fold_chains):
        library = next(iter(kernel.overloads.values())).library
        assembly += library.codegen._tm.emit_assembly(library._get_module_for_linking())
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
def test_the_vote_the_scan_and_the_returns_are_vectorised():
    assembly = build_for("haswell")["assembly"]

    def count(instruction):
        return len(re.findall(rf"\b{instruction}\s.*%ymm", assembly))

    # A side's vote is seven full adders, each with two ANDs; a scan compares 2 x 16 bounds.
    assert count("v(?:pand|andp[sd])") >= 2 * 7
    assert count(r"vcmp\w+ps") >= 4
    assert count("vdivpd") >= 2
    assert not re.search(r"\bvfn?m(?:add|sub)", assembly)
