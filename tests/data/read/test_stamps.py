"""Times that a vendor writes at a bar's close, and years of two digits."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import ReadOptions
from tests.data.samples import DAY, HOUR, assert_same, market, read_text

COLUMNS = "open,high,low,close,volume"
MILLISECOND = timedelta(milliseconds=1)


def written(bars, header, spell, separator=","):
    return "\n".join([header, *(separator.join([spell(bar.time), *bar.cells()]) for bar in bars)])


@pytest.mark.parametrize("step", [HOUR, DAY, 7 * DAY])
@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(
    ("header", "early"),
    [("close_time", timedelta()), ("Close time", MILLISECOND), ("Date", 1000 * MILLISECOND)],
)
def test_closing_times(tmp_path, step, newest_first, header, early):
    bars = market(30, step)
    rows = bars[::-1] if newest_first else bars
    text = written(rows, f"{header},{COLUMNS}", lambda time: str(time + step - early))
    assert_same(found := read_text(tmp_path, text), bars)
    assert "moved each time to its bar's opening" in found.warnings[0]
    assert_same(read_text(tmp_path, text, start=str(bars[3].time)), bars[3:])
    assert read_text(tmp_path, text, stamps="open").time[0] == bars[0].time + step - early


def test_ninjatrader_and_histdata_differ_by_their_volume(tmp_path):
    bars = market(30, HOUR)
    closing = written(bars, "", lambda time: f"{time + HOUR:%Y%m%d %H%M%S}", ";")
    assert_same(read_text(tmp_path, closing), bars)
    resaved = "".join(f"{row},\n" for row in closing.replace(";", ",").strip().splitlines())
    assert_same(read_text(tmp_path, resaved), bars)
    bars = [bar._replace(volume=0) for bar in bars]
    assert_same(read_text(tmp_path, written(bars, "", "{:%Y%m%d %H%M%S}".format, ";")), bars)


def test_tradestation_ends_a_session_with_a_short_bar(tmp_path):
    clocks = ["10:30", "11:30", "12:30", "13:30", "14:30", "15:30", "16:00"]
    rows = [f"01/{day}/2024,{clock},5,6,4,5,10,20" for day in (16, 17) for clock in clocks]
    text = "\n".join(['"Date","Time","Open","High","Low","Close","Up","Down"', *rows])
    opens = pd.DatetimeIndex(read_text(tmp_path, text).time).strftime("%H:%M")
    assert list(opens) == ["09:30", *clocks[:-1]] * 2


@pytest.mark.parametrize("spelling", ["{:%Y%m%d}", "{:%F} 16:00", "{:%F} 15:00+09:00"])
def test_a_daily_bar_keeps_its_date_whichever_end_is_stamped(tmp_path, spelling):
    found = read_text(
        tmp_path, written(market(), f"time,{COLUMNS}", spelling.format), stamps="close"
    )
    assert found.dates.tolist() == [bar.time.date() for bar in market()]
    assert not found.warnings


def test_files_of_two_lengths_are_each_moved_by_their_own(tmp_path):
    for name, step in (("fine", HOUR), ("coarse", 4 * HOUR)):
        ends = [bar._replace(time=bar.time + step) for bar in market(30, step)]
        (tmp_path / f"{name}.csv").write_text(written(ends, f"time,{COLUMNS}", str))
    assert_same(
        read_bars(tmp_path, ReadOptions(stamps="close", timeframe="4h")), market(30, 4 * HOUR)
    )


@pytest.mark.parametrize("first_year", [1915, 1928, 1995])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("date_format", [None, "%m/%d/%y"])
def test_years_of_two_digits(tmp_path, first_year, order, date_format):
    days = [datetime(year, month, 15) for year in range(first_year, 2026) for month in (1, 7)]
    rows = [f"{day:%m/%d/%y},2,3,1,2" for day in days[::order]]
    found = read_text(tmp_path, "\n".join(["date,o,h,l,c", *rows]), date_format=date_format)
    assert found.time.tolist() == days


@pytest.mark.parametrize(("zone", "hours"), [("UTC+2", [8, 8]), ("EET", [8, 7]), ("ET", [15, 14])])
def test_a_zone_in_the_header(tmp_path, zone, hours):
    text = f"Time ({zone}),o,h,l,c\n2024-01-31 10:00,2,3,1,2\n2024-07-31 10:00,2,3,1,2"
    np.testing.assert_array_equal(pd.DatetimeIndex(read_text(tmp_path, text).time).hour, hours)
