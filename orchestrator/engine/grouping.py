"""Finding the bots of a batch that share an exit plan.

The batch is sorted by plan on its device. The host waits for the device once, to learn where the
large groups lie in that order.
"""

from typing import Any, NamedTuple

import numpy as np

from orchestrator.kernels.device import CPU, Device
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.duplicates import find_duplicates
from orchestrator.kernels.trading.trade_cache import (
    LEAST_PLAN_KEY,
    MANY_POSITIONS,
    NOT_A_BOT,
    OWN_EXITS,
    SIZED,
    key_plans,
    mark_groups,
)

SAMPLED = 16  # bots of each group, whose trades tell how many it has in all
_KINDS = np.array([MANY_POSITIONS, OWN_EXITS, LEAST_PLAN_KEY, SIZED])
_GROUP = np.dtype([("start", np.int64), ("size", np.int64), ("is_sized", bool)])

Groups = Array  # of stretches of the sorted batch, on the host


class Members(NamedTuple):
    """Of some groups, on the device."""

    representatives: Any  # the row of one bot of each
    rows: Any
    slots: Any  # beside `rows`: the place of the bot's leader


class Duplicates:
    """Bots that repeat an earlier one of a CPU's batch to the bit, and so have its result."""

    def __init__(self, bots: Array) -> None:
        seen = np.full(2 << len(bots).bit_length(), -1, np.int32)
        originals = np.empty(len(bots), np.int32)
        CPU.launch(find_duplicates, len(bots), CPU.words(bots), seen, originals)
        self.rows = np.flatnonzero(originals >= 0)
        self._originals = originals[self.rows]

    def copy_results(self, results: Array) -> None:
        CPU.words(results)[self.rows] = CPU.words(results)[self._originals]


class Grouping:
    def __init__(
        self,
        device: Device,
        bots: Any,
        results: Any,
        fewest: int | None,
        all_sized: bool = False,
        duplicates: Duplicates | None = None,
    ) -> None:
        """`groups` are those of at least `fewest` bots that a cache can serve. None seeks none."""
        xp, words, keys = device.xp, device.words(bots), device.empty(len(bots), np.int64)
        # A GPU's warp is as slow as its busiest bot. A CPU gains more from reading them in order.
        by_rules = device.name != "cpu"
        device.launch(key_plans, len(bots), bots, words, keys, results, by_rules, all_sized)
        if duplicates:
            keys[duplicates.rows] = NOT_A_BOT
        self._device, self._order = device, xp.argsort(keys, kind="stable")
        places = [xp.searchsorted(keys[self._order], device.upload(_KINDS))]
        if fewest is not None and len(bots) >= fewest:
            begins = device.empty(len(bots), np.int64)
            device.launch(mark_groups, len(bots), self._order, words, keys, begins)
            numbers = xp.cumsum(begins)
            # A large group cannot fit between two of these.
            probes = numbers[:: max(fewest, 1)]
            places += [xp.searchsorted(numbers, probes, side=side) for side in ("left", "right")]
        found = device.download(xp.concatenate(places))
        self._many, self._single, planned, sized = found[: len(_KINDS)]
        self.groups: Groups = np.empty(0, _GROUP)
        if len(places) > 1:
            starts, stops = map(np.unique, found[len(_KINDS) :].reshape(2, -1))
            groups = np.empty(len(starts), _GROUP)
            groups["start"], groups["size"] = starts, stops - starts
            groups["is_sized"] = starts >= sized
            self.groups = groups[(groups["size"] >= fewest) & (starts >= planned)]

    def bots(self) -> Any:
        """The rows of all that are to be backtested."""
        return self._order[self._many :]

    def many_positions(self) -> Any:
        return self._order[self._many : self._single]

    def outside(self, groups: Groups) -> Any:
        """The rows of the bots of one position that are in none of these."""
        if not len(groups):
            return self._order[self._single :]
        starts = np.append(self._single, groups["start"] + groups["size"])
        sizes = np.append(groups["start"], len(self._order)) - starts
        return self._stretches(starts, sizes)[0]

    def sample(self, groups: Groups) -> Any:
        """SAMPLED rows of each group in turn, spread over it."""
        places = groups["start"][:, None] + np.arange(SAMPLED) * groups["size"][:, None] // SAMPLED
        return self._order[self._device.upload(places.ravel())]

    def members(self, groups: Groups) -> Members:
        starts = np.ascontiguousarray(groups["start"])
        representatives = self._order[self._device.upload(starts)]
        return Members(representatives, *self._stretches(starts, groups["size"]))

    def _stretches(self, starts: Array, sizes: Array) -> tuple[Any, Any]:
        """Their rows, and beside each the number of its stretch."""
        xp, upload, ends = self._device.xp, self._device.upload, np.cumsum(sizes)
        if len(starts) == 1:
            return self._order[starts[0] : starts[0] + ends[0]], xp.zeros(int(ends[0]), np.int64)
        places = xp.arange(int(ends[-1]), dtype=np.int64)
        numbers = xp.searchsorted(upload(ends), places, side="right")
        return self._order[places + upload(starts + sizes - ends)[numbers]], numbers
