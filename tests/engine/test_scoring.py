"""Metrics, objectives and constraints."""

import math
from dataclasses import replace
from functools import cache

import pytest

from orchestrator.engine.settings import OBJECTIVES, BacktestSettings
from orchestrator.errors import InputError
from orchestrator.kernels.trading.structures import Weights
from tests.engine.scenarios import draw_scenario, replay_one
from tests.markets import market, written_market
from tests.reference.metrics import objective

# Longs from 100 with the whole balance: +1,000, -2,200 and +4,400.
THREE_TRADES = written_market([100, 100, 110, 100, 80, 100, 150, 150], go=[1, 0, 1, 0, 1, 0, 0, 0])


def metrics(bars=THREE_TRADES, leverage=1, **account):
    return replay_one(bars, account, size="100%", max_bars=1, leverage=leverage).metrics


@cache
def random_runs():
    scenario = draw_scenario(4, "plain", 300, bots=60)
    scenario.account |= {"fee": "0.02%", "slippage": "0%", "funding": "0%", "cycles": 4}
    scenario.account |= {"ruin": "60%", "maintenance": "0.4%"}
    return scenario, [run.metrics for run in scenario.simulations()]


def fitness_under(**settings):
    scenario, expected = random_runs()
    scores = replace(scenario, account=scenario.account | settings).scores()
    return zip([each["fitness_score"] for each in scores], expected, strict=True)


def test_every_metric_of_three_trades():
    # The returns are 0.1, -0.2, 0.5 and five zeros: mean 0.05, squared deviations 0.28.
    expected = {
        "total_trades": 3,
        "winning_trades": 2,
        "losing_trades": 1,
        "win_rate": 2 / 3,
        "avg_win": 2700,
        "avg_loss": -2200,
        "profit_factor": 5400 / 2200,
        "max_consecutive_wins": 1,
        "max_consecutive_losses": 1,
        "total_pnl": 3200,
        "final_balance": 13_200,
        "total_return": 0.32,
        "max_drawdown": 0.2,
        "sharpe_ratio": 0.05 / math.sqrt(0.28 / 7) * math.sqrt(8760),
        "sortino_ratio": 0.05 / math.sqrt(0.04 / 8) * math.sqrt(8760),
        "cagr": 1.32 ** (8760 / 8) - 1,
        "calmar_ratio": (1.32 ** (8760 / 8) - 1) / 0.2,
        "exposure": 3 / 8,
        "profitable_cycles": 1,
        "worst_cycle_return": 0.32,
        "liquidations": 0,
    }
    found = metrics()
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_a_bot_that_never_trades():
    found = metrics(written_market([100, 110, 90], go=[0, 0, 0]))
    assert {found[name] for name in ("profit_factor", "sortino_ratio", "calmar_ratio")} == {None}
    assert found.pop("final_balance") == 10_000
    assert not any(value for name, value in found.items() if name != "trades_hash")


def test_the_first_loss_counts_in_the_drawdown():
    bars = written_market([100, (100, 100, 90, 90), 75], go=[1, 0, 0])
    replay = replay_one(bars, size="100%")
    assert replay.equity.tolist() == [10_000, 9000, 7500]
    assert replay.metrics["max_drawdown"] == 0.25


def test_returns_are_on_equity_while_a_position_is_open():
    bars = written_market([100, 100, 200, 100, 150], go=[1, 0, 0, 0, 0])
    replay = replay_one(bars, {"bars_per_year": 1}, size="100%")
    assert replay.returns.tolist() == [0, 0, 1, -0.5, 0.5]
    assert replay.metrics["sharpe_ratio"] == pytest.approx(0.2 / math.sqrt(1.3 / 4))


def test_a_cagr_that_overflows_is_null():
    found = metrics(bars_per_year=1e6)
    assert (found["cagr"], found["calmar_ratio"]) == (None, None)


def test_half_hour_bars_make_17520_a_year():
    def sharpe_ratio(**account):
        bot = {"rules": [{"long": "close > open"}], "max_bars": 2}
        return replay_one(market(200, minutes=30), account, **bot).metrics["sharpe_ratio"]

    assert sharpe_ratio() / sharpe_ratio(bars_per_year=1) == pytest.approx(math.sqrt(17_520))


@pytest.mark.parametrize("name", sorted(set(OBJECTIVES) - {"weighted"}))
def test_objectives(name):
    for fitness, expected in fitness_under(objective=name):
        assert fitness == (None if expected["ruined"] else pytest.approx(objective(name, expected)))


@pytest.mark.parametrize("name", Weights._fields)
def test_each_weight(name):
    weights = {"total_return": 3, "win_rate": 0.5} | {name: -2}
    for fitness, expected in fitness_under(weights=weights):
        total = sum(weight * objective(key, expected) for key, weight in weights.items())
        assert fitness == (None if expected["ruined"] else pytest.approx(total))


@pytest.mark.parametrize(
    "name", ["profit_factor", "return_over_drawdown", "sortino_ratio", "calmar_ratio"]
)
def test_ratios_with_nothing_lost(name):
    def fitness(price):
        bars = written_market([100, 100, price], go=[1, 0, 0])
        return metrics(bars, objective=name)["fitness_score"]

    assert (fitness(110), fitness(100)) == (1e6, 0)


@pytest.mark.parametrize(
    ("setting", "limit", "passes"),
    [
        ("min_trades", 20, lambda found: found["total_trades"] >= 20),
        ("max_drawdown", "2%", lambda found: found["max_drawdown"] <= 0.02),
        ("max_liquidations", 0, lambda found: found["liquidations"] == 0),
        ("max_liquidations", 3, lambda found: found["liquidations"] <= 3),
        ("min_profitable_cycles", 2, lambda found: found["profitable_cycles"] >= 2),
    ],
)
def test_constraints(setting, limit, passes):
    results = list(fitness_under(**{setting: limit}))
    for fitness, expected in results:
        assert (fitness is not None) == (passes(expected) and not expected["ruined"])
    assert {passes(expected) for _, expected in results if not expected["ruined"]} == {True, False}


@pytest.mark.parametrize(
    ("setting", "met", "missed"),
    [("min_trades", 3, 4), ("max_drawdown", "20%", "19.99%"), ("min_profitable_cycles", 1, 2)],
)
def test_a_limit_that_is_just_met_passes(setting, met, missed):
    assert metrics(**{setting: met})["fitness_score"] is not None
    assert metrics(**{setting: missed})["fitness_score"] is None


def test_a_ruined_bot_has_no_fitness():
    found = metrics(leverage=5)
    assert (found["ruined"], found["total_trades"], found["fitness_score"]) == (True, 2, None)
    assert (found["final_balance"], found["max_drawdown"]) == (0, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"objective": "sharp_ratio"}, "sharpe_ratio"),
        ({"objective": "weighted"}, r"\[weights\]"),
        ({"weights": {"winrate": 1}}, "win_rate"),
        ({"fee": 0.1}, "fee: .*unit"),
        ({"max_drawdown": "120%"}, "max_drawdown: .*0% to 100%"),
        ({"balance": 0}, "balance: .*out of range"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        BacktestSettings.checked(settings)
