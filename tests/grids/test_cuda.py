import shutil

import numpy as np
import pytest

from orchestrator.cluster.top_k import to_bytes
from orchestrator.grids import job as job_module
from orchestrator.kernels.device import open_device
from orchestrator.kernels.grids import constraints, decoder
from tests import warps
from tests.cuda_tools import needs_cuda_tools, run_simulated
from tests.grids.brute_force import job_for, random_case, swept
from tests.grids.test_extended_fields import extended_case
from tests.grids.test_properties import HUGE, SHARED_EXITS

pytestmark = [pytest.mark.slow, needs_cuda_tools]


def compare_devices():
    job_module.MOST_SIGNAL_ROWS = 5
    huge = HUGE | {"constraints": ["fast < slow", "hold / 2 != 1 or level * 3 - 1 > 299"]}
    cases = [*map(random_case, (1, 2, 5)), *map(extended_case, (0, 1))]
    trades = 0
    for values, first in [(huge, 7_012_500_998), *((case.values, 0) for case in cases)]:
        workload = job_for(values, bars=100).bare_workload
        count = min(16, workload.plan.total)
        expected = swept(workload.prepare("cpu"), first, count)
        assert swept(workload.prepare("cuda"), first, count) == expected
        trades += sum(row["total_trades"] for row in expected if row)
    assert trades > 100
    job_for(random_case(3).values, bars=40).bare_workload.prepare("cuda").check()


def test_the_simulated_gpu_equals_the_cpu():
    run_simulated(compare_devices)


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs a GPU")
def test_a_real_gpu_equals_the_cpu(monkeypatch):
    monkeypatch.setattr(job_module, "MOST_SIGNAL_ROWS", 5)
    compare_devices()


def compare_compiled_code():
    job = job_for(SHARED_EXITS)
    on_gpu, on_cpu = (
        job.workload.prepare(device).evaluate(0, job.total, None).fetched()
        for device in ("cuda", "cpu")
    )
    assert to_bytes(on_gpu.partial) == to_bytes(on_cpu.partial) and on_gpu.rows.equals(on_cpu.rows)
    assert {"fill_caches", "fold_returns"} <= warps.launched_kernels()
    compare_devices()

    gpu, grid, ids = open_device("cuda"), job.grid, np.arange(job.total)
    allowed = gpu.empty(job.total, bool)
    tables = gpu.upload((ids, grid.program, grid.slots))
    gpu.launch(constraints.mark_allowed, job.total, *tables, allowed)
    assert 0 < gpu.download(allowed).sum() == grid.allowed < job.total
    for kernel in warps.kernels_in(constraints, decoder):
        warps.assert_ran_cleanly(kernel, most_local_bytes=256)


@warps.needs_emulator
def test_compiled_cuda_code_equals_the_cpu():
    warps.run_emulated(compare_compiled_code)
