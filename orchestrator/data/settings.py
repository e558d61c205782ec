"""What a user can say about which bars to read, and how."""

from dataclasses import dataclass, fields
from typing import Any

from orchestrator.config.model import Model, Switch, Text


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
    adjust: bool = False
    funding_interval: str | None = None  # a job's setting, which resampling has to keep to


class MarketSettings(Model):
    data: Text | None = None
    start: Text | None = None
    end: Text | None = None
    timeframe: Text | None = None
    columns: Text | None = None
    date_format: Text | None = None
    timezone: Text | None = None
    symbol: Text | None = None
    adjust: Switch | None = None

    @property
    def read_options(self) -> ReadOptions:
        values = {field.name: getattr(self, field.name, None) for field in fields(ReadOptions)}
        given: dict[str, Any] = {name: it for name, it in values.items() if it is not None}
        return ReadOptions(**given)


class BenchmarkedSettings(MarketSettings):
    benchmark: Text | None = None
