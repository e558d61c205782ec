"""The extended fields on every path, against the reference, drawn together with all the others."""

from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import pairwise, product

import numpy as np
import pytest

from orchestrator.engine import schedules
from orchestrator.kernels.trading import chains
from orchestrator.kernels.trading.structures import REASONS
from tests.engine.agreement import assert_same_bits, assert_same_metrics, check, check_caches
from tests.engine.scenarios import KINDS, NO_COSTS, draw_extended, draw_scenario

PLAN = ("take_profit", "stop_loss", "trailing", "max_bars", "leverage")
EXTENDED_PLAN = ("exit_rules", "entry", "break_even")
SCREENABLE = {"exit_on_opposite": False, "max_positions": 1, "sizing": ["fixed_percent"]}


@cache
def checked_runs(kind):
    seeds = (1000 * KINDS.index(kind) + seed for seed in range(14))
    return [run for seed in seeds for run in check(draw_extended(seed, kind))]


def sharing(seed, kind, length=None, bots=24, plans=3):
    scenario = draw_extended(seed, kind, length, bots)
    for number, bot in enumerate(scenario.bots):
        leader = scenario.bots[number % plans]
        bot.update({name: leader.get(name) for name in (*PLAN, *EXTENDED_PLAN)} | SCREENABLE)
    return scenario


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_market(kind):
    assert sum(len(run.trades) for run in checked_runs(kind)) > 1000


def test_the_scenarios_reach_every_rule():
    seen = Counter()
    for run in (run for kind in KINDS for run in checked_runs(kind)):
        cache = "one" if run.bot["max_positions"] == 1 else "many"
        seen.update({(cache, event): count for event, count in run.events.items()})
        seen.update((cache, run.order, trade["side"], trade["reason"]) for trade in run.trades)
    orders, sides = (None, "stop", "limit"), ("long", "short")
    events = ["tie", "both sides", "past the day's limit", "unsound level", "break-even"]
    events += ["cooling down", *((o, at) for o in orders[1:] for at in ("inside", "at the open"))]
    wanted = [(cache, event) for cache in ("one", "many") for event in events]
    wanted += product(("one", "many"), orders, sides, REASONS)
    assert [key for key in wanted if not seen[key]] == []


@pytest.mark.parametrize("length", [1, 2, 3, 16, 63, 64, 65, 512, 513])
def test_lengths_around_blocks_and_words(length):
    for seed in range(3):
        check(draw_extended([length, seed], length=length, bots=6))


@pytest.mark.parametrize("extra", [0, 1, 300])
def test_bots_go_on_from_tile_to_tile(extra):
    scenario = draw_extended(extra, "calm", 64 * schedules._CPU_TILE_WORDS + extra, bots=8)
    scenario.account |= NO_COSTS | {"funding": "0.01%", "ruin": "0.1%", "maintenance": "0%"}
    for bot in scenario.bots:
        bot.update(max_positions=1, size="0.5%", sizing=["fixed_percent"], leverage=2)
    assert sum(len(run.trades) for run in check(scenario)) > 300


@pytest.mark.parametrize("length", [300, 4200])  # A short market's rows are made in blocks.
def test_a_warm_up_counts_from_the_first_bar_of_the_history(length):
    scenario = draw_extended(length, "calm", length, bots=12, earlier=40)
    for number, bot in enumerate(scenario.bots):
        bot["warm_up_bars"] = (0, 1, 40, 41, 64, 200)[number % 6]
    assert sum(len(run.trades) for run in check(scenario)) > 50


def test_fixed_risk_with_every_kind_of_stop_and_order():
    for seed in range(12):
        scenario = draw_extended(seed, "plain", 200)
        for bot in scenario.bots:
            bot.update(sizing=["fixed_risk"], size="0.1%", leverage=2)
        check(scenario)


@pytest.mark.parametrize("delay", [1, 70])
def test_late_conditions_and_levels(delay):
    for seed in range(6):
        scenario = draw_extended([delay, seed], length=200)
        late = check(replace(scenario, delay=delay))
        assert [run.trades for run in late] != [run.trades for run in scenario.simulations()]


def test_limit_orders_that_must_be_traded_through():
    changed = 0
    for seed in range(8):
        scenario = draw_extended(seed, "ticks", 200)
        for bot in scenario.bots:
            bot.update(take_profit=None, entry={"order": "limit", "long": "under", "short": "over"})
        strict = replace(scenario, trade_through=True)
        runs = zip(strict.scores(), strict.simulations(), scenario.scores(), strict=True)
        for found, run, loose in runs:
            assert_same_metrics(found, run)
            changed += found != loose
    assert changed >= 10


@pytest.mark.parametrize("kind", KINDS)
def test_brief_records_are_exact_on_every_market(kind):
    for seed in range(8):
        scenario = sharing([seed, KINDS.index(kind)], kind)
        scenario.account["objective"] = ("sharpe_ratio", "calmar_ratio")[seed % 2]
        assert check_caches(scenario).all()


def test_the_fold_joins_a_trade_to_one_that_a_rule_ordered_out():
    scenario = sharing(1, "plain", 600)
    scenario.account = {"cycles": "none", "fee": "0.01%"}
    for bot in scenario.bots:
        bot.update(exit_rules=[{"long": "noise < 0", "short": "noise > 0"}], max_bars=None)
        bot.update(rules=[{"long": "steps > 0", "short": "steps < 0"}], min_votes=1, entry=None)
        bot.update(take_profit="2%", stop_loss="2%", cooldown=0, size="35%", leverage=2)
    trades = [run.trades for run in scenario.simulations()]
    shares_bars = [
        sum(a["exit_bar"] == b["entry_bar"] for a, b in pairwise(each)) for each in trades
    ]
    assert np.array(shares_bars)[check_caches(scenario)].sum() > 100


@pytest.mark.parametrize("extra", [0, 1, 700])
def test_the_fold_carries_rests_and_days_from_tile_to_tile(extra):
    scenario = sharing(extra, "calm", 64 * chains.TILE_WORDS + extra, bots=48, plans=6)
    scenario.account = {"cycles": "none", "fee": "0.001%", "slippage": "0%"}
    for bot in scenario.bots:
        bot.update(size="5%", leverage=2)
    assert check_caches(scenario).all()


@pytest.mark.parametrize("caches", ["never", "always"])
def test_a_plain_bot_keeps_its_bits_among_extended_ones(caches):
    for seed in range(12):
        mixed = draw_extended(seed, "plain")
        plain = replace(mixed, bots=draw_scenario(seed, "plain").bots)
        mixed.bots += plain.bots
        (alone, few), (together, all_bots) = plain.sweep(), mixed.sweep()
        assert together.sweep.market.extended and not alone.sweep.market.extended
        found = together.run(all_bots, caches=caches)[-len(few) :]
        assert_same_bits(found, alone.run(few, caches=caches))
