"""Making a grid's bots on a device, and the conditions that they read, each when first needed."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.bots.encoding import Needs
from orchestrator.bots.numbering import Numbering
from orchestrator.engine.backtester import Backtester
from orchestrator.engine.tape import feature_order, signal_table
from orchestrator.grids.grid import Grid
from orchestrator.grids.slices import Slicing
from orchestrator.kernels.device import Device
from orchestrator.kernels.grids.decoder import Recipe, decode_bots
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.structures import BOT, NEVER

_WORDS_AT_ONCE = 2**20  # of new rows on their way into the table


@dataclass(frozen=True)
class GridSource:
    grid: Grid
    slicing: Slicing

    @property
    def needs(self) -> Needs:
        return self.grid.needs

    @property
    def conditions(self) -> Numbering:
        return self.grid.numbering.with_blank_rows(self.slicing.rows)

    def prepare(self, device: Device) -> "GridMaker":
        return GridMaker(self, device)


class GridMaker:
    """Serves one backtester, whose signal table it fills and keeps from batch to batch."""

    def __init__(self, source: GridSource, device: Device) -> None:
        grid, self._slicing, self._device = source.grid, source.slicing, device
        self._axes = grid.axes
        recipe = Recipe(grid.program, grid.slots, self._slicing.slots, grid.field_slots)
        self._recipe = device.upload(recipe)
        self._corner = self._axes.digits(0)
        self._is_blank = np.arange(len(source.conditions) + 1) > len(grid.numbering)

    def make(self, backtester: Backtester, first: int, count: int, inputs: Any) -> Any:
        current = self._enter(first)
        ids = self._device.xp.arange(first, min(first + count, current.stop), dtype=np.int64)
        return self._decode(backtester, ids)

    def score(self, backtester: Backtester, ids: Array) -> Array:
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
        self._corner = corner
        return current

    def _decode(self, backtester: Backtester, ids: Any) -> Any:
        device = self._device
        bots, wanted = device.empty(len(ids), BOT), device.xp.zeros(len(self._is_blank), np.uint8)
        device.launch(decode_bots, len(ids), ids, self._recipe, wanted, bots, device.words(bots))
        missing = np.flatnonzero(device.download(wanted).view(bool) & self._is_blank)
        if len(missing):
            self._fill(backtester, missing.tolist())
            self._is_blank[missing] = False
        return bots

    def _fill(self, backtester: Backtester, missing: list[int]) -> None:
        signals, upload = backtester.sweep.tape.signals, self._device.upload
        rows_of = defaultdict(list)
        for row in missing:
            rows_of[self._slicing.condition(row, self._corner)].append(row)
        if unused := rows_of.pop(None, None):
            signals[upload(np.array(unused))] = 0
        conditions = [condition for condition in rows_of if condition]
        conditions.sort(key=feature_order(conditions))
        step = max(1, _WORDS_AT_ONCE // signals.shape[1])
        for first in range(0, len(conditions), step):
            part = conditions[first : first + step]
            moves = [(row, i) for i, each in enumerate(part, NEVER + 1) for row in rows_of[each]]
            rows, sources = upload(np.array(moves).T)
            signals[rows] = upload(signal_table(backtester.window, part))[sources]
