"""One market's columns and features by name, as rules read them."""

from collections.abc import Callable, Hashable, Iterable
from copy import copy
from functools import cached_property
from typing import TypeVar

import numpy as np

from orchestrator.data.bars import PRICE_COLUMNS, Bars, Floats
from orchestrator.data.resampling import misfit
from orchestrator.data.timeframes import DAY, Timeframe
from orchestrator.errors import InputError, located
from orchestrator.features.array_frame import ArrayFrame
from orchestrator.features.cross_section import CrossSection, Ranks, rank_markets
from orchestrator.features.feature import Feature
from orchestrator.features.frame import Frame, Values
from orchestrator.features.needs import Need, check_benchmark, lacks, unmet_need
from orchestrator.features.registry import Registry
from orchestrator.features.views import TimedBars, View, benchmark_view, slower_view

_Kept = TypeVar("_Kept")


class Series:
    """Features are computed on the CPU when first asked for, and kept: don't write to them.

    `features` are the custom ones, by default those registered in this process. `max_bytes` bounds
    what is kept; the least recently used goes first. Series of one `identity` have equal values.
    `section` has the markets that this one is ranked among.
    """

    def __init__(
        self,
        bars: Bars,
        benchmark: Bars | None = None,
        features: Iterable[Feature] | None = None,
        max_bytes: int | None = None,
        identity: Hashable = None,
        section: CrossSection | None = None,
    ) -> None:
        self.identity = identity or object()
        self.bars = bars
        self.benchmark = benchmark
        self.registry = Registry(features)
        self.notices: list[str] = []
        self._frame = ArrayFrame([bars], self.registry, benchmark, max_bytes=max_bytes)
        self._lacking = _lacking(bars, benchmark)
        self._checked: set[str] = set()
        self._section, self._max_bytes = section, max_bytes
        self._timeframes: tuple[Timeframe, ...] = ()  # that its bars were resampled to, in turn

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

    def computed(self, define: Callable[[Frame], Values]) -> Floats:
        """A definition of the catalogue that is no feature."""
        with np.errstate(all="ignore"):
            values: Floats = define(self._frame)[0]
        return values

    def check(self, name: str, others: Iterable[str] = ()) -> None:
        """Raise the InputError that reading this name would, without computing anything.

        The error may suggest one of `others`, which the caller would have understood.
        """
        if name in self._checked:
            return
        self._require(name, self._need(name, others))
        self.bars.refuse_look_ahead(name)
        self._checked.add(name)
        if name in self.bars.extras and name in self.registry:
            notice = f"{name} is the file's column, not the feature of that name"
            if notice not in self.notices:
                self.notices.append(notice)

    def missing(self, name: str) -> Need | None:
        """What this name needs and the market lacks, if anything."""
        need = self._need(name)
        return need if need in self._lacking else None

    @property
    def is_daily(self) -> bool:
        """Whether the bars last a day or longer."""
        return self._timed.seconds >= DAY

    @property
    def nbytes(self) -> int:
        """The memory of the arrays kept, beyond the bars themselves."""
        return self._frame.nbytes

    def forget(self, keep: Iterable[str] = ()) -> None:
        self._frame.forget(keep)

    def keep(self, key: Hashable, compute: Callable[[], _Kept]) -> _Kept:
        """Keep something that has `nbytes` among the features, and within their limit."""
        kept: _Kept = self._frame.keep(key, compute)
        return kept

    def slower(self, timeframe: Timeframe) -> tuple["Series", View | None]:
        """The resampled market and its way back to these bars; itself, if they are that long."""
        own = self._timed
        if own.lasts(timeframe):
            return self, None
        if problem := misfit(own.seconds, timeframe):
            raise InputError(f"@{timeframe} can't be read: {problem}")
        view = self.keep(timeframe, lambda: slower_view(own, self._timed_benchmark, timeframe))
        other = self._through(timeframe, view)
        other._timeframes = (*self._timeframes, timeframe)
        return other, view

    def on_benchmark(self) -> tuple["Series", View]:
        """The benchmark market and its way back to these bars."""
        if (benchmark := self._timed_benchmark) is None:
            raise unmet_need("@benchmark", "benchmark", self.bars.symbol)
        view = self.keep("@benchmark", lambda: benchmark_view(self._timed, benchmark))
        other = self._through("@benchmark", view)
        other._section = None
        return other, view

    @property
    def is_ranked(self) -> bool:
        return self._section is not None

    def rank(self, key: Hashable, values_of: Callable[["Series"], Floats]) -> Floats:
        """Its place in its basket by what `values_of` gives for each market, which `key` names."""
        section = self._section
        assert section is not None

        def measure(bars: Bars) -> tuple[TimedBars, Floats]:
            peer = Series(bars, section.benchmark, self.registry.custom, room, section=section)
            with located(bars.symbol):
                for timeframe in self._timeframes:
                    peer = peer.slower(timeframe)[0]
                return peer._timed, values_of(peer)

        def compute() -> list[Ranks]:
            return rank_markets(list(map(measure, section.markets)))

        room = self._max_bytes
        self._frame.limit(room and room // 2)  # The ranks have the other half.
        ranks = section.ranks(self.bars.symbol, (self._timeframes, key), compute)
        return np.where(ranks > 0, ranks, np.nan)

    @cached_property
    def _timed(self) -> TimedBars:
        return self._section.timed(self.bars) if self._section else TimedBars.of(self.bars)

    @cached_property
    def _timed_benchmark(self) -> TimedBars | None:
        return None if self.benchmark is None else TimedBars.of(self.benchmark)

    def _through(self, label: Hashable, view: View) -> "Series":
        """It shares the registry, the notices and the room for what is kept."""
        other = copy(self)
        other.identity, other._checked = (self.identity, label), set()
        other.bars, other.benchmark = view.market.bars, view.benchmark and view.benchmark.bars
        other._timed, other._timed_benchmark = view.market, view.benchmark
        other._frame = ArrayFrame(
            [other.bars], self.registry, other.benchmark, within=(self._frame, label)
        )
        if label == "@benchmark":
            other._lacking = _lacking(other.bars, other.benchmark)
        return other

    def _need(self, name: str, others: Iterable[str] = ()) -> Need | None:
        if name in PRICE_COLUMNS or name in self.bars.extras:
            return None
        if name == "volume":
            return "volume"
        return self.registry.find(name, [*self.bars.columns, *others]).feature.needs

    def _require(self, name: str, need: Need | None) -> None:
        if need in self._lacking:
            raise unmet_need(name, need, self.bars.symbol)
        if need == "benchmark" and self.benchmark is not None:
            check_benchmark(self.bars, self.benchmark)

    def _row(self, name: str) -> Floats:
        values: Floats = self._frame[name][0]
        return values


def _lacking(bars: Bars, benchmark: Bars | None) -> set[Need]:
    needs: tuple[Need, ...] = ("volume", "benchmark")
    return {need for need in needs if lacks(need, bars, benchmark)}
