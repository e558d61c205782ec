from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import rankdata

from orchestrator.cluster.gpus import survey_gpus
from orchestrator.cluster.top_k import merge
from orchestrator.engine.replayer import replay_each
from orchestrator.errors import InputError
from orchestrator.jobs.backtests.workload import Chunk
from orchestrator.kernels.device import CPU
from orchestrator.validation.overfitting import MOST_SPLITS, OverfittingWorkload, choose_splits
from orchestrator.validation.proxy_search import ProxySearch, Repeat
from tests.cuda_tools import needs_cuda_tools, run_simulated
from tests.validation.runs import NOISE, grid, search
from tests.validation.test_repeats import repeat


def measure(bots, cycles, batch=10**6, device="cpu"):
    workload = OverfittingWorkload(bots, choose_splits(cycles, 0), 0.0)
    evaluator = workload.prepare(device)

    def run_stage(stage):
        stop = stage.first + stage.count
        firsts = reversed(range(stage.first, stop, batch))
        batches = (evaluator.evaluate(f, min(batch, stop - f), stage.inputs) for f in firsts)
        return merge((each.partial for each in batches), 1)

    return workload.measure(run_stage, 0)


def measure_table(cycles_by_bots):
    returns = np.array(cycles_by_bots, float).T

    def backtest(first, count, with_cycles):
        yield Chunk(first, None, {"outcome": np.zeros(count)}, returns[first : first + count])

    bots = SimpleNamespace(plan=SimpleNamespace(total=len(returns)))
    bots.prepare = lambda _: SimpleNamespace(device=CPU, workload=bots, backtest=backtest)
    return measure(bots, returns.shape[1])


def test_known_tables():
    table = [[9, 2, -3, 1], [4, 6, 1, -2], [-7, 5, 2, 0.5], [1.5, -4, 7, 3.25]]
    assert measure_table(table)["probability"] == 1
    assert measure_table([[3, 1, 2], [5, 4, 0], [2, 1, 1], [9, 0, 8]])["probability"] == 0
    assert measure_table(np.zeros((4, 3)))["ranks"] == [0.5] * 6


def test_pure_noise_gives_about_a_half():
    random = np.random.default_rng(0)
    found = [measure_table(random.normal(size=(8, 200)))["probability"] for _ in range(60)]
    assert np.mean(found) == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(("make", "cycles"), [(search, 6), (grid, 5)])
def test_two_passes_in_any_batches_equal_one_table_of_every_bot(make, cycles):
    job, bots = make(NOISE, cycles=cycles), []
    for bot_id in range(job.total):
        try:
            bots += job.bots([bot_id])
        except InputError:  # It breaks the grid's constraint.
            continue
    table = np.array([r.cycle_returns for r in list(replay_each(bots, job.window(), job.settings))])
    table = np.rint(table * 2**28)
    ranks = []
    for chosen in combinations(range(cycles), cycles // 2):
        best = table[:, chosen].sum(axis=1).argmax()
        ranks.append(rankdata(np.delete(table, chosen, 1).sum(axis=1))[best] / (len(bots) + 1))

    found = measure(job.bare_workload, cycles)
    assert (found["bots"], found["ranks"]) == (len(bots), pytest.approx(ranks))
    assert found["probability"] == np.mean(np.array(ranks) <= 0.5)
    assert measure(job.bare_workload, cycles, batch=7) == found


def test_many_cycles_get_a_seeded_sample_of_splits():
    assert len(choose_splits(12, 0)) == 924
    splits = choose_splits(1000, 0)
    assert splits.sum(axis=1).tolist() == [500] * MOST_SPLITS
    assert (splits == choose_splits(1000, 0)).all()
    assert (splits != choose_splits(1000, 1)).any()


def compare_cuda_with_the_cpu():
    job = search(NOISE[:250], bots=8, cycles=4, min_trades=1)
    assert measure(job.bare_workload, 4, device="cuda") == measure(job.bare_workload, 4)
    proxy, shuffles = ProxySearch.of(job, None), [Repeat(0, 200, (0, 0))]
    assert repeat(proxy, shuffles, device="cuda") == repeat(proxy, shuffles)


@pytest.mark.slow
@needs_cuda_tools
def test_the_simulated_gpu_agrees():
    run_simulated(compare_cuda_with_the_cpu)


@pytest.mark.gpu
def test_a_gpu_agrees():
    if problem := survey_gpus().problem:
        pytest.skip(problem)
    compare_cuda_with_the_cpu()
