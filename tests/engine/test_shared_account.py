"""One account for a whole basket."""

from dataclasses import replace

import numpy as np
import pytest

from orchestrator.bots.definition import Bot
from orchestrator.engine.replayer import replay_each
from orchestrator.engine.shared_account import replay_shared_account
from orchestrator.engine.window import UniverseWindow
from orchestrator.figures import CURVE_FIGURES
from orchestrator.jobs.settings import BotJobSettings
from tests.engine.agreement import assert_same_trades
from tests.engine.scenarios import GO, NO_COSTS, draw_extended, draw_scenario
from tests.markets import uneven_markets, universe_of, written_market

BUSY = {"rules": [{"long": "rsi_14 < 45", "short": "rsi_14 > 55"}], "take_profit": "2atr"}
BUSY |= {"stop_loss": "2atr", "max_bars": 12}


def one_account(markets, bot, max_open, **settings):
    checked = BotJobSettings.checked({"holdout": "0%"} | settings)
    window = checked.split(universe_of(*markets)).search
    return replay_shared_account(Bot.checked(bot), window, checked, max_open)


def flat(symbol, go, volume=1.0):
    bars = written_market([100.0] * 30, go=go + [0] * (30 - len(go)))
    return replace(bars, symbol=symbol, volume=np.full(30, volume))


def entries(replay):
    return sorted((trade["entry_bar"], trade["symbol"]) for trade in replay.trades)


@pytest.mark.parametrize("draw", [draw_scenario, draw_extended])
@pytest.mark.parametrize("seed", range(20))
def test_on_one_market_it_is_the_plain_replay(draw, seed):
    scenario = draw(seed)
    alone = scenario.window
    window = UniverseWindow.of(alone)
    for expected in scenario.replays():
        found = replay_shared_account(expected.bot, window, scenario.settings, 100)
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
    apart = next(replay_each([replay.bot], replay.window, replay.settings))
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
