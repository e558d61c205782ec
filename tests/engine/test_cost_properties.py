"""Costs, lots and cross margin on every path, against the reference, drawn with all else."""

from collections import Counter
from functools import cache
from itertools import product

import numpy as np
import pytest

from orchestrator.engine import schedules
from tests import markets
from tests.engine.agreement import check, check_caches
from tests.engine.scenarios import GO, KINDS, NO_COSTS, Scenario, draw_brokered, replay_one
from tests.reference.simulator import COSTS

PLAN = ("take_profit", "stop_loss", "trailing", "max_bars", "leverage", "size", "sizing")
PLAN += ("exit_rules", "entry", "break_even")
CROSS = NO_COSTS | {"margin": "cross"}


@cache
def checked_runs(kind):
    seeds = (1000 * KINDS.index(kind) + seed for seed in range(20))
    return [run for seed in seeds for run in check(draw_brokered(seed, kind))]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_market(kind):
    assert sum(len(run.trades) for run in checked_runs(kind)) > 500


def test_the_scenarios_reach_every_rule():
    seen = Counter()
    for run in (run for kind in KINDS for run in checked_runs(kind)):
        held = "one" if run.bot["max_positions"] == 1 else "many"
        seen.update({(held, event): count for event, count in run.events.items()})
        for trade in run.trades:
            seen.update((held, kind) for kind, money in trade["costs"].items() if money)
            seen[held, run.broker.settings["margin"], trade["side"], trade["reason"]] += 1
    events = ["under one lot", "cut to leave its costs", "lost more than the balance", *COSTS]
    wanted = [*product(("one", "many"), events), ("many", "several liquidated together")]
    wanted += product(("one", "many"), ("cross", "isolated"), ("long", "short"), ["liquidation"])
    assert [key for key in wanted if seen[key] < 3] == []


@pytest.mark.parametrize("kind", KINDS)
def test_bots_of_one_plan_share_a_trade_cache_whatever_their_balances(kind):
    for seed in range(10):
        scenario = draw_brokered([seed, KINDS.index(kind)], kind, bots=24)
        scenario.account["objective"] = ("sharpe_ratio", "calmar_ratio")[seed % 2]
        for number, bot in enumerate(scenario.bots):
            first = scenario.bots[number % 3]
            bot.update({name: first[name] for name in PLAN if name in first})
            for name in set(PLAN) - set(first):
                bot.pop(name, None)
            bot.update(exit_on_opposite=False, max_positions=1)
        assert check_caches(scenario).all()


@pytest.mark.parametrize("positions", [1, 5])
@pytest.mark.parametrize("sizing", ["fixed_percent", "martingale", "fixed_risk"])
def test_accounts_that_trade_on_after_cross_liquidations(sizing, positions):
    liquidations = 0
    for seed in range(8):
        scenario = draw_brokered(seed, "plain", 400)
        scenario.account |= {"margin": "cross", "maintenance": "40%", "ruin": "0.1%"}
        for bot in scenario.bots:
            bot.update(max_positions=positions, sizing=[sizing], leverage=10)
            bot["size"] = "24.5%" if positions == 1 else "8.2%"
        liquidations += sum(run.metrics["liquidations"] for run in check(scenario))
    assert liquidations > 100


def test_lots_go_on_from_tile_to_tile():
    scenario = draw_brokered(1, "calm", 64 * schedules._CPU_TILE_WORDS + 300, bots=4)
    scenario.account = {"asset_class": "stocks", "lot_size": 1, "min_commission": 0.01}
    for bot in scenario.bots:
        bot.update(max_positions=1, size="5%", sizing=["fixed_percent"], leverage=2)
    assert sum(len(run.trades) for run in check(scenario)) > 100


def test_an_order_that_its_commission_makes_too_small_is_dropped_and_a_later_one_is_not():
    bars = markets.written_market([1e-5, 1e-5, 100, 100, 100], go=[1, 0, 1, 0, 0])
    scenario = Scenario(bars, [{"rules": GO, "size": "100%"}], NO_COSTS | {"commission": 1})
    [run] = check(scenario)
    assert [trade["entry_bar"] for trade in run.trades] == [3]


@pytest.mark.parametrize("positions", [1, 2])
def test_whole_lots_are_recorded_as_whole_numbers(positions):
    go = np.random.default_rng(0).choice([-1, 0, 1], 400)
    bars, account = markets.with_columns(markets.market(400, 0), go=go), {"lot_size": 1}
    trades = replay_one(bars, account, max_bars=2, leverage=3, max_positions=positions).trades
    assert len(trades) > 100 and all(trade["quantity"].is_integer() for trade in trades)


@pytest.mark.parametrize("positions", [1, 2])
def test_a_gap_can_cost_more_than_the_balance_which_stops_at_nothing(positions):
    bars = markets.written_market([100, 100, 350, 350], go=[-1, 0, 0, 0])
    replay = replay_one(bars, CROSS, size="100%", stop_loss="10%", max_positions=positions)
    assert [trade["pnl"] for trade in replay.trades] == pytest.approx([-25_000])
    assert (replay.metrics["final_balance"], replay.metrics["max_drawdown"]) == (0, 1)


def test_a_loss_past_the_balance_is_paid_from_the_profit_of_the_other_position():
    bars = markets.written_market([100, 100, 100, 500, 500], go=[1, -1, 0, 0, 0])
    bot = {"rules": GO, "size": "50%", "stop_loss": "10%", "max_positions": 2}
    [run] = check(Scenario(bars, [bot], CROSS))
    assert [trade["pnl"] for trade in run.trades] == pytest.approx([-20_000, 20_000])
    assert run.metrics["final_balance"] == pytest.approx(10_000)


def test_a_stop_out_costs_the_fixed_risk_even_past_the_margin():
    bars = markets.written_market([100, 100, (100, 100, 70, 75), 75], go=[1, 0, 0, 0])
    fields = {"sizing": ["fixed_risk"], "size": "1%", "leverage": 10, "stop_loss": "20%"}
    [trade] = replay_one(bars, CROSS, **fields).trades
    assert (trade["reason"], trade["pnl"]) == ("stop", pytest.approx(-100))
