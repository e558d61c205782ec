"""Time zones as users and files write them, and wall-clock times turned into UTC."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from orchestrator.data.arrays import Integers, Mask, Times
from orchestrator.errors import InputError, unknown_name

# CST, IST and BST are left out, as each names several zones.
_HOURS_EAST = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_HOURS_EAST |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9}
_MICROSECOND = timedelta(microseconds=1)


def parse_zone(written: str | None) -> tzinfo:
    """The `--timezone` flag: a name such as Europe/Berlin, or an offset such as +02:00."""
    if written is None:
        return UTC
    if zone := _offset_zone(written.strip()) or _named_zone(written.strip()):
        return zone
    names = {name.lower(): name for name in available_timezones()}
    if written.lower() in names:
        return ZoneInfo(names[written.lower()])
    raise InputError(f"--timezone: {unknown_name('zone', written, sorted(names.values()))}")


def written_zone(written: str) -> tzinfo | None:
    """The zone that follows a time in a file, or None if it names none for certain."""
    written = re.sub(r"(?<=\w)\s*[(\[].*[)\]]$", "", written.strip())
    if written in _HOURS_EAST:
        return timezone(timedelta(hours=_HOURS_EAST[written]))
    return _offset_zone(written) or (_named_zone(written) if "/" in written else None)


def _offset_zone(written: str) -> tzinfo | None:
    if written.upper() in ("Z", "UTC", "GMT"):
        return UTC
    offset = re.fullmatch(r"(?i)(?:UTC|GMT)? ?([+-])(\d\d?)(?::?([0-5]\d))?(?: [A-Z]+)?", written)
    if offset is None or int(offset[2]) > 14:
        return None
    span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
    return timezone(-span if offset[1] == "-" else span)


def _named_zone(written: str) -> tzinfo | None:
    try:
        return ZoneInfo(written)
    except (KeyError, ValueError, OSError):
        return None


def to_utc(local: Times, zone: tzinfo) -> tuple[Times, Mask]:
    """The UTC times, and which of the local ones the clocks skipped.

    Where the clocks go back, the order of the rows tells the first pass from the second.
    """
    skipped = np.zeros(len(local), bool)
    if (fixed := zone.utcoffset(None)) is not None:
        return local - np.timedelta64(fixed // _MICROSECOND, "us"), skipped
    known = np.flatnonzero(~np.isnat(local))
    if 2 * np.count_nonzero(np.diff(local[known]) < np.timedelta64(0, "D")) > len(known):
        known = known[::-1]
    days, day_of_row = np.unique(local[known].astype("datetime64[D]"), return_inverse=True)
    midnights = days.astype("datetime64[us]")
    at_start = _offsets(midnights - np.timedelta64(1, "us"), zone, 0)
    at_end = _offsets(midnights + np.timedelta64(1, "D"), zone, 1)
    offsets = np.zeros(len(local), np.int64)
    offsets[known] = at_start[day_of_row]
    for day in np.flatnonzero(at_start != at_end):
        rows = known[day_of_row == day]
        before, after = _offsets(local[rows], zone, 0), _offsets(local[rows], zone, 1)
        offsets[rows] = before
        # A date alone stands for its day, even where the day starts at one o'clock.
        skipped[rows] = (before < after) & (local[rows] != midnights[day])
        twice = np.flatnonzero(before > after)
        second = twice[_second_pass(local[rows[twice]]) :]
        offsets[rows[second]] = after[second]
    return local - offsets.astype("timedelta64[us]"), skipped


def to_local(time: Times, zone: tzinfo) -> Times:
    """What the zone's clocks showed."""
    known = np.flatnonzero(~np.isnat(time))
    days, day_of_row = np.unique(time[known].astype("datetime64[D]"), return_inverse=True)
    ends = days, days + np.timedelta64(1, "D")
    at_start, at_end = (_shifts(end.astype("datetime64[us]"), zone) for end in ends)
    changing = known[(at_start != at_end)[day_of_row]]
    shifts = np.zeros(len(time), np.int64)
    shifts[known] = at_start[day_of_row]
    shifts[changing] = _shifts(time[changing], zone)
    local: Times = time + shifts.astype("timedelta64[us]")
    return local


def _shifts(time: Times, zone: tzinfo) -> Integers:
    spans = (moment.replace(tzinfo=UTC).astimezone(zone).utcoffset() for moment in time.tolist())
    return np.array([span // _MICROSECOND for span in spans], np.int64)


def _offsets(local: Times, zone: tzinfo, fold: int) -> Integers:
    moments: list[datetime] = local.tolist()
    spans = (zone.utcoffset(moment.replace(fold=fold)) or timedelta() for moment in moments)
    return np.array([span // _MICROSECOND for span in spans], np.int64)


def _second_pass(times: Times) -> int:
    """Where a repeated hour starts again."""
    back = np.flatnonzero(times[1:] < times[:-1])
    if len(back):
        return int(back[0]) + 1
    return 1 if len(times) == 2 and times[0] == times[1] else len(times)
