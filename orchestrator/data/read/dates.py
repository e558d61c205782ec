"""Dates and times of day in text. Each different spelling is parsed once, however long the file."""

import re
from datetime import date, datetime

import numpy as np

from orchestrator.data.arrays import Times
from orchestrator.data.read.cells import MONTHS
from orchestrator.text import name_key

CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,:]\d+)?)?(?: ?[AaPp]\.?[Mm]\.?)?|\d\d?[- ]?[AaPp][Mm]"
_CLOCK_PARTS = re.compile(r"(\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,:](\d+))?)?)?[- ]?(?:([ap])\.?m\.?)?")
_WEEKDAY = re.compile(r"(?i)\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(?:st|nd|rd|th)\b")

ORDERS = ("dmy", "mdy", "ymd")


def parse_clock(text: str) -> int | None:
    """Microseconds since midnight."""
    parts = _CLOCK_PARTS.fullmatch(text.lower())
    if parts is None:
        return None
    hour, minute, second = (int(part or 0) for part in parts.groups()[:3])
    if parts[5]:
        if hour > 12:
            return None
        hour = hour % 12 + (12 if parts[5] == "p" else 0)
    seconds = (hour * 60 + minute) * 60 + second
    if minute > 59 or second > 59 or seconds > 86_400:
        return None
    return seconds * 1_000_000 + int((parts[4] or "").ljust(6, "0")[:6])


def parse_formatted(text: str, date_format: str) -> datetime | None:
    try:
        return datetime.strptime(text, date_format)
    except (ValueError, re.error):
        return None


def readings(texts: list[str]) -> dict[str, list[date | None]]:
    """The dates under each order of day, month and year that reads the most of them.

    Orders that give the same dates count once, so more than one reading means real doubt.
    """
    fields = [_fields(text) for text in texts]
    by_order = {order: [_date(parts, order) for parts in fields] for order in ORDERS}
    fewest = min(dates.count(None) for dates in by_order.values())
    best = {order: dates for order, dates in by_order.items() if dates.count(None) == fewest}
    if "ymd" in best and len(best) > 1:
        # In 24/01/15 the year is the end that changes least.
        other = next(dates for order, dates in best.items() if order != "ymd")
        if _years(best["ymd"]) < _years(other):
            return {"ymd": best["ymd"]}
        del best["ymd"]
    first = next(iter(best))
    return {order: dates for order, dates in best.items() if order == first or dates != best[first]}


def _years(dates: list[date | None]) -> int:
    return len({day.year for day in dates if day})


def _fields(text: str) -> list[str]:
    if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text):
        return list(compact.groups())
    bare = re.sub("[年月日]", " ", _WEEKDAY.sub("", text))
    return [name_key(field) for field in re.findall(r"\d+|[^\W\d_]+", bare)]


def _date(fields: list[str], order: str) -> date | None:
    if len(fields) == 2 and any(len(field) == 4 and field.isdecimal() for field in fields):
        fields = [*sorted(fields, key=lambda field: not re.fullmatch(r"\d{4}", field)), "1"]
    if len(fields) != 3:
        return None
    if re.fullmatch(r"\d{4}", fields[0]):
        order = "ymd"
    elif fields[0] in MONTHS:
        order = "mdy"
    elif fields[1] in MONTHS and (order != "ymd" or len(fields[2]) == 4):
        order = "dmy"
    year, month, day = (fields[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    try:
        return date(int(year) + 2000 * (len(year) == 2), MONTHS.get(month) or int(month), int(day))
    except (ValueError, OverflowError):
        return None


def in_their_centuries(times: Times) -> Times:
    """Times whose years had two digits, in the file's order.

    Prices lie in the past, and a step of a hundred years between two rows is a century's turn.
    """
    rows = np.flatnonzero(~np.isnat(times))
    if not len(rows):
        return times
    months = times[rows].astype("datetime64[M]")
    years = months.astype(np.int64) // 12 + 1970
    shifts = -100 * (years > date.today().year + 1)
    steps = np.diff(years + shifts, prepend=years[0] + shifts[0])
    turns = np.cumsum(np.where(np.abs(steps) >= 99, -100 * np.sign(steps), 0))
    shifts += turns - turns.max()
    placed = times.copy()
    placed[rows] = months + shifts * np.timedelta64(12, "M") + (times[rows] - months)
    return placed
