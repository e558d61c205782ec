"""Families, templates and blends of filters in `[space]`."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from orchestrator.bots.open_choices import blend_filters, even_out
from orchestrator.bots.space import SearchSpace
from orchestrator.bots.space_settings import SpaceSettings
from orchestrator.config.loader import read_config
from orchestrator.data.demo import synthetic_market
from orchestrator.engine.replayer import replay_each
from orchestrator.errors import InputError
from orchestrator.features.series import Series
from orchestrator.searches.job import SearchJob
from orchestrator.searches.settings import SearchSettings
from tests.cuda_tools import ROOT
from tests.markets import universe_of, window_of
from tests.searches.in_process import search_here

BARS = synthetic_market(5, 3000, effect=0.2)
DAILY = replace(BARS, time=BARS.time[0] + np.arange(3000) * np.timedelta64(1, "D"))
FEW = {"indicators": ["rsi_14", "roc_10"]}


def resolve(bars=BARS, **written):
    settings = SpaceSettings.checked(FEW | written)
    assert (
        SpaceSettings.checked(json.loads(json.dumps(settings.written()))).written()
        == settings.written()
    )
    space = SearchSpace.resolve(settings, Series(bars))[0]
    assert SearchSpace.from_json(json.loads(json.dumps(space.to_json()))) == space
    return space


def preset(name, bars, **changes):
    written = read_config(ROOT / "configs" / f"{name}.toml")
    return SearchJob(SearchSettings.checked(written | changes), universe_of(bars))


def test_entries_keep_their_shares_whatever_they_stand_for():
    assert Counter(even_out([(["a"], 2), (list("bcd"), 1)])) == {"a": 6, "b": 1, "c": 1, "d": 1}
    entries = resolve(entry=["none", "none", "breakout", "pullback"]).choices["entry"]
    kinds = Counter(entry if entry == "none" else entry["order"] for entry in entries)
    assert kinds["none"] == 2 * kinds["stop"] == 2 * kinds["limit"]


def test_blends_take_one_filter_from_each_of_several_entries():
    hours, days = [f"h{n}" for n in range(72)], [f"d{n}" for n in range(8)]
    blends = blend_filters([hours, days], [0, 1, 2])
    sizes = Counter(0 if blend == "none" else len(blend) for blend in blends)
    assert sizes[0] == sizes[1] == sizes[2]
    assert {blend[0] for blend in blends if len(blend) == 1} == {*hours, *days}
    pairs = {tuple(blend) for blend in blends if len(blend) == 2}
    assert len(pairs) == 64 and set(Counter(day for _, day in pairs).values()) == {8}


def test_templates_are_filled_in_rules_and_in_any_field():
    space = resolve(
        indicators=None,
        templates=[
            {"long": "rsi_{n} < {low}", "short": "rsi_{n} > {100 - low}"},
            {"long": "close > high[{n}]"},
        ],
        parameters={"n": [2, 5], "low": {"from": 0, "to": 20, "step": 10}},
        stop_loss={"long": "lowest(low, {n})", "short": "highest(high, {n})"},
        cooldown="{3 * n}",
    )
    # No RSI is under 0.
    assert space.rules == [
        *((f"rsi_{n} < {low}", f"rsi_{n} > {100 - low}") for n in (2, 5) for low in (10, 20)),
        *((f"close > high[{n}]", None) for n in (2, 5)),
    ]
    assert [level["long"] for level in space.choices["stop_loss"]] == [
        "lowest(low, 2)",
        "lowest(low, 5)",
    ]
    assert space.choices["cooldown"] == [6, 15]
    assert len(resolve(indicators=["default"], templates={"long": "close > open"}).families) == 51


def test_hours_and_weekdays_are_those_that_the_bars_have():
    weekday_bars = BARS[: 5 * 96]  # from a Monday
    days = {
        gate
        for gates in resolve(weekday_bars, filters="weekdays").choices["filters"]
        for gate in gates
    }
    assert "weekday == 4" in days and not days & {"weekday == 5", "weekday < 5"}
    assert ["hour >= 22 or hour < 2"] in resolve(filters="hours").choices["filters"]


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ({"filters": "huors"}, "did you mean 'hours'"),
        ({"entry": "pulback"}, "did you mean 'pullback'"),
        ({"filters": "close > sma_{n}"}, "needs a .parameters. table"),
        ({"parameters": {"n": [1]}}, "parameters.n is used nowhere"),
        ({"templates": ["rsi_14 < 30"]}, "is not a rule"),
        ({"templates": [{"lnog": "close > 0"}]}, "did you mean 'long'"),
        ({"templates": [{"long": "close < 0"}]}, r"templates\[0\]: no form"),
        ({"templates": [{"long": "rsi14 < 30"}]}, "did you mean 'rsi_14'"),
        ({"templates": [{"long": "close > open"}], "sides": "short"}, "no short condition"),
        ({"exit_rules": "close > smaa_5"}, "space.exit_rules: .*did you mean 'sma_5'"),
        ({"filters": "hours", "filter_count": 2}, "more filters than"),
        (
            {
                "filters": "hour < {a} or hour > {b}",
                "parameters": {n: [*range(65)] for n in "ab"},
            },
            "4,225 forms",
        ),
        ({"filters": "hours", "bars": DAILY}, "needs bars shorter than a day"),
    ],
)
def test_mistakes_are_named(written, words):
    with pytest.raises(InputError, match=words):
        resolve(**written)


@pytest.mark.parametrize("name", ["intraday-fx", "daily-stocks", "crypto-swing"])
def test_a_presets_bots_use_every_field_and_mean_what_they_say(name):
    job = preset(name, BARS, bots=400, generations=2, min_trades=1)
    bots = [bot.written() for bot in job.bots(range(400))]
    assert {"filters", "exit_rules", "entry", "break_even", "cooldown"} <= set().union(*bots)
    assert any(isinstance(bot["stop_loss"], dict) for bot in bots)
    # Confirming backtests each bot again from its text, and raises unless the bits agree.
    assert len(job.confirm(search_here(job).top[:300])) > 200


def test_no_trade_of_a_preset_depends_on_a_later_bar():
    """Over gaps, and London's change to summer time."""
    times = np.datetime64("2024-03-15", "us") + np.arange(3000) * np.timedelta64(15, "m")
    kept = np.flatnonzero(np.arange(3000) % 211 > 9)
    bars = replace(BARS[: len(kept)], time=times[kept])
    job = preset("intraday-fx", bars, bots=80)
    bots, compared = job.bots(range(80)), 0
    assert any("@" in str(bot.written()) for bot in bots)
    whole = list(replay_each(bots, window_of(bars), job.settings))
    for cut in (1461, 1470, 2333):
        parts = list(replay_each(bots, window_of(bars[:cut]), job.settings))
        for full, short in zip(whole, parts, strict=True):
            closed = [trade for trade in full.trades if trade["exit_bar"] < cut - 1]
            assert [trade for trade in short.trades if trade["exit_bar"] < cut - 1] == closed
            compared += len(closed)
    assert compared > 3000


def test_the_intraday_preset_finds_an_effect_in_certain_hours():
    bars = synthetic_market(0, 20_000, effect=0.8, usual=0.0005, hours=range(13, 16))
    job = preset("intraday-fx", bars, bots=20_000)
    rows = job.confirm(search_here(job).top[:5])
    assert job.verdict(rows, job.total)["edge"]
    entries = job.replay(rows[0]["bot_id"], "holdout").trade_table()["entry_time"].to_numpy()
    hours = entries.astype("datetime64[h]").astype(np.int64) % 24
    assert np.isin(hours, range(12, 16)).mean() > 0.8
