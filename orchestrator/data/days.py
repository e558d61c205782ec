"""Trading days that start at a set time on a local clock, and the pauses between sessions."""

import re
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from orchestrator.data.arrays import Times
from orchestrator.data.timeframes import DAY, HOUR, WEEK, Timeframe
from orchestrator.data.zones import to_local, to_utc
from orchestrator.errors import InputError


@dataclass(frozen=True)
class TradingDay:
    minutes: int  # after local midnight
    zone: tzinfo

    def __str__(self) -> str:
        return f"{self.minutes // 60:02}:{self.minutes % 60:02}"

    def start_of(self, time: Times, timeframe: Timeframe) -> Times:
        """When the bars that hold these times open, in UTC.

        A day that starts in the afternoon is the next date's, so Sunday evening opens the week.
        """
        shift = np.timedelta64(self.minutes - 24 * 60 * (self.minutes >= 12 * 60), "m")
        first, last = time[[0, -1]].astype("datetime64[D]")
        one_day = np.timedelta64(1, "D")
        dates = np.arange(first - 2 * one_day, last + 3 * one_day, one_day).astype("datetime64[us]")
        openings = to_utc(dates + shift, self.zone)[0]
        day = np.searchsorted(openings, time, "right") - 1
        if timeframe.seconds >= DAY:
            return to_utc(timeframe.start_of(dates) + shift, self.zone)[0][day]
        starts: Times = time - (time - openings[day]) % np.timedelta64(timeframe.seconds, "s")
        return starts


def parse_day(written: str, zone: tzinfo) -> TradingDay:
    clock = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::00)?", written.strip())
    if clock is None:
        raise InputError(f"--day-starts {written!r} is not a time of day; write it like 18:00")
    return TradingDay(int(clock[1]) * 60 + int(clock[2]), zone)


def session_start(time: Times, step: float, zone: tzinfo) -> tuple[TradingDay, Times] | None:
    """When a market that pauses every day or week opens again, and the bars that do so."""
    pauses = np.diff(time) / np.timedelta64(1, "s") - step
    before = np.flatnonzero(pauses >= HOUR)
    if len(before) < 2:
        return None
    local = to_local(time[before + 1], zone)
    minutes = ((local - local.astype("datetime64[D]")) // np.timedelta64(1, "m")).astype(np.int64)
    paused = np.bincount(minutes, pauses[before])
    usual = minutes == paused.argmax()
    weeks = (time[-1] - time[0]) / np.timedelta64(WEEK, "s")
    # In another zone than the market's, daylight saving splits the openings in two.
    if paused.max() < 0.4 * paused.sum() or usual.sum() < max(2, weeks / 3):
        return None
    return TradingDay(int(paused.argmax()), zone), time[before + 1][usual]
