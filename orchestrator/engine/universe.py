"""Several markets of one timeframe, on one timeline.

A basket is cut and traded as a market is, with the steps of that timeline in place of bars. Its
`bars` are those of holding an equal part of each market.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from orchestrator.data.bars import MAX_BARS, YEAR, Bars, Floats
from orchestrator.data.demo import demo_market
from orchestrator.data.read.baskets import read_markets
from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import BasketSettings, ReadOptions
from orchestrator.engine.market import Market, feature_room, release_tables, reordered
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.timeline import step_starts, steps_of
from orchestrator.engine.window import Window
from orchestrator.errors import InputError, unknown_name
from orchestrator.kernels.trading.baskets import MAX_MARKETS

Times = NDArray[np.datetime64]

FEWEST_BARS = 20  # that a market needs in a window to take part in it
FEATURE_BYTES = 2**28  # kept at once, of all markets together


@dataclass(frozen=True)
class BasketWindow:
    """The windows of the markets that take part in a stretch of the timeline."""

    members: tuple[Window, ...]
    time: Times
    first: int  # steps of the timeline before it
    name: str
    # What `replay_basket` remembers of the bots that it was last asked for.
    replayed: dict[str, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.time)

    @property
    def cycles(self) -> int:
        """Each market's own bars are cut into so many."""
        return self.members[0].cycles

    @property
    def symbols(self) -> list[str]:
        return [member.bars.symbol for member in self.members]

    @cached_property
    def bars(self) -> Bars:
        return _holding(self.name, self.time, [member.bars for member in self.members])

    @property
    def bars_a_year(self) -> float:
        return (
            (len(self) - 1) / float((self.time[-1] - self.time[0]) / YEAR) if len(self) > 1 else 0.0
        )

    def late(self, bars: int) -> Self:
        return replace(self, members=tuple(member.late(bars) for member in self.members))

    def held(self, member: Window, values: Floats, before: float) -> Floats:
        """A market's values on the timeline, each standing until the next."""
        return _carried(self.time, member.bars.time, values, before)

    def steps(self, member: Window) -> NDArray[np.int64] | slice:
        """Where on the timeline a market's bars are."""
        return slice(None) if len(member) == len(self) else steps_of(self.time, member.bars.time)

    def total(self, parts: Iterable[Floats]) -> Floats:
        """The sum in each step of a value for each bar of each market."""
        total = np.zeros(len(self))
        for member, own in zip(self.members, parts, strict=True):
            total[self.steps(member)] += own
        return total


@dataclass(frozen=True)
class Basket:
    markets: tuple[Market, ...]  # sorted by symbol
    time: Times  # when each step starts
    stamps: Times  # all distinct timestamps, of which a step may have several
    name: str
    warnings: tuple[str, ...] = ()
    unseen: tuple[Market, ...] = ()  # kept from the search, and no part of the timeline
    feature_bytes: int | None = None
    warm_up: int = 0  # leading steps that features see, and nobody trades
    # The markets with their share of the memory. Tables are shared by their identities.
    members: tuple[Market, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        share = (self.feature_bytes or FEATURE_BYTES) // max(1, len(self.markets))
        members = (replace(m, feature_bytes=feature_room(len(m.bars), share)) for m in self.markets)
        object.__setattr__(self, "members", tuple(members))

    @classmethod
    def of(cls, markets: Sequence[Market], **more: Any) -> Self:
        times = [market.bars.time for market in markets]
        stamps = np.unique(np.concatenate(times))
        start = min(market.bars.time[market.warm_up] for market in markets)
        time = step_starts(times, stamps)
        if start not in time:  # Or else a bar of the warm-up would be traded.
            time = np.insert(time, time.searchsorted(start), start)
        name = markets[0].bars.symbol if len(markets) == 1 else f"{len(markets):,} markets"
        warm_up = int(time.searchsorted(start))
        return cls(tuple(markets), time, stamps, name, warm_up=warm_up, **more)

    @cached_property
    def bars(self) -> Bars:
        held = _holding(self.name, self.time, [market.bars for market in self.markets])
        return replace(held, warnings=self.warnings)

    @property
    def benchmark(self) -> Bars | None:
        return self.markets[0].benchmark

    def __getitem__(self, rows: slice) -> Self:
        time, stop = self.time[rows], rows.indices(len(self.time))[1]

        def within(own: Times) -> slice:
            end = own.searchsorted(self.time[stop]) if stop < len(self.time) else None
            return slice(own.searchsorted(time[0]), end)

        cut = (market[within(market.bars.time)] for market in self.markets)
        markets = tuple(market for market in cut if len(market.bars))
        stamps = self.stamps[within(self.stamps)]
        return replace(self, markets=markets, time=time, stamps=stamps, unseen=())

    def with_holdout(self, share_of: Callable[[int], int]) -> tuple[Self, int]:
        """With a step that starts at that share of the traded timestamps, and the steps from it."""
        count = share_of(len(self.stamps) - int(self.stamps.searchsorted(self.time[self.warm_up])))
        if not count:
            return self, 0
        start = self.stamps[-count]
        basket = self if start in self.time else replace(self, time=np.union1d(self.time, start))
        return basket, len(basket.time) - int(basket.time.searchsorted(start))

    def searched(self, settings: BacktestSettings) -> BasketWindow:
        fewest = max(FEWEST_BARS, settings.cycle_count)
        windows = [
            Window.searched(market.series(), settings, first)
            for market, first in self.taking_part(self.warm_up, fewest)
        ]
        return self._window(windows, self.warm_up, fewest)

    def traded_from(self, first: int) -> BasketWindow:
        fewest = min(FEWEST_BARS, len(self.time) - first)
        windows = [market.traded_from(own) for market, own in self.taking_part(first, fewest)]
        return self._window(windows, first, fewest)

    def taking_part(self, row: int, fewest: int) -> list[tuple[Market, int]]:
        """The markets with enough bars from that row on, each with its first bar there."""
        firsts = [int(np.searchsorted(market.bars.time, self.time[row])) for market in self.members]
        pairs = zip(self.members, firsts, strict=True)
        return [(market, first) for market, first in pairs if len(market.bars) - first >= fewest]

    def _window(self, members: list[Window], first: int, fewest: int) -> BasketWindow:
        if not members:
            start, end = (str(self.time[row].astype("datetime64[m]")) for row in (first, -1))
            raise InputError(f"no market has {fewest:,} bars from {start} to {end}; use more bars")
        return BasketWindow(tuple(members), self.time[first:], first, self.name)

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


# What a job runs on, and a stretch of that.
Arena: TypeAlias = Market | Basket
AnyWindow: TypeAlias = Window | BasketWindow


def read_arena(settings: BasketSettings, data: Any = None) -> Arena:
    """From `data`, which may be tables, or else from the files that the settings name."""
    source = settings.data if data is None else data
    source = demo_market() if source is None else source
    all_bars, warnings = read_markets(source, settings.read_options, settings.symbols)
    starts = {bars.symbol: bars.time[0] for bars in all_bars}
    if settings.warm_up:
        if settings.start is None:
            raise InputError("--warm-up lets indicators see the bars before --start; give that too")
        whole = replace(settings.read_options, start=None)
        all_bars, warnings = read_markets(source, whole, settings.symbols)
        all_bars = [bars for bars in all_bars if bars.symbol in starts]
    if len(all_bars) > MAX_MARKETS or sum(map(len, all_bars)) > MAX_BARS:
        raise InputError(
            f"a basket may have {MAX_MARKETS:,} markets and {MAX_BARS:,} bars in all; "
            "choose some with --symbols, or use --start or --timeframe"
        )
    options = ReadOptions(
        timeframe=settings.timeframe, timezone=settings.timezone, day_starts=settings.day_starts
    )
    benchmark = None if settings.benchmark is None else read_bars(settings.benchmark, options)
    release_tables()
    markets = [
        Market(bars, benchmark, warm_up=int(bars.time.searchsorted(starts[bars.symbol])))
        for bars in all_bars
    ]
    return arena_of(markets, warnings, settings.holdout_symbols or ())


def arena_of(markets: Sequence[Market], warnings: Sequence[str], unseen: Sequence[str]) -> Arena:
    markets = sorted(markets, key=lambda market: market.bars.symbol)
    symbols = [market.bars.symbol for market in markets]
    for symbol in unseen:
        if symbol not in symbols:
            raise unknown_name("market for --holdout-symbols", symbol, symbols)
    if {*unseen} == {*symbols}:
        raise InputError("--holdout-symbols names every market; leave some for the search")
    if len(markets) == 1:
        return markets[0]
    apart = tuple(market for market in markets if market.bars.symbol in unseen)
    searched = [market for market in markets if market.bars.symbol not in unseen]
    return Basket.of(searched, warnings=tuple(warnings), unseen=apart)


def _carried(time: Times, own: Times, values: Floats, before: float) -> Floats:
    if len(own) == len(time):
        return values
    lengths = np.diff(steps_of(time, own), prepend=0, append=len(time))
    return np.repeat(np.concatenate([[before], values]), lengths)


def _holding(name: str, time: Times, markets: Sequence[Bars]) -> Bars:
    """Each part is bought at its market's first open, and is cash before that and after its end."""
    close = sum(_carried(time, bars.time, bars.close / bars.open[0], 1.0) for bars in markets)
    close = 100 * np.asarray(close) / len(markets)
    opens = np.concatenate([[100.0], close[:-1]])
    high, low = np.maximum(opens, close), np.minimum(opens, close)
    return Bars(name, time, opens, high, low, close, synthetic=any(b.synthetic for b in markets))
