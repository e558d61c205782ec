import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.reports.curves import daily_sharpe
from orchestrator.statistics.curves import thin


@given(st.integers(1, 5000), st.integers(4, 300), st.integers(0, 99))
def test_thinning_keeps_the_ends_and_the_extremes(count, most, seed):
    values = np.random.default_rng(seed).normal(size=count).cumsum()
    kept = thin(values, most)
    assert len(kept) == count if count <= most else len(kept) <= most
    assert {0, count - 1, values.argmin(), values.argmax()} <= set(kept)
    assert (np.diff(kept) > 0).all()


def test_a_spike_that_is_not_the_highest_survives_thinning():
    values = np.linspace(0, 100, 100_000)
    values[20_001] += 10
    assert 20_001 in thin(values, 100)


@pytest.mark.parametrize(("weekdays", "days_a_year"), [(7, 365), (5, 261)])
def test_the_daily_sharpe_ratio_is_the_usual_one(weekdays, days_a_year):
    times = pd.date_range("2023-01-02", "2024-01-02", freq="h", inclusive="left")
    times = times[times.day_of_week < weekdays]
    growth = np.exp(np.random.default_rng(1).normal(2e-4, 5e-3, len(times)).cumsum())
    closes = pd.Series(growth, times).resample("D").last().dropna()
    returns = closes / closes.shift(fill_value=1.0) - 1
    expected = returns.mean() / returns.std() * days_a_year**0.5
    assert daily_sharpe(times.to_numpy(), growth) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("step", "count"), [("W", 50), ("D", 50), ("h", 60)])
def test_there_is_no_daily_ratio_without_enough_days_of_several_bars(step, count):
    times = pd.date_range("2023-01-02", periods=count, freq=step).to_numpy()
    assert daily_sharpe(times, np.linspace(1, 2, count)) is None
