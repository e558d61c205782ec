"""What a replay reads, and what it gives back."""

import json
from dataclasses import replace

import numpy as np
import pytest

from orchestrator.bots.definition import Bot
from orchestrator.errors import InputError
from tests import markets
from tests.engine.agreement import check
from tests.engine.scenarios import GO, Scenario, draw_scenario, replay_one
from tests.markets import written_market

FEATURE_RULES = [
    {"long": "rsi_14 < 45", "short": "rsi_14 > 55"},
    {"long": "macd crosses_above macd_signal", "short": "close < sma_50"},
]


def spans(replay):
    return [(trade["entry_bar"], trade["exit_bar"]) for trade in replay.trades]


@pytest.mark.parametrize("seed", range(6))
def test_later_bars_change_nothing_earlier(seed):
    scenario, cut = draw_scenario(seed, "plain", 400, bots=12, earlier=0), 150 + 31 * seed
    scenario.account |= {"bars_per_year": None, "ruin": "0.1%"}
    for bot in scenario.bots[::2]:
        bot.update(rules=FEATURE_RULES, min_votes=1)
    other, later = markets.market(400, 99, volatility=0.03), np.arange(400) > cut
    bars = scenario.bars
    prices = {name: np.where(later, row, bars.columns[name]) for name, row in other.columns.items()}
    extras = {name: np.where(later, -row, row) for name, row in bars.extras.items()}
    changed = replace(scenario, bars=replace(bars, **prices, extras=extras))
    compared = 0
    for before, after in zip(scenario.replays(), changed.replays(), strict=True):
        early = [[t for t in each.trades if t["exit_bar"] <= cut] for each in (before, after)]
        assert early[0] == early[1]
        assert before.equity[: cut + 1] == pytest.approx(after.equity[: cut + 1], rel=1e-12)
        compared += len(early[0])
    assert compared > 50
    assert scenario.scores() != changed.scores()


def test_prices_times_a_power_of_two_give_the_same_figures():
    scenario = draw_scenario(3, "plain", bots=40)
    tiny = markets.map_prices(scenario.bars, lambda prices: prices * 2.0**-40)
    assert replace(scenario, bars=tiny).scores() == scenario.scores()


def test_a_holdout_sees_earlier_bars_but_trades_afresh():
    bars = written_market([100] * 6, go=[0, 1, 2, 0, 0, 0])

    def trades(condition):
        return spans(Scenario(bars, [{"rules": [{"long": condition}]}], first=2).replays()[0])

    assert trades("go crosses_above 1") == [(1, 3)]
    assert trades("go crosses_above 0") == []


def test_a_late_signal_enters_a_bar_later():
    bars = written_market([100, 100, 125, 130], go=[1, 0, 0, 0])
    [replay] = Scenario(bars, [{"rules": GO, "size": "100%"}], delay=1).replays()
    assert (spans(replay), replay.metrics["total_pnl"]) == ([(2, 3)], 400)


@pytest.mark.parametrize(("high", "profit"), [(110, 0), (110.01, 1000)])
def test_trading_through_needs_more_than_a_touch(high, profit):
    bars = written_market([100, 100, (100, high, 100, 100), 100], go=[1, 0, 0, 0])
    bot = {"rules": GO, "size": "100%", "take_profit": "10%"}
    assert Scenario(bars, [bot], trade_through=True).scores()[0]["total_pnl"] == profit


def test_a_daily_bar_pays_funding_three_times_at_its_own_rate():
    rates = [0.5, 0.5, 0.001, None, -0.0005]
    prices, go = [100, 100, 120, 100, 100], [1, 0, 0, 0, 0]
    bars = written_market(prices, minutes=1440, go=go, funding_rate=rates)
    [trade] = replay_one(bars, {"funding": "5%"}, size="100%").trades
    assert trade["funding"] == pytest.approx(3 * 100 * (0.001 * 120 - 0.0005 * 100))
    assert trade["pnl"] == pytest.approx(-21)


def test_a_stop_at_the_liquidation_price_is_a_liquidation():
    bars = written_market([100, (100, 100, 75, 80), 80], go=[1, 0, 0])
    [trade] = replay_one(bars, {"maintenance": "0%"}, leverage=4, stop_loss="25%").trades
    assert (trade["reason"], trade["exit_price"], trade["pnl"]) == ("liquidation", 75, -1000)


def test_a_column_named_like_the_atr_does_not_move_atr_distances():
    scenario = draw_scenario(8, "plain")
    for bot in scenario.bots:
        bot["stop_loss"] = "1atr"
    bars = markets.with_columns(scenario.bars, atr_14=np.full(len(scenario.bars), 50))
    assert replace(scenario, bars=bars).scores() == scenario.scores()


def test_json_holds_the_bot_its_trades_and_an_equity_a_bar():
    bars = written_market([100, 100, 110, 120], go=[1, 0, 0, 0])
    replay = replay_one(bars, {"fee": "0.1%", "maker_fee": "0.05%"}, take_profit="20%")
    written = json.loads(json.dumps(replay.to_json(), allow_nan=False))
    [trade] = written["trades"]
    assert Bot.checked(written["bot"]) == replay.bot
    assert written["equity"] == pytest.approx([10_000, 10_000, 10_100, 10_198.4])
    assert (trade["entry_time"], trade["exit_time"]) == (
        "2024-01-01T01:00:00+00:00",
        "2024-01-01T03:00:00+00:00",
    )
    assert [trade[name] for name in ("margin", "quantity", "fees")] == pytest.approx(
        [1000, 10, 1.6]
    )


def test_returns_give_the_sharpe_ratio():
    scenario = draw_scenario(6, "plain")
    scenario.account["bars_per_year"] = 1
    replays = [replay for replay in scenario.replays() if replay.trades]
    ratios = [replay.returns.mean() / replay.returns.std(ddof=1) for replay in replays]
    assert ratios and ratios == pytest.approx([each.metrics["sharpe_ratio"] for each in replays])


def test_a_fall_of_nine_orders_is_traded_and_a_far_deeper_one_refused():
    def scenario(orders):
        bars = markets.with_collapse(markets.market(2000), 1000, 1, orders)
        bot = {"rules": [{"long": "close > open"}], "max_bars": 9}
        return Scenario(bars, [bot], {"funding": "0.01%"})

    check(scenario(9))
    with pytest.raises(InputError, match=r"TEST: the close falls .*--start"):
        scenario(16).scores()


@pytest.mark.parametrize(
    ("prices", "account", "rule", "message"),
    [
        ([1e120] * 3, {}, "close > 0", "rescale"),
        ([100] * 3, {"cycles": 4}, "close > 0", "3 bars cannot be cut into 4 cycles"),
        ([100] * 3, {}, "rsi14 > 0", "rsi_14"),
        ([100] * 3, {}, "volume > 0", "volume"),
    ],
)
def test_what_cannot_be_traded_is_refused(prices, account, rule, message):
    with pytest.raises(InputError, match=message):
        replay_one(written_market(prices), account, rules=[{"long": rule}])
