import operator
from dataclasses import replace

import numpy as np
import pytest

from orchestrator.bots.vocabulary import DEFAULT_INDICATORS, rule_families
from orchestrator.errors import InputError
from orchestrator.features.registry import Registry
from orchestrator.features.series import Series
from tests.features.markets import map_prices, market, with_flat_stretch

BARS = market(4000)
OPERATORS = {"<": operator.lt, ">": operator.gt}


def is_number(word):
    return not word[0].isalpha()


def holds(series, condition):
    """On the bars where both operands are numbers."""
    left, word, right = condition.split()
    a, b = series[left], float(right) if is_number(right) else series[right]
    if word in OPERATORS:
        return OPERATORS[word](a, b)[np.isfinite(a - b)]
    gap = a - b if word == "crosses_above" else b - a
    return (gap[1:] > 0) & (gap[:-1] <= 0)


def rules_of(name, bars=BARS, **settings):
    (family,), _ = rule_families(Series(bars), [name], **settings)
    return family.rules


def conditions(families):
    return {side for family in families for rule in family.rules for side in rule}


@pytest.fixture(scope="module")
def everything():
    series = Series(BARS, market(4000, seed=1))
    names = [variant.name for variant in Registry(()).listed]
    return series, rule_families(series, [*names, "close", "volume", "bb_lower_7"], True)[0]


def test_the_fifty_defaults_each_give_a_family():
    families, notices = rule_families(Series(BARS))
    assert len(set(DEFAULT_INDICATORS)) == 50
    assert tuple(family.indicator for family in families) == DEFAULT_INDICATORS
    assert notices == []


def test_every_condition_holds_sometimes_and_no_rule_repeats(everything):
    series, families = everything
    for condition in conditions(families):
        assert 0 < holds(series, condition).mean() < 1, condition
    for family in families:
        plain = [rule for rule in family.rules if "crosses" not in rule[0]]
        marks = {tuple(holds(series, side).tobytes() for side in rule) for rule in plain}
        assert len(marks) == len(plain), family.indicator


def test_every_condition_means_the_same_at_another_price_and_volume(everything):
    series, families = everything
    other = replace(map_prices(BARS, lambda prices: prices / 2**30), volume=BARS.volume * 1024)
    rescaled = Series(other, series.benchmark)
    for condition in conditions(families):
        assert (holds(series, condition) == holds(rescaled, condition)).all(), condition


def test_an_oscillator_gets_short_mirrored_thresholds_in_order_both_ways():
    rules = [[side.split() for side in rule] for rule in rules_of("rsi_9")]
    levels = [float(long[2]) for long, _ in rules]
    assert 16 <= len(set(levels)) <= 32 and levels == sorted(levels)
    for long, short in rules:
        assert float(long[2]) + float(short[2]) == 100 and len(long[2]) <= 4
        assert {long[1], short[1]} == {"<", ">"}
    assert (rules[0][0][1], rules[-1][0][1]) == ("<", ">")


@pytest.mark.parametrize("name", ["adx_14", "atr_14", "volume_ratio_20", "bar_range"])
def test_a_filter_gets_the_same_condition_on_both_sides(name):
    assert all(long == short for long, short in rules_of(name))


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("sma_35", ("close > sma_35", "close < sma_35")),
        ("sma_35", ("sma_35 > sma_200", "sma_35 < sma_200")),
        ("bb_upper_30", ("close < bb_lower_30", "close > bb_upper_30")),
        ("prior_high_20", ("close > prior_high_20", "close < prior_low_20")),
        ("obv", ("obv > obv_sma_20", "obv < obv_sma_20")),
        ("macd", ("macd > macd_signal", "macd < macd_signal")),
        ("macd", ("macd crosses_above macd_signal", "macd crosses_below macd_signal")),
        ("plus_di", ("plus_di > minus_di", "plus_di < minus_di")),
        ("hammer", ("hammer > 0.5", "shooting_star > 0.5")),
        ("engulfing", ("engulfing > 0", "engulfing < 0")),
    ],
)
def test_the_rules_that_a_trader_would_write_are_there(name, rule):
    assert rule in rules_of(name, crossings=True)


@pytest.mark.parametrize("name", ["sma_20", "vwap", "supertrend", "obv", "ad_line", "atr_14"])
def test_levels_totals_and_ranges_meet_no_number(name):
    assert not any(is_number(side.split()[2]) for rule in rules_of(name) for side in rule)


def test_crossings_come_only_when_asked_for():
    assert not any("crosses" in side for side in conditions(rule_families(Series(BARS))[0]))


def test_a_users_column_is_read_by_its_values():
    random = np.random.default_rng(0)
    extras = {
        "probability": random.beta(5, 4, len(BARS)),
        "forecast": random.normal(0, 1e-7, len(BARS)),
        "target": BARS.close * random.normal(1, 0.01, len(BARS)),
        "buy": (random.random(len(BARS)) < 0.03).astype(float),
        "rsi_14": Series(BARS)["rsi_14"] / 100,
    }
    families, notices = rule_families(Series(replace(BARS, extras=extras)), list(extras))
    expected = [
        ("probability > 0.5", "probability < 0.5"),
        ("forecast > 0", "forecast < 0"),
        ("close < target", "close > target"),
        ("buy > 0.5", "buy < 0.5"),
        ("rsi_14 > 0.5", "rsi_14 < 0.5"),
    ]
    for family, rule in zip(families, expected, strict=True):
        assert rule in family.rules
    assert "target is read as a price level" in notices
    assert len(families[1].rules) >= 16


def test_defaults_that_cannot_be_had_are_left_out_with_a_notice():
    families, notices = rule_families(Series(replace(BARS[:150], volume=None)))
    assert not any("ma_200" in side for side in conditions(families))
    assert any("left out sma_200, ema_200: no value within the 150 bars" in n for n in notices)
    assert "obv, vwap, mfi_14, ad_line, volume_ratio_20, volume_roc_10: the data" in notices[-1]


@pytest.mark.parametrize(
    ("indicators", "message"),
    [
        (["obv"], "needs volume"),
        (["sma_200"], "no value within the 150 bars"),
        (["rsi_14", "smaa_20"], "did you mean 'sma_20'"),
        (["same"], "always or never"),
        (["empty"], "no value"),
        ([], "is empty"),
    ],
)
def test_a_named_indicator_that_cannot_be_had_is_an_error(indicators, message):
    extras = {"same": np.ones(150), "empty": np.full(150, np.nan)}
    with pytest.raises(InputError, match=message):
        rule_families(Series(replace(BARS[:150], volume=None, extras=extras)), indicators)


@pytest.mark.parametrize("bars", [BARS[:0], BARS[:1], with_flat_stretch(BARS[:300], 0, 300)])
def test_a_window_in_which_nothing_varies_is_an_error(bars):
    with pytest.raises(InputError, match="no indicator varies"):
        rule_families(Series(bars))
