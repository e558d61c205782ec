"""What a user can say about which bars to read, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Any

from pydantic import PlainSerializer

from orchestrator.config.model import Model, Parsed, Switch, Text, one_of, optional, text
from orchestrator.data.asset_classes import ASSET_CLASSES

AssetClass = Annotated[str, Parsed(one_of("asset class", ASSET_CLASSES))]
Stamps = Annotated[str, Parsed(one_of("end of a bar", ("open", "close")))]
_AsIs = PlainSerializer(lambda value: value)


@dataclass(frozen=True)
class ReadOptions:
    """The reading flags, as the user wrote them."""

    start: str | None = None
    end: str | None = None  # a date alone includes that whole day
    timeframe: str | None = None
    columns: str | None = None  # "time,_,open,high,low,close" or "close=Last,time=When"
    date_format: str | None = None
    timezone: str | None = None
    encoding: str | None = None
    symbol: str | None = None
    adjust: bool = True
    stamps: str | None = None  # "open" or "close": the end of its bar that a time gives
    day_starts: str | None = None
    known_at_close: Sequence[str] = ()  # columns that may seem to hold the future, and don't
    funding_interval: str | None = None  # a job's setting, which resampling has to keep to
    charges_funding: bool = False  # so a doubt about its interval is an error
    needed_from: str | None = None  # like `start`, but earlier bars are kept to warm indicators up
    verbatim: bool = False  # Nothing is moved, adjusted or repaired, as for a run's own bars.
    asset_class: str | None = None
    asset_classes: Mapping[str, str] = field(default_factory=dict)  # by symbol, over `asset_class`


def _parse_names(written: Any) -> list[str]:
    names = written if isinstance(written, list | tuple) else text(written).split(",")
    return [name.strip() for name in map(text, names) if name.strip()]


NameList = Annotated[Any, Parsed(optional(_parse_names)), _AsIs]


class MarketSettings(Model):
    data: Text | None = None
    start: Text | None = None
    end: Text | None = None
    timeframe: Text | None = None
    columns: Text | None = None
    date_format: Text | None = None
    timezone: Text | None = None
    encoding: Text | None = None
    symbol: Text | None = None
    adjust: Switch | None = None
    stamps: Stamps | None = None
    day_starts: Text | None = None
    known_at_close: NameList = None
    asset_class: AssetClass | None = None

    @property
    def read_options(self) -> ReadOptions:
        values = {each.name: getattr(self, each.name, None) for each in fields(ReadOptions)}
        given: dict[str, Any] = {name: it for name, it in values.items() if it is not None}
        return ReadOptions(**given, charges_funding=hasattr(self, "funding_interval"))


def _parse_data(written: Any) -> str | list[str] | dict[str, str] | None:
    if written is None:
        return None
    if isinstance(written, dict):
        return {str(symbol): text(source) for symbol, source in written.items()}
    return list(map(text, written)) if isinstance(written, list | tuple) else text(written)


def _parse_chosen(written: Any) -> str | list[str]:
    return list(map(text, written)) if isinstance(written, list | tuple) else text(written)


class BasketSettings(MarketSettings):
    """For a job that takes one market or several."""

    data: Annotated[Any, Parsed(_parse_data), _AsIs] = (
        None  # a source, a list, or a table by symbol
    )
    symbols: Annotated[Any, Parsed(optional(_parse_chosen)), _AsIs] = None
    holdout_symbols: NameList = None
    benchmark: Text | None = None
    warm_up: Switch | None = None
