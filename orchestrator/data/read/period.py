"""The stretch of time that `--start` and `--end` keep."""

import re
from dataclasses import dataclass
from datetime import datetime, tzinfo

import numpy as np

from orchestrator.data.arrays import Mask, Times
from orchestrator.data.read.source_table import NoDataError
from orchestrator.data.settings import ReadOptions
from orchestrator.data.timeframes import format_time
from orchestrator.data.zones import parse_zone, to_utc
from orchestrator.errors import InputError

_TICK = np.timedelta64(1, "us")
_DATE = re.compile(r"[12][0-9]{3}(?:-[0-9]{2}){0,2}")


@dataclass(frozen=True)
class Period:
    """Both ends are included."""

    first: np.datetime64 | None
    last: np.datetime64 | None
    by_own_clock: tuple[bool, bool] = (False, False)  # a plain date is the file's own day

    def holds(self, time: Times, written: Times | None = None) -> Mask:
        """Raises if it holds none of them. An unknown time is held."""
        since, until = (time if written is None or not it else written for it in self.by_own_clock)
        outside = np.zeros(len(time), bool)
        if self.first is not None:
            outside |= since < self.first
        if self.last is not None:
            outside |= until > self.last
        known = ~np.isnat(time)
        if known.any() and outside[known].all():
            span = f"{format_time(time[known].min())} to {format_time(time[known].max())}"
            raise NoDataError(f"no bars lie within --start and --end; the data runs from {span}")
        return ~outside


def parse_period(options: ReadOptions) -> Period:
    zone = parse_zone(options.timezone)
    first = None if options.start is None else _bounds(options.start, "--start", zone)[0]
    last = None if options.end is None else _bounds(options.end, "--end", zone)[1]
    if first is not None and last is not None and first > last:
        raise InputError(f"--start {options.start} is after --end {options.end}")
    own = [
        options.timezone is None and end is not None and bool(_DATE.fullmatch(_with_dashes(end)))
        for end in (options.start, options.end)
    ]
    return Period(first, last, (own[0], own[1]))


def _with_dashes(written: str) -> str:
    return re.sub(r"^(\d{4})[/.]?(\d\d)[/.]?(\d\d)\b", r"\1-\2-\3", str(written).strip())


def _bounds(written: str, flag: str, zone: tzinfo) -> tuple[np.datetime64, np.datetime64]:
    """The first and last moments of a year, month or day; a time is both."""
    text = _with_dashes(written)
    try:
        if _DATE.fullmatch(text):
            local = np.datetime64(text) + np.arange(2)
            first, after = to_utc(local.astype("datetime64[us]"), zone)[0]
            return first, after - _TICK
        moment = datetime.fromisoformat(text.removesuffix(" UTC") + "Z" * text.endswith(" UTC"))
        local = np.array([moment.replace(tzinfo=None)], "datetime64[us]")
        time = to_utc(local, moment.tzinfo or zone)[0][0]
    except (ValueError, TypeError, AttributeError, OverflowError):
        raise InputError(
            f'{flag} {written!r} is not a time; write it like 2024-01-31 or "2024-01-31 09:30"'
        ) from None
    return time, time
