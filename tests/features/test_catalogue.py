"""What must hold for every feature in the registry, at its listed periods and at others."""

import re
from dataclasses import replace

import numpy as np
import pytest

from orchestrator.features.array_frame import ArrayFrame
from orchestrator.features.feature import Variant
from orchestrator.features.registry import Registry
from orchestrator.features.series import Series
from tests.features.markets import map_prices, market, with_flat_stretch
from tests.features.update_manual import MANUAL, current_manual

REGISTRY = Registry(())
PERIODIC = [feature for feature in REGISTRY.features if "{n}" in feature.template]
VARIANTS = REGISTRY.listed + [
    Variant(feature, period) for feature in PERIODIC for period in (feature.shortest, 33)
]
NAMES = list(dict.fromkeys(variant.name for variant in VARIANTS))
BARS, BENCHMARK = market(6000), market(6000, seed=1)

PROMISED = """
last_price last_volume rsi_{7,14,21,28} roc_{5,10,20} momentum_{10,20} stochastic_{k,d} williams_r
mfi_14 cci_20 ultimate_oscillator sma_{5,10,20,50,100,200} ema_{5,10,20,50,100,200}
price_vs_sma_{5,10,20,50,100,200} macd{,_signal,_histogram} adx_14 {plus,minus}_di parabolic_sar
price_vs_psar supertrend obv obv_sma_20 ad_line cmf_20 vwap price_vs_vwap volume_ratio_{20,50}
volume_trend ease_of_movement force_index nvi pvi vpt atr_{7,14,21} atr_pct_{7,14,21}
bb_{upper,middle,lower,width,position} keltner_{upper,lower} donchian_{upper,lower}
historical_vol_{10,20,30} pivot_point resistance_{1,2} support_{1,2} price_vs_pivot body_size
{upper,lower}_shadow is_bullish_candle gap_pct has_gap_{up,down} range_position_{5,10,20}
distance_to_swing_{high,low} higher_high lower_low fib_0_{236,382,500,618} return_{1,5,10,20}d
z_score_{20,50} mean_return_{10,20,50} std_return_{10,20,50} skew_{10,20,50} kurtosis_{10,20,50}
sharpe_ratio_20 lr_slope_{10,20,50} trend_strength is_{trending,ranging} momentum_score
volume_strength {bullish,bearish}_structure consecutive_{up,down}_days near_52w_{high,low}
ma_alignment_score weekly_{range,return,position,rsi,macd,macd_signal}
monthly_{range,return,position} quarterly_{range,return,position} volume_{5,20,60}d_avg
volatility_{5,20,60}d historical_volatility_60d liquidity_score beta volume_confirmed_move
{low,medium,high}_volatility_regime momentum_acceleration volatility_expansion momentum_quality
composite_price_position {oversold,overbought}_composite rsi_price_divergence macd_rsi_agreement
bb_squeeze ema_{bullish,bearish}_alignment trend_agreement near_{resistance,support}
price_volume_divergence trend_strength_composite gap_significance breakout_potential
mean_reversion_signal
"""


def columns(bars, benchmark=BENCHMARK):
    series = Series(bars, benchmark)
    return {name: series[name] for name in NAMES}


def first_bars(table, count):
    return {name: values[:count] for name, values in table.items()}


def differing(first, second):
    return [name for name in first if not np.array_equal(first[name], second[name], equal_nan=True)]


@pytest.fixture(scope="module")
def whole():
    return columns(BARS)


def test_the_table_holds_the_178_promised_names_and_none_twice():
    promised = set()
    for word in PROMISED.split():
        before, choices, after = re.fullmatch(r"(\w*)(?:\{(.*)\})?(\w*)", word).groups("")
        promised |= {before + choice + after for choice in choices.split(",")}
    listed = [variant.name for variant in REGISTRY.listed]
    assert len(promised) == 178
    assert promised <= set(listed)
    assert len(listed) == len(set(listed))


@pytest.mark.parametrize("count", [2, 3, 14, 33, 34, 201, 256, 289, 1001])
def test_cutting_off_later_bars_changes_nothing_earlier(whole, count):
    assert differing(columns(BARS[:count], BENCHMARK[:count]), first_bars(whole, count)) == []


@pytest.mark.parametrize("count", [1, 100, 777])
def test_replacing_later_bars_changes_nothing_earlier(whole, count):
    def spliced(bars, seed):
        other = market(len(bars), seed).columns
        parts = {
            name: np.r_[own[:count], other[name][count:]] for name, own in bars.columns.items()
        }
        return replace(bars, **parts)

    changed = columns(spliced(BARS, 7), spliced(BENCHMARK, 8))
    assert differing(first_bars(changed, count), first_bars(whole, count)) == []


def test_each_feature_is_nan_until_warm_and_a_number_from_then_on(whole):
    for variant in VARIANTS:
        values = whole[variant.name]
        first = np.isfinite(values).argmax()
        waits_for_an_event = variant.name.startswith("fractal")
        assert first >= variant.warm_up if waits_for_an_event else first == variant.warm_up, variant
        assert np.isnan(values[:first]).all() and np.isfinite(values[first:]).all(), variant
        assert values.dtype == np.float64 and values.shape == (len(BARS),)


def test_no_listed_feature_is_constant(whole):
    assert [v.name for v in REGISTRY.listed if not np.nanstd(whole[v.name]) > 0] == []


@pytest.mark.parametrize("factor", [2.0**-40, 2.0**30])
def test_scaling_the_prices_scales_a_feature_exactly_or_leaves_it(whole, factor):
    scaled = columns(map_prices(BARS, lambda prices: prices * factor))
    for name, values in whole.items():
        matches = (np.array_equal(scaled[name], values * factor**k, True) for k in (0, 1, 2))
        assert any(matches), name


def test_a_feature_that_takes_thresholds_is_free_of_price_and_volume_units(whole):
    rescaled = replace(map_prices(BARS, lambda prices: prices / 1024), volume=BARS.volume * 64)
    in_units = differing(columns(rescaled), whole)
    assert {type(REGISTRY.find(name).feature.reading).__name__ for name in in_units} == {"Compared"}


def test_only_features_that_declare_it_read_volume(whole):
    other = replace(BARS, volume=market(len(BARS), seed=5).volume)
    listed = {variant.name for variant in REGISTRY.listed}
    declared = {variant.name for variant in REGISTRY.listed if variant.feature.needs == "volume"}
    assert set(differing(columns(other), whole)) & listed == declared


def test_a_batch_equals_its_markets_one_by_one():
    markets = [
        market(700, seed=2),
        market(1),
        with_flat_stretch(market(450, seed=3), 100, 400),
        market(300, seed=4, minutes=24 * 60),
    ]
    names = [name for name in NAMES if not name.startswith("beta")]
    for batch, chosen in ((markets, names), (markets[:3], NAMES)):
        frame = ArrayFrame(batch, REGISTRY, BENCHMARK)
        for row, bars in enumerate(batch):
            series = Series(bars, BENCHMARK)
            rows = {name: frame[name][row, : len(bars)] for name in chosen}
            assert differing(rows, series) == []


def test_a_period_longer_than_the_data_gives_nan():
    series = Series(BARS[:50], BENCHMARK)
    for feature in PERIODIC:
        for period in (51, 50_000_000):
            variant = Variant(feature, period)
            assert np.isnan(series[variant.name]).all(), variant.name


def test_flat_prices_and_no_trading_give_no_infinity_and_no_signal():
    flat = columns(with_flat_stretch(BARS, 1000, 2000))
    assert [name for name, values in flat.items() if np.isinf(values).any()] == []
    late = slice(1300, 2000)
    assert (flat["sma_200"][late] == flat["last_price"][late]).all()
    for name in ("bb_width", "z_score_20", "lr_slope_50", "std_return_20", "cci_20"):
        assert (flat[name][late] == 0).all(), name
    assert (flat["stochastic_rsi_14"][late] == 0).all()


def test_a_missing_volume_spoils_only_the_bars_near_it():
    volume = BARS.volume.copy()
    volume[1000] = np.nan
    holed = columns(replace(BARS, volume=volume))
    assert np.isnan(holed["volume_20d_avg"][1000:1020]).all()
    assert [name for name, values in holed.items() if np.isnan(values[1100:]).any()] == []


def test_the_manual_holds_the_current_table():
    assert MANUAL.read_text("utf-8") == current_manual(), "python -m tests.features.update_manual"
