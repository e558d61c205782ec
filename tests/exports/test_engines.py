"""Exports on the platforms' own engines."""

import json

import pytest

import orchestrator
from orchestrator.data.demo import synthetic_market
from orchestrator.exports.freqtrade_config import MOST_CANDLES, USUAL_MOST_CANDLES
from orchestrator.exports.sizing import SIZING
from orchestrator.exports.targets import TARGETS
from tests.benchmarks.exports import CLASSICS, searched_bots
from tests.exports.engines import (
    TRADABLE,
    both_trades,
    causes,
    key,
    python_of,
    run_engine,
    run_pine,
)

pytestmark = pytest.mark.slow

BARS = synthetic_market(2, 3500)
RSI = {
    "rules": [{"long": "rsi_7 < 35", "short": "rsi_7 > 65"}],
    "take_profit": "1%",
    "stop_loss": "3atr",
}
LONG = RSI | {"rules": [{"long": "rsi_7 < 40"}]}
SWING = {"long": "lowest(low, 10) - atr_14", "short": "highest(high, 10) + atr_14"}
FIELDS = {
    "plain": RSI | {"leverage": 3},
    "votes": RSI
    | {
        "rules": [*RSI["rules"], {"long": "close crosses_above sma_20"}, {"long": "hour != 3"}],
        "min_votes": 2,
    },
    "reversals": {"rules": RSI["rules"], "exit_on_opposite": True},
    "trailing": RSI | {"trailing": True, "take_profit": "2%"},
    "break-even": RSI | {"break_even": "1atr"},
    "break-even alone": {
        "rules": RSI["rules"],
        "break_even": "1atr",
        "max_bars": 20,
        "cooldown": 1,
    },
    "levels": RSI
    | {
        "stop_loss": SWING,
        "take_profit": {"long": "highest(high, 50)", "short": "lowest(low, 50)"},
    },
    "cooldown": RSI | {"cooldown": 9, "max_bars": 6, "warm_up_bars": 150},
    "gates": RSI
    | {
        "filters": ["weekday < 5", {"long": "close > sma_5@4h"}],
        "exit_rules": [{"long": "rsi_2 > 90"}],
    },
    "a day": RSI | {"max_entries_a_day": 2, "timezone": "Asia/Tokyo"},
    "stop entry": LONG | {"entry": {"order": "stop", "long": "high"}},
    "limit entry": LONG | {"entry": {"order": "limit", "long": "close - 0.25 * atr_14"}},
}


@pytest.fixture(params=TARGETS)
def target(request):
    assert python_of(request.param).exists(), "run `make engines`"
    return request.param


def shares_alike(target, bots, folder, **options):
    trades = both_trades(target, list(bots.values()), BARS, folder, **options)
    pairs = zip(bots, trades, strict=True)
    for name, (ours, theirs) in pairs:
        found, extra = causes(ours, theirs)
        yield name, found["the same"], found.total() + extra


def test_each_field_trades_as_here(target, tmp_path):
    classics = {name: bot for name, bot in CLASSICS.items() if name == "connors-rsi2"}
    found = list(shares_alike(target, FIELDS | classics, tmp_path))
    assert [each for each in found if each[2] < 15 or each[1] < 0.95 * each[2]] == []


def test_searched_bots_trade_as_here(target, tmp_path):
    bots = dict(enumerate(searched_bots(BARS, "default", 6, among=3000)))
    _, same, total = zip(*shares_alike(target, bots, tmp_path, same_start=True), strict=True)
    assert sum(same) >= 0.99 * sum(total) > 100


def test_every_sizing_rule_sizes_as_here(target, tmp_path):
    names = list(SIZING)
    # It enters late, since freqtrade's account begins after its startup.
    late = {"filters": ["close[900] > 0"], "size": "2%", "leverage": 2}
    bots = [RSI | late | {"sizing": names[first::4]} for first in range(4)]
    share = TRADABLE if target == "freqtrade" else 1
    for ours, theirs in both_trades(target, bots, BARS, tmp_path):
        sizes = {key(trade): trade["quantity"] for trade in theirs}
        ratios = [sizes[key(trade)] / trade["quantity"] for trade in ours if key(trade) in sizes]
        assert len(ratios) > 30 and ratios == pytest.approx([share] * len(ratios), rel=0.02)


def test_a_bot_that_stakes_everything_leaves_room_for_the_fee(target, tmp_path):
    bot = RSI | {"filters": ["close[900] > 0"], "size": "100%", "leverage": 5, "cooldown": 1}
    [(ours, theirs)] = both_trades(target, [bot], BARS, tmp_path)
    assert [*map(key, theirs[:10])] == [*map(key, ours[:10])]
    # The fee is 0.3% of the margin.
    share = TRADABLE if target == "freqtrade" else 1
    assert theirs[0]["quantity"] == pytest.approx(share * ours[0]["quantity"], rel=1e-3)


def test_orders_on_both_sides_differ_only_as_the_file_says(target, tmp_path):
    """Each platform has its own order of the entry bar's prices."""
    limits = {"order": "limit", "long": "close - atr_14", "short": "close + atr_14"}
    fading = CLASSICS["turtle"] | {"entry": limits, "exit_rules": ["minute == 45"]}
    bots = [CLASSICS["turtle"], CLASSICS["london-breakout"], fading]
    for ours, theirs in both_trades(target, bots, BARS, tmp_path, same_start=True):
        found, extra = causes(ours, theirs)
        if target == "pine":
            late = {(side, entry, left - 1) for side, entry, left in map(key, theirs)}
            stopped = [it for it in ours if it["entry_bar"] == it["exit_bar"] and key(it) in late]
            assert found["the same"] > 0.85 * len(ours)
            found["the same"] += len(stopped)
        assert found["the same"] > 0.97 * (len(ours) + extra) > 20


@pytest.mark.parametrize("target", ["pine"], indirect=True)
def test_a_future_is_traded_in_contracts_at_its_commission(target, tmp_path, monkeypatch):
    monkeypatch.setenv("POINT_VALUE", "5")
    costs = {"asset_class": "futures", "fee": "0%", "slippage": "0%", "spread": "0.02points"}
    costs |= {"commission": 0.5, "multiplier": 5, "lot_size": 2}
    bot, file = RSI | {"filters": ["close[900] > 0"], "size": "50%"}, tmp_path / "bot.pine"
    orchestrator.export(bot, target, file, **costs)
    ours = {key(trade): trade for trade in orchestrator.replay(bot, BARS, **costs).trades}
    theirs = [it for it in run_pine(BARS, [file])[0]["trades"] if key(it) in ours]
    assert len(theirs) > 30
    assert [5 * it["quantity"] for it in theirs] == [ours[key(it)]["quantity"] for it in theirs]
    assert [it["pnl"] for it in theirs] == pytest.approx(
        [ours[key(it)]["pnl"] for it in theirs], abs=0.01
    )


@pytest.mark.parametrize("target", ["pine"], indirect=True)
def test_orders_are_in_the_charts_least_contracts(target, tmp_path, monkeypatch):
    monkeypatch.setenv("POINT_VALUE", "5")
    monkeypatch.setenv("LEAST_CONTRACT", "1")
    bot, file = RSI | {"filters": ["close[300] > 0"], "size": "50%"}, tmp_path / "bot.pine"
    orchestrator.export(bot, target, file, slippage="0%")
    ours = orchestrator.replay(bot, BARS[:800], slippage="0%", multiplier=5, lot_size=1).trades
    theirs = run_pine(BARS[:800], [file])[0]["trades"]
    assert [5 * it["quantity"] for it in theirs[:8]] == [it["quantity"] for it in ours[:8]]
    orchestrator.export(bot, target, file, balance=500)
    with pytest.raises(AssertionError, match="RuntimeError: Every order came to under one"):
        run_pine(BARS[:800], [file])


@pytest.mark.parametrize("target", ["pine"], indirect=True)
def test_pine_pays_a_runs_fee_slippage_spread_and_commission(target, tmp_path):
    bot = {"rules": RSI["rules"], "filters": ["close[300] > 0"], "max_bars": 5, "size": "5%"}
    costs = {"fee": "0.02%", "slippage": "0.05%", "spread": "0.1points", "commission": 0.04}
    run = orchestrator.retest(bot, BARS.to_arrow(), out=tmp_path / "run", workers=1, **costs)
    orchestrator.export((run, 0), target, file := tmp_path / "bot.pine")
    theirs = {key(trade): trade["pnl"] for trade in run_pine(BARS, [file])[0]["trades"]}
    paid, free = (
        {key(it): it["pnl"] for it in orchestrator.replay(bot, BARS, **own).trades}
        for own in (costs, {"fee": "0%", "slippage": "0%"})
    )
    ours, charged = (sum(free[it] - pnl[it] for it in theirs) for pnl in (paid, theirs))
    assert len(theirs) > 100 and charged == pytest.approx(ours, rel=0.03)


@pytest.mark.parametrize("target", ["pine"], indirect=True)
@pytest.mark.parametrize(
    ("average", "message"),
    [("sma_200@1d", "201 bars of 1d, and the chart holds 5"), ("sma_500", "501 bars, and the")],
)
def test_too_short_a_chart_stops_with_a_message(target, average, message, tmp_path):
    bot = RSI | {"filters": [f"close > {average}"]}
    orchestrator.export(bot, target, file := tmp_path / "bot.pine", timeframe="15m")
    with pytest.raises(AssertionError, match=f"RuntimeError: This bot's indicators need {message}"):
        run_pine(BARS[:480], [file])


@pytest.mark.parametrize("target", ["freqtrade"], indirect=True)
def test_the_limits_on_startup_candles_are_freqtrades(target, tmp_path):
    found = json.loads(run_engine(target, "freqtrade_limits.py", tmp_path))
    for mode in MOST_CANDLES:
        limits = found[mode]
        lower = {name: most for name, most in limits.items() if most < USUAL_MOST_CANDLES}
        assert lower == MOST_CANDLES[mode] and USUAL_MOST_CANDLES in limits.values()
