"""What a job runs on: markets of one timeframe, on one timeline. A market is a basket of one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from orchestrator.data.arrays import Times, release_tables
from orchestrator.data.bars import MAX_BARS, Bars
from orchestrator.data.demo import demo_market
from orchestrator.data.read.baskets import read_markets
from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import BasketSettings, ReadOptions
from orchestrator.engine.market import USUAL_FEATURE_BYTES, Market, feature_room, reordered
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.timeline import equal_parts, step_starts, steps_of
from orchestrator.engine.window import UniverseWindow, Window
from orchestrator.errors import InputError, unknown_name
from orchestrator.features.cross_section import CrossSection
from orchestrator.kernels.trading.baskets import MAX_MARKETS

FEWEST_BARS = 20  # that a basket's market needs in a window to take part in it
_MOST_USUAL_FEATURE_BYTES = 2**28  # kept at once, of all markets together


def usual_feature_bytes(markets: int) -> int:
    return min(markets * USUAL_FEATURE_BYTES, _MOST_USUAL_FEATURE_BYTES)


@dataclass(frozen=True)
class Universe:
    markets: tuple[Market, ...]  # sorted by symbol
    time: Times  # when each step starts
    stamps: Times  # all distinct timestamps, of which a step may have several
    name: str
    # Whether it was given as several markets, however few a stretch of it is left with.
    is_basket: bool
    warnings: tuple[str, ...] = ()
    unseen: tuple[Market, ...] = ()  # kept from the search, and no part of the timeline
    feature_bytes: int | None = None  # to keep at once, of all markets together
    warm_up: int = 0  # leading steps that features see, and nobody trades

    def __post_init__(self) -> None:
        count = len(self.markets)
        share = (self.feature_bytes or usual_feature_bytes(count)) // count
        is_exact = self.feature_bytes and not self.is_basket  # or else a share may be too small
        markets = (
            replace(each, feature_bytes=share if is_exact else feature_room(len(each.bars), share))
            for each in self.markets
        )
        object.__setattr__(self, "markets", tuple(markets))
        if len(own := self.markets[0].bars.time) == len(self.stamps):
            # One array, which then travels to the workers once.
            object.__setattr__(self, "time", own)
            object.__setattr__(self, "stamps", own)

    @classmethod
    def of(cls, *markets: Market, warnings: Sequence[str] = (), unseen: Sequence[str] = ()) -> Self:
        """`unseen` are the symbols to keep from the search."""
        by_symbol = sorted(markets, key=lambda market: market.bars.symbol)
        symbols = [market.bars.symbol for market in by_symbol]
        for symbol in unseen:
            if symbol not in symbols:
                raise unknown_name("market for --holdout-symbols", symbol, symbols)
        if {*unseen} == {*symbols}:
            raise InputError("--holdout-symbols names every market; leave some for the search")
        apart = tuple(market for market in by_symbol if market.bars.symbol in unseen)
        searched = tuple(market for market in by_symbol if market.bars.symbol not in unseen)
        return cls._aligned(searched, len(markets) > 1, tuple(warnings), apart)

    @classmethod
    def _aligned(
        cls,
        markets: tuple[Market, ...],
        is_basket: bool,
        warnings: tuple[str, ...] = (),
        unseen: tuple[Market, ...] = (),
    ) -> Self:
        times = [market.bars.time for market in markets]
        stamps = np.unique(np.concatenate(times)) if times[1:] else times[0]
        start = min(market.bars.time[market.warm_up] for market in markets)
        time = step_starts([market.bars for market in markets], stamps)
        if start not in time:  # Or else a bar of the warm-up would be traded.
            time = np.insert(time, time.searchsorted(start), start)
        name = f"{len(markets):,} markets" if markets[1:] else markets[0].bars.symbol
        warm_up = int(time.searchsorted(start))
        return cls(markets, time, stamps, name, is_basket, warnings, unseen, warm_up=warm_up)

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def bars(self) -> Bars:
        """A basket's are those of holding an equal part of each market."""
        every = [market.bars for market in self.markets]
        if not self.is_basket:
            return every[0]
        return replace(equal_parts(self.name, self.time, every), warnings=self.warnings)

    @property
    def benchmark(self) -> Bars | None:
        return self.markets[0].benchmark

    @property
    def all_markets(self) -> list[Market]:
        """With those that are kept from the search, by symbol."""
        return sorted([*self.markets, *self.unseen], key=lambda market: market.bars.symbol)

    def of_unseen(self) -> Self:
        return self._aligned(self.unseen, is_basket=True)

    def until(self, stop: int) -> Self:
        """Its first steps, without the markets that are kept from the search."""

        def count(own: Times) -> int:
            return int(own.searchsorted(self.time[stop])) if stop < len(self) else len(own)

        markets = tuple(each[:own] for each in self.markets if (own := count(each.bars.time)))
        stamps = self.stamps[: count(self.stamps)]
        return replace(self, markets=markets, time=self.time[:stop], stamps=stamps, unseen=())

    def with_holdout(self, share_of: Callable[[int], int]) -> tuple[Self, int]:
        """With a step that starts at that share of the traded timestamps, and the steps from it."""
        count = share_of(len(self.stamps) - int(self.stamps.searchsorted(self.time[self.warm_up])))
        if not count:
            return self, 0
        start = self.stamps[-count]
        whole = self if start in self.time else replace(self, time=np.union1d(self.time, start))
        return whole, len(whole) - int(whole.time.searchsorted(start))

    def searched(self, settings: BacktestSettings) -> UniverseWindow:
        """All the steps after the warm-up, as a search trades them."""
        fewest, section = max(FEWEST_BARS, settings.cycle_count), self._cross_section()
        windows = [
            Window.searched(market.series(section), settings, first)
            for market, first in self.taking_part(self.warm_up, fewest)
        ]
        return self._window(windows, self.warm_up, fewest)

    def traded_from(self, first: int, fewest: int = FEWEST_BARS) -> UniverseWindow:
        """In one piece, with features that see the bars before."""
        fewest, section = min(fewest, len(self) - first), self._cross_section()
        windows = [Window(it.series(section), own) for it, own in self.taking_part(first, fewest)]
        return self._window(windows, first, fewest)

    def _cross_section(self) -> CrossSection | None:
        """Of all markets: only later bars can tell that one has too few to trade in a window."""
        if not self.is_basket:
            return None
        room = sum(market.room for market in self.markets) // 2
        return CrossSection([market.bars for market in self.markets], self.benchmark, room)

    def taking_part(self, step: int, fewest: int) -> list[tuple[Market, int]]:
        """The markets with enough bars from that step on, each with its first bar there."""
        pairs = ((each, int(each.bars.time.searchsorted(self.time[step]))) for each in self.markets)
        return [(each, at) for each, at in pairs if len(each.bars) - at >= fewest * self.is_basket]

    def _window(self, members: list[Window], first: int, fewest: int) -> UniverseWindow:
        if not members:
            start, end = (str(self.time[row].astype("datetime64[m]")) for row in (first, -1))
            raise InputError(f"no market has {fewest:,} bars from {start} to {end}; use more bars")
        return UniverseWindow(tuple(members), self.time[first:], first, self.name, self.is_basket)

    def shuffled(self, seed: Sequence[int]) -> Self:
        """Steps in which the same markets have a bar change places, so that markets still move
        together. Each market's first bar stays."""
        rows = [steps_of(self.time, market.bars.time) for market in self.markets]
        present = np.zeros((len(self.time), len(rows)), np.uint8)
        for column, own in enumerate(rows):
            present[own, column], present[own[0], column] = 1, 2
        kinds = np.unique(present.view(f"V{len(rows)}").ravel(), return_inverse=True)[1]
        source = np.empty(len(kinds), np.int64)
        draws = np.random.default_rng(seed).permutation(len(kinds))
        source[np.argsort(kinds, kind="stable")] = np.lexsort((draws, kinds))
        markets = (
            replace(market, bars=reordered(market.bars, np.searchsorted(own, source[own])))
            for market, own in zip(self.markets, rows, strict=True)
        )
        return replace(self, markets=tuple(markets))


def read_universe(settings: BasketSettings, data: Any = None) -> Universe:
    """From `data`, which may be tables, or else from the files that the settings name."""
    source = settings.data if data is None else data
    source = demo_market() if source is None else source
    all_bars, warnings = read_markets(source, settings.read_options, settings.symbols, MAX_MARKETS)
    starts = {bars.symbol: bars.time[0] for bars in all_bars}
    if settings.warm_up:
        if settings.start is None:
            raise InputError("--warm-up lets indicators see the bars before --start; give that too")
        whole = replace(settings.read_options, start=None, needed_from=settings.start)
        all_bars, warnings = read_markets(source, whole, settings.symbols)
        all_bars = [bars for bars in all_bars if bars.symbol in starts]
    if sum(map(len, all_bars)) > MAX_BARS:
        raise InputError(
            f"a basket may have {MAX_BARS:,} bars in all; "
            "choose some with --symbols, or use --start or --timeframe"
        )
    options = ReadOptions(
        timeframe=settings.timeframe,
        timezone=settings.timezone,
        day_starts=settings.day_starts,
        adjust=settings.read_options.adjust,
        needed_from=settings.start,
    )
    benchmark = None if settings.benchmark is None else read_bars(settings.benchmark, options)
    release_tables()
    markets = [
        Market(bars, benchmark, warm_up=int(bars.time.searchsorted(starts[bars.symbol])))
        for bars in all_bars
    ]
    return Universe.of(*markets, warnings=warnings, unseen=settings.holdout_symbols or ())
