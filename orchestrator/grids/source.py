"""Making a grid's bots on a device, and the rows that they read, each when first needed."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from orchestrator.bots.conditions import Condition
from orchestrator.bots.encoding import Needs, encode_field
from orchestrator.bots.numbering import Numbering
from orchestrator.bots.signal_rows import SignalRows, feature_order
from orchestrator.engine.backtester import BaseBacktester
from orchestrator.engine.market_arrays import signal_table
from orchestrator.grids.grid import Grid
from orchestrator.grids.row_fields import OffsetNumbering, RowCounts
from orchestrator.grids.slices import Slicing
from orchestrator.kernels.device import Device
from orchestrator.kernels.grids.decoder import GridTables, decode_bots
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.structures import BOT, NEVER, TERM_WORDS

Key = TypeVar("Key")

_WORDS_AT_ONCE = 2**20  # of new rows on their way into the table


@dataclass(frozen=True)
class GridSource:
    grid: Grid
    slicing: Slicing

    @property
    def needs(self) -> Needs:
        room = self.slicing.room
        return self.grid.needs._replace(levels=room.levels, orders=room.orders)

    @property
    def conditions(self) -> Numbering:
        return self.grid.numbering.with_blank_rows(*self.slicing.room)

    def prepare(self, device: Device) -> "GridMaker":
        return GridMaker(self, device)


class GridMaker:
    """Serves one backtester, whose market arrays it fills and keeps from batch to batch."""

    def __init__(self, source: GridSource, device: Device) -> None:
        grid, slicing = source.grid, source.slicing
        self._axes, self._slicing, self._device = grid.axes, slicing, device
        places = slicing.place_bases[-1]
        row_fields = slicing.field_slots._replace(values=np.zeros((places, TERM_WORDS), np.uint64))
        recipe = GridTables(grid.program, grid.slots, slicing.slots, grid.field_slots, row_fields)
        self._recipe = device.upload(recipe)
        self._corner = self._axes.digits(0)
        # The rules' rows, and then the places of the row fields.
        self._first_place = NEVER + 1 + slicing.rule_rows
        self._is_blank = np.arange(self._first_place + places) != NEVER
        self._numberings = list(map(OffsetNumbering, slicing.rows_before))

    def make(self, backtester: BaseBacktester, first: int, count: int, inputs: Any) -> Any:
        current = self._enter(first)
        ids = self._device.xp.arange(first, min(first + count, current.stop), dtype=np.int64)
        return self._decode(backtester, ids)

    def score(self, backtester: BaseBacktester, ids: Array) -> Array:
        """The metrics of any ids, on the host."""
        distinct, places = np.unique(ids, return_inverse=True)
        results = []
        while len(distinct):
            count = np.searchsorted(distinct, self._enter(int(distinct[0])).stop)
            bots = self._decode(backtester, self._device.upload(distinct[:count]))
            results.append(self._device.download(backtester.run(bots)))
            distinct = distinct[count:]
        return np.concatenate(results)[places].reshape(ids.shape)

    def _enter(self, combination: int) -> range:
        current = self._slicing.around(combination)
        corner = self._axes.digits(current.start)
        for rows in self._slicing.stale_rows(self._corner, corner):
            self._is_blank[rows] = True
        for index in self._slicing.stale_fields(self._corner, corner):
            first, stop = self._slicing.place_bases[index : index + 2]
            self._is_blank[self._first_place :][first:stop] = True
            self._numberings[index] = OffsetNumbering(self._slicing.rows_before[index])
        self._corner = corner
        return current

    def _decode(self, backtester: BaseBacktester, ids: Any) -> Any:
        device = self._device
        bots, wanted = device.empty(len(ids), BOT), device.xp.zeros(len(self._is_blank), np.uint8)
        arguments = ids, self._recipe, wanted, bots, device.words(bots)
        device.launch(decode_bots, len(ids), *arguments)
        missing = np.flatnonzero(device.download(wanted).view(bool) & self._is_blank)
        rows = missing[missing < self._first_place].tolist()
        meanings = [(row, self._slicing.condition(row, self._corner)) for row in rows]
        if places := (missing[len(rows) :] - self._first_place).tolist():
            meanings += self._encode(backtester, places)
            device.launch(decode_bots, len(ids), *arguments)
        self._fill_conditions(backtester, meanings)
        self._is_blank[missing] = False
        return bots

    def _encode(self, backtester: BaseBacktester, places: list[int]) -> list[tuple[int, Condition]]:
        """Fill in these places, and the levels that they read. Returns the conditions to fill."""
        slicing, upload = self._slicing, self._device.upload
        groups: dict[tuple[int, str], dict[int, Any]] = defaultdict(dict)
        for place in places:
            index = bisect_right(slicing.place_bases, place) - 1
            field = slicing.fields[index]
            digits = slicing.digits(field.axes, place - slicing.place_bases[index], self._corner)
            groups[index, slicing.timezone(digits)][place] = field.slot.value(digits)
        conditions = []
        for (index, timezone), values in groups.items():
            numbering = self._numberings[index]
            filled = numbering.taken
            words = encode_field(
                slicing.fields[index].name, [*values.values()], numbering, timezone
            )
            self._recipe.row_fields.values[upload(np.array([*values]))] = upload(words)
            conditions += _after(
                numbering.conditions, filled.conditions, numbering.before.conditions
            )
            self._fill_levels(backtester, numbering, filled)
        return conditions

    def _fill_levels(
        self, backtester: BaseBacktester, numbering: OffsetNumbering, filled: RowCounts
    ) -> None:
        for row, level in _after(numbering.levels, filled.levels, numbering.before.levels):
            backtester.set_level(row, level)
        for row, order in _after(numbering.orders, filled.orders, numbering.before.orders):
            backtester.set_order(row, order)

    def _fill_conditions(
        self, backtester: BaseBacktester, meanings: Iterable[tuple[int, Condition | None]]
    ) -> None:
        signals, upload = backtester.sweep.market.signals, self._device.upload
        rows_of = defaultdict(list)
        for row, condition in meanings:
            rows_of[condition].append(row)
        if unused := rows_of.pop(None, None):
            never = np.zeros((1, signals.shape[1]), np.uint64)
            backtester.set_conditions(upload(np.array(unused)), never, 0)
        conditions = [condition for condition in rows_of if condition]
        conditions.sort(key=feature_order(conditions))
        step = max(1, _WORDS_AT_ONCE // signals.shape[1])
        for first in range(0, len(conditions), step):
            part = conditions[first : first + step]
            moves = [(row, i) for i, each in enumerate(part, NEVER + 1) for row in rows_of[each]]
            rows, sources = upload(np.array(moves).T)
            table = backtester.tabulate(partial(signal_table, conditions=SignalRows(part)))
            backtester.set_conditions(rows, table, sources)


def _after(rows: Mapping[Key, int], filled: int, offset: int) -> list[tuple[int, Key]]:
    """The market arrays' rows, and what they hold, of a numbering's entries after the first few."""
    return [(offset + row, key) for key, row in islice(rows.items(), filled, None)]
