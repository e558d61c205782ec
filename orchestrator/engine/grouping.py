"""Finding the bots of a batch that share an exit plan, and whether a book would repay them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from orchestrator.kernels.device import Device
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.books import (
    LEAST_PLAN_KEY,
    MANY_POSITIONS,
    OWN_EXITS,
    key_plans,
    mark_groups,
)

SAMPLED = 16  # bots of each group, whose trades tell how many it has in all


class Shelving(NamedTuple):
    """The groups of one shelf, on the device."""

    leaders: Any  # the row of one bot of each
    rows: Any
    books: Any  # beside `rows`: the place of the bot's leader


class Grouping:
    def __init__(self, device: Device, bots: Any, results: Any) -> None:
        self._device, self._words = device, device.words(bots)
        self._keys = device.empty(len(bots), np.int64)
        device.launch(key_plans, len(bots), bots, self._words, self._keys, results)
        self._is_direct = self._keys >= OWN_EXITS

    def many_positions(self) -> Any:
        return self._device.xp.flatnonzero(self._keys == MANY_POSITIONS)

    def direct(self) -> Any:
        """The bots of one position that `shelve` has not taken."""
        return self._device.xp.flatnonzero(self._is_direct)

    def find_groups(self, fewest: int) -> tuple[Array, Array]:
        """Where each group of at least `fewest` bots starts in the sorted batch, and its size."""
        device, xp, keys = self._device, self._device.xp, self._keys
        self._order = xp.argsort(keys, kind="stable")
        begins = xp.ones(len(keys) + 1, np.uint8)
        device.launch(mark_groups, len(keys), self._order, self._words, keys, begins)
        edges = xp.flatnonzero(begins)
        starts, sizes = edges[:-1], edges[1:] - edges[:-1]
        large = xp.flatnonzero((sizes >= fewest) & (keys[self._order[starts]] >= LEAST_PLAN_KEY))
        return device.download(starts[large]), device.download(sizes[large])

    def sample(self, starts: Array, sizes: Array) -> Any:
        """SAMPLED rows of each group in turn, spread over it."""
        places = starts[:, None] + np.arange(SAMPLED) * sizes[:, None] // SAMPLED
        return self._order[self._device.upload(places.ravel())]

    def shelve(self, starts: Array, sizes: Array, books_a_shelf: int) -> Iterator[Shelving]:
        xp, upload = self._device.xp, self._device.upload
        for first in range(0, len(starts), books_a_shelf):
            begin, size = (each[first : first + books_a_shelf] for each in (starts, sizes))
            ends = np.cumsum(size)
            places = xp.arange(int(ends[-1]), dtype=np.int64)
            books = xp.searchsorted(upload(ends), places, side="right")
            rows = self._order[places + upload(begin + size - ends)[books]]
            self._is_direct[rows] = False
            yield Shelving(self._order[upload(begin)], rows, books)
