import warnings

import pytest

from orchestrator.cluster.gpus import survey_gpus
from orchestrator.cluster.top_k import to_bytes
from orchestrator.kernels.tradelogs import exits, lattice
from tests import warps
from tests.cuda_tools import needs_cuda_tools, run_simulated
from tests.tradelogs.scenarios import run_in_batches, scenario
from tests.tradelogs.test_lattice import assert_agrees, shrink


def assert_equals_the_cpu(job, seed):
    (found, rows), (expected, expected_rows) = (
        run_in_batches(job, device, seed) for device in ("cuda", "cpu")
    )
    assert to_bytes(found) == to_bytes(expected)
    # The text of a float shows every bit, the sign of a zero too.
    assert sorted(map(repr, rows)) == sorted(map(repr, expected_rows))


def agree_on_cuda():
    for seed in range(12):
        with pytest.MonkeyPatch.context() as monkeypatch:
            shrink(monkeypatch, seed)
            case = scenario(200 + seed, most_combinations=300)
            assert_agrees(case, "cuda", seed)
            assert_equals_the_cpu(case.job(keep="all"), seed)
    for seed in range(3):
        job = scenario(1000 + seed, most_combinations=3000, trade_count=40).job(keep="all")
        assert_equals_the_cpu(job, seed)
        job.workload.prepare("cuda").check()


def agree_on_the_emulator():
    agree_on_cuda()
    # The kernels of `scoring` only ever run on the CPU.
    for kernel in warps.kernels_in(exits, lattice):
        warps.assert_ran_cleanly(kernel)


@pytest.mark.slow
@warps.needs_emulator
def test_every_kernel_as_ptx_equals_the_cpu_without_spills_or_fusable_products():
    warps.run_emulated(agree_on_the_emulator)


def agree_on_the_simulator():
    warnings.filterwarnings("ignore", "overflow encountered")  # The marks wrap around on purpose.
    assert_agrees(scenario(200, most_combinations=48), "cuda")


@pytest.mark.slow
@needs_cuda_tools
def test_the_simulator_matches_brute_force():
    run_simulated(agree_on_the_simulator)


@pytest.mark.gpu
def test_a_gpu_matches_brute_force_and_the_cpu():
    if problem := survey_gpus().problem:
        pytest.skip(problem)
    agree_on_cuda()
