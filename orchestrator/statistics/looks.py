"""What is remembered of a look at a holdout: the returns of each bot shown, in bins of time."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from orchestrator.data.arrays import Integers, Times
from orchestrator.data.bars import Floats

MOST_STRETCHES = 512


class StoredModel(BaseModel):
    """Kept as JSON, and checked when it is read."""

    model_config = ConfigDict(
        frozen=True, ser_json_bytes="base64", val_json_bytes="base64", defer_build=True
    )


class BinnedReturns(StoredModel):
    """Some bots' returns over a window, summed in stretches of time and rounded to a byte.

    Stretches count from 1970 and their width is a power of two, so that those of any two looks
    nest, whatever the timeframes. Times are microseconds.
    """

    start: int
    stop: int
    width: int
    cells: bytes  # [bot, stretch]
    period: str | None = Field(None, exclude_if=lambda it: it is None)  # by the bars' own dates

    @classmethod
    def of(cls, time: Times, returns: Iterable[Floats], period: str | None = None) -> Self:
        moments = microseconds(time)
        step = int(np.median(np.diff(moments))) if len(moments) > 1 else 1
        start, stop = int(moments[0]), int(moments[-1]) + step
        width = 1 << max(step, (stop - start) // (MOST_STRETCHES - 2)).bit_length()
        places, count = moments // width - start // width, (stop - 1) // width - start // width + 1
        rows = []
        for each in returns:
            sums = np.bincount(places, each, count)
            rows.append(np.round(127 * sums / (np.abs(sums).max() or 1)).astype(np.int8).tobytes())
        return cls(start=start, stop=stop, width=width, cells=b"".join(rows), period=period)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.width < 1 or self.stop <= self.start or len(self.cells) % self.stretches:
            raise ValueError("its cells do not fill its stretches")
        return self

    @property
    def stretches(self) -> int:
        return (self.stop - 1) // self.width - self.start // self.width + 1

    @property
    def bots(self) -> int:
        return len(self.cells) // self.stretches

    def overlaps(self, other: "BinnedReturns") -> bool:
        return max(self.start, other.start) < min(self.stop, other.stop)

    def on(self, edges: Integers) -> Floats:
        """[bot, stretch between those edges]. A wider stretch is shared out, variance kept."""
        cells = np.frombuffer(self.cells, np.int8).reshape(-1, self.stretches).astype(np.float64)
        places = edges // self.width - self.start // self.width
        if (parts := self.width // int(edges[1] - edges[0])) > 1:
            is_inside = (edges[1:] > self.start) & (edges[:-1] < self.stop)
            return np.asarray(cells.take(places[:-1], 1, mode="clip") * is_inside / parts**0.5)
        sums = np.pad(cells.cumsum(axis=1), ((0, 0), (1, 0)))
        return np.diff(sums.take(places, 1, mode="clip"))


class Look(StoredModel):
    """Returns are without the market's drift. Bots are in one order throughout, finalists first."""

    key: str  # the same for the same test run again
    name: str
    created: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    markets: str  # in words
    recipe: str  # the same where the same bots are chosen from; blank if they are drawn blindly
    trials: int  # of the search behind its bots
    finalists: int  # that a verdict tested
    rules: list[str]  # a digest for each bot that did well in the search window
    searched: BinnedReturns | None  # of the first few of those
    shown: BinnedReturns | None  # of each bot whose holdout figures were shown


class EarlierLook(StoredModel):
    look: Look
    share: float  # of today's markets, those whose prices it saw


class Past(NamedTuple):
    """What a verdict knows of other runs."""

    own: Look | None = None
    earlier: Sequence[EarlierLook] = ()  # oldest first; this run's own look may be among them
    neighbours: Sequence[str] = ()  # the runs in the same folder that saw the holdout
    uncounted: Sequence[str] = ()  # those of them that no record speaks for
    record_error: str | None = None  # if the record could not be read


NO_PAST = Past()


def microseconds(time: Times) -> Integers:
    return time.astype("datetime64[us]").astype(np.int64)


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def spans_of(*windows: BinnedReturns | None) -> list[tuple[int, int] | None]:
    return [(each.start, each.stop) if each else None for each in windows]


def with_sources(past: Past, keys: Sequence[str]) -> Past:
    """Where the finalists are known to come from these looks, however low they ranked there."""

    def with_finalists(each: EarlierLook) -> EarlierLook:
        if past.own is None or each.look.key not in keys:
            return each
        look = each.look.model_copy(update={"rules": past.own.rules})
        return each.model_copy(update={"look": look})

    return past._replace(earlier=list(map(with_finalists, past.earlier)))
