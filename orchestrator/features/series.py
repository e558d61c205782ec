"""One market's columns and features by name, as rules read them."""

from collections.abc import Hashable, Iterable

import numpy as np

from orchestrator.data.bars import PRICE_COLUMNS, Bars, Floats
from orchestrator.features.catalogue.timeframes import check_benchmark
from orchestrator.features.feature import Feature, Need
from orchestrator.features.frame import Frame, lacks, unmet_need
from orchestrator.features.registry import Registry


class Series:
    """Features are computed on the CPU when first asked for, and kept: don't write to them.

    `features` are the custom ones, by default those registered in this process. `max_bytes` bounds
    what is kept; the least recently used goes first. Series of one `identity` have equal values.
    """

    def __init__(
        self,
        bars: Bars,
        benchmark: Bars | None = None,
        features: Iterable[Feature] | None = None,
        max_bytes: int | None = None,
        identity: Hashable = None,
    ) -> None:
        self.identity = identity or object()
        self.bars = bars
        self.benchmark = benchmark
        self.registry = Registry(features)
        self.notices: list[str] = []
        self._frame = Frame([bars], self.registry, benchmark, max_bytes=max_bytes)
        self._lacking = {need for need in ("volume", "benchmark") if lacks(need, bars, benchmark)}

    def __len__(self) -> int:
        return len(self.bars)

    def __getitem__(self, name: str) -> Floats:
        """A price column, the volume, an extra column of the file, or else a feature."""
        self.check(name)
        if name in self.bars.extras:
            return np.require(self.bars.extras[name], np.float64, ["C", "W", "A"])
        return self._row(name)

    def feature(self, name: str) -> Floats:
        """The feature of this name, whatever columns the file has."""
        self._require(name, self.registry.find(name).feature.needs)
        return self._row(name)

    def check(self, name: str) -> None:
        """Raise the InputError that reading this name would, without computing anything."""
        self._require(name, self._need(name))
        if name in self.bars.extras and name in self.registry:
            notice = f"{name} is the file's column, not the feature of that name"
            if notice not in self.notices:
                self.notices.append(notice)

    def missing(self, name: str) -> Need | None:
        """What this name needs and the market lacks, if anything."""
        need = self._need(name)
        return need if need in self._lacking else None

    @property
    def nbytes(self) -> int:
        """The memory of the arrays kept, beyond the bars themselves."""
        return self._frame.nbytes

    def forget(self, keep: Iterable[str] = ()) -> None:
        self._frame.forget(keep)

    def _need(self, name: str) -> Need | None:
        if name in PRICE_COLUMNS or name in self.bars.extras:
            return None
        if name == "volume":
            return "volume"
        return self.registry.find(name, self.bars.columns).feature.needs

    def _require(self, name: str, need: Need | None) -> None:
        if need in self._lacking:
            raise unmet_need(name, need, self.bars.symbol)
        if need == "benchmark" and self.benchmark is not None:
            check_benchmark(self.bars, self.benchmark)

    def _row(self, name: str) -> Floats:
        values: Floats = self._frame[name][0]
        return values
