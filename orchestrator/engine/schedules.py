"""The launches that take some of a batch's bots through the screen or the ledger, on each device.

`rows` are places in the batch, as an array on the device. Their order never changes a result.
"""

from typing import Any

import numpy as np

from orchestrator.engine.tape import signal_words
from orchestrator.kernels.device import CPU, Device
from orchestrator.kernels.trading.books import GAIN, LINK, SEAM, TRADE, Shelf, book_entries
from orchestrator.kernels.trading.lanes import LANES, Scratch, sweep_lanes
from orchestrator.kernels.trading.screen import ESTIMATE, Screen
from orchestrator.kernels.trading.screen_lanes import (
    CHAINS,
    ENTRIES_A_CHAIN,
    ScreenScratch,
    screen_lanes,
)
from orchestrator.kernels.trading.structures import LEDGER, Sweep
from orchestrator.kernels.trading.sweep import (
    VOTERS,
    Round,
    Workplace,
    screen_bots,
    sweep_many_positions,
    trade_by_book,
    trade_directly,
    vote_bots,
)

_CPU_GROUP = 2048  # bots that share each tile
_CPU_TILE_WORDS = 32
_CPU_BOOK_TILE_WORDS = 64
_GPU_TILE_WORDS = 1024
_FIRST_TURNS = 16
_SORTED_FROM = 2**12  # bots; fewer leave a GPU's warps idle anyway
_ALL_TURNS = 2**31


def empty_shelf(device: Device, bars: int, books: int) -> Shelf:
    entries = book_entries(bars)
    trades, gains, seams, links = (
        device.empty(books * entries, kind) for kind in (TRADE, GAIN, SEAM, LINK)
    )
    return Shelf(trades, gains, seams, links, entries)


class CpuSchedule:
    """Bots take their steps side by side in one thread. A shelf holds one book."""

    def __init__(self, bots: Any, results: Any, sweep: Sweep, device: Device) -> None:
        self._batch = bots, results, sweep
        self._no_books = empty_shelf(device, len(sweep.tape.bars), 0)

    def trade(self, rows: Any, shelf: Shelf | None = None) -> None:
        words = _CPU_TILE_WORDS if shelf is None else _CPU_BOOK_TILE_WORDS
        scratch = Scratch(np.empty(_CPU_GROUP, LEDGER), np.empty((LANES, 2, words + 1), np.uint64))
        sweep_lanes(rows, *self._batch, shelf or self._no_books, scratch)

    def use_books(self, rows: Any, books: Any, shelf: Shelf, screen: Screen | None) -> None:
        if screen is not None:
            scratch = ScreenScratch(
                np.empty(_CPU_GROUP, ESTIMATE),
                np.empty(CHAINS * ENTRIES_A_CHAIN, np.uint32),
            )
            screen_lanes(rows, *self._batch, shelf, screen, scratch)
            rows = rows[self._batch[1]["screened"][rows] == 0]
        self.trade(rows, shelf)

    def trade_many_positions(self, rows: Any) -> None:
        no_votes = np.empty((0, 2, 1), np.uint64)
        CPU.launch(sweep_many_positions, len(rows), rows, *self._batch, no_votes)


class GpuSchedule:
    """A thread a bot. A warp waits for its busiest thread, so like is sorted next to like."""

    def __init__(self, bots: Any, results: Any, sweep: Sweep, device: Device) -> None:
        self._sweep, self._device, count = sweep, device, len(bots)
        bars = len(sweep.tape.bars)
        self._tiles = range(0, signal_words(bars), _GPU_TILE_WORDS)
        self._place = Workplace(
            bots,
            results,
            books=device.empty(count, np.int64),
            votes=device.empty((count, 2, _voted_words(bars)), np.uint64),
            estimates=device.empty(count, ESTIMATE),
            ledgers=device.empty(count, LEDGER),
        )

    def trade(self, rows: Any, shelf: Shelf | None = None, has_votes: bool = False) -> None:
        for first in self._tiles if len(rows) else ():
            if not has_votes:
                self._vote(rows, first)
            self._trade_tile(rows, first, shelf)

    def use_books(self, rows: Any, books: Any, shelf: Shelf, screen: Screen | None) -> None:
        """`books` says where on the shelf each row's book is."""
        self._place.books[rows] = books
        if screen is None:
            return self.trade(rows, shelf)
        for first in self._tiles:
            self._vote(rows, first)
            arguments = rows, self._place, first, self._sweep, shelf, screen
            self._device.launch(screen_bots, len(rows), *arguments)
        results = self._place.results
        rows = rows[results["screened"][rows] == 0]
        rows = rows[self._device.xp.argsort(-results["total_trades"][rows])]
        return self.trade(rows, shelf, has_votes=len(self._tiles) == 1)

    def trade_many_positions(self, rows: Any) -> None:
        """Their state is too large for rounds, so a round with one position each sorts them."""
        self._vote(rows, 0)
        if len(rows) >= _SORTED_FROM:
            outlook = self._take_round(rows, 0, None, True, _FIRST_TURNS)
            rows = rows[self._device.xp.argsort(-outlook)]
        place = self._place
        arguments = rows, place.bots, place.results, self._sweep, place.votes
        self._device.launch(sweep_many_positions, len(rows), *arguments)

    def _vote(self, rows: Any, first: int) -> None:
        tables = self._sweep.tape.signals, self._sweep.tape.further
        self._device.launch(vote_bots, len(rows) * VOTERS, rows, self._place, first, *tables)

    def _trade_tile(self, rows: Any, first: int, shelf: Shelf | None) -> None:
        xp, is_first, turns = self._device.xp, first == 0, _FIRST_TURNS
        while len(rows):
            turns = turns if len(rows) >= _SORTED_FROM else _ALL_TURNS
            outlook = self._take_round(rows, first, shelf, is_first, turns)
            going_on = xp.flatnonzero(outlook)
            rows = rows[going_on[xp.argsort(-outlook[going_on])]]
            is_first, turns = False, turns + turns // 2

    def _take_round(
        self, rows: Any, first: int, shelf: Shelf | None, is_first: bool, turns: int
    ) -> Any:
        kernel, books = (trade_directly, ()) if shelf is None else (trade_by_book, (shelf,))
        turn = Round(is_first, turns, self._device.empty(len(rows), np.int64))
        self._device.launch(kernel, len(rows), rows, self._place, first, self._sweep, turn, *books)
        return turn.outlook


def _voted_words(bars: int) -> int:
    return min(signal_words(bars), _GPU_TILE_WORDS) + 1


def gpu_bytes_a_bot(bars: int) -> int:
    return 16 * _voted_words(bars) + ESTIMATE.itemsize + LEDGER.itemsize + 32
