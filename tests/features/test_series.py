from dataclasses import replace

import numpy as np
import pytest

from orchestrator.errors import InputError
from orchestrator.features.series import Series
from orchestrator.kernels.indicators import windows
from tests.features.markets import market

BARS = market(500)
COLUMN_BYTES = BARS.close.nbytes


def test_a_files_column_wins_with_one_notice_but_other_features_never_read_it():
    own = np.arange(500.0)
    series, plain = Series(replace(BARS, extras={"atr_14": own, "score": -own})), Series(BARS)
    for _ in range(2):
        np.testing.assert_array_equal(series["atr_14"], own)
        np.testing.assert_array_equal(series["score"], -own)
    assert series.notices == ["atr_14 is the file's column, not the feature of that name"]
    np.testing.assert_array_equal(series.feature("atr_14"), plain["atr_14"])
    np.testing.assert_array_equal(series["atr_pct_14"], plain["atr_pct_14"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rsii_9", "did you mean 'rsi_9'"),
        ("RSI_14", "did you mean 'rsi_14'"),
        ("rsi14", "did you mean 'rsi_14'"),
        ("clsoe", "did you mean 'close'"),
        ("prediction", "did you mean 'predicted'"),
        ("resistance_3", "unknown feature"),
        ("sma_020", "unknown feature"),
        ("sma_-5", "unknown feature"),
        ("sma_2.5", "unknown feature"),
        ("sma_{n}", "unknown feature"),
        ("", "unknown feature"),
        ("sma_0", "must be from 1 to 50,000,000 bars"),
        ("kurtosis_3", "must be from 4 to"),
        ("sma_50000001", "must be from 1 to"),
        ("sma_" + "9" * 5000, "must be from 1 to"),
        ("beta", "--benchmark"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_name_is_refused_by_checking_and_by_reading(name, message):
    series = Series(replace(BARS, extras={"predicted": BARS.close}))
    for use in (series.check, series.__getitem__):
        with pytest.raises(InputError, match=message):
            use(name)


@pytest.mark.parametrize("volume", [None, np.zeros(500)])
@pytest.mark.parametrize("name", ["volume", "obv", "mfi_9"])
def test_what_needs_absent_volume_is_refused(name, volume):
    with pytest.raises(InputError, match="needs volume, and TEST has none"):
        Series(replace(BARS, volume=volume))[name]


def test_checking_computes_nothing_and_reading_computes_once():
    series = Series(BARS)
    series.check("sma_35")
    assert series.nbytes == 0
    assert np.shares_memory(series["bb_upper"], series["bb_upper_20"])


def test_forgetting_keeps_only_what_is_named():
    series = Series(BARS)
    kept, dropped = series["atr_14"], series["keltner_upper"]
    series.forget(keep=["atr_14", "close"])
    assert series.nbytes == COLUMN_BYTES
    assert np.shares_memory(series["atr_14"], kept)
    assert not np.shares_memory(series["keltner_upper"], dropped)


def test_a_bounded_cache_drops_the_least_recently_used():
    series = Series(BARS, max_bytes=3 * COLUMN_BYTES)
    favourite, other = series["sma_2"], series["sma_3"]
    for period in range(4, 30):
        series[f"sma_{period}"]
        assert np.shares_memory(series["sma_2"], favourite)
        assert series.nbytes <= 3 * COLUMN_BYTES
    assert not np.shares_memory(series["sma_3"], other)
    starved = Series(BARS, max_bytes=0)["trend_agreement"]
    np.testing.assert_array_equal(starved, Series(BARS)["trend_agreement"])


def test_read_only_and_strided_columns_compile_no_second_kernel():
    frozen = BARS.close.copy()
    frozen.flags.writeable = False
    for bars in (BARS, replace(BARS, close=frozen), BARS[::2]):
        assert Series(bars)["sma_5"][-1] == pytest.approx(bars.close[-5:].mean())
    assert len(windows.mean.cpu.signatures) == 1


def test_beta_takes_the_benchmark_by_time_and_only_where_it_has_bars():
    beta = Series(BARS[50:], benchmark=BARS[:400])["beta_10"]
    np.testing.assert_allclose(beta[10:350], 1.0)
    assert np.isnan(beta[350:]).all()


def test_a_benchmark_of_longer_bars_is_refused_because_it_would_leak_their_closes():
    with pytest.raises(InputError, match="--timeframe"):
        Series(BARS, market(500, minutes=60)).check("beta")
