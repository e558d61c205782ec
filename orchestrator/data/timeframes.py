"""Lengths of bars: as users write them, and as a series shows them."""

import re
from dataclasses import dataclass

import numpy as np

from orchestrator.data.arrays import Times
from orchestrator.errors import InputError

HOUR, DAY, WEEK = 3_600, 86_400, 604_800
_UNITS = {
    1: "s sec secs second seconds",
    60: "m min mins minute minutes t",
    HOUR: "h hr hrs hour hours hourly",
    DAY: "d day days daily",
    WEEK: "w wk week weeks weekly",
    30 * DAY: "mo mon mn month months monthly",
}
_SECONDS = {word: seconds for seconds, words in _UNITS.items() for word in words.split()}
JITTER = 0.05  # of a bar, by which a vendor's stamp may be off
_ROUND_LENGTHS = [60 * minutes for minutes in (1, 5, 15, 30, 60, 120, 240, 360, 720)]
_FEWEST_GAPS = 10
_MONDAY = np.datetime64("1970-01-05", "us")


@dataclass(frozen=True)
class Timeframe:
    seconds: int  # 30 days to a month
    months: int = 0

    def __str__(self) -> str:
        return f"{self.months}mo" if self.months else format_span(self.seconds)

    def start_of(self, time: Times) -> Times:
        """When the bars that hold these times open, in UTC. Weeks start on Monday."""
        if self.months:
            months = time.astype("datetime64[M]").astype(np.int64) // self.months * self.months
            return months.astype("datetime64[M]").astype("datetime64[us]")
        origin = np.datetime64(0, "us") if self.seconds % WEEK else _MONDAY
        starts: Times = time - (time - origin) % np.timedelta64(self.seconds, "s")
        return starts

    def end_of(self, start: Times) -> Times:
        """When the bars that open at these times close."""
        if not self.months:
            return start + np.timedelta64(self.seconds, "s")
        # An exchange's month may open on the eve, by UTC.
        month = (start + np.timedelta64(1, "D")).astype("datetime64[M]")
        ends: Times = month + np.timedelta64(self.months, "M") + (start - month)
        return ends


def parse_timeframe(written: str) -> Timeframe:
    """Read 15m, 4h, 1d, 1w or 1mo; also 15min, 1M for a month, and MetaTrader's H4."""
    text = re.sub(r"^(MN|[MHDW])(\d+)$", lambda it: it[2] + it[1].lower(), written.strip())
    match = re.fullmatch(r"([0-9]{0,5}) ?([a-zA-Z]+)", text)
    unit = match and _SECONDS.get("mo" if match[2] == "M" else match[2].lower())
    count = int(match[1] or 1) if match else 0
    if not unit or not count:
        raise InputError(f"--timeframe {written!r} is not a span; write it like 15m, 4h, 1d or 1w")
    months = count if unit == _SECONDS["mo"] else 0
    if months and 12 % months:
        raise InputError(
            f"--timeframe {written} means months, and those must divide a year; "
            f"for minutes write {count}m"
        )
    return Timeframe(count * unit, months)


def bar_seconds(time: Times) -> float:
    """How long a bar is: the commonest step, but a day for daily bars of a thinly traded market."""
    if len(time) < 2:
        return 0.0
    if usual := _prevailing(time):
        return usual
    steps = np.diff(time) / np.timedelta64(1, "s")
    if steps.min() >= DAY - HOUR:
        steps = np.rint(steps / DAY) * DAY  # a local midnight moves with daylight saving
    lengths, counts = np.unique(steps, return_counts=True)
    commonest = float(lengths[counts.argmax()])
    if commonest not in _ROUND_LENGTHS and (usual := _jittered(time, float(np.median(steps)))):
        return usual
    if commonest > DAY and (len(steps) == 1 or len(lengths) > 1):
        days = time.astype("datetime64[D]")
        next_weekday = (np.busday_count(days[:-1], days[1:]) == 1) & np.is_busday(days[1:])
        if np.is_busday(days).all() and next_weekday.mean() >= 0.05:
            return DAY
    return commonest


def _prevailing(time: Times) -> float:
    """A round length under a day that most steps have, or 0. It spares a long file the sorting."""
    middle = len(time) // 2
    step = time[middle] - time[middle - 1]
    seconds = float(step / np.timedelta64(1, "s"))
    if seconds not in _ROUND_LENGTHS:
        return 0.0
    matching = np.count_nonzero(np.diff(time.view(np.int64)) == step.astype(np.int64))
    return seconds if 2 * matching >= len(time) else 0.0


def _jittered(time: Times, step: float) -> int:
    """The round length whose stamps these are near, if a vendor writes them a little off."""
    usual = min(_ROUND_LENGTHS, key=lambda length: abs(length - step))
    if abs(step - usual) > 2 * JITTER * usual:
        return 0
    off = np.abs(_snapped(time, usual) - time) / np.timedelta64(usual, "s")
    return usual if np.mean(off <= JITTER) > 0.95 else 0


def _snapped(time: Times, seconds: int) -> Times:
    return Timeframe(seconds).start_of(time + np.timedelta64(seconds * 500, "ms"))


def on_the_clock(time: Times, step: float) -> Times:
    """Without such jitter: a bar stamped 23:59:44 is the next day's first."""
    return _snapped(time, usual) if (usual := _jittered(time, step)) else time


def irregular_gap(time: Times, step: float) -> float:
    """The median gap between times that keep no bar length, such as range bars'; otherwise 0."""
    if len(time) <= _FEWEST_GAPS or _prevailing(time) == step:
        return 0.0
    gaps = np.diff(time) / np.timedelta64(1, "s")
    if np.mean(np.abs(gaps / step - 1) < 0.1) >= 0.3:
        return 0.0
    is_thin = step >= 60 and np.mean(gaps % step == 0) > 0.9  # bars without trades are left out
    return 0.0 if is_thin or step >= DAY else float(np.median(gaps))


def describe_length(time: Times) -> str:
    """What follows "300 bars": "of 1h", or "about 7m apart"."""
    step = bar_seconds(time)
    if not (gap := irregular_gap(time, step)):
        return f"of {format_span(step)}"
    unit = next((it for it in (DAY, HOUR, 60, 1) if gap >= 3 * it), 0.001)
    return f"about {format_span(round(gap / unit) * unit)} apart"


def evident_seconds(time: Times) -> float:
    """How long a file's bars are, in whatever order; 0 if they are too few or too thin to tell."""
    time = np.unique(time[~np.isnat(time)])
    if len(time) < 4:
        return 0.0
    seconds, steps = bar_seconds(time), np.diff(time) / np.timedelta64(1, "s")
    if seconds >= 28 * DAY:
        seconds = round(seconds / (30.4 * DAY)) * 30.0 * DAY
    near = np.abs(steps / seconds - 1) < 0.1
    return seconds if near.mean() >= 0.6 and np.mean(steps < 0.9 * seconds) < 0.1 else 0.0


def format_span(seconds: float) -> str:
    """Such as 15m, 1w or 2d 4h."""
    if seconds and seconds % WEEK == 0:
        return f"{seconds // WEEK:.0f}w"
    parts = []
    for unit, length in (("d", DAY), ("h", HOUR), ("m", 60)):
        count, seconds = divmod(seconds, length)
        parts += [f"{count:.0f}{unit}"] * bool(count)
    return " ".join(parts + [f"{seconds:g}s"] * bool(seconds or not parts))


def format_times(times: Times) -> list[str]:
    """All to the same unit: the day, the minute, the second or less, as the finest needs."""
    texts = [text.replace("T", " ") for text in np.datetime_as_string(times, "us").tolist()]
    for zeros in (".000000", ":00", " 00:00"):
        if not all(text.endswith(zeros) for text in texts):
            break
        texts = [text.removesuffix(zeros) for text in texts]
    return texts


def format_time(moment: np.datetime64) -> str:
    return format_times(np.array([moment]))[0]
