"""Every kind of filter in one form: a number for each trade, and a span for each listed value."""

import math
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any, Self

import numpy as np

from orchestrator.data.arrays import Mask, Times
from orchestrator.data.bars import Floats
from orchestrator.data.zones import to_local
from orchestrator.kernels.records import Array
from orchestrator.kernels.tradelogs.lattice import is_within
from orchestrator.text import counted, listed, shown
from orchestrator.tradelogs.lists import OFF, clock_span
from orchestrator.tradelogs.log_table import side_of
from orchestrator.tradelogs.prices import label_key

_LOWEST = float(np.finfo(np.float64).min)
_SIDES = {1.0: "long", -1.0: "short"}


@dataclass(frozen=True, eq=False)
class TradeFilter:
    column: str
    kind: str
    values: list[Any]  # as written
    codes: Floats  # [trade]; -inf where the value is missing, which only "off" takes
    lows: Floats  # [value]; both ends are included
    highs: Floats

    def __len__(self) -> int:
        return len(self.values)

    def of(self, trades: slice) -> Self:
        return replace(self, codes=self.codes[trades])

    def takes(self, place: int) -> Mask:
        return is_within(self.codes, self.lows[place], self.highs[place])

    def warnings(self) -> list[str]:
        found = []
        if missing := int(np.sum(self.codes == -math.inf)):
            found.append(
                f"{shown(self.column)} is missing in {counted(missing, 'trade')}, which pass none "
                f'of its filter\'s values but "{OFF}"'
            )
        if self.kind == "equals":
            unseen = np.flatnonzero(~np.isin(self.lows, self.codes) & (self.lows == self.highs))
            if names := [str(self.values[place]) for place in unseen]:
                found.append(f"no trade has {listed(names)} in {shown(self.column)}")
        return found


def make_filter(
    name: str, kind: str, values: list[Any], column: Array, zone: tzinfo
) -> TradeFilter:
    given = [value for value in values if value != OFF]
    if kind == "time_of_day":
        codes = _seconds_of_day(column, zone)
        lows, ends = np.array([clock_span(span) for span in given], float).reshape(-1, 2).T
        highs = np.nextafter(ends, -math.inf)
    elif column.dtype.kind == "U":
        codes, lows = _label_codes(column, given)
        highs = lows
    else:
        codes = column.astype(np.float64)
        lows, highs = _number_spans(kind, given, column.dtype)
    is_on = np.array([value != OFF for value in values])
    spans = np.tile([[-math.inf], [math.inf]], len(values))
    spans[:, is_on] = np.maximum(lows, _LOWEST), highs
    return TradeFilter(name, kind, values, np.where(np.isnan(codes), -math.inf, codes), *spans)


def _number_spans(kind: str, given: list[Any], precision: np.dtype[Any]) -> tuple[Floats, Floats]:
    with np.errstate(over="ignore"):
        numbers = np.array(given, np.float64).astype(precision).astype(np.float64)
    numbers = np.clip(numbers, _LOWEST / 2, -_LOWEST / 2)
    if kind == "bands":
        lows, ends = numbers.reshape(-1, 2).T
        # Edges that this precision cannot tell apart leave nothing between them.
        empty = lows == ends
        highs = np.nextafter(ends, -math.inf)
        return np.where(empty, math.inf, lows), np.where(empty, math.inf, highs)
    endless = np.full(len(numbers), math.inf)
    return -endless if kind == "max" else numbers, endless if kind == "min" else numbers


def _label_codes(column: Array, given: list[Any]) -> tuple[Floats, Floats]:
    distinct, places = np.unique(column, return_inverse=True)
    labels, wanted = list(map(label_key, distinct.tolist())), [label_key(str(v)) for v in given]
    if set(labels) <= set(_SIDES.values()):
        wanted = [_SIDES.get(side_of(label), label) for label in wanted]
    codes = {label: float(code) for code, label in enumerate(labels) if label}
    of_trades = np.array([codes.get(label, math.nan) for label in labels])[places]
    return of_trades, np.array([codes.get(label, -1.0) for label in wanted])


def _seconds_of_day(times: Times, zone: tzinfo) -> Floats:
    local = to_local(times, zone).astype("datetime64[s]")
    seconds: Floats = (local - local.astype("datetime64[D]")) / np.timedelta64(1, "s")
    return seconds
