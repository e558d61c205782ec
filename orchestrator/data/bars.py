"""Clean price bars of one market."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from orchestrator.data.arrays import arrow_column, stored_values
from orchestrator.data.days import UTC_DAY, TradingDay
from orchestrator.data.sessions import day_of_stored_bars
from orchestrator.data.timeframes import DAY, bar_seconds
from orchestrator.data.zones import utc_datetime
from orchestrator.errors import InputError

Floats = NDArray[np.float64]
PRICE_COLUMNS = ("open", "high", "low", "close")
SPREAD_COLUMN = "spread"  # among the extras: the ask less the bid, in the price's own units
DAY_LABEL = "trading_day"  # in the metadata of a file that this program wrote
MAX_BARS = 50_000_000
YEAR = np.timedelta64(365, "D")


def idle_rows(columns: Mapping[str, Floats]) -> NDArray[np.bool_]:
    """Flat and without volume, among others that have some: nothing traded in them."""
    volume = columns.get("volume")
    if volume is None or not 0 < np.count_nonzero(volume > 0) < len(volume):
        return np.zeros(len(columns["close"]), bool)
    is_flat = [columns[name] == columns["close"] for name in ("open", "high", "low")]
    idle: NDArray[np.bool_] = np.all(is_flat, axis=0) & ~(volume > 0)
    return idle


@dataclass(frozen=True, eq=False)
class Bars:
    """Times rise strictly; prices are finite and positive; high and low hold open and close."""

    symbol: str
    time: NDArray[np.datetime64]  # datetime64[us], UTC
    open: Floats
    high: Floats
    low: Floats
    close: Floats
    volume: Floats | None = None
    extras: Mapping[str, Floats] = field(default_factory=dict)  # the file's other numeric columns
    warnings: tuple[str, ...] = ()
    synthetic: bool = False
    ends_partway: bool = False  # The last bar was resampled from too few.
    asset_class: str = "crypto"
    asset_class_reason: str = "by default"
    day: TradingDay = UTC_DAY
    look_ahead: Mapping[str, str] = field(
        default_factory=dict
    )  # extras that hold the future, and how

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice) -> Self:
        return self.take(rows)

    def take(self, rows: slice | NDArray[np.bool_]) -> Self:
        return replace(
            self,
            time=self.time[rows],
            open=self.open[rows],
            high=self.high[rows],
            low=self.low[rows],
            close=self.close[rows],
            volume=None if self.volume is None else self.volume[rows],
            extras={name: values[rows] for name, values in self.extras.items()},
        )

    @property
    def columns(self) -> dict[str, Floats]:
        """Every numeric column by name."""
        volume = {} if self.volume is None else {"volume": self.volume}
        return {name: getattr(self, name) for name in PRICE_COLUMNS} | volume | dict(self.extras)

    def refuse_look_ahead(self, name: str) -> None:
        """Before a rule or a feature reads this column."""
        if finding := self.look_ahead.get(name):
            raise InputError(
                f"{finding}, so a bot that reads it sees the future; leave it out, or if it was "
                "known at each bar's close, name it in --known-at-close"
            )

    @property
    def interval_seconds(self) -> float:
        """The commonest step between bars; 0 for a single bar."""
        if len(self) < 2:
            return 0.0
        steps, counts = np.unique(np.diff(self.time), return_counts=True)
        return float(steps[counts.argmax()] / np.timedelta64(1, "s"))

    @property
    def dates(self) -> NDArray[np.datetime64]:
        """A daily or longer bar's own date, and a shorter one's trading day."""
        return self._dates_of(self.time)

    def _dates_of(self, time: NDArray[np.datetime64]) -> NDArray[np.datetime64]:
        is_long = self.day.weekdays and self.is_daily  # A month may open on a Saturday.
        return (replace(self.day, weekdays=False) if is_long else self.day).dates(time)

    @cached_property
    def is_daily(self) -> bool:
        """Whether the bars last a day or longer."""
        return bar_seconds(self.time) >= DAY

    def shown_times(self, bars: ArrayLike) -> NDArray[np.datetime64]:
        """For people: daily or longer bars' own dates, and shorter ones' times in UTC."""
        time = self.time[np.asarray(bars)]
        return (self._dates_of(time) if self.is_daily else time).astype("datetime64[us]")

    def shown_time(self, bar: int) -> np.datetime64:
        shown: np.datetime64 = self.shown_times([bar])[0]
        return shown

    @property
    def period(self) -> str:
        """Such as "2024-01-02 to 2024-06-28"."""
        first, last = (self.shown_time(bar).astype("datetime64[D]") for bar in (0, -1))
        return f"{first} to {last}"

    def time_at(self, bar: int) -> datetime:
        return utc_datetime(self.time[bar])

    def checksum(self) -> str:
        digest = hashlib.sha256(self.time.astype("<i8").tobytes())
        for name, values in self.columns.items():
            digest.update(name.encode() + np.where(np.isnan(values), np.nan, values).tobytes())
        return digest.hexdigest()

    def to_arrow(self) -> pa.Table:
        timestamp = pa.array(self.time, pa.timestamp("us", tz="UTC"))
        columns = {name: arrow_column(values) for name, values in self.columns.items()}
        return pa.table({"timestamp": timestamp, **columns})

    @classmethod
    def from_arrow(cls, table: pa.Table, symbol: str, synthetic: bool = False) -> Self:
        """The inverse of `to_arrow`. Users' tables go through the reader instead."""
        time = stored_values(table["timestamp"]).view("datetime64[us]")
        columns = {
            name: np.array(table[name]) for name in table.column_names if name != "timestamp"
        }
        prices: dict[str, Any] = {name: columns.pop(name) for name in PRICE_COLUMNS}
        volume = columns.pop("volume", None)
        written = (table.schema.metadata or {}).get(DAY_LABEL.encode())
        day = TradingDay.from_json(written.decode()) if written else day_of_stored_bars(time)
        return cls(
            symbol, time, **prices, volume=volume, extras=columns, synthetic=synthetic, day=day
        )
