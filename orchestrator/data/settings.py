"""What a user can say about how bars are read."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """The reading flags, as the user wrote them."""

    start: str | None = None
    end: str | None = None  # a date alone includes that whole day
    timeframe: str | None = None
    columns: str | None = None  # "time,_,open,high,low,close" or "close=Last,time=When"
    date_format: str | None = None
    timezone: str | None = None
    symbol: str | None = None
