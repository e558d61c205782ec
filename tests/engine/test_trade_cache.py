"""Trade caches and brief records change how long a sweep takes, and nothing else."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from orchestrator.engine import backtester as backtester_module
from orchestrator.engine.grouping import Duplicates, Grouping
from orchestrator.kernels.device import CPU, Device
from orchestrator.kernels.trading import chains
from orchestrator.kernels.trading.scoring import METRICS
from orchestrator.kernels.trading.sizing import SIZING_RULES
from orchestrator.kernels.trading.structures import RETURNS, RISK, WHOLE, Weights
from orchestrator.kernels.trading.trade_cache import fill_caches, key_plans
from tests import markets
from tests.engine.agreement import assert_same_bits, check, check_caches
from tests.engine.scenarios import GO, KINDS, NO_COSTS, Scenario, draw_scenario

PLAN = ("take_profit", "stop_loss", "trailing", "max_bars", "leverage", "size")
PLAIN = {"exit_on_opposite": False, "max_positions": 1, "sizing": ["fixed_percent"]}


def sharing(seed, kind=None, length=None, bots=40, plans=2, **fields):
    """Bots that trade caches can serve, with a few exit plans among them."""
    scenario = draw_scenario(seed, kind, length, bots)
    for number, bot in enumerate(scenario.bots):
        bot.update({name: scenario.bots[number % plans][name] for name in PLAN} | PLAIN | fields)
    return scenario


@pytest.mark.parametrize("objective", ["sharpe_ratio", "calmar_ratio"])
@pytest.mark.parametrize("kind", KINDS)
def test_brief_records_are_exact_on_every_market(kind, objective):
    for seed in range(12):
        scenario = sharing([seed, KINDS.index(kind)], kind)
        scenario.account["objective"] = objective
        assert check_caches(scenario).all()


@pytest.mark.parametrize("bars", [1, 2, 7])
def test_trades_that_share_a_bar_share_its_return(bars):
    exits = {"take_profit": "2%", "stop_loss": "2%", "max_bars": bars}
    scenario = sharing(bars, "plain", 600, size="35%", leverage=2, **exits)
    scenario.account = {"cycles": "none", "fee": "0.01%"}
    pairs = (pair for run in check(scenario) for pair in pairwise(run.trades))
    assert sum(a["exit_bar"] == b["entry_bar"] for a, b in pairs) > 500
    scenario.account["max_drawdown"] = "10%"
    assert check_caches(scenario).all()


@pytest.mark.parametrize("extra", [-1, 0, 1, 700])
@pytest.mark.parametrize("max_bars", [None, 40])
def test_bots_are_carried_from_tile_to_tile(extra, max_bars):
    length = 64 * chains.TILE_WORDS + extra
    scenario = sharing(extra + 1, "calm", length, size="5%", leverage=2, max_bars=max_bars)
    scenario.account = {"cycles": "none", "fee": "0.001%", "slippage": "0%", "max_drawdown": "1%"}
    assert check_caches(scenario).all()


def test_ruin_ends_the_fold():
    scenario = sharing(3, "plain", 700, size="35%", leverage=10, take_profit="0.3%", stop_loss="1%")
    scenario.account = {"ruin": "60%"}
    assert sum(run.metrics["ruined"] for run in check(scenario)) > 5


def test_a_stake_under_the_least_margin_ends_the_fold():
    scenario = sharing(3, "plain", 700, size="0.01%", take_profit="0.3%", stop_loss="1%")
    scenario.account = {"fee": "1%"}
    assert {run.metrics["total_trades"] for run in check(scenario)} - {0} == {1}


def test_a_balance_that_overflows_and_is_lost_ends_the_fold():
    opens = np.full(3000, 100.0)
    closes = np.where(np.arange(3000) == 2401, 50.0, opens * 1.02)
    bars = replace(markets.market(3000, 0), open=opens, close=closes)
    bars = replace(bars, high=np.maximum(opens, closes), low=np.minimum(opens, closes))
    bot = {"rules": GO, "size": "100%", "leverage": 20, "take_profit": "2%"}
    scenario = Scenario(markets.with_columns(bars, go=np.ones(3000)), [bot], NO_COSTS)
    scenario.account = NO_COSTS | {"cycles": "none"}
    assert check_caches(scenario).all()
    assert scenario.scores()[0]["total_trades"] == 2401


def test_profitable_bots_are_whole_when_their_rows_are_kept():
    scenario = sharing(4, "plain", 700, size="10%", leverage=2)
    scenario.account = dict(NO_COSTS)
    gained = np.array([scores["total_pnl"] > 0 for scores in scenario.scores()])
    assert 5 < gained.sum() < 35
    np.testing.assert_array_equal(check_caches(scenario, "profitable"), ~gained)


@pytest.mark.parametrize("rule", SIZING_RULES[1:])
def test_sizing_rules_reuse_a_summary_only_at_its_own_size(rule):
    scenario = sharing(5, "plain", 700, bots=8, size="20%", leverage=2, sizing=[rule])
    scenario.account = {}
    assert sum(len(run.trades) for run in check(scenario)) > 50


@pytest.mark.parametrize(
    ("last", "gained", "ruined"), [(65, 1, 0), (64, 0, 0), (32, 0, 0), (31, 0, 1)]
)
def test_a_balance_on_an_edge(last, gained, ruined):
    """One long trade from the second open to the end, at prices that are exact in binary."""
    prices = np.array([64, 64, 80, 48, last], float)
    bars = markets.map_prices(markets.market(len(prices), 0), lambda _: prices)
    bars = markets.with_columns(bars, go=np.ones(len(prices)))
    scenario = Scenario(bars, [{"rules": GO, "size": "100%"}], NO_COSTS | {"ruin": "50%"})
    assert check_caches(scenario, "profitable").tolist() == [not gained]
    assert scenario.scores()[0]["ruined"] == ruined


@pytest.mark.parametrize(
    ("settings", "depth"),
    [
        ({"objective": "sortino_ratio"}, RISK),
        ({"weights": {"sharpe_ratio": -0.5, "cagr": 30}}, RETURNS),
        ({"weights": {"sharpe_ratio": 1, "max_drawdown": -1}}, RISK),
        ({"objective": "return_over_drawdown"}, RISK),
        ({"max_drawdown": "5%"}, RISK),
        ({"objective": "profit_factor"}, WHOLE),
        ({"max_liquidations": 0}, WHOLE),
        ({"min_profitable_cycles": 1}, WHOLE),
    ],
)
def test_a_bot_is_folded_as_far_as_its_ranking_needs(settings, depth):
    scenario = sharing(6, "plain", 500, size="10%", leverage=2)
    scenario.account = settings
    assert scenario.sweep()[0].ranking_depth == depth
    assert check_caches(scenario).any() == (depth < WHOLE)


@pytest.mark.parametrize("name", Weights._fields)
def test_every_weight_gives_one_fitness_at_any_depth(name):
    scenario = sharing(6, "plain", 500, size="10%", leverage=2)
    scenario.account = {"weights": {name: 0.3, "total_return": -2}}
    check_caches(scenario)
    assert len({scores["fitness_score"] for scores in scenario.scores()}) > 20


class Librarian(Device):
    """Counts the trade caches that are filled."""

    caches = 0

    def launch(self, kernel, count, *arguments, steps=1):
        if kernel is fill_caches:
            self.caches += len(arguments[0])
        super().launch(kernel, count, *arguments)


@pytest.mark.parametrize(
    ("bots", "fields", "caches"),
    [
        (600, {}, 2),
        (200, {}, 0),  # Each plan has too few.
        (600, {"take_profit": None, "stop_loss": None}, 0),  # One trade each repays no trade cache.
        (600, {"exit_on_opposite": True}, 0),
        (600, {"max_positions": 2}, 0),
    ],
)
def test_a_cache_is_filled_only_where_it_repays(bots, fields, caches):
    fields = {"take_profit": "1%", "stop_loss": "1%", "max_bars": None, "leverage": 1} | fields
    scenario = sharing(7, "plain", 500, bots, **fields)
    scenario.account = dict(NO_COSTS)
    for number, bot in enumerate(scenario.bots):
        bot["trailing"] = number % 2 == 1
    backtester, records = scenario.sweep()
    backtester.device = Librarian()
    assert_same_bits(backtester.run(records), backtester.run(records, caches="never"))
    assert backtester.device.caches == caches


def test_a_history_too_long_for_a_cache_is_swept_directly(monkeypatch):
    backtester, records = sharing(8, "plain", 500).sweep()
    expected, backtester.device = backtester.run(records, caches="always"), Librarian()
    monkeypatch.setattr(backtester_module, "_MOST_CACHE_BYTES", 1000)
    assert_same_bits(backtester.run(records, caches="always"), expected)
    assert backtester.device.caches == 0


def test_duplicates_share_one_backtest():
    backtester, records = sharing(2, "plain", 300, bots=30).sweep()
    words = CPU.words(records)[[*range(30), *range(10), *range(10)]]
    records = words.view(records.dtype).ravel()
    records["min_votes"][40:] += 1
    repeats = {row for row in range(50) if (words[:row] == words[row]).all(axis=1).any()}
    duplicates = set(Duplicates(records).rows)
    assert duplicates <= repeats and len(duplicates) >= 0.8 * len(repeats) >= 8
    assert_same_bits(backtester.run(records), backtester.run(records, caches="never"))


class Colliding(Device):
    def launch(self, kernel, count, *arguments, steps=1):
        super().launch(kernel, count, *arguments)
        if kernel is key_plans:
            arguments[2][:] = 12345


def test_plans_whose_hashes_collide_get_caches_of_their_own():
    _, records = sharing(9, "plain", 100, bots=6, plans=6).sweep()
    records = records.repeat(3)
    assert (
        Grouping(Colliding(), records, np.empty(len(records), METRICS), 1).groups["size"].tolist()
        == [3] * 6
    )


@pytest.mark.parametrize("fewest", [1, 2, 5, 9, 100])
def test_every_large_group_is_found(fewest):
    _, records = sharing(9, "plain", 100, bots=9, plans=9).sweep()
    records["max_positions"][8], records["min_votes"][7] = 2, 0
    records = np.random.default_rng(0).permutation(records.repeat([1, 2, 4, 5, 6, 9, 17, 10, 11]))
    grouping = Grouping(CPU, records, np.empty(len(records), METRICS), fewest)
    large = [size for size in (1, 2, 4, 5, 6, 9, 17) if size >= fewest]
    assert sorted(grouping.groups["size"]) == large
    assert len(grouping.outside(grouping.groups)) == 44 - sum(large)
    assert records["max_positions"][grouping.many_positions()].tolist() == [2] * 11
