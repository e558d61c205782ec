"""Stock, FX and futures files with their vendors' habits, against the clean bars behind them."""

import numpy as np
import pandas as pd
import pytest

from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import BasketSettings, ReadOptions
from orchestrator.engine.market import Market
from orchestrator.engine.universe import read_universe
from orchestrator.errors import InputError
from orchestrator.exports import recency
from orchestrator.features.views import TimedBars, benchmark_view
from tests.data.samples import market

PRICES = ["open", "high", "low", "close"]
MERGED = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
SESSIONS = pd.bdate_range("2024-01-01", "2024-12-30").drop(pd.Timestamp("2024-03-29"))


def frame(times):
    rows = [bar[1:] for bar in market(len(times))]
    return pd.DataFrame(rows, pd.Index(times, name="date"), [*PRICES, "volume"])


@pytest.fixture
def saved(tmp_path):
    def save(table, name="ABC.csv", **options):
        table.to_csv(tmp_path / name, **options)
        return str(tmp_path / name)

    return save


def assert_bars(bars, expected):
    assert bars.dates.tolist() == list(expected.index.date)
    for name in expected:
        assert bars.columns[name].tolist() == expected[name].tolist(), name


@pytest.mark.parametrize(("stub", "shift"), [("Sun", 1), ("Sat", -1)])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo", "America/New_York"])
def test_a_weekends_few_hours_join_their_session(saved, stub, shift, zone):
    days = pd.bdate_range(
        "2024-01-07", "2024-04-06", freq="C", weekmask=f"Mon Tue Wed Thu Fri {stub}"
    )
    table = frame(days)
    sessions = table.groupby(days + pd.to_timedelta((days.day_of_week > 4) * shift, "D")).agg(
        MERGED
    )
    path = saved(table.tz_localize(zone), "EURUSD.csv")
    bars = read_bars(path)
    assert_bars(bars, sessions)
    assert [warning[:14] for warning in bars.warnings] == ["joined 13 bars"]
    cut = read_bars(path, ReadOptions(start="2024-01-15", end="2024-01-28"))
    assert_bars(cut, sessions["2024-01-15":"2024-01-28"])


def test_a_stocks_saturday_is_a_session(saved):
    table = frame(SESSIONS.union([pd.Timestamp("2024-01-20")]))
    assert_bars(read_bars(saved(table)), table)


@pytest.mark.parametrize("period", ["W", "M"])
def test_weeks_and_months_dated_by_their_last_session(saved, period):
    """As Stooq has them. The last week is a lone Monday."""
    days = frame(SESSIONS)
    groups = days.reset_index().groupby(SESSIONS.to_period(period))
    longer = groups.agg(MERGED | {"date": "last"})
    bars = read_bars(saved(longer.set_index("date")))
    assert_bars(bars, longer.drop(columns="date").to_timestamp())
    daily = read_bars(saved(days, "INDEX.csv"))
    view = benchmark_view(TimedBars.of(bars), TimedBars.of(daily))
    assert view.spread(daily.close).tolist() == bars.close.tolist()


def test_weeks_on_fridays_alone_close_there_if_the_user_says_so(saved):
    path = saved(frame(pd.date_range("2024-01-05", periods=20, freq="7D")))
    assert read_bars(path).period[:10] == "2024-01-05"
    assert read_bars(path, ReadOptions(stamps="close")).period[:10] == "2024-01-01"


def test_a_stocks_week_is_complete_on_friday(saved, monkeypatch):
    days = frame(SESSIONS[:20])
    daily = read_bars(saved(days))
    weekly = read_bars(
        saved(days.groupby(days.index.to_period("W").start_time).agg(MERGED)),
        ReadOptions(asset_class="stocks"),
    )
    view = benchmark_view(TimedBars.of(daily), TimedBars.of(weekly))
    assert view.known[:6].tolist() == [0, 0, 0, 0, 1, 1]
    monkeypatch.setattr(recency, "now", lambda: np.datetime64("2024-01-27T09:00", "us"))
    finished, warnings = recency.finished_bars(Market(weekly), False)
    assert (len(finished.bars), warnings) == (4, [])


@pytest.mark.parametrize("factor", [100, 0.01])
@pytest.mark.parametrize("wrong", [PRICES, ["open"], ["close"]])
def test_a_bar_in_pence_among_pounds(saved, wrong, factor):
    table = frame(SESSIONS[:40])
    faulty = table.copy()
    faulty.loc["2024-01-17", wrong] *= factor
    bars = read_bars(saved(faulty))
    assert_bars(bars, table.drop("2024-01-17"))
    assert any("dropped 1 bar ten times off" in it and "row 14" in it for it in bars.warnings)


@pytest.mark.parametrize("role", ["data", "benchmark"])
def test_a_start_after_a_split_also_serves_the_bars_that_only_warm_up(saved, role):
    table = frame(SESSIONS)
    raw = table.copy()
    raw.loc[:"2024-02-29", PRICES] *= 2
    files = {"data": saved(table), "benchmark": saved(table), role: saved(raw, "RAW.csv")}

    def read(start):
        return read_universe(BasketSettings.checked(files | {"start": start, "warm_up": True}))

    for start in ("2024-03-01", "2024-04-01"):
        universe = read(start)
        assert_bars(universe.benchmark if role == "benchmark" else universe.bars, table["2024-03":])
        assert str(universe.bars.dates[universe.warm_up]) == start
    with pytest.raises(InputError, match="--start 2024-03-01"):
        read("2024-02-29")


def test_tradestations_volume_is_that_of_upticks_and_downticks(saved):
    table = frame(pd.date_range("2024-01-08 09:35", periods=30, freq="5min"))
    ends, volume = table.index, table.pop("volume")
    table.index = pd.MultiIndex.from_arrays([ends.date, ends.time], names=["Date", "Time"])
    bars = read_bars(saved(table.assign(Up=volume.to_numpy() - 700, Down=700)))
    assert bars.volume.tolist() == volume.tolist()
