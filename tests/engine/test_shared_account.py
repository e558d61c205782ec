"""One account for a whole basket."""

from dataclasses import replace

import numpy as np
import pytest

from orchestrator.bots.definition import Bot
from orchestrator.engine.replayer import replay_bot
from orchestrator.engine.window import UniverseWindow
from orchestrator.figures import CURVE_FIGURES
from orchestrator.jobs.settings import BotJobSettings
from tests.engine.agreement import assert_same_costs, assert_same_trades
from tests.engine.scenarios import GO, NO_COSTS, draw_brokered, draw_extended, draw_scenario
from tests.markets import related_markets, uneven_markets, universe_of, with_columns, written_market

BUSY = {"rules": [{"long": "rsi_14 < 45", "short": "rsi_14 > 55"}], "take_profit": "2atr"}
BUSY |= {"stop_loss": "2atr", "max_bars": 12}


def one_account(markets, bot, max_open, **settings):
    checked = BotJobSettings.checked({"holdout": "0%", "max_open": max_open} | settings)
    window = checked.split(universe_of(*markets)).search
    return replay_bot(Bot.checked(bot), window, checked)


def flat(symbol, go, volume=1.0):
    bars = written_market([100.0] * 30, go=go + [0] * (30 - len(go)))
    return replace(bars, symbol=symbol, volume=np.full(30, volume))


def entries(replay):
    return sorted((trade["entry_bar"], trade["symbol"]) for trade in replay.trades)


@pytest.mark.parametrize("draw", [draw_scenario, draw_extended, draw_brokered])
@pytest.mark.parametrize("seed", range(20))
def test_on_one_market_it_is_the_plain_replay(draw, seed):
    scenario = draw(seed)
    alone = scenario.window
    window = UniverseWindow.of(alone)
    for expected in scenario.replays():
        found = replay_bot(expected.bot, window, scenario.settings.replace(max_open=100))
        try:
            assert_same_trades(found.markets[alone.bars.symbol].trades, expected.trades)
            np.testing.assert_allclose(found.equity, expected.equity, 1e-9, 1e-6)
            figures = {name: expected.metrics[name] for name in CURVE_FIGURES}
            assert {name: found.metrics[name] for name in figures} == pytest.approx(figures)
        except AssertionError as error:
            error.add_note(f"{expected.bot.written()}\n{scenario.account}")
            raise


@pytest.mark.parametrize("cap", [1, 2, 3])
def test_no_more_than_the_cap_are_ever_open(cap):
    replay = one_account(uneven_markets(), BUSY, cap)
    spans = [(trade["entry_time"], trade["exit_time"]) for trade in replay.trades]
    most = max(sum(first <= at < last for first, last in spans) for at, _ in spans)
    assert most == cap and replay.crowded_out > 0
    total = sum(trade["pnl"] for trade in replay.trades)
    assert replay.metrics["final_balance"] == pytest.approx(10_000 + total)
    assert replay.equity[-1] == pytest.approx(10_000 + total)


def test_without_a_binding_cap_it_takes_the_trades_of_separate_accounts():
    replay = one_account(uneven_markets(), BUSY, 100)
    apart = replay_bot(replay.bot, replay.window, replay.settings.replace(max_open=None))
    assert entries(replay) == entries(apart) and replay.crowded_out == 0


def test_turnover_then_the_symbol_decides_and_the_order_of_the_files_does_not():
    markets = [flat("A", [1]), flat("B", [1], volume=5), flat("C", [1])]
    for given in (markets, markets[::-1]):
        assert entries(one_account(given, {"rules": GO}, 1)) == [(1, "B")]
        assert entries(one_account(given, {"rules": GO}, 2)) == [(1, "A"), (1, "B")]


def test_a_place_is_free_for_the_open_at_which_its_position_is_ordered_out():
    markets = [flat("A", [1]), flat("B", [0, 1, 1])]
    replay = one_account(markets, {"rules": GO, "max_bars": 2}, 1)
    assert (entries(replay), replay.crowded_out) == ([(1, "A"), (3, "B")], 1)


def test_a_bar_is_exposed_once_however_many_markets_are_held():
    markets = [flat("A", [1]), flat("B", [0, 0, 1, *[0] * 10, 1])]
    replay = one_account(markets, {"rules": GO, "max_bars": 4}, 2)
    assert np.flatnonzero(replay.is_exposed).tolist() == [*range(1, 7), *range(14, 18)]
    assert replay.metrics["exposure"] == 10 / 30


def test_margin_that_one_market_holds_is_not_free_for_another():
    markets = [flat("A", [1]), flat("B", [0, 1])]
    replay = one_account(markets, {"rules": GO, "size": "70%"}, 2, **NO_COSTS)
    assert sorted(trade["margin"] for trade in replay.trades) == pytest.approx([3000, 7000])


def test_on_one_market_it_trades_on_after_cross_liquidations_as_the_reference_does():
    liquidations = 0
    for seed in range(6):
        scenario = draw_brokered(seed, "plain", 400)
        scenario.account |= {"margin": "cross", "maintenance": "40%", "ruin": "0.1%"}
        for bot in scenario.bots:
            bot.update(max_positions=5, sizing=["fixed_percent"], leverage=10, size="8.2%")
        window, runs = UniverseWindow.of(scenario.window), scenario.simulations()
        for bot, expected in zip(scenario.definitions, runs, strict=True):
            found = replay_bot(bot, window, scenario.settings.replace(max_open=100))
            assert_same_trades(found.trades, expected.trades)
            assert_same_costs(found.trades, expected.trades)
            np.testing.assert_allclose(found.equity, expected.equity, 1e-9)
            liquidations += found.metrics["liquidations"]
    assert liquidations > 50


def priced(symbol, prices, side=1):
    go = [side] + [0] * (len(prices) - 1)
    return replace(written_market(prices, go=go), symbol=symbol)


def exits(replay):
    return [(trade["symbol"], trade["exit_bar"], trade["reason"]) for trade in replay.trades]


LEVERED = {"rules": GO, "size": "50%", "leverage": 10}
CROSS = NO_COSTS | {"margin": "cross"}


def test_two_losses_that_the_account_would_bear_singly_liquidate_it_together():
    prices = [100.0] * 10 + [90.0] * 10 + [100.0] * 10
    both = one_account([priced("A", prices), priced("B", prices)], LEVERED, 2, **CROSS)
    assert exits(both) == [("A", 10, "liquidation"), ("B", 10, "liquidation")]
    assert both.equity[-1] == 0
    alone = one_account([priced("A", prices), priced("B", prices)], LEVERED, 1, **CROSS)
    assert exits(alone) == [("A", 29, "end")]


def test_one_markets_profit_carries_anothers_loss():
    prices = [100.0] * 10 + [70.0] * 20
    replay = one_account([priced("A", prices), priced("B", prices, -1)], LEVERED, 2, **CROSS)
    assert exits(replay) == [("A", 29, "end"), ("B", 29, "end")]
    assert replay.equity == pytest.approx(np.full(30, 10_000))


def test_a_market_without_a_bar_there_is_liquidated_at_its_next_close():
    falling = priced("A", [100.0] * 10 + [80.0] * 20)
    shut = priced("B", [100.0] * 10 + [101.0] * 18)
    markets = [falling, replace(shut, time=np.delete(falling.time, [10, 11]))]
    first, second = one_account(markets, LEVERED, 2, **CROSS).trades
    assert (second["reason"], second["exit_price"]) == ("liquidation", 101)
    assert first["exit_time"] < second["exit_time"]


def test_each_market_pays_its_own_costs_and_an_isolated_one_stays():
    instruments = {"A": {"margin": "cross", "commission": 2, "multiplier": 30, "lot_size": 1}}
    markets = [priced("A", [100.0] * 10 + [70.0] * 20), priced("B", [100.0] * 30)]
    replay = one_account(markets, LEVERED, 2, instruments=instruments, **NO_COSTS)
    assert exits(replay) == [("A", 10, "liquidation"), ("B", 29, "end")]
    assert replay.trades[0]["quantity"] == 16 * 30
    assert [trade["cost_commission"] for trade in replay.trades] == [2 * 2 * 16, 0]


def dipping(symbol, low, volume=1.0):
    """It signals at its first close, and its second bar falls to `low`."""
    bars = written_market([100.0, (100, 100, low, 100), *[100.0] * 28], go=[1] + [0] * 29)
    return replace(bars, symbol=symbol, volume=np.full(30, volume))


LIMIT = {"rules": GO, "entry": {"order": "limit", "long": "close - 5"}, "max_bars": 1}


def test_an_order_that_lapses_has_held_its_place():
    replay = one_account([dipping("BIG", 99, volume=5), dipping("SMALL", 90)], LIMIT, 1)
    assert (replay.trades, replay.crowded_out) == ([], 1)


@pytest.mark.parametrize("low", [99, 90])
def test_an_order_holds_its_margin_whether_or_not_it_fills(low):
    markets = [dipping("BIG", low, volume=5), dipping("SMALL", 90)]
    replay = one_account(markets, LIMIT | {"size": "70%"}, 2, **NO_COSTS)
    assert replay.markets["SMALL"].trades[0]["margin"] == pytest.approx(3000)


@pytest.mark.parametrize("minutes", [0, 10])
def test_a_target_within_a_bar_that_is_still_open_frees_no_place(minutes):
    coin = written_market([100.0] * 5 + [(100, 130, 100, 100)] + [100.0] * 24, go=[1] + [0] * 29)
    stock = flat("STOCK", [0, 0, 0, 0, 1])
    markets = [coin, replace(stock, time=stock.time + np.timedelta64(minutes, "m"))]
    replay = one_account(
        markets, {"rules": GO, "take_profit": "20%", "size": "100%"}, 1, **NO_COSTS
    )
    assert (len(replay.trades), replay.crowded_out) == (1, 1)
    assert replay.metrics["total_return"] == pytest.approx(0.2)


def test_a_position_that_waits_for_its_market_to_open_keeps_others_out_until_then():
    shut = flat("A", [1]).take(~np.isin(np.arange(30), [3, 4]))
    replay = one_account([shut, flat("B", [0, 0, 1, 1, 1])], {"rules": GO, "max_bars": 2}, 1)
    assert entries(replay) == [(1, "A"), (5, "B")]
    assert replay.results[1].crowded_out.tolist() == [2, 3]


def test_the_highest_priority_goes_first_and_a_nan_last():
    values = {"A": np.nan, "B": -np.inf, "C": -2.0, "D": -0.0, "E": 0.0, "F": 3.0}
    markets = [with_columns(flat(it, [1]), key=[value] * 30) for it, value in values.items()]
    markets[0] = replace(markets[0], volume=np.full(30, 9.0))
    for cap in range(1, 7):
        replay = one_account(markets, {"rules": GO, "priority": "key"}, cap)
        assert {symbol for _, symbol in entries(replay)} == {*"FDECBA"[:cap]}


def test_priorities_are_compared_among_more_markets_than_a_word_has_bits():
    keys = np.random.default_rng(0).permutation(150)
    markets = [
        with_columns(flat(f"M{it:03}", [0, 1]), key=[key] * 30) for it, key in enumerate(keys)
    ]
    replay = one_account(markets, {"rules": GO, "priority": "key"}, 8)
    assert {symbol for _, symbol in entries(replay)} == {f"M{it:03}" for it in keys.argsort()[-8:]}
    assert replay.crowded_out == 142


def test_limit_orders_on_noise_fill_as_seldom_with_one_place_and_earn_nothing():
    """Were the place given to an order that is going to fill, nearly every bar would have one."""
    bot = {"rules": [{"long": "close > 0"}], "max_bars": 1}
    bot["entry"] = {"order": "limit", "long": "close - 0.5 * atr_14"}
    markets = related_markets(5, 10, 3000, likeness=0.0)
    one, every = (one_account(markets, bot, cap, **NO_COSTS) for cap in (1, 10))
    assert 10 * len(one.positions) == pytest.approx(len(every.positions), rel=0.15)
    returns = [trade["pnl"] / trade["margin"] for trade in one.trades]
    assert np.mean(returns) / np.std(returns) * np.sqrt(len(returns)) < 2
