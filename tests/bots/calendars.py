"""Markets that close, read as a user's file would be. Each spans a change to summer time."""

from functools import cache

import pandas as pd

from orchestrator.data.read.reader import read_bars
from tests.features.markets import market

NEW_YORK = "America/New_York"
GOOD_FRIDAY = "2024-03-29"


def _fx():
    times = pd.date_range("2024-02-04 17:00", "2024-06-07 16:00", freq="h", tz=NEW_YORK)
    sessions = times.tz_localize(None) + pd.Timedelta(hours=7)
    return times[sessions.day_of_week < 5], sessions[sessions.day_of_week < 5]


def _futures():
    times, sessions = _fx()
    return times[times.hour != 17], sessions[times.hour != 17]


def _stocks():
    times = pd.date_range("2024-02-05", "2024-06-08", freq="30min", tz=NEW_YORK)
    times = times[times.indexer_between_time("09:30", "15:30")]
    times = times[(times.day_of_week < 5) & (times.strftime("%F") != GOOD_FRIDAY)]
    return times, times.tz_localize(None)


def _daily(zone):
    dates = pd.bdate_range("2023-01-02", "2024-06-07").drop(GOOD_FRIDAY)
    return dates.tz_localize(zone), dates


_CALENDARS = {
    "fx": _fx,
    "futures": _futures,
    "stocks": _stocks,
    "daily in Tokyo": lambda: _daily("Asia/Tokyo"),
    "daily in New York": lambda: _daily(NEW_YORK),
}
KINDS = list(_CALENDARS)


@cache
def market_of(kind):
    """The bars, and a table of them with the date of each one's session."""
    times, sessions = _CALENDARS[kind]()
    table = pd.DataFrame(market(len(times), volatility=0.002).columns)
    bars = read_bars(table.assign(time=[time.isoformat() for time in times]))
    return bars, table.assign(session=sessions.normalize())
