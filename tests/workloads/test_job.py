import math
import tempfile
from types import ModuleType

import numba
import numpy as np
import pytest

import orchestrator
from orchestrator.kernels.device import CPU
from orchestrator.workloads.functions import fingerprint, kernel_of
from tests import cuda_tools
from tests.commands import command, refusal

QUIET = {"device": "cpu", "dashboard": "off"}
HEIGHTS = np.linspace(0, 9, 5000)


def wave(x):
    return math.sin(x) * x


def measure(index, row, heights, floor):
    if heights[index] >= floor:
        row.value = wave(heights[index])
    row.height = heights[index]


def run_waves(out, floor=1.0, **settings):
    shape = {"columns": ["height", "value"], "score": "value", "inputs": (HEIGHTS, floor)}
    return orchestrator.run_workload(measure, len(HEIGHTS), out=out, **shape, **QUIET | settings)


def test_rows_and_top_match_numpy_and_a_damaged_run_resumes(tmp_path):
    run = run_waves(tmp_path, batch_size=1024)
    expected = np.where(HEIGHTS >= 1, np.sin(HEIGHTS) * HEIGHTS, np.nan)
    rows = run.results()
    np.testing.assert_allclose(rows["value"].to_numpy(), expected, rtol=1e-14)
    assert run.leaderboard()["id"].to_pylist() == np.argsort(-expected)[:10].tolist()
    assert "ranked by value" in command("top", tmp_path).out
    next((tmp_path / "results").iterdir()).write_bytes(b"spoilt")
    assert "call run_workload again" in refusal("resume", tmp_path)
    assert run_waves(tmp_path).results().equals(rows)
    with pytest.raises(orchestrator.InputError, match="another function, inputs or settings"):
        run_waves(tmp_path, floor=2.0)


def test_mistakes_are_named_before_anything_is_written(tmp_path):
    def misspelt(index, row):
        row.valu = 1.0

    for columns, words in ((["value"], "valu"), (["value", "size"], "'size' cannot name")):
        with pytest.raises(orchestrator.InputError, match=words):
            orchestrator.run_workload(misspelt, 5, columns=columns, score="value", out=tmp_path)
    assert not list(tmp_path.iterdir())


def compare_on_cuda():
    with tempfile.TemporaryDirectory() as cpu, tempfile.TemporaryDirectory() as cuda:
        theirs = run_waves(cuda, device="cuda", workers=1)
        assert theirs.result["device"] == "cuda"
        values = [run.results()["value"].to_numpy() for run in (run_waves(cpu), theirs)]
        np.testing.assert_allclose(*values, rtol=1e-12)


@pytest.mark.slow
@cuda_tools.needs_cuda_tools
def test_the_same_function_compiles_for_cuda_and_runs_in_the_simulator():
    rows = CPU.empty(1, np.dtype([("height", "f8"), ("value", "f8")], align=True))
    ptx = cuda_tools.compile_ptx(kernel_of(measure), (0, rows, (HEIGHTS, 1.0)))
    assert cuda_tools.assemble(ptx).spills == 0
    cuda_tools.run_simulated(compare_on_cuda)


@pytest.mark.gpu
def test_the_same_function_runs_on_a_gpu():
    from orchestrator.cluster.gpus import survey_gpus

    if problem := survey_gpus().problem:
        pytest.skip(problem)
    compare_on_cuda()


def test_a_change_in_a_compiled_helper_or_a_modules_constant_is_noticed():
    def mark(helper, rate):
        parameters = ModuleType("parameters")
        parameters.RATE = rate
        return fingerprint(lambda index, row: helper(index) * parameters.RATE)

    double, triple = numba.njit(lambda x: 2 * x), numba.njit(lambda x: 3 * x)
    assert mark(double, 1) == mark(double, 1)
    assert len({mark(double, 1), mark(triple, 1), mark(double, 2)}) == 3
