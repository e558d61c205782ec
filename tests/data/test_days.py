"""Days on a local clock: anchoring longer bars, and plain dates in --start and --end."""

import numpy as np
import pandas as pd
import pytest

from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import ReadOptions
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
        ({"day_starts": "18:00"}, "anchors the bars of --timeframe"),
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
