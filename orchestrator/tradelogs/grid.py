"""The combinations of a grid file, and their ids: through the lists in order, the last fastest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from orchestrator.data.arrays import Integers, Mask
from orchestrator.data.bars import Floats
from orchestrator.data.read.column_names import require_name
from orchestrator.data.zones import parse_zone
from orchestrator.errors import InputError, located
from orchestrator.jobs.settings import MAX_IDS
from orchestrator.kernels.tradelogs.exits import StageLevels
from orchestrator.runs.results import Combination, Levels
from orchestrator.text import shown
from orchestrator.tradelogs.description import level_name
from orchestrator.tradelogs.filters import TradeFilter, make_filter
from orchestrator.tradelogs.lists import KNOWN_AT_ENTRY, THRESHOLDS, Lists, level_value
from orchestrator.tradelogs.log import TradeLog
from orchestrator.tradelogs.settings import TradeGridSettings

MOST_BAND_ROWS = 100_000


class ValueList(NamedTuple):
    """One list of the file."""

    name: str
    values: list[Any]
    stride: int  # between the ids of neighbouring values

    def place(self, ids: Any) -> Any:
        return ids // self.stride % len(self.values)


def strides_of(sizes: Sequence[int], fastest: int = 1) -> list[int]:
    return [fastest * math.prod(sizes[place + 1 :]) for place in range(len(sizes))]


class Ladders:
    """Every setting of the stages, valid or not, numbered from 0."""

    def __init__(self, stages: list[Lists]) -> None:
        self.stages = stages
        self.keys = [(stage, key) for stage, lists in enumerate(stages) for key in lists]
        self.sizes = [len(stages[stage][key]) for stage, key in self.keys]
        self.count = math.prod(self.sizes)
        self._levels: dict[tuple[int, str], Floats] = {
            (stage, key): np.array([level_value(key, level) for level in stages[stage][key]])
            for stage, key in self.keys
        }

    def levels(self, ladders: Integers) -> StageLevels:
        places = dict(zip(self.keys, np.unravel_index(ladders, self.sizes), strict=True))
        targets, stops = (
            np.stack([self._levels[s, key][places[s, key]] for s in range(len(self.stages))], 1)
            for key in ("target", "stop")
        )
        rises = (targets[:, 1:] > targets[:, :-1]) & (stops[:, 1:] < targets[:, :-1])
        return StageLevels(targets, stops, np.asarray(rises.all(axis=1)))

    @cached_property
    def valid_count(self) -> int:
        targets = np.sort(self._levels[0, "target"])
        ways = np.full(len(targets), len(self._levels[0, "stop"]))  # to reach each target
        for stage in range(1, len(self.stages)):
            ways = ways * np.searchsorted(np.sort(self._levels[stage, "stop"]), targets)
            earlier, targets = targets, np.sort(self._levels[stage, "target"])
            ways = np.concatenate([[0], np.cumsum(ways)])[np.searchsorted(earlier, targets)]
        return int(ways.sum())


@dataclass(frozen=True, eq=False)
class TradeGrid:
    filters: tuple[TradeFilter, ...]
    ladders: Ladders
    stages_first: bool
    trades: int
    band: int | None = None  # the filter with a leaderboard for each value

    @classmethod
    def of(cls, settings: TradeGridSettings, log: TradeLog) -> Self:
        zone = parse_zone(settings.log_timezone)
        filters = tuple(
            make_filter(name, kind, values, log.columns[name], zone)
            for name, lists in settings.filters.items()
            for kind, values in lists.items()
            if kind != KNOWN_AT_ENTRY
        )
        ladders, band = Ladders(settings.stages), _band_filter(settings, filters)
        grid = cls(filters, ladders, settings.stages_first, len(log), band)
        if grid.total > MAX_IDS:
            raise InputError(
                f"the grid has {grid.total:,} combinations, and the limit is {MAX_IDS:,}; "
                "shorten its lists"
            )
        if not ladders.valid_count:
            raise InputError(
                "stages: no ladder is valid; each stage needs a target above the one before, and "
                "a stop below that one"
            )
        return grid

    def over(self, trades: slice) -> Self:
        filters = tuple(trade_filter.of(trades) for trade_filter in self.filters)
        return replace(self, filters=filters, trades=len(range(self.trades)[trades]))

    @cached_property
    def filter_count(self) -> int:
        return math.prod(map(len, self.filters))

    @property
    def total(self) -> int:
        return self.filter_count * self.ladders.count

    @property
    def valid_count(self) -> int:
        return self.filter_count * self.ladders.valid_count

    @property
    def ladder_stride(self) -> int:
        return self.filter_count if self.stages_first else 1

    @cached_property
    def filter_axes(self) -> list[ValueList]:
        fastest = 1 if self.stages_first else self.ladders.count
        strides = strides_of([len(trade_filter) for trade_filter in self.filters], fastest)
        return [
            ValueList(f"{trade_filter.column} {trade_filter.kind}", trade_filter.values, stride)
            for trade_filter, stride in zip(self.filters, strides, strict=True)
        ]

    @cached_property
    def stage_axes(self) -> list[ValueList]:
        stages, strides = self.ladders.stages, strides_of(self.ladders.sizes, self.ladder_stride)
        return [
            ValueList(level_name(key, stage, len(stages)), stages[stage][key], stride)
            for (stage, key), stride in zip(self.ladders.keys, strides, strict=True)
        ]

    def ladder_of(self, ids: Any) -> Any:
        return ids // self.ladder_stride % self.ladders.count

    def is_valid(self, ids: Integers) -> Mask:
        return self.ladders.levels(self.ladder_of(ids)).valid

    def takes(self, combination: int) -> Mask:
        taken = np.ones(self.trades, bool)
        for trade_filter, axis in zip(self.filters, self.filter_axes, strict=True):
            taken &= trade_filter.takes(axis.place(combination))
        return taken

    def parameters(self, combination: int) -> Combination:
        filters: dict[str, dict[str, Any]] = {}
        for trade_filter, axis in zip(self.filters, self.filter_axes, strict=True):
            filters.setdefault(trade_filter.column, {})[trade_filter.kind] = axis.values[
                axis.place(combination)
            ]
        levels = {
            key: axis.values[axis.place(combination)]
            for key, axis in zip(self.ladders.keys, self.stage_axes, strict=True)
        }
        stages = [
            Levels(target=levels[stage, "target"], stop=levels[stage, "stop"])
            for stage in range(len(self.ladders.stages))
        ]
        return {"filters": filters, "stages": stages}


def _band_filter(settings: TradeGridSettings, filters: Sequence[TradeFilter]) -> int | None:
    if settings.top_per is None:
        return None
    columns = [trade_filter.column for trade_filter in filters]
    with located("top_per"):
        band = columns.index(require_name(settings.top_per, list(settings.filters), "filter"))
    if filters[band].kind in THRESHOLDS:
        raise InputError(
            f"top_per: the filter on {shown(columns[band])} must have bands, equals or "
            f"time_of_day, not {filters[band].kind}"
        )
    if len(filters[band]) * settings.top > MOST_BAND_ROWS:
        raise InputError(
            f"top_per: {len(filters[band]):,} bands of {settings.top:,} rows are more than "
            f"{MOST_BAND_ROWS:,}; lower --top, or use fewer bands"
        )
    return band
