"""Which trading day and which longer bar each bar belongs to, as formulas of its time."""

import ast

from orchestrator.data.days import LocalTime, TradingDay
from orchestrator.data.timeframes import DAY, WEEK, Timeframe
from orchestrator.exports.formula import Formula, call, variable

_TIME = variable("unix_time")
_FIRST_MONDAY = 4  # days after 1970 began


class Calendar:
    """`steps` gains what is asked for. Days and longer bars are counted from 1970."""

    def __init__(self, day: TradingDay, seconds: float | None) -> None:
        self.day, self._seconds = day, seconds
        self.steps: dict[str, ast.expr] = {}
        self.readers: list[str] = []  # what counts in trading days, as rules name it

    def __str__(self) -> str:
        if self._seconds and self._seconds >= DAY:
            text = "A daily bar counts by its date"
        else:
            text = f"A trading day opens at {self.day.opens}"
            text += f" and closes at {self.day.closes}" if self.day.closes else ""
        return f"{text}, and a week ends on {'Friday' if self.day.weekdays else 'Sunday'}."

    def add_trading_day(self) -> None:
        """Of an intraday bar. A week that runs over by a bar makes no day of the weekend."""
        self.readers.append("vwap")
        date = _days_since(self.day.opens, _TIME)
        self.steps["trading_day"] = self._on_weekdays(date, saturday=-1).node

    def add_longer_bars(self, timeframe: Timeframe) -> None:
        """Two steps: the longer bar that holds a bar, and the first that its close leaves open."""
        assert self._seconds
        span = str(timeframe).replace(" ", "")
        self.readers += [f"@{span}"] * (timeframe.seconds % DAY == 0)
        self.steps[f"bar_{span}"] = self._longer_bar(timeframe, 0).node
        self.steps[f"unfinished_{span}"] = self._longer_bar(timeframe, self._seconds).node

    def _longer_bar(self, timeframe: Timeframe, later: float) -> Formula:
        if timeframe.seconds % DAY:
            return call("floor", (_TIME + later) / timeframe.seconds)
        session = self._on_weekdays(self._open_session(later), saturday=2)
        if timeframe.seconds == DAY:
            return session
        first = 0 if timeframe.seconds % WEEK else _FIRST_MONDAY
        return call("floor", (session - first) / (timeframe.seconds // DAY))

    def _open_session(self, later: float) -> Formula:
        """The first day that has not closed, so many seconds after a bar opens."""
        if self._seconds and self._seconds >= DAY:
            # A platform stamps a daily bar with its session's opening, which may be on the eve.
            local = call("wall_clock", _TIME, variable("exchange_zone"))
            return call("floor", local / DAY + 0.5) + later / DAY
        if self.day.closes:
            return _days_since(self.day.closes, _TIME + later) + 1
        return _days_since(self.day.opens, _TIME + later)

    def _on_weekdays(self, date: Formula, saturday: int) -> Formula:
        return call("off_weekend", date, saturday) if self.day.weekdays else date


def _days_since(start: LocalTime, time: Formula) -> Formula:
    """The latest date whose `start` has come."""
    shift = -60.0 * start.minutes
    if (fixed := start.zone.utcoffset(None)) is None:
        time = call("wall_clock", time, ast.Constant(str(start.zone)))
    else:
        shift += fixed.total_seconds()
    return call("floor", (time + shift if shift > 0 else time - abs(shift)) / DAY)
