"""Prices that jump past stops, and the warning where that could be the gain."""

import re

import numpy as np
import pytest
import tomli_w

from orchestrator.data.bars import Bars
from orchestrator.data.demo import synthetic_market
from orchestrator.statistics.ticks import usual_stop_slippage
from tests.commands import document, write_prices

STEP = 1e-4


@pytest.mark.parametrize("steps", [8, 50])
def test_stop_slippage_is_near_what_the_steps_within_bars_show(steps):
    moves = np.random.default_rng(0).normal(0, STEP, (20_000, steps))
    paths = 1 + np.column_stack([np.zeros(len(moves)), moves.cumsum(axis=1)])
    times = np.datetime64("2024-01-01", "us") + np.arange(len(moves)) * np.timedelta64(1, "m")
    prices = paths[:, 0], paths.max(axis=1), paths.min(axis=1), paths[:, -1]
    level = 1 + STEP * steps**0.5 / 2
    crossing = paths[paths.max(axis=1) > level]
    beyond = crossing[np.arange(len(crossing)), (crossing > level).argmax(axis=1)] - level
    bars = Bars("WALK", times, *prices, np.ones(len(moves)))
    assert usual_stop_slippage(bars) == pytest.approx(beyond.mean(), rel=0.2)


def verdict_on(tmp_path, bars, bot, slippage):
    write_prices(tmp_path / "prices.csv", bars)
    (tmp_path / "grid.toml").write_text(tomli_w.dumps({"bot": bot}))
    flags = "--fee", "0%", "--slippage", slippage, "--holdout", "50%", "--looks", "off"
    places = "--data", tmp_path / "prices.csv", "--out", tmp_path / slippage
    here = "--device", "cpu", "--dashboard", "off"
    return document("grid", tmp_path / "grid.toml", *flags, *places, *here)["verdict"]


BREAKOUT = {
    "rules": [{"long": "close > 0", "short": "close > 0"}],
    "entry": {"order": "stop", "long": "high", "short": "low"},
    "take_profit": "50%",
    "stop_loss": "50%",
    "max_bars": 1,
}
TIGHT_STOP = {
    "rules": [{"long": "close > open", "short": "close < open"}],
    "take_profit": "50%",
    "stop_loss": "0.05%",
    "max_bars": 1,
}


@pytest.mark.parametrize("bot", [BREAKOUT, TIGHT_STOP], ids=["entries", "exits"])
def test_a_gain_made_of_stop_slippage_is_warned_of_and_goes_with_the_slippage_named(tmp_path, bot):
    noise = synthetic_market(5, 8000)
    verdict = verdict_on(tmp_path, noise, bot, "0%")
    assert verdict["edge"]
    named = re.search(r"Beware.*--slippage (\S+%)", verdict["text"])[1]
    assert not verdict_on(tmp_path, noise, bot, named)["edge"]


def test_a_real_gain_gets_no_warning(tmp_path):
    trend = {"rules": [{"long": "close > sma_20", "short": "close < sma_20"}]}
    trend |= {"take_profit": "6atr", "stop_loss": "3atr"}
    verdict = verdict_on(tmp_path, synthetic_market(5, 8000, effect=0.4), trend, "0%")
    assert verdict["edge"] and "Beware" not in verdict["text"]
