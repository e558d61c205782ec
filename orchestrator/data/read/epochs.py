"""Times written as numbers: counts since 1970, spreadsheet days, and digits like 20240131."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orchestrator.data.arrays import Integers, Times, is_text, sample

# Nanoseconds in each unit that `--date-format` can name.
EPOCH_UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1, "%s": 10**9}
SPREADSHEET = "excel"
_SPREADSHEET_DAYS = (10_000, 80_000)  # 1927 to 2119
_DAYS_BEFORE_1970 = 25_569
_SECONDS_TO_1973, _SECONDS_TO_1980, _SECONDS_TO_2100 = 1e8, 3.2e8, 4.1e9


def numbers_as_times(values: NDArray[Any], unit: str | None) -> tuple[Times, bool] | None:
    """The times and whether they are UTC by nature; None if the numbers are not times."""
    if unit in EPOCH_UNITS:
        return _since_1970(values, np.full(len(values), EPOCH_UNITS[unit])), True
    low, high = float(values.min()), float(values.max())
    if unit == SPREADSHEET or _SPREADSHEET_DAYS[0] <= low <= high <= _SPREADSHEET_DAYS[1]:
        return _spreadsheet_days(values), False
    if (calendar := _calendar_digits(values, low, high)) is not None:
        return calendar, False
    size = np.abs(values.astype(np.float64))
    if size.max() < _SECONDS_TO_1973:
        return None
    nanoseconds = 10**9 // 1000 ** np.searchsorted([1e11, 1e14, 1e17], size, side="right")
    seconds = values * (nanoseconds / 1e9)
    if not ((seconds >= _SECONDS_TO_1980) & (seconds <= _SECONDS_TO_2100)).all():
        # Near 1970 a count is small in every unit, so the largest speaks for all.
        nanoseconds[:] = nanoseconds.min()
    times = _since_1970(values, nanoseconds)
    times[np.abs(values * (nanoseconds / 1e9)) > _SECONDS_TO_2100] = np.datetime64("NaT", "D")
    _reject_strays(times)
    if 0 <= low < 86_400 and not np.isnat(times).any():
        return None  # a count from the start of the series, in no telling what unit
    return times, True


def is_rounded_off(column: pa.ChunkedArray) -> bool:
    """A spreadsheet saves a long count as 1.60946E+12, which is hours off."""
    cells = sample(column, 40) if is_text(column) else []
    return bool(cells) and all(re.fullmatch(r"\d(?:[.,]\d{1,5})?E\+\d\d", cell) for cell in cells)


def _reject_strays(times: Times) -> None:
    """A 0 or a count that lost digits lands near 1970, years before all the rest."""
    early = times < np.datetime64("1973")
    if early.any() and not early.all():
        later = times[~early & ~np.isnat(times)]
        if len(later) and later.min() - times[early].max() > np.timedelta64(5 * 365, "D"):
            times[early] = np.datetime64("NaT", "D")


def _since_1970(values: NDArray[Any], nanoseconds: Integers) -> Times:
    too_large = np.abs(values * (nanoseconds / 1e9)) > 9e9
    values = np.where(too_large, 0, values)
    whole = np.floor(values) if values.dtype.kind == "f" else values
    fraction = np.rint((values - whole) * (nanoseconds / 1000)).astype(np.int64)
    times: Times = (whole.astype(np.int64) * nanoseconds // 1000 + fraction).astype(
        "datetime64[us]"
    )
    times[too_large] = np.datetime64("NaT", "D")
    return times


def _spreadsheet_days(values: NDArray[Any]) -> Times:
    seconds = (np.clip(values.astype(np.float64), -1e7, 1e7) - _DAYS_BEFORE_1970) * 86_400
    minutes = np.rint(seconds / 60) * 60
    # Five decimals of a day, which is what a sheet shows, are good to half a second.
    rounded = minutes if np.abs(seconds - minutes).max() < 0.9 else np.round(seconds, 3)
    times: Times = np.rint(rounded * 1000).astype(np.int64).astype("datetime64[ms]")
    return times.astype("datetime64[us]")


def _calendar_digits(values: NDArray[Any], low: float, high: float) -> Times | None:
    """yyyymmdd, perhaps with hh, hhmm, hhmmss or also milliseconds. Impossible ones are NaT."""
    digits = len(str(int(high)))
    if digits == 17:
        seconds = _calendar_digits(values // 1000, low // 1000, high // 1000)
        return None if seconds is None else seconds + (values % 1000).astype("timedelta64[ms]")
    scale = 10 ** max(digits - 4, 0)
    if digits not in (8, 10, 12, 14) or low < 1800 * scale or high >= 2100 * scale:
        return None
    full = values.astype(np.int64) * 10 ** (14 - digits)
    year = full // 10**10
    month, day, hour, minute, second = (full // 10**power % 100 for power in (8, 6, 4, 2, 0))
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    valid &= (hour < 24) & (minute < 60) & (second < 60) & (values % 1 == 0)
    # Counts since 1970 can begin with the same digits, but seldom spell a date.
    if digits > 8 and (valid.mean() < 0.9 or low < 1900 * scale):
        return None
    clock = ((hour * 60 + minute) * 60 + second).astype("timedelta64[s]")
    times: Times = np.where(valid, days.astype("datetime64[us]") + clock, np.datetime64("NaT", "D"))
    return times
