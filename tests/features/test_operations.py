"""The primitives against a window taken by hand, and the values that libraries have got wrong."""

from inspect import isfunction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.features.array_frame import ArrayFrame
from orchestrator.features.frame import Frame
from orchestrator.features.operations import Operations
from orchestrator.features.registry import Registry
from orchestrator.features.series import Series
from orchestrator.kernels.device import CPU
from tests.features.markets import bars_of_kind, each_kind, map_prices, market

OPERATIONS = Operations(CPU)


def row(*values):
    return np.array([values], np.float64)


def by_hand(values, period, statistic):
    out = np.full(values.shape, np.nan)
    for series, bar in np.ndindex(values.shape):
        if bar >= period - 1:
            out[series, bar] = statistic(values[series, bar - period + 1 : bar + 1])
    return out


def test_an_average_is_not_usable_while_it_warms_up():
    averaged = OPERATIONS.ema(row(1, 2, 3, 4, 5), 3)
    np.testing.assert_array_equal(averaged, row(np.nan, np.nan, 2, 3, 4))


def test_rsi_is_the_same_on_tiny_prices():
    bars = market(300)
    tiny = map_prices(bars, lambda prices: prices * 2.0**-40)
    np.testing.assert_array_equal(Series(tiny)["rsi_14"], Series(bars)["rsi_14"])


@pytest.mark.parametrize("large", [1e6, 1e150])
def test_rolling_statistics_keep_no_residue(large):
    values = row(*[large] * 5, 1, 0, 1, 0, 1)
    assert OPERATIONS.deviation(values, 3)[0, -1] == pytest.approx(0.4714045, abs=1e-7)
    assert OPERATIONS.mean(values, 3)[0, -1] == pytest.approx(2 / 3, rel=1e-15)
    assert OPERATIONS.slope(values, 3)[0, -1] == 0


def test_a_high_level_costs_the_deviation_no_digits():
    noise = np.random.default_rng(0).integers(0, 8, (1, 200)) / 8
    expected = OPERATIONS.deviation(noise, 20)
    np.testing.assert_array_equal(OPERATIONS.deviation(noise + 1e12, 20), expected)


def test_smoothing_starts_again_after_a_missing_value():
    smoothed = OPERATIONS.wilder(row(1, 3, 4, np.nan, 6, 8, 9), 2)
    np.testing.assert_array_equal(smoothed, row(np.nan, 2, 3, np.nan, np.nan, 7, 8))


@settings(max_examples=60)
@given(st.integers(1, 3), st.integers(1, 70), st.integers(2, 24), st.integers(0), st.booleans())
def test_windows_equal_a_window_taken_by_hand(series, bars, period, seed, holes):
    random = np.random.default_rng(seed)
    values = random.integers(-4, 5, (series, bars)) * 0.3
    ages = by_hand(values, period, lambda window: window[::-1].argmax())
    np.testing.assert_array_equal(OPERATIONS.bars_since_highest(values, period), ages)
    values[random.random(values.shape) < 0.03 * holes] = np.nan
    steps = np.arange(period) - (period - 1) / 2
    means, moments = OPERATIONS.mean(values, period), OPERATIONS.moments(values, period)
    for actual, statistic in (
        (means, np.mean),
        (OPERATIONS.highest(values, period), np.max),
        (OPERATIONS.lowest(values, period), np.min),
        (OPERATIONS.deviation(values, period), np.std),
        (OPERATIONS.deviation(values, period, sample=True), lambda w: w.std(ddof=1)),
        (OPERATIONS.slope(values, period), lambda w: w @ steps / (steps @ steps)),
        (OPERATIONS.mean_distance(values, means, period), lambda w: np.abs(w - w.mean()).mean()),
        *((moments[k - 2], lambda w, k=k: np.mean((w - w.mean()) ** k)) for k in (2, 3, 4)),
    ):
        np.testing.assert_allclose(actual, by_hand(values, period, statistic), atol=1e-12)


@each_kind
def test_a_tuned_kernel_equals_the_definition_that_it_stands_for(kind):
    defined = {name for name, method in vars(Frame).items() if isfunction(method)}
    tuned = (defined - Frame.__abstractmethods__) & vars(Operations).keys()
    assert tuned == {"moments", "relative_strength", "true_range"}
    frame = ArrayFrame([bars_of_kind(kind)], Registry(()))
    prices, returns = (frame.high, frame.low, frame.close), frame["return_1d"]
    np.testing.assert_array_equal(frame.true_range(*prices), Frame.true_range(frame, *prices))
    for period in (4, 14, 50):
        with np.errstate(invalid="ignore"):
            expected = Frame.relative_strength(frame, frame.close, period)
        np.testing.assert_array_equal(frame.relative_strength(frame.close, period), expected)
        kernel, definition = frame.moments(returns, period), Frame.moments(frame, returns, period)
        for found, expected in zip(kernel, definition, strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-12 * np.nanmax(abs(expected)))
