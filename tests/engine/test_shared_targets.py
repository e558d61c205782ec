"""One account gives the same bits in any batch, and on simulated, emulated and real GPUs."""

import pytest

from orchestrator.cluster.gpus import survey_gpus
from orchestrator.cluster.top_k import to_bytes
from orchestrator.engine import joined_markets, shared_backtester
from orchestrator.engine.replayer import score_bots
from orchestrator.kernels.device import open_device
from orchestrator.kernels.shared_account import sweep
from tests import cuda_tools, warps
from tests.benchmarks.baskets import job_on
from tests.benchmarks.warps import cost
from tests.engine.agreement import assert_same_bits
from tests.engine.basket_scenarios import draw_basket
from tests.engine.test_targets import GpuOnCpu
from tests.markets import uneven_markets, universe_of


def compare_with_the_cpu(device, seeds, **size):
    trades = 0
    for seed in seeds:
        with pytest.MonkeyPatch.context() as monkeypatch:
            if seed % 2:
                monkeypatch.setattr(joined_markets, "TILE_BARS", 64)
                monkeypatch.setattr(joined_markets, "TILE_STEPS", 32)
            scenario = draw_basket(seed, **size)
            assert_same_bits(found := scenario.results(device), scenario.results())
            trades += found["total_trades"].sum()
    assert trades > 20 * len(seeds)


def test_the_kernels_of_a_gpu_give_the_same_bits_on_the_cpu():
    compare_with_the_cpu(GpuOnCpu(), range(20), bots=20)


@pytest.mark.parametrize("seed", range(6))
def test_bots_that_share_their_planned_trades_score_as_each_does_alone(seed, monkeypatch):
    scenario = draw_basket(seed, bots=12)
    own = ("rules", "min_votes", "priority", "filters", "cooldown", "max_positions")
    for bot, like in zip(scenario.bots[2:], scenario.bots, strict=False):
        kept = {name: bot[name] for name in own if name in bot}
        bot.clear()
        bot.update({name: value for name, value in like.items() if name not in own} | kept)
    bots, *where = scenario.definitions, scenario.window, scenario.settings
    alone = [score_bots([bot], *where)[0] for bot in bots]
    assert score_bots(bots, *where) == alone
    monkeypatch.setattr(shared_backtester, "_CACHED_TRADES", 8)
    monkeypatch.setattr(shared_backtester, "_MOST_WORKSPACE_BYTES", {"cpu": 2**16})
    assert score_bots(bots, *where) == alone


def compare_the_emulator():
    compare_with_the_cpu(open_device("cuda"), range(24), bots=40)
    job = job_on(universe_of(*uneven_markets()), bots=2**20, max_open=2, keep="profitable")
    on_gpu, on_cpu = map(job.workload.prepare, ("cuda", "cpu"))
    on_gpu.check()
    with warps.counting() as launches:
        found = on_gpu.evaluate(2**19, 2**10, None).fetched()
    expected = on_cpu.evaluate(2**19, 2**10, None).fetched()
    assert to_bytes(found.partial) == to_bytes(expected.partial)
    assert found.rows.equals(expected.rows) and len(found.rows)
    assert cost(launches, 1)[1] > 0.12  # A warp's threads meet again.
    for kernel in warps.kernels_in(sweep):
        warps.assert_ran_cleanly(kernel, ((8, 0), (9, 0)), None)


@pytest.mark.slow
@warps.needs_emulator
def test_compiled_cuda_code_equals_the_cpu():
    warps.run_emulated(compare_the_emulator, capability=(8, 0))


def compare_the_simulator():
    compare_with_the_cpu(open_device("cuda"), range(8), length=100, bots=4)


@pytest.mark.slow
@cuda_tools.needs_cuda_tools
def test_the_simulator_equals_the_cpu():
    cuda_tools.run_simulated(compare_the_simulator)


@pytest.mark.gpu
def test_a_gpu_equals_the_cpu():
    if problem := survey_gpus().problem:
        pytest.skip(problem)
    compare_with_the_cpu(open_device("cuda"), range(40), bots=200)
