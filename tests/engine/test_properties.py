"""The sweep and the replay against the reference, with all fields drawn together."""

from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import accumulate

import numpy as np
import pytest

from orchestrator.engine import schedules
from orchestrator.kernels.trading.sizing import SIZING_RULES
from orchestrator.kernels.trading.structures import REASONS
from tests import markets
from tests.engine.agreement import assert_same_metrics, check
from tests.engine.scenarios import GO, KINDS, NO_COSTS, Scenario, draw_scenario

TILE = 64 * schedules._CPU_TILE_WORDS
SEEDS = range(20)


def around(*edges):
    return [edge + step for edge in edges for step in (-1, 0, 1)]


@cache
def checked_runs(kind):
    seeds = (1000 * KINDS.index(kind) + seed for seed in SEEDS)
    return [run for seed in seeds for run in check(draw_scenario(seed, kind))]


def most_open_at_once(run):
    changes = Counter(trade["entry_bar"] for trade in run.trades)
    changes.subtract(trade["exit_bar"] for trade in run.trades)
    return max(accumulate(changes[bar] for bar in sorted(changes)), default=0)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_market(kind):
    assert sum(len(run.trades) for run in checked_runs(kind)) > 3000


def test_the_scenarios_reach_every_rule():
    seen = Counter()
    for run in (run for kind in KINDS for run in checked_runs(kind)):
        cache = "one" if run.bot["max_positions"] == 1 else "many"
        if len(run.trades) > 10:
            seen.update(run.bot["sizing"] if len(run.bot["sizing"]) == 1 else ["mixed sizing"])
            seen.update([len(run.bot["rules"]), "holdout" if run.first else "search"])
            seen.update(["funding column" if "funding_rate" in run.columns else "fixed funding"])
        seen[cache, "ruined"] += run.ruined
        seen[cache, "unforced"] += run.account["cycles"] == "none" and len(run.trades) > 10
        seen.update((cache, trade["side"], trade["reason"]) for trade in run.trades)
    reasons = set(REASONS) - {"rule"}  # which test_extended_properties.py reaches
    exits = [(b, s, r) for b in ("one", "many") for s in ("long", "short") for r in reasons]
    others = ["mixed sizing", "holdout", "funding column", ("one", "ruined"), ("many", "ruined")]
    others += [("one", "unforced"), ("many", "unforced")]
    assert [key for key in (*exits, *SIZING_RULES, *range(1, 9), *others) if seen[key] < 5] == []


def test_the_scenarios_touch_levels_exactly():
    touches = Counter()
    for run in checked_runs("levels") + checked_runs("ticks"):
        for trade in run.trades:
            extremes = [
                run.columns[name][run.first + trade["exit_bar"]] for name in ("high", "low")
            ]
            touches[trade["reason"]] += trade["exit_price"] in extremes
    assert min(touches[reason] for reason in ("stop", "target", "liquidation")) >= 20


@pytest.mark.parametrize("length", [1, 2, 3, *around(16, 32, 64, 128, 255, 257, 512)])
def test_lengths_around_blocks_words_and_spans(length):
    for seed in range(3):
        check(draw_scenario([length, seed], length=length, bots=6))


@pytest.mark.parametrize("length", [*around(TILE), *around(2 * TILE)])
def test_lengths_around_tiles(length):
    scenario = draw_scenario(length, "calm", length, bots=4)
    scenario.account |= NO_COSTS | {"funding": "0.01%", "ruin": "0.1%", "maintenance": "0%"}
    for bot in scenario.bots:
        # The reference sizes from the whole history, which takes long with thousands of trades.
        bot.update(max_positions=1, size="0.5%", sizing=["fixed_percent"], leverage=2)
    runs = check(scenario)
    assert any(run.trades[-1]["exit_bar"] == length - 1 for run in runs if run.trades)


@pytest.mark.parametrize("edge", [16, 64, 256, 512, TILE])
@pytest.mark.parametrize("cycles", [1, 2, "none"])
def test_signals_and_exits_on_either_side_of_an_edge(edge, cycles):
    """With two cycles, the first ends at the edge too."""
    bars = markets.market(2 * edge if cycles == 2 else edge + 40, edge, volatility=0.0005)
    columns = {"entry": np.arange(len(bars)) == 0, "bar": np.arange(len(bars))}
    bots = []
    for positions in (1, 2):
        for bar in range(edge - 2, edge + 1):
            plain = {"max_positions": positions, "min_votes": 1}
            late = {"short": f"bar crosses_above {bar - 1}"}
            bots += [
                plain | {"rules": [late]},
                plain | {"rules": [late | {"long": "entry > 0"}], "exit_on_opposite": True},
                plain | {"rules": [{"long": "entry > 0"}], "max_bars": bar},
            ]
    runs = check(Scenario(markets.with_columns(bars, **columns), bots, {"cycles": cycles}))
    assert any(trade["exit_bar"] == edge - 1 for run in runs for trade in run.trades)


@pytest.mark.parametrize("length", around(255, 510, 1021))
def test_drawdown_over_long_holds(length):
    for seed in range(4):
        bars = markets.market(length + 2, seed, volatility=0.002)
        bots = [{"rules": [{side: "close > 0"}], "size": "100%"} for side in ("long", "short")]
        runs = check(Scenario(bars, bots))
        assert [len(run.trades) for run in runs] == [1, 1]


@pytest.mark.parametrize("cycles", [39, 40, 79, 80])
def test_cycles_of_one_and_two_bars(cycles):
    scenario = draw_scenario(cycles, length=80, bots=16)
    scenario.account["cycles"] = cycles
    traded = any(run.trades for run in check(scenario))
    assert traded == (cycles < 80)


def test_a_hundred_positions():
    scenario = draw_scenario(5, "plain", 900, bots=12)
    scenario.account |= {"cycles": 2, "ruin": "0.1%", "funding": "0.01%", "maintenance": "0.4%"}
    for bot in scenario.bots:
        bot.update(rules=[{"long": "noise > -0.3", "short": "noise < -0.3"}], min_votes=1)
        bot.update(max_positions=100, size="0.5%", leverage=2, exit_on_opposite=False)
        bot.update(take_profit="15%", stop_loss="25atr")
    assert sum(most_open_at_once(run) == 100 for run in check(scenario)) >= 4


@pytest.mark.parametrize("delay", [1, 2, 70])
def test_late_signals(delay):
    for seed in range(4):
        scenario = draw_scenario([delay, seed], length=200)
        late = check(replace(scenario, delay=delay))
        assert [run.trades for run in late] != [run.trades for run in scenario.simulations()]


def test_targets_that_must_be_traded_through():
    changed = 0
    for seed in range(12):
        scenario = draw_scenario(seed, "ticks", 300)
        scenario.account["slippage"] = "0%"
        strict = replace(scenario, trade_through=True)
        for found, run, loose in zip(
            strict.scores(), strict.simulations(), scenario.scores(), strict=True
        ):
            assert_same_metrics(found, run)
            changed += found != loose
    assert changed >= 10


def test_a_bot_scores_the_same_in_any_batch():
    scenario = draw_scenario(1, "calm", TILE + 500, bots=1100)
    together = scenario.scores()
    assert replace(scenario, bots=scenario.bots[::-1]).scores() == together[::-1]
    for index in (0, 511, 512, 1099):
        assert replace(scenario, bots=[scenario.bots[index]]).scores() == [together[index]]


def test_hashes_tell_trade_lists_apart():
    bars = markets.market(40, 3)
    go = np.random.default_rng(0).choice([-1, 0, 0, 1], 40)
    scenario = draw_scenario(2, "plain", 40, bots=600, earlier=0)
    mirrored = [{"rules": GO}, {"rules": [{"long": "go < 0", "short": "go > 0"}]}]
    bars = markets.with_columns(bars, **scenario.bars.extras | {"go": go})
    scenario = Scenario(bars, scenario.bots + mirrored)
    trades = [
        tuple((trade["side"], trade["entry_bar"], trade["exit_bar"]) for trade in run.trades)
        for run in scenario.simulations()
    ]
    hashes = [scores["trades_hash"] for scores in scenario.scores()]
    assert len(set(zip(trades, hashes, strict=True))) == len(set(trades)) == len(set(hashes))
    assert 200 < len(set(filter(None, trades))) < len(list(filter(None, trades)))
