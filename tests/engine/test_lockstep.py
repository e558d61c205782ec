"""Bots that go through one account in lockstep get the same bits as in the loop over events."""

from dataclasses import replace

import numpy as np
import pytest

from orchestrator.engine import joined_markets, shared_backtester
from orchestrator.engine.lockstep import Lockstep
from orchestrator.engine.speedups import ALL_SPEEDUPS, NO_SPEEDUPS
from orchestrator.grids.job import GridJob
from orchestrator.grids.settings import GridSettings
from tests.benchmarks.baskets import job_on
from tests.engine.agreement import assert_same_bits
from tests.engine.basket_scenarios import draw_bars, draw_basket
from tests.engine.scenarios import pick
from tests.engine.test_shared_properties import check
from tests.markets import related_markets, universe_of


@pytest.fixture
def ledgers(monkeypatch):
    """Of the bots that have gone in lockstep."""
    found, trade = [], Lockstep.trade

    def note(*arguments):
        found.extend(returned := trade(*arguments))
        return returned

    monkeypatch.setattr(Lockstep, "trade", note)
    return found


def on_one_clock(seed, bots):
    """Markets are listed late, end early and have holidays, but their bars come together."""
    scenario, random = draw_basket(seed, length := 150, bots), np.random.default_rng([seed, 4])
    kind, is_open = pick(random, "plain", "wild", "ticks"), random.random(length) > 0.1
    symbols = [bars.symbol for bars in scenario.all_bars]
    symbols += [f"M{number}" for number in range(pick(random, 0, 0, 0, 6, 64 - len(symbols)))]
    scenario.all_bars, skipped = [], pick(random, 0, 0.03, 0.3, 0.6)
    for symbol in symbols:
        kept = is_open & (random.random(length) >= skipped * bool(scenario.all_bars))
        kept[: pick(random, 0, 0, 50)] = kept[pick(random, length, length, 110) :] = False
        scenario.all_bars.append(
            draw_bars(random, symbol, kind, length, scenario.minutes).take(kept)
        )
    for terms in (scenario.account, *scenario.account.get("instruments", {}).values()):
        terms.pop("min_commission", None)
    scenario.account["margin"] = pick(random, "isolated", "cross")
    for bot in scenario.bots[2:]:  # The others take the loop over events in the same batch.
        bot.pop("entry", None)
        bot["max_positions"] = 1
    return scenario


def compare(seed, bots):
    with pytest.MonkeyPatch.context() as monkeypatch:
        if seed % 2:
            monkeypatch.setattr(joined_markets, "TILE_BARS", 64)
            monkeypatch.setattr(joined_markets, "TILE_STEPS", 16)
            monkeypatch.setattr(shared_backtester, "_CACHED_TRADES", 8)
        scenario = on_one_clock(seed, bots)
        cycles = np.zeros((2, bots, scenario.window.cycles))
        found = scenario.results(cycle_returns=cycles[0])
        assert_same_bits(found, scenario.results(speedups=NO_SPEEDUPS, cycle_returns=cycles[1]))
        np.testing.assert_array_equal(*cycles)


def assert_covers(ledgers, least):
    finished = [each for each in ledgers if each["trades"] and not each["needs_margin_tests"]]
    assert len(ledgers) > len(finished) >= least
    assert any(each["needs_margin_tests"] for each in ledgers)
    assert any(each["ruined"] for each in finished)
    assert any(each["checks_orders"] for each in finished)


def test_random_baskets_and_bots(ledgers):
    for seed in range(14):
        compare(seed, 70 if seed < 2 else 24)
    assert_covers(ledgers, 100)


@pytest.mark.slow
def test_many_more(ledgers):
    for seed in range(14, 74):
        compare(seed, 40)
    assert_covers(ledgers, 1000)


def test_the_reference_agrees_on_such_baskets_which_have_markets_to_wait_for():
    simulations = [each for seed in range(6) for each in check(on_one_clock(seed, 6))[2:]]
    assert sum(each.events["waits for a closed market"] for each in simulations) > 5


def markets_on_two_clocks():
    one, other = related_markets(0, 2, 300)
    return one, replace(other, time=other.time + np.timedelta64(1, "m"))


def with_and_without_speedups(job):
    both = (replace(job.bare_workload, speedups=each) for each in (ALL_SPEEDUPS, NO_SPEEDUPS))
    return [workload.prepare("cpu") for workload in both]


@pytest.mark.parametrize("asset_class", ["crypto", "stocks"])
def test_the_default_bots_of_a_large_search_all_go_in_lockstep(asset_class, ledgers):
    basket = universe_of(*related_markets(0, 12, 900))
    job = job_on(basket, bots=2**23, max_open=5, asset_class=asset_class)
    assert_same_bits(*(each.sample(300, 2**22) for each in with_and_without_speedups(job)))
    assert sum(not each["needs_margin_tests"] for each in ledgers) > 290


def test_a_grid_ranks_by_the_priorities_that_it_fills_in(ledgers):
    bot = {"rules": [{"long": "rsi_14 < 60"}], "max_bars": 5, "priority": "-rsi_{n}"}
    settings = GridSettings.checked(
        {"bot": bot, "parameters": {"n": [*range(3, 23)]}, "max_open": 2}
    )
    job = GridJob(settings, universe_of(*related_markets(0, 6, 500)))
    assert job.source.conditions.blank_levels
    found, expected = (each.score(np.arange(20)) for each in with_and_without_speedups(job))
    assert_same_bits(found, expected)
    assert len(ledgers) == 20 and len(set(found["trades_hash"])) > 15


@pytest.mark.parametrize(
    ("markets", "settings"),
    [
        (markets_on_two_clocks, {}),
        (lambda: related_markets(0, 65, 300), {}),
        (lambda: related_markets(0, 3, 300), {"min_commission": 1}),
    ],
)
def test_other_baskets_take_the_loop_over_events(markets, settings, ledgers):
    job = job_on(universe_of(*markets()), bots=40, max_open=2, **settings)
    assert with_and_without_speedups(job)[0].sample(40)["total_trades"].any() and not ledgers
