"""Days on a local clock: anchoring longer bars, and plain dates in --start and --end."""

import numpy as np
import pandas as pd
import pytest

from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import ReadOptions
from orchestrator.data.timeframes import parse_timeframe
from orchestrator.data.writer import write_bars
from orchestrator.errors import InputError
from tests.data.samples import HOUR, market, read_text

ZONE = "America/New_York"


def hours_from(start, count=24 * 30):
    frame = pd.DataFrame(market(count, HOUR)).drop(columns="time")
    return frame.set_index(pd.date_range(start, periods=count, freq="h", tz=ZONE, name="time"))


@pytest.mark.parametrize("start", ["2024-02-25", "2024-10-20"])
@pytest.mark.parametrize("opens", [0, 9, 17])
def test_days_open_at_one_local_time_through_clock_changes(start, opens):
    frame = hours_from(start)
    options = ReadOptions(timeframe="1d", timezone=ZONE, day_starts=f"{opens}:00")
    found = read_bars(frame, options)
    days = frame.groupby((frame.index.tz_localize(None) - opens * HOUR).normalize())
    openings = (days.size().index + opens * HOUR).tz_localize(ZONE).tz_convert(None)
    assert {23, 25} & set(days.size())
    np.testing.assert_array_equal(found.time, openings)
    np.testing.assert_array_equal(found.high, days.high.max())
    np.testing.assert_array_equal(found.close, days.close.last())


def test_shorter_bars_start_afresh_each_day_and_sunday_evening_opens_the_week():
    frame = hours_from("2024-03-03 17:00")

    def local_starts(timeframe):
        bars = read_bars(frame, ReadOptions(timeframe=timeframe, timezone=ZONE, day_starts="17:00"))
        return pd.DatetimeIndex(bars.time, tz="UTC").tz_convert(ZONE)

    assert (local_starts("7h").hour == 17).sum() == 31
    assert set(local_starts("1w").strftime("%a %H:%M")) == {"Sun 17:00"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"day_starts": "6pm", "timeframe": "1d"}, "write it like 18:00"),
        ({"day_starts": "09:30", "timeframe": "1d"}, "falls inside the 1h bars"),
    ],
)
def test_bad_anchors(options, message):
    with pytest.raises(InputError, match=message):
        read_bars(hours_from("2024-03-01", 100), ReadOptions(**options))


@pytest.mark.parametrize("zone", ["Asia/Tokyo", ZONE])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S%z", "%Y.%m.%d %H:%M GMT%z", None])
def test_a_plain_date_is_the_files_own_day(tmp_path, zone, spelling):
    frame = hours_from("2024-03-01", 120).tz_convert(zone)
    period = {"start": "2024-03-03", "end": "2024-03-04"}
    if spelling:
        found = read_text(tmp_path, frame.to_csv(date_format=spelling), **period)
    else:
        found = read_bars(frame, ReadOptions(**period))
    np.testing.assert_array_equal(found.close, frame.close["2024-03-03":"2024-03-04"])
    in_utc = read_bars(frame, ReadOptions(timezone="UTC", **period))
    assert str(in_utc.time[0]).startswith("2024-03-03T00:00")


def bars_at(times, **options):
    frame = pd.DataFrame(market(len(times), HOUR)).drop(columns="time")
    return read_bars(frame.set_index(pd.DatetimeIndex(times, name="time")), ReadOptions(**options))


def weekday_hours(opens, hours, zone=ZONE):
    """In UTC, through the changes of both America's and Europe's clocks."""
    days = pd.bdate_range("2024-02-26", "2024-04-12")
    local = [day + (opens + hour) * HOUR for day in days for hour in range(hours)]
    return days, pd.DatetimeIndex(local).tz_localize(zone).tz_convert("UTC")


@pytest.mark.parametrize(
    ("opens", "hours", "zone", "day_start"),
    [
        (-7, 24, ZONE, "17:00 America/New_York"),
        (-6, 23, ZONE, "18:00 America/New_York"),
        (0, 24, "UTC", "00:00 UTC"),
        (9, 7, ZONE, "00:00 UTC"),
        (4, 16, ZONE, "04:00 America/New_York"),
        (10, 6, "Australia/Sydney", "10:00 Australia/Sydney"),
    ],
    ids=["fx", "futures", "a broker's clock", "stocks", "extended hours", "Sydney"],
)
def test_a_day_is_a_session(opens, hours, zone, day_start):
    days, times = weekday_hours(opens, hours, zone)
    bars = bars_at(times)
    assert (str(bars.day.opens), bars.day.weekdays, bars.warnings) == (day_start, True, ())
    np.testing.assert_array_equal(bars.dates, days.repeat(hours))
    closings = (times[hours - 1 :: hours] + HOUR).tz_localize(None)
    np.testing.assert_array_equal(bars.day.closing(np.unique(bars.dates)), closings)
    daily = bars_at(times, timeframe="1d")
    np.testing.assert_array_equal(daily.dates, days)
    np.testing.assert_array_equal(daily.high, bars.high.reshape(-1, hours).max(axis=1))
    weekly = bars_at(times, timeframe="1w")
    np.testing.assert_array_equal(weekly.dates, days[::5])
    ends = weekly.day.end_of(weekly.time, parse_timeframe("1w"))
    np.testing.assert_array_equal(ends, closings[4::5])


def test_a_week_that_runs_over_by_a_bar_has_five_days():
    days, times = weekday_hours(-7, 24)
    daily = bars_at(times.floor("4h").unique(), timeframe="1d")
    np.testing.assert_array_equal(daily.dates, days)


@pytest.mark.parametrize("zone", ["Pacific/Auckland", "Asia/Tokyo", "Europe/London", ZONE])
@pytest.mark.parametrize("frequency", ["B", "D", "W-MON", "MS"])
@pytest.mark.parametrize("in_utc", [False, True])
def test_a_daily_bar_keeps_its_date(tmp_path, zone, frequency, in_utc):
    days = pd.date_range("2024-03-01", periods=40, freq=frequency)
    times = days.tz_localize(zone).tz_convert("UTC" if in_utc else zone)
    bars = bars_at(times)
    np.testing.assert_array_equal(bars.dates, days)
    assert bars[3:].shown_time(0) == days[3]
    np.testing.assert_array_equal(bars_at(times, start=f"{days[3]:%F}").dates, days[3:])
    write_bars(bars[:3], tmp_path / "clean.parquet")
    assert read_bars(tmp_path / "clean.parquet").day == bars.day


@pytest.mark.parametrize("hours", [-7, 9.5, 16])
def test_daily_bars_stamped_within_their_session(hours):
    days = pd.bdate_range("2024-03-01", periods=40)
    np.testing.assert_array_equal(bars_at((days + hours * HOUR).tz_localize(ZONE)).dates, days)


def test_the_day_can_be_set_without_resampling():
    bars = read_bars(hours_from("2024-03-01", 100), ReadOptions(timezone=ZONE, day_starts="17:00"))
    assert np.flatnonzero(np.diff(bars.dates))[0] == 16
