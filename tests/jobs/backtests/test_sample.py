"""The sample's sums are the same however a job is cut, and say what its bots did."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from orchestrator.cluster.top_k import from_bytes, merge, to_bytes
from orchestrator.data.demo import synthetic_market
from orchestrator.engine.replayer import replay_bot, score_bots
from orchestrator.jobs.backtests import sample
from orchestrator.jobs.backtests.expected_sharpe import Forecaster
from tests.benchmarks.population import LONG_IN_HOURS, job_on, preset
from tests.engine.test_targets import GpuOnCpu
from tests.markets import uneven_markets, universe_of

MIXED = {"space": {"max_positions": [1, 2], "sides": ["both", "long"], "max_bars": [5, "none"]}}
JOBS = {
    "search": (False, {"bots": 600} | MIXED),
    "basket": (True, {"bots": 600}),
    "one account": (True, {"bots": 600, "max_open": 2}),
    "grid": (True, preset("rsi-grid") | {"constraints": ["period < level - 10"]}),
}


@cache
def job_of(name):
    is_basket, settings = JOBS[name]
    markets = uneven_markets(600) if is_basket else [synthetic_market(0, 1500, 0.2)]
    return job_on(universe_of(*markets), **settings)


def sums_of(totals):
    return {name: it for name, it in totals.items() if name.startswith("sample")}


@pytest.mark.parametrize("name", JOBS)
def test_batches_of_any_size_merge_to_the_same_sums(name, monkeypatch):
    job = job_of(name)
    drawn = job.draw_sample(100)
    whole = sums_of(job.sample_here(drawn))
    monkeypatch.setitem(sample._TRADES_AT_ONCE, "cpu", 200)
    evaluator = replace(job.bare_workload, sample=drawn, keep="profitable").prepare("cpu")
    batches = [evaluator.evaluate(first, 60, None).partial for first in range(0, job.total, 60)]
    merged = merge([from_bytes(to_bytes(each)) for each in reversed(batches)], 1)
    assert sums_of(merged.totals) == whole and len(whole) == 2
    assert 50 < job.explain(drawn, whole)["sampled"] <= len(drawn.ids)


@pytest.mark.slow
def test_the_kernels_of_a_gpu_send_the_same_sums():
    job = job_of("search")
    workload = replace(job.bare_workload, sample=job.draw_sample(60))
    on_cpu = workload.prepare("cpu")
    on_gpu = type(on_cpu)(workload, GpuOnCpu())
    found, expected = (sums_of(it.evaluate(0, 80, None).partial.totals) for it in (on_gpu, on_cpu))
    assert found == expected != {}


def test_a_part_has_the_bots_whose_files_have_it():
    job = job_on(universe_of(synthetic_market(0, 1000)), bots=800, **LONG_IN_HOURS)
    bots = [bot.written() for bot in job.bots(job.sample.ids)]

    def with_it(has):
        return [place for place, bot in enumerate(bots) if has(bot)]

    owners = {part.name: rows.tolist() for part, rows in job.sample.parts}
    assert owners["max_bars 8"] == with_it(lambda bot: bot["max_bars"] == 8)
    assert owners["filters none"] == with_it(lambda bot: "filters" not in bot)
    at_two = [part for part in job.sample.listed if part.name == "any that include 2:00"]
    assert len(at_two[0].choices) == 2 + 4 + 8 and "hour >= 23 or hour < 3" in at_two[0].choices
    assert owners[at_two[0].name] == with_it(
        lambda bot: bot.get("filters", [""])[0] in at_two[0].choices
    )
    for rule in [part for part in job.sample.listed if part.name.startswith("long ")]:
        written = {"long": rule.name.removeprefix("long ")}
        assert owners[rule.name] == with_it(lambda bot: written in bot["rules"])  # noqa: B023


@pytest.mark.parametrize("name", ["search", "one account"])
def test_without_skill_the_forecast_is_what_the_costs_take(name):
    job = job_of(name)
    window, free = job.window(), job.settings.replace(cost_factor=0)
    replays = (replay_bot(bot, window, job.settings) for bot in job.bots(range(40)))
    replay = max(replays, key=lambda each: each.metrics["total_trades"])
    ratio, (before,) = replay.account["sharpe_ratio"], score_bots([replay.bot], window, free)
    nothing, all_of_it = (Forecaster(np.full(64, share), 10**12) for share in (0, 1))
    assert all_of_it.expected_sharpe(replay) == pytest.approx(ratio, abs=0.001)
    assert nothing.expected_sharpe(replay) == pytest.approx(
        ratio - before["sharpe_ratio"], rel=0.15
    )
