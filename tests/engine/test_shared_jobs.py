"""What workers make of one account: it is what a replay of each bot gives."""

import numpy as np
import pytest

from orchestrator.engine.metrics import metrics_of
from orchestrator.engine.replayer import replay_each, score_bots
from orchestrator.grids.job import GridJob
from orchestrator.grids.settings import GridSettings
from orchestrator.jobs.backtests.device_check import check_bots
from orchestrator.jobs.backtests.workload import BotEvaluator
from tests.benchmarks.baskets import job_on
from tests.engine.test_targets import GpuOnCpu
from tests.markets import related_markets, uneven_markets, universe_of, window_of


@pytest.mark.parametrize("cycles", ["none", 4])
def test_a_search_has_the_metrics_and_cycles_of_the_replays(cycles):
    job = job_on(universe_of(*uneven_markets(500)), bots=40, max_open=2, cycles=cycles)
    (chunk,) = job.evaluator("cpu").backtest(0, 40, with_cycles=True)
    replays = list(replay_each(job.bots(range(40)), job.window(), job.settings))
    assert list(map(metrics_of, chunk.results)) == [each.metrics for each in replays]
    expected = [each.cycle_returns for each in replays]
    np.testing.assert_allclose(chunk.cycle_returns, expected, atol=1e-12)
    assert np.count_nonzero(expected) > 40


def test_a_grid_fills_its_blank_rows_for_all_markets():
    bot = {"rules": [{"long": "rsi_{n} < {low}"}], "max_bars": 5, "priority": "-rsi_{n}"}
    bot |= {"entry": {"order": "limit", "long": "close - {depth} * atr_14"}}
    bot |= {"stop_loss": {"long": "lowest(low, {n}) - 2 * atr_14"}}
    parameters = {"n": [3, 9, 14], "low": [35, 50], "depth": [0.1, 0.4]}
    settings = GridSettings.checked({"bot": bot, "parameters": parameters, "max_open": 2})
    job = GridJob(settings, universe_of(*uneven_markets(500)))
    assert job.source.conditions.blank_levels and job.source.conditions.blank_orders
    found = list(map(metrics_of, job.evaluator("cpu").score(np.arange(12))))
    assert found == score_bots(job.bots(range(12)), job.window(), job.settings)
    assert len({each["trades_hash"] for each in found}) == 12


def test_the_estimate_of_its_buffers_is_near_the_truth():
    job = job_on(universe_of(*related_markets(0, 8, 3000)), bots=10, max_open=3)
    assert job.buffer_estimate() == pytest.approx(job.evaluator("cpu").buffer_bytes, rel=0.15)


def test_a_window_of_one_bar_has_no_trade():
    bars = related_markets(0, 1, 300)[0]
    job = job_on(universe_of(bars), bots=5, max_open=1)
    for replay in replay_each(job.bots(range(5)), window_of(bars, 299), job.settings):
        assert replay.equity.tolist() == [10_000] and not replay.trades


@pytest.mark.parametrize("max_open", [2, "none"])
def test_a_sound_device_passes_its_check_on_a_basket_with_ranks(max_open):
    space = {"filters": ["rank(roc_20) <= 3"]}
    job = job_on(universe_of(*uneven_markets(300)), bots=64, max_open=max_open, space=space)
    check_bots(BotEvaluator(job.bare_workload, GpuOnCpu()), job.evaluator("cpu"))
