"""Exports on the platforms' own engines."""

import json

import pytest

import orchestrator
from orchestrator.data.demo import synthetic_market
from orchestrator.exports.sizing import SIZING
from orchestrator.exports.targets import TARGETS
from tests.benchmarks.exports import searched_bots
from tests.cuda_tools import ROOT
from tests.exports.engines import both_trades, causes, key, python_of, run_files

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
CLASSICS = {
    name: json.loads((ROOT / "configs" / f"{name}.json").read_text())
    for name in ("connors-rsi2", "turtle", "london-breakout")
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
    for ours, theirs in both_trades(target, bots, BARS, tmp_path):
        sizes = {key(trade): trade["quantity"] for trade in theirs}
        ratios = [sizes[key(trade)] / trade["quantity"] for trade in ours if key(trade) in sizes]
        assert len(ratios) > 30 and ratios == pytest.approx([1] * len(ratios), rel=0.02)


def test_a_bot_that_stakes_everything_leaves_room_for_the_fee(target, tmp_path):
    bot = RSI | {"filters": ["close[900] > 0"], "size": "100%", "leverage": 5, "cooldown": 1}
    [(ours, theirs)] = both_trades(target, [bot], BARS, tmp_path)
    assert [*map(key, theirs[:10])] == [*map(key, ours[:10])]
    # The fee is 0.3% of the margin.
    assert theirs[0]["quantity"] == pytest.approx(ours[0]["quantity"], rel=1e-3)


def test_orders_on_both_sides_differ_only_as_the_file_says(target, tmp_path):
    """Pine has its own order of a bar's extremes, and freqtrade places one of the two orders."""
    told = {"pine": "another exit on the entry bar", "freqtrade": "another signal or fill"}[target]
    bots = [CLASSICS["turtle"], CLASSICS["london-breakout"]]
    for ours, theirs in both_trades(target, bots, BARS, tmp_path):
        found, _ = causes(ours, theirs)
        assert found.keys() <= {"the same", told, "still in an earlier trade"}
        assert found["the same"] > 0.85 * len(ours) > 20


@pytest.mark.parametrize("target", ["pine"], indirect=True)
def test_a_future_is_traded_in_contracts_at_its_commission(target, tmp_path, monkeypatch):
    monkeypatch.setenv("POINT_VALUE", "5")
    costs = {"asset_class": "futures", "fee": "0%", "slippage": "0%", "spread": "0.02points"}
    costs |= {"commission": 0.5, "multiplier": 5, "lot_size": 2}
    bot, file = RSI | {"filters": ["close[900] > 0"], "size": "50%"}, tmp_path / "bot.pine"
    orchestrator.export(bot, target, file, **costs)
    ours = {key(trade): trade for trade in orchestrator.replay(bot, BARS, **costs).trades}
    theirs = [it for it in run_files(target, BARS, [file])[0]["trades"] if key(it) in ours]
    assert len(theirs) > 30
    assert [5 * it["quantity"] for it in theirs] == [ours[key(it)]["quantity"] for it in theirs]
    assert [it["pnl"] for it in theirs] == pytest.approx(
        [ours[key(it)]["pnl"] for it in theirs], abs=0.01
    )
