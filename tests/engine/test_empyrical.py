"""The metrics of an equity curve against empyrical, which is given nothing but the curve."""

from dataclasses import replace

import empyrical
import numpy as np
import pandas as pd
import pytest

from orchestrator.bots.definition import Bot
from orchestrator.data.read.baskets import read_markets
from orchestrator.data.read.reader import read_bars
from orchestrator.engine.metrics import metrics_of
from orchestrator.engine.replayer import replay_bot, replay_each
from orchestrator.jobs.settings import BotJobSettings
from tests import markets
from tests.engine.scenarios import NO_COSTS, Scenario, replay_one
from tests.markets import universe_of

REAL = {
    "fund": "baskets/us_etfs_1d/QQQ.csv.gz",
    "bitcoin": "series/BTC_USDT-1h_2017-2024.feather",
    "euro": "series/FOREX_EURUSD_1H_ASK.csv",
}
COSTS = {"fee": "0.01%", "slippage": "0.005%", "funding": "0.001%", "cycles": "none"}
UP, DOWN = "close > sma_50", "close < sma_50"
EXITS = {"take_profit": "6atr", "stop_loss": "3atr"}
BOTH = EXITS | {"rules": [{"long": UP, "short": DOWN}]}
BOTS = {
    "long": EXITS | {"rules": [{"long": UP}], "size": "100%"},
    "short": EXITS | {"rules": [{"short": "rsi_14 > 65"}], "size": "50%"},
    "long for months": {"rules": [{"long": UP}], "exit_rules": ["close < sma_200"], "size": "100%"},
    "levered": BOTH | {"leverage": 5, "size": "20%", "trailing": True},
    "several positions": BOTH | {"max_positions": 4, "size": "25%"},
    "sizing rules": BOTH | {"sizing": ["half_kelly", "atr_volatility"], "size": "30%"},
}
CURVE = ("sharpe_ratio", "sortino_ratio", "cagr", "calmar_ratio", "max_drawdown")


@pytest.fixture(scope="module", params=["synthetic", *REAL])
def bars(request):
    if request.param == "synthetic":
        return markets.market(4000, seed=5)
    return read_bars(request.getfixturevalue("real_data") / REAL[request.param])


def assert_as_empyrical(metrics, start, equity, time):
    returns = empyrical.simple_returns(pd.Series([start, *equity]))
    pace = {"annualization": (len(time) - 1) / ((time[-1] - time[0]) / np.timedelta64(365, "D"))}
    expected = {
        "sharpe_ratio": empyrical.sharpe_ratio(returns, **pace),
        "sortino_ratio": empyrical.sortino_ratio(returns, **pace),
        "cagr": empyrical.annual_return(returns, **pace),
        "calmar_ratio": empyrical.calmar_ratio(returns, **pace),
        "max_drawdown": -empyrical.max_drawdown(returns),
    }
    assert {name: metrics[name] for name in CURVE} == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("name", BOTS)
def test_the_sweep_and_the_replay(bars, name):
    scenario = Scenario(bars, [BOTS[name]], COSTS)
    [replay], (backtester, records) = scenario.replays(), scenario.sweep()
    assert len(replay.positions) >= 10
    swept = [
        metrics_of(backtester.run(records, caches=caches)[0]) for caches in ("always", "never")
    ]
    for metrics in (replay.metrics, *swept):
        assert_as_empyrical(metrics, 10_000, replay.equity, bars.time)


def test_buy_and_hold(bars):
    held = Scenario(bars, [BOTS["long"]]).replays()[0].buy_and_hold
    assert_as_empyrical(held, bars.open[0], bars.close, bars.time)


def test_a_bot_that_holds_with_the_whole_balance_shows_the_figures_of_buy_and_hold(bars):
    """A bot cannot buy before the second open, so the first bar is made to stand at that price."""
    names = ("open", "high", "low", "close")
    bars = replace(bars, **{n: np.append(bars.open[1], bars.columns[n][1:]) for n in names})
    replay = replay_one(bars, NO_COSTS, rules=[{"long": "close > 0"}], size="100%")
    expected = replay.buy_and_hold | {"exposure": 1 - 2 / len(bars)}
    assert {name: replay.metrics[name] for name in expected} == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("source", ["synthetic", "funds"])
def test_one_account(source, request):
    if source == "synthetic":
        basket = markets.uneven_markets()
    else:
        folder = request.getfixturevalue("real_data") / "baskets" / "us_etfs_1d"
        basket = [read_bars(folder / f"{name}.csv.gz") for name in ("QQQ", "ACWI", "XLE", "XLU")]
    settings = BotJobSettings.checked(COSTS | {"holdout": "0%"})
    window = settings.split(universe_of(*basket)).search
    replay = replay_bot(Bot.checked(BOTH | {"size": "50%"}), window, settings.replace(max_open=2))
    assert replay.crowded_out
    assert_as_empyrical(replay.metrics, 10_000, replay.equity, window.time)


@pytest.mark.parametrize("source", ["synthetic", "crypto_4h_2y", "us_etfs_1d"])
def test_a_baskets_account_and_its_buy_and_hold(source, request):
    """pandas joins the curves, from replays of each market by itself."""
    if source == "synthetic":
        basket = markets.uneven_markets()
    else:
        folder = request.getfixturevalue("real_data") / "baskets" / source
        basket = read_markets(folder, symbols="all")[0]
    settings = BotJobSettings.checked(COSTS | {"holdout": "0%"})
    window = settings.split(universe_of(*basket)).search
    replay = next(replay_each([Bot.checked(BOTS["long"])], window, settings))
    alone = [Scenario(bars, [BOTS["long"]], COSTS).replays()[0].equity / 10_000 for bars in basket]
    held = [bars.close / bars.open[0] for bars in basket]
    for metrics, growths in ((replay.account, alone), (replay.buy_and_hold, held)):
        curves = [pd.Series(it, bars.time) for it, bars in zip(growths, basket, strict=True)]
        mean = pd.concat(curves, axis=1, sort=True).ffill().fillna(1).mean(axis=1)
        assert_as_empyrical(metrics, 1, mean, mean.index.to_numpy())
