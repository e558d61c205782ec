"""The bars of several markets as one batch on a device, and the features computed from them."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any

import numpy as np

from orchestrator.data.bars import PRICE_COLUMNS, Bars
from orchestrator.errors import InputError
from orchestrator.features.feature import Need, Variant
from orchestrator.features.operations import Array, Operations
from orchestrator.kernels.device import CPU, Device

if TYPE_CHECKING:
    from orchestrator.features.registry import Registry

BAR_COLUMNS = (*PRICE_COLUMNS, "volume")


class Frame(Operations):
    """`frame[name]` is a price column, the volume or a feature: never a file's extra column.

    Shorter markets are padded at the end, which no earlier bar can see. Results are kept, the
    least recently used going first once they pass `max_bytes`. Nobody may write to them. A frame
    `within` another keeps its results there, under a label, and so shares that limit.
    """

    def __init__(
        self,
        markets: Sequence[Bars],
        registry: "Registry",
        benchmark: Bars | None = None,
        device: Device = CPU,
        max_bytes: int | None = None,
        within: "tuple[Frame, Hashable] | None" = None,
    ) -> None:
        super().__init__(device)
        self.markets = markets
        self.registry = registry
        self.benchmark = benchmark
        self.max_bytes = max_bytes
        self.nbytes = 0
        self._within = within
        self._kept: OrderedDict[Hashable, Array] = OrderedDict()
        self.open, self.high, self.low, self.close = (
            self.gather(getattr(bars, name) for bars in markets) for name in PRICE_COLUMNS
        )

    @property
    def volume(self) -> Array:
        return self.keep("volume", lambda: self.gather(bars.volume for bars in self.markets))

    def __getitem__(self, name: str) -> Array:
        if name in BAR_COLUMNS:
            return getattr(self, name)
        variant = self.registry.find(name)
        return self.keep(variant.name, lambda: self._compute(variant))

    def gather(self, rows: Iterable[Any]) -> Array:
        """One host array for each market, or None for no values, as a device array."""
        given = list(rows)
        if len(given) == 1 and given[0] is not None:
            # One layout, so that no kernel is compiled twice.
            return self.device.upload(np.require(given[0], np.float64, ["C", "W", "A"])[None])
        batch = np.full((len(given), max(map(len, self.markets))), np.nan)
        for padded, values in zip(batch, given, strict=True):
            if values is not None:
                padded[: len(values)] = values
        return self.device.upload(batch)

    def keep(self, key: Hashable, compute: Callable[[], Array]) -> Array:
        if self._within:
            host, label = self._within
            return host.keep((label, key), compute)
        if key in self._kept:
            self._kept.move_to_end(key)
            return self._kept[key]
        values = self._kept[key] = compute()
        self.nbytes += values.nbytes
        while self.max_bytes is not None and self.nbytes > self.max_bytes:
            self.nbytes -= self._kept.popitem(last=False)[1].nbytes
        return values

    def forget(self, keep: Iterable[str] = ()) -> None:
        wanted = {self.registry.find(name).name for name in keep if name in self.registry}
        for key in self._kept.keys() - wanted:
            self.nbytes -= self._kept.pop(key).nbytes

    def _compute(self, variant: Variant) -> Array:
        period = () if variant.period is None else (variant.period,)
        with np.errstate(all="ignore"):
            return variant.feature.compute(self, *period)


def reused(function: Callable[..., Array]) -> Callable[..., Array]:
    """Keep an intermediate result, `function(frame, *periods)`, that several features share."""

    @wraps(function)
    def kept(frame: Frame, *periods: int) -> Array:
        return frame.keep((function, periods), lambda: function(frame, *periods))

    return kept


def lacks(need: Need | None, bars: Bars, benchmark: Bars | None) -> bool:
    if need == "volume":
        # Many exports of indices and currencies fill the column with zeros.
        return bars.volume is None or not (bars.volume[-1:].sum() > 0 or (bars.volume > 0).any())
    return need == "benchmark" and benchmark is None


def unmet_need(name: str, need: Need | None, symbol: str) -> InputError:
    if need == "benchmark":
        return InputError(f"{name!r} needs a benchmark market; give one with --benchmark FILE")
    return InputError(f"{name!r} needs volume, and {symbol} has none; use a file that has it")
