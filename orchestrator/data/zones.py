"""Time zones as users and files write them, and wall-clock times turned into UTC."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
from numpy.typing import NDArray

from orchestrator.data.arrays import Mask, Times
from orchestrator.errors import InputError, unknown_name

# CST, IST and BST are left out, as each names several zones.
_HOURS_EAST = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_HOURS_EAST |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9}
_REGIONS = {
    "America/New_York": ("ET", "EST", "EDT"),
    "America/Chicago": ("CT", "CDT"),
    "America/Denver": ("MST", "MDT"),
    "America/Los_Angeles": ("PT", "PST", "PDT"),
    "Europe/Berlin": ("CET", "CEST"),
    "Europe/Athens": ("EET", "EEST"),
}
_TICK = np.timedelta64(1, "us")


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


def stated_zone(written: str) -> tzinfo | None:
    """A zone that is named once for a whole file, where EET stands for summer time too."""
    region = next((name for name, short in _REGIONS.items() if written.strip() in short), None)
    return ZoneInfo(region) if region else written_zone(written)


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
    if (fixed := zone.utcoffset(None)) is not None:
        return local - np.timedelta64(fixed), np.zeros(len(local), bool)
    times = local - _offsets(local, zone.utcoffset)
    later = local - _offsets(local, lambda moment: zone.utcoffset(moment.replace(fold=1)))
    skipped, twice = later < times, np.flatnonzero(later > times)
    if len(twice) and 2 * np.sum(local[1:] < local[:-1]) > len(local):
        twice = twice[::-1]
    days = local[twice].astype("datetime64[D]")
    for day in np.unique(days):
        rows = twice[days == day]
        second = rows[_second_pass(local[rows]) :]
        times[second] = later[second]
    # A date alone stands for its day, even where the day starts at one o'clock.
    return times, skipped & (local != local.astype("datetime64[D]"))


def utc_datetime(time: np.datetime64) -> datetime:
    moment: datetime = time.astype("datetime64[us]").item()
    return moment.replace(tzinfo=UTC)


def iso_times(times: Times) -> list[str]:
    """As JSON and CSV files have them."""
    return [f"{time.isoformat()}+00:00" for time in times.tolist()]


def to_local(time: Times, zone: tzinfo) -> Times:
    """What the zone's clocks showed."""
    if (fixed := zone.utcoffset(None)) is not None:
        return np.asarray(time + np.timedelta64(fixed))
    shifts = _offsets(time, lambda moment: moment.replace(tzinfo=UTC).astimezone(zone).utcoffset())
    return np.asarray(time + shifts)


def _offsets(times: Times, at: Callable[[datetime], timedelta | None]) -> NDArray[np.timedelta64]:
    """Asked once a day, but for the days on which the clocks change.

    Arrow would do this in one call, but needs the system's zones, which GPU containers lack.
    """

    def each(moments: Times) -> NDArray[np.timedelta64]:
        return np.array([at(it) if it else None for it in moments.tolist()], "timedelta64[us]")

    days, day_of = np.unique(times.astype("datetime64[D]"), return_inverse=True)
    before, after = each(days - _TICK), each(days + np.timedelta64(1, "D") + _TICK)
    offsets, is_changing = before[day_of], (before != after)[day_of]
    offsets[is_changing] = each(times[is_changing].astype("datetime64[us]"))
    return offsets


def _second_pass(times: Times) -> int:
    """Where a repeated hour starts again."""
    back = np.flatnonzero(times[1:] < times[:-1])
    if len(back):
        return int(back[0]) + 1
    return 1 if len(times) == 2 and times[0] == times[1] else len(times)
