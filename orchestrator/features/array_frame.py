"""The bars of several markets as one batch on a device, and the features computed from them."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from orchestrator.data.bars import PRICE_COLUMNS, YEAR, Bars, Floats
from orchestrator.data.timeframes import DAY
from orchestrator.features.feature import Variant
from orchestrator.features.frame import BAR_COLUMNS, Frame
from orchestrator.features.needs import check_benchmark
from orchestrator.features.operations import Array, Operations
from orchestrator.features.registry import Registry
from orchestrator.kernels.device import CPU, Device


class ArrayFrame(Operations, Frame):
    """Shorter markets are padded at the end, which no earlier bar can see.

    Results are kept, the least recently used going first once they pass `max_bytes`. Nobody may
    write to them. A frame `within` another keeps its results there, under a label, and so shares
    that limit.
    """

    def __init__(
        self,
        markets: Sequence[Bars],
        registry: Registry,
        benchmark: Bars | None = None,
        device: Device = CPU,
        max_bytes: int | None = None,
        within: "tuple[ArrayFrame, Hashable] | None" = None,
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

    @property
    def benchmark_close(self) -> Array:
        assert self.benchmark is not None
        return self.gather(_latest_closes(self.benchmark, bars) for bars in self.markets)

    @property
    def bars_a_year(self) -> Array:
        years = self.gather((bars.time - bars.time[:1]) / YEAR for bars in self.markets)
        return self.xp.arange(years.shape[1]) / years

    @property
    def new_day(self) -> Array:
        days = self.gather(bars.dates.view(np.int64) for bars in self.markets)
        return self.change(days) != 0

    def __getitem__(self, name: str) -> Array:
        if name in BAR_COLUMNS:
            return getattr(self, name)
        variant = self.registry.find(name)
        return self.keep(variant.name, lambda: self._compute(variant))

    def part(self, define: Callable[..., Array], *periods: int) -> Array:
        return self.keep((define, periods), lambda: define(self, *periods))

    def by_bar_length(
        self, intraday: Callable[[Frame], Array], longer: Callable[[Frame], Array]
    ) -> Array:
        is_intraday = np.array([[0 < bars.interval_seconds < DAY] for bars in self.markets])
        if is_intraday.all():
            return intraday(self)
        if not is_intraday.any():
            return longer(self)
        return self.where(self.device.upload(is_intraday), intraday(self), longer(self))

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

    def limit(self, max_bytes: int | None) -> None:
        if self._within:
            self._within[0].limit(max_bytes)
        self.max_bytes = max_bytes

    def forget(self, keep: Iterable[str] = ()) -> None:
        wanted = {self.registry.find(name).name for name in keep if name in self.registry}
        for key in self._kept.keys() - wanted:
            self.nbytes -= self._kept.pop(key).nbytes

    def _compute(self, variant: Variant) -> Array:
        with np.errstate(all="ignore"):
            return variant.values(self)


def _latest_closes(benchmark: Bars, bars: Bars) -> Floats:
    """NaN outside the benchmark's history."""
    check_benchmark(bars, benchmark)
    latest = np.searchsorted(benchmark.time, bars.time, side="right") - 1
    covered = (latest >= 0) & (bars.time <= benchmark.time[-1])
    return np.where(covered, benchmark.close[latest], np.nan)
