"""Every feature against TA-Lib, or against a short pandas expression."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import talib

from orchestrator.data.read.reader import read_bars
from orchestrator.features.registry import Registry
from orchestrator.features.series import Series
from tests.features import talib_oracle
from tests.features.markets import map_prices, market, with_flat_stretch
from tests.features.pandas_oracle import Expressions

BARS, BENCHMARK = market(6000), market(6000, seed=1)
MARKETS = {
    "ordinary": BARS,
    "another": market(seed=4),
    "flat in the middle": with_flat_stretch(market(), 500, 700),
    "flat at first": with_flat_stretch(market(), 0, 100),
    "in coarse ticks": map_prices(market(seed=2), lambda prices: np.ceil(prices * 4) / 4),
}


def assert_same(actual, expected, name):
    scale = np.nanstd(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-7, atol=1e-8 * scale, err_msg=name)


def assert_equals_talib(bars, shared):
    series = Series(bars)
    for names, call in shared.items():
        for name, expected in zip(names, call(), strict=True):
            if expected.dtype.kind == "i":
                # TA-Lib grades a pattern as 80 or 100, signs it, and gives 0 while it warms up.
                sign = -1 if name in ("shooting_star", "evening_star") else 1
                assert_same(np.nan_to_num(series[name]), sign * np.sign(expected), name)
            else:
                assert_same(series[name], expected, name)


@pytest.mark.parametrize("kind", MARKETS)
def test_features_equal_talib(kind):
    assert_equals_talib(MARKETS[kind], talib_oracle.calls(MARKETS[kind]))


@pytest.mark.parametrize("period", [2, 3, 9, 11, 37, 300])
def test_features_equal_talib_at_other_periods(period):
    assert_equals_talib(BARS, talib_oracle.at_period(BARS, period))


@pytest.mark.parametrize(
    "file", ["crypto_2023/BTC_USDT-15m.feather", "crypto_1m_2025/XRP_USDT_USDT-1m-futures.feather"]
)
def test_features_equal_talib_on_real_bars(real_data, file):
    bars = read_bars(real_data / "series" / file)
    assert_equals_talib(bars, talib_oracle.calls(bars) | talib_oracle.at_period(bars, 2))


def test_the_other_features_equal_pandas_expressions():
    series, registry = Series(BARS, BENCHMARK), Registry()
    expected = Expressions(BARS, BENCHMARK).everything()
    for name, values in expected.items():
        assert_same(series[name], values.to_numpy(), name)
    in_talib = {registry.find(name).name for names in talib_oracle.calls(BARS) for name in names}
    assert in_talib | set(expected) == {variant.name for variant in registry.listed}


def test_beta_equals_talib():
    assert_same(Series(BARS, BENCHMARK)["beta_30"], talib.BETA(BENCHMARK.close, BARS.close, 30), "")


def test_vwap_rolls_over_twenty_daily_bars():
    bars = market(200, minutes=24 * 60)
    typical, volume = pd.Series(bars.high + bars.low + bars.close) / 3, pd.Series(bars.volume)
    expected = (typical * volume).rolling(20).sum() / volume.rolling(20).sum()
    assert_same(Series(bars)["vwap"], expected.to_numpy(), "vwap")


def test_volatility_is_annualised_by_the_bars_that_there_are():
    days = np.busday_offset("2020-01-06", np.arange(1500)).astype("M8[us]")
    cases = (market(1500, minutes=30), 17_520), (replace(market(1500), time=days), 365 * 5 / 7)
    for bars, bars_a_year in cases:
        per_bar = np.diff(np.log(bars.close))[-20:].std(ddof=1)
        factor = Series(bars)["historical_vol_20"][-1] / per_bar
        assert factor**2 == pytest.approx(bars_a_year, rel=2e-3)
