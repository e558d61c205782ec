"""What a user can say about which bars to read, and how."""

from dataclasses import dataclass, fields

from orchestrator.config.model import (
    Model,
    Text,
)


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


class MarketSettings(Model):
    data: Text | None = None
    start: Text | None = None
    end: Text | None = None
    timeframe: Text | None = None
    columns: Text | None = None
    date_format: Text | None = None
    timezone: Text | None = None
    symbol: Text | None = None

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(
            **{field.name: getattr(self, field.name) for field in fields(ReadOptions)}
        )


class BenchmarkedSettings(MarketSettings):
    benchmark: Text | None = None
