from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import ReadOptions
from orchestrator.errors import InputError
from tests.data.samples import DAY, HOUR, market

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(market(2400, HOUR)).set_index("time")
FRAME = FRAME.assign(
    signal=np.where(RANDOM.random(2400) < 0.5, RANDOM.random(2400), np.nan),
    quote_volume=RANDOM.integers(0, 99, 2400),
    funding_rate=np.where(RANDOM.random(2400) < 0.9, RANDOM.normal(0, 1e-4, 2400), np.nan),
)
FRAME = FRAME.drop(FRAME.index[[*range(3), *range(100, 161), *range(500, 1500, 7)]])
BARS = read_bars(FRAME)


def resampled(source, timeframe):
    return read_bars(source, ReadOptions(timeframe=timeframe))


@pytest.mark.parametrize(
    ("timeframe", "rule"),
    [("4h", "4h"), ("H12", "12h"), ("1d", "24h"), ("1w", "W-MON"), ("1M", "MS"), ("3mo", "QS")],
)
def test_equals_pandas(timeframe, rule):
    how = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    how |= {"signal": "last", "quote_volume": "sum"}
    expected = FRAME.resample(rule, label="left", closed="left").agg(how).dropna(subset="open")
    found = resampled(BARS, timeframe)
    np.testing.assert_array_equal(found.time, expected.index.to_numpy())
    for name in how:
        np.testing.assert_array_equal(found.columns[name], expected[name])


def funding_paid(bars, after, until):
    """The backtester's rule: each instant reads the first bar at or after it."""
    instants = pd.date_range(pd.Timestamp(after).floor("8h"), until, freq="8h")[1:]
    return np.nansum(bars.extras["funding_rate"][np.searchsorted(bars.time, instants.to_numpy())])


@pytest.mark.parametrize("timeframe", ["2h", "6h", "8h", "1d", "1w"])
def test_every_holding_period_pays_the_same_funding(timeframe):
    longer = resampled(BARS, timeframe)
    for entry in range(min(len(longer) - 1, 80)):
        period = longer.time[entry], longer.time[entry + 1]
        assert funding_paid(longer, *period) == pytest.approx(
            funding_paid(BARS, *period), abs=1e-15
        )


@pytest.mark.parametrize("timeframe", ["2h", "1d"])
def test_no_bar_knows_the_future(timeframe):
    whole = resampled(BARS, timeframe)
    for kept in range(2, 70):
        cut = np.searchsorted(BARS.time, whole.time[kept])
        part = resampled(replace(BARS[:cut], warnings=()), timeframe)
        assert part.checksum() == whole[:kept].checksum()


def test_an_incomplete_end_is_kept_with_a_warning():
    warning = resampled(BARS, "1d").warnings[-1]
    assert (
        warning == "the first 1d bar, 2021-01-04, is incomplete: it holds 21 of the usual 24 bars"
    )


def test_a_local_monday_opens_its_week():
    days = pd.DataFrame(market(14, DAY)).set_index("time")
    days = days[days.index.day_of_week < 5]
    weeks = resampled(days.tz_localize("Asia/Tokyo"), "1w")
    assert weeks.open.tolist() == days.open.iloc[[0, 5]].tolist()


@pytest.mark.parametrize(
    ("timeframe", "message"),
    [
        ("15m", "cannot be made shorter"),
        ("90m", "take a multiple"),
        ("15M", "for minutes write 15m"),
        ("0h", "not a span"),
        ("60", "not a span"),
    ],
)
def test_bad_timeframes(timeframe, message):
    with pytest.raises(InputError, match=message):
        resampled(BARS, timeframe)
