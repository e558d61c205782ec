import warnings

import pytest

from orchestrator.cluster.gpus import survey_gpus
from orchestrator.kernels.device import Device
from orchestrator.kernels.tradelogs.exits import simulate_exits
from orchestrator.kernels.tradelogs.lattice import list_sheets, open_tiles, survey_sheets
from orchestrator.tradelogs.workload import TradeGridEvaluator
from tests.cuda_tools import (
    assemble,
    compile_ptx,
    fusable_instructions,
    needs_cuda_tools,
    run_simulated,
)
from tests.tradelogs.scenarios import scenario
from tests.tradelogs.test_lattice import assert_agrees, shrink


def agree_on_cuda():
    warnings.filterwarnings("ignore", "overflow encountered")  # The marks wrap around on purpose.
    for seed in range(6):
        with pytest.MonkeyPatch.context() as monkeypatch:
            shrink(monkeypatch, seed)
            assert_agrees(scenario(200 + seed, most_combinations=48), "cuda", seed)
    scenario(7, 12).job(keep="all").workload.prepare("cuda").check()


@pytest.mark.slow
@needs_cuda_tools
def test_the_simulator_matches_brute_force():
    run_simulated(agree_on_cuda)


class Recorder(Device):
    """Lays arrays out as for a GPU, and notes each kernel's arguments."""

    name = "cuda"

    def __init__(self):
        self.launches = {}

    def launch(self, kernel, count, *arguments):
        self.launches.setdefault(kernel, arguments)
        for index in range(count):
            kernel.body(index, *arguments)


@pytest.mark.slow
@needs_cuda_tools
@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_the_kernels_compile_for_sm_90_and_round_as_the_cpu_does():
    job, device = scenario(7, trade_count=12).job(keep="all"), Recorder()
    TradeGridEvaluator(job.workload, device).evaluate(0, job.grid.total)
    assert set(device.launches) == {simulate_exits, open_tiles, survey_sheets, list_sheets}
    for kernel, arguments in device.launches.items():
        ptx = compile_ptx(kernel, arguments)
        assert not fusable_instructions(ptx)
        assert assemble(ptx).spills == 0


@pytest.mark.gpu
def test_a_gpu_matches_brute_force():
    if problem := survey_gpus().problem:
        pytest.skip(problem)
    agree_on_cuda()
