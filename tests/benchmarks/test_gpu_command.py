"""A GPU is rare, so the command that times one must not be first tried there."""

import numpy as np
import pytest

from orchestrator.data.demo import synthetic_market
from orchestrator.features.series import Series
from orchestrator.kernels.device import open_device
from orchestrator.kernels.trading.scoring import METRICS
from tests import cuda_tools, warps
from tests.benchmarks import gpu, gpu_jobs, plain_loop, size
from tests.benchmarks.standard import Workload

pytestmark = [pytest.mark.slow, cuda_tools.needs_cuda_tools]


def small_workload():
    return Workload(Series(synthetic_market(0, 200)), space={"indicators": ["rsi_7"], "rules": 1})


def compare_in_the_simulator():
    gpu.compare_and_time(small_workload(), open_device("cuda"), 8, (2,))


def test_the_comparison_and_timings_run_in_the_simulator():
    cuda_tools.run_simulated(compare_in_the_simulator)


def test_the_plain_loop_compiles_for_cuda():
    workload = small_workload()
    arguments = (workload.records(1), *plain_loop.prepare(workload), np.zeros(1, METRICS))
    assert cuda_tools.assemble(cuda_tools.compile_ptx(gpu.loop_over_bars, arguments)).spills == 0


def profile_tiny_searches():
    for name in ("two positions", "basket", "one account"):
        found = gpu_jobs.profile(gpu_jobs.SEARCHES[name])
        assert found["bots a second"] > 0 and found["launches"] >= len(found["ms by kernel"]) > 0


@warps.needs_emulator
def test_kinds_of_search_are_compared_and_profiled_on_the_emulator(monkeypatch):
    monkeypatch.setenv(size.SWITCH, "1")
    warps.run_emulated(profile_tiny_searches, capability=(8, 0))
