import shutil

import numpy as np
import pytest

from orchestrator.grids import job as job_module
from orchestrator.kernels.grids.decoding import decode_bots
from orchestrator.kernels.trading.layout import BOT
from tests.cuda_tools import (
    assemble,
    compile_ptx,
    fusable_instructions,
    needs_cuda_tools,
    run_simulated,
)
from tests.grids.brute_force import job_for, random_case, swept
from tests.grids.test_properties import HUGE

pytestmark = [pytest.mark.slow, needs_cuda_tools]


def compare_devices():
    job_module.MOST_SIGNAL_ROWS = 5
    huge = HUGE | {"constraints": ["fast < slow", "hold / 2 != 1 or level * 3 - 1 > 299"]}
    trades = 0
    for values, first in [(huge, 7_012_500_998), *((random_case(s).values, 0) for s in (1, 2, 5))]:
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


def test_the_decoder_compiles_for_sm_90():
    source = job_for(random_case(1).values).source
    tables = (source.grid.program, source.grid.slots, source.slicing.slots)
    ptx = compile_ptx(
        decode_bots, (np.zeros(1, np.int64), *tables, np.zeros(1, np.uint8), np.zeros(1, BOT))
    )
    assert not fusable_instructions(ptx)
    report = assemble(ptx)
    assert report.spills == 0
    assert report.local <= 256
