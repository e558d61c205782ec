"""Which bots a CPU can take through one account in lockstep, and the arrays for that."""

import numpy as np

from orchestrator.bots.encoding import Needs
from orchestrator.data.arrays import Integers
from orchestrator.engine.market_arrays import aligned
from orchestrator.kernels.records import Array
from orchestrator.kernels.shared_account.lockstep.open_profits import STEPS_AT_ONCE
from orchestrator.kernels.shared_account.lockstep.structures import (
    HOLDING,
    LANES,
    MOST_MARKETS,
    PLACES_AT_ONCE,
    RANK_BITS,
    UNIT_TRADE,
    Kept,
    Scratch,
)
from orchestrator.kernels.shared_account.lockstep.sweep import trade_in_lockstep
from orchestrator.kernels.shared_account.structures import (
    MARKET_COUNTS,
    NO_PRIORITY,
    SHARED_LEDGER,
    Tile,
    Timeline,
)
from orchestrator.kernels.trading.structures import PHASES, Sweep

_FEWEST_BOTS = LANES // 4  # An empty lane takes time at each step too.
_LINE = 8  # floats in a cache line


def suits_markets(timeline: Timeline) -> bool:
    accounts = timeline.accounts
    is_proportional = not accounts["min_commission"].any()
    return len(timeline.step_queues) > 0 and len(accounts) <= MOST_MARKETS and is_proportional


def suits_bots(bots: Array, rows: Integers) -> Array:
    suits: Array = (bots["order"][rows] == 0) & (bots["max_positions"][rows] == 1)
    return suits if suits.sum() >= _FEWEST_BOTS else np.zeros_like(suits)


def rank_bytes(markets: int, steps: int, needs: Needs) -> int:
    """For a worker, at most."""
    rows: int = (1 + needs.levels) * needs.extended
    return 8 * RANK_BITS * steps * rows if markets <= MOST_MARKETS else 0


def _gaps(timeline: Timeline) -> Array:
    """Whether an order can wait through each step. None does after a closing bar."""
    steps, bars, count = timeline.bars["step"], timeline.queue["bar"], len(timeline.step_queues)
    ordered, due = (
        np.bincount(each, minlength=count) for each in (steps[bars] + 1, steps[bars + 1])
    )
    return np.cumsum(ordered - due) > 0


class Lockstep:
    def __init__(self, timeline: Timeline, tiles: list[Tile], cached_trades: int) -> None:
        self._timeline, self._tiles, self._cached_trades = timeline, tiles, cached_trades
        self._has_gap = _gaps(timeline)
        shape = len(timeline.priorities), len(timeline.step_queues) - 1, RANK_BITS
        self._ranks = np.empty(shape, np.uint64)
        for row in range(len(self._ranks)):
            self.rank(row)

    def rank(self, row: int) -> None:
        """After that row of the timeline's priorities has changed."""
        lengths = np.diff(self._timeline.step_queues)
        bits = np.arange(lengths.max(initial=0), dtype=np.uint64)
        priorities = np.full((len(lengths), len(bits)), NO_PRIORITY)
        priorities[bits < lengths[:, None]] = self._timeline.priorities[row]
        ranks = np.argsort(np.argsort(-priorities, kind="stable"))
        for digit in range(RANK_BITS):
            is_zero = ranks >> (RANK_BITS - 1 - digit) & 1 == 0
            self._ranks[row, :, digit] = is_zero @ (np.uint64(1) << bits)

    def trade(self, bots: Array, rows: Integers, plans: Integers, sweep: Sweep) -> Array:
        """Their ledgers. Those that `needs_margin_tests` are unfinished."""
        count, markets = len(rows), len(self._timeline.accounts)
        places = min(self._timeline.max_open, markets)
        numbers = -(-places // PLACES_AT_ONCE) * PLACES_AT_ONCE
        kept = Kept(
            rows=rows,
            plans=plans,
            ledgers=np.empty(count, SHARED_LEDGER),
            counts=np.zeros(count * markets, MARKET_COUNTS),
            holdings=aligned(count * numbers, HOLDING),
            markets=np.empty(count * numbers, np.uint8),
            carried=np.empty(count * numbers, np.uint16),
            waiting=np.empty(count * numbers, np.int32),
            places=places,
            numbers=numbers,
        )
        scratch = self._scratch(numbers)
        for tile in self._tiles:
            trade_in_lockstep(bots, kept, scratch, sweep, self._timeline, tile)
        return kept.ledgers

    def _scratch(self, numbers: int) -> Scratch:
        words = max(tile.stop_word - tile.first_word for tile in self._tiles)
        steps = max(tile.stop_step - tile.first_step for tile in self._tiles)
        # An odd number of lines, so that the lanes' rows spread over the processor's cache.
        row, lists = ((steps + STEPS_AT_ONCE) // _LINE + 1 | 1) * _LINE, steps * PHASES + 1
        return Scratch(
            trade_cache=aligned(self._cached_trades, UNIT_TRADE),
            ranks=self._ranks,
            has_gap=self._has_gap,
            votes=np.zeros((LANES, 2, words + 2), np.uint64),
            profits=aligned((LANES, row), np.float64),
            balances=aligned((steps, LANES), np.float64),
            links=np.empty(LANES * numbers + lists, np.uint16),
            lasts=np.empty(lists, np.uint16),
        )
