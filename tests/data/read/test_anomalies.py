import numpy as np
import pandas as pd
import pytest
from pandas.tseries.holiday import USFederalHolidayCalendar

from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import ReadOptions
from orchestrator.jobs.backtests.assumptions import describe_market
from tests.data.samples import market

OPEN_DAYS = pd.date_range(
    "2019", "2024", freq=pd.offsets.CustomBusinessDay(calendar=USFederalHolidayCalendar())
)


def at(times):
    flat = dict.fromkeys(["open", "high", "low", "close"], 100.0)
    return pd.DataFrame(flat, index=pd.DatetimeIndex(times, name="time"))


def sessions(*hours):
    times = [day + pd.Timedelta(hours=hour) for day in OPEN_DAYS for hour in hours]
    return pd.DatetimeIndex(times).tz_localize("America/New_York")


def currency_hours():
    hours = pd.date_range("2021", "2024", freq="h", tz="America/New_York")
    trading_day = (hours.tz_localize(None) + pd.Timedelta(hours=7)).normalize()
    return hours[(trading_day.day_of_week < 5) & (trading_day.strftime("%m-%d") != "12-25")]


@pytest.mark.parametrize(
    "times",
    [OPEN_DAYS, sessions(0), sessions(*range(9, 16)), sessions(9, 10, 13, 14), currency_hours()],
    ids=["dates", "local midnights", "sessions", "a lunch break", "currencies"],
)
def test_weekends_and_holidays_are_no_gaps_but_a_lost_month_is(times):
    assert read_bars(at(times)).warnings == ()
    (warning,) = read_bars(at(times[times.strftime("%Y-%m") != "2022-03"])).warnings
    assert warning.startswith("1 gap") and "to 2022-04-01" in warning


def test_more_lost_days_than_any_market_has_holidays_are_gaps():
    (warning,) = read_bars(at(OPEN_DAYS.delete(slice(None, None, 7)))).warnings
    assert "gaps in the 1d bars" in warning


@pytest.mark.parametrize(("column", "factor"), [("high", 3), ("low", 0.125)])
def test_a_lone_extreme_that_a_crash_could_make_stays(column, factor):
    frame = pd.DataFrame(market())
    frame.loc[7, column] *= factor
    bars = read_bars(frame)
    assert bars.columns[column][7] == frame.loc[7, column]
    (warning,) = bars.warnings
    assert f"the largest is a {column}" in warning and "row 8" in warning


@pytest.mark.parametrize(("column", "factor", "end"), [("high", 10, max), ("low", 0.1, min)])
def test_one_ten_times_off_is_cut_back(column, factor, end):
    frame = pd.DataFrame(market())
    frame.loc[7, column] *= factor
    bars = read_bars(frame)
    assert bars.columns[column][7] == end(bars.open[7], bars.close[7])
    (warning,) = bars.warnings
    assert f"first a {column}" in warning and "row 8" in warning


def test_only_a_flat_bar_without_volume_among_others_with_some_is_idle():
    frame = pd.DataFrame(market())
    frame.loc[[5, 6], ["open", "high", "low", "close"]] = 1234.0
    frame.loc[[6, 7], "volume"] = 0
    np.testing.assert_array_equal(read_bars(frame).time, frame.time.drop(6))
    assert len(read_bars(frame.assign(volume=0))) == 40


def test_irregular_times_are_called_so_and_can_be_resampled():
    gaps = np.ceil(np.random.default_rng(0).exponential(420 / np.log(2), 3000))
    frame = at(pd.Timestamp("2024") + pd.to_timedelta(gaps.cumsum(), "s"))
    bars = read_bars(frame)
    assert "3,000 bars about 7m apart" in describe_market(bars)
    assert ["irregular" in warning for warning in bars.warnings] == [True]
    assert "bars of 4h" in describe_market(read_bars(frame, ReadOptions(timeframe="4h")))


def test_a_thin_markets_minutes_are_still_minutes():
    minutes = np.random.default_rng(0).geometric(0.2, 3000).cumsum()
    bars = read_bars(at(pd.Timestamp("2024") + pd.to_timedelta(minutes, "min")))
    assert "bars of 1m" in describe_market(bars)
