"""All of a window's markets in one set of tables, for the kernels of one account."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, cast
from weakref import WeakValueDictionary

import numpy as np

from orchestrator.bots.numbering import Numbering
from orchestrator.data.arrays import Integers
from orchestrator.data.bars import Floats
from orchestrator.engine.costs import account_of
from orchestrator.engine.market_arrays import (
    aligned,
    bar_bounds,
    block_bounds,
    block_closes,
    build_market_arrays,
    signal_words,
)
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.timeline import steps_of
from orchestrator.engine.window import UniverseWindow, Window
from orchestrator.errors import located
from orchestrator.features.views import TimedBars
from orchestrator.kernels.records import Array
from orchestrator.kernels.shared_account.lockstep.open_profits import STEPS_AT_ONCE
from orchestrator.kernels.shared_account.structures import (
    ACCOUNT,
    BAR_TIMES,
    EXITS_AT_OPEN,
    INSTANT,
    NO_PRIORITY,
    PHASES,
    QUEUED,
    Tile,
    Timeline,
)
from orchestrator.kernels.shared_account.sweep import queue_signals
from orchestrator.kernels.trading.structures import Account, Extended, MarketArrays

# A tile's bars and signals stay in a CPU's cache from one bot to the next.
TILE_BARS, TILE_STEPS = 2**13, 512
# Of `Timeline`, beside its signal table, where markets have their bars at the same times.
TIMELINE_BYTES_A_BAR = BAR_TIMES.itemsize + QUEUED.itemsize + 8

_BY_BAR = ("bars", "funding", "half_spreads", "inverse_volatility")  # along their first axis

_in_use: WeakValueDictionary[Hashable, "JoinedMarkets"] = WeakValueDictionary()


class Layout:
    """Where each market's bars lie. Each starts a word of the tables of bits."""

    def __init__(self, window: UniverseWindow) -> None:
        self.window, self.lengths = window, np.array(list(map(len, window.members)))
        rooms = -(-self.lengths // 64) * 64
        self.starts, self.bars = np.cumsum(rooms) - rooms, int(rooms.sum())

    def table(self, build: Callable[[Window], Array]) -> Array:
        """From each market's, whose last axis has its bars or the words of their bits."""
        joined = None
        for market, member in enumerate(self.window.members):
            joined = self.copy_in(joined, build(member), market)
        return cast(Array, joined)

    def copy_in(self, joined: Array | None, own: Array, market: int, axis: int = -1) -> Array:
        """Without a table yet, this starts one."""
        first, count, size = int(self.starts[market]), int(self.lengths[market]), self.bars
        if own.dtype == np.uint64:
            first, count, size = first // 64, -(-count // 64), signal_words(size)
        if joined is None:
            shape = list(own.shape)
            shape[axis] = size
            joined = aligned(tuple(shape), own.dtype)
        np.moveaxis(joined, axis, 0)[first : first + count] = np.moveaxis(own, axis, 0)[:count]
        return joined


@dataclass(frozen=True)
class JoinedMarkets:
    market: MarketArrays
    timeline: Timeline
    tiles: list[Tile]


def join_markets(
    window: UniverseWindow,
    settings: BacktestSettings,
    numbering: Numbering,
    volatility: bool,
    trade_through: bool = False,
) -> JoinedMarkets:
    """Tables that are in use already are shared, unless they have blank rows."""
    key = (
        tuple((it.series.identity, it.first, it.delay) for it in window.members),
        (window.time.tobytes(), window.cycles, window.members[0].closes_cycles),
        (numbering.signal_rows.key, numbering.is_extended, numbering.counts_days),
        (tuple(numbering.levels), tuple(numbering.orders), tuple(numbering.zones)),
        (repr(settings), volatility, trade_through),
    )
    if not numbering.has_blanks and (joined := _in_use.get(key)):
        return joined
    instruments = (settings.instrument(member.series.bars) for member in window.members)
    accounts = [account_of(settings, each, trade_through) for each in instruments]
    layout = Layout(window)
    market = _market_arrays(layout, settings, numbering, volatility, accounts[0].trade_through)
    timeline, times = _timeline(layout, market, accounts, settings.max_open or 0)
    joined = JoinedMarkets(market, timeline, _tiles(layout, timeline, times))
    if not numbering.has_blanks:
        _in_use[key] = joined
    return joined


def in_queue_order(signals: Array, bars: Array) -> Array:
    """Rows of a signal table, with the bits of these bars alone."""
    table = aligned((len(signals), signal_words(len(bars))), np.uint64)
    queue_signals(signals, np.ascontiguousarray(bars), table)
    return table


def as_priorities(values: Floats) -> Integers:
    """Integers in the order of these numbers, with a NaN under all the others."""
    bits = (values + 0.0).view(np.int64)  # Adding 0 makes the two zeros one.
    return np.where(np.isnan(values), NO_PRIORITY + 1, np.where(bits < 0, bits ^ (2**63 - 1), bits))


def _market_arrays(
    layout: Layout,
    settings: BacktestSettings,
    numbering: Numbering,
    volatility: bool,
    trade_through: float,
) -> MarketArrays:
    """One market's own tables are held at a time."""
    window = layout.window
    cycle_ends = np.arange(1, window.cycles + 1, dtype=np.int64) * len(window) // window.cycles - 1
    tables: dict[str, Any] = {}
    for place, (symbol, member) in enumerate(zip(window.symbols, window.members, strict=True)):
        with located(window.is_basket and symbol):
            instrument = settings.instrument(member.series.bars)
            own = build_market_arrays(member, numbering, instrument, volatility, trade_through)
        for name in _BY_BAR:
            if len(table := getattr(own, name)):
                tables[name] = layout.copy_in(tables.get(name), table, place, axis=0)
        rows = {"signals": own.signals} | dict(zip(Extended._fields, own.extended, strict=False))
        for name, table in rows.items():
            tables[name] = layout.copy_in(tables.get(name), table, place)
        first = layout.starts[place]
        stretch = slice(first, first + len(member))
        _close_cycles(tables["bars"][stretch], first, _closings(window, member, cycle_ends))
        if own.extended:
            tables["day_ends"][:, stretch] += first
    bars = tables["bars"]
    close, bounds = np.ascontiguousarray(bars["close"]), bar_bounds(bars["high"], bars["low"])
    return own._replace(
        **{name: tables[name] for name in (*_BY_BAR, "signals") if name in tables},
        close=close,
        bar_bounds=bounds,
        block_bounds=block_bounds(bounds),
        block_closes=block_closes(close),
        cycle_ends=cycle_ends,
        extended=own.extended and Extended(*map(tables.__getitem__, Extended._fields)),
    )


def _closings(window: UniverseWindow, member: Window, cycle_ends: Integers) -> Integers:
    """The cycles are the account's, so a market closes at its last bar in each."""
    ends = cycle_ends if member.closes_cycles else cycle_ends[-1:]
    counts = np.unique(steps_of(window.time, member.time).searchsorted(ends, "right"))
    closings: Integers = counts[counts > 0] - 1
    return closings


def _close_cycles(bars: Array, first: int, closings: Integers) -> None:
    bars["closing_bar"] = first + np.repeat(closings, np.diff(closings, prepend=-1))
    bars["follows_closing"] = False  # No closing bar is in the queue.


def _timeline(
    layout: Layout, market: MarketArrays, accounts: list[Account], max_open: int
) -> tuple[Timeline, Array]:
    """With the time of each instant."""
    window, members = layout.window, layout.window.members
    timed = TimedBars.of(max((member.series.bars for member in members), key=len))
    opens = np.concatenate([member.time for member in members])
    closes = np.concatenate([_closing_times(timed, member.time) for member in members])
    times, instants = np.unique(np.append(opens, closes), return_inverse=True)
    markets = np.repeat(np.arange(len(members)), layout.lengths)
    gaps = layout.starts - (np.cumsum(layout.lengths) - layout.lengths)
    numbers = np.arange(len(opens)) + gaps[markets]
    bars = np.zeros(layout.bars, BAR_TIMES)
    bars["opens"][numbers], bars["closes"][numbers] = instants.reshape(2, -1)
    bars["step"][numbers] = steps_of(window.time, opens)

    turnover = np.concatenate(list(map(_turnover, members)))
    order = np.lexsort((-turnover, bars["closes"][numbers]))
    order = order[(market.bars["closing_bar"][numbers] != numbers)[order]]
    queue = np.empty(len(order), QUEUED)
    queue["bar"], queue["market"] = numbers[order], markets[order]
    queue["closes"] = bars["closes"][queue["bar"]]
    queue["next_opens"] = bars["opens"][queue["bar"] + 1]
    queue["has_atr"] = market.bars["last_atr"][queue["bar"] + 1] != 0
    opening, closing = (
        np.bincount(each, minlength=len(times)) > 0 for each in instants.reshape(2, -1)
    )
    now, later = queue["closes"], queue["next_opens"]
    queue["opens_first"] = (later == now) | ((later == now + 1) & ~opening[now] & ~closing[later])
    levels = market.extended.levels if market.extended else ()
    priorities = np.empty((len(levels), len(queue)), np.int64)
    for row, values in enumerate(levels):
        priorities[row] = as_priorities(values[queue["bar"]] if row else turnover[order])

    first_steps, last_steps = (bars["step"][layout.starts + at] for at in (0, layout.lengths - 1))
    spans = last_steps + 1 - first_steps.astype(np.int64)
    step_closes = [
        window.held(member, member.bars.close, 0.0)[first : first + span].copy()
        for member, first, span in zip(members, first_steps, spans, strict=True)
    ]
    timeline = Timeline(
        bars=bars,
        instants=_instants(queue, closing, steps_of(window.time, times)),
        queue=queue,
        signals=in_queue_order(market.signals, queue["bar"]),
        priorities=priorities,
        step_closes=np.pad(np.concatenate(step_closes), STEPS_AT_ONCE),
        step_offsets=np.cumsum(spans) - spans - first_steps + STEPS_AT_ONCE,
        step_queues=_step_queues(bars[numbers], queue),
        accounts=np.array(list(map(tuple, accounts)), ACCOUNT),
        has_cross_margin=any(account.is_cross for account in accounts),
        max_open=max_open,
    )
    return timeline, times


def _step_queues(bars: Array, queue: Array) -> Integers:
    steps = np.zeros(bars["step"].max() + 1, BAR_TIMES)
    steps[bars["step"]] = bars
    if (steps[bars["step"]] != bars).any():
        return np.empty(0, np.int64)
    firsts: Integers = queue["closes"].searchsorted(steps["closes"])
    return firsts


def _closing_times(timed: TimedBars, opens: Array) -> Array:
    """A bar lasts as long as the basket's do, unless its market's next one opens sooner."""
    closes = np.maximum(timed.closings(opens), opens + np.timedelta64(1, "us"))
    return np.append(np.minimum(closes[:-1], opens[1:]), closes[-1])


def _turnover(member: Window) -> Array:
    bars = member.bars
    return np.zeros(len(bars)) if bars.volume is None else np.nan_to_num(bars.volume * bars.close)


def _instants(queue: Array, has_closes: Array, steps: Integers) -> Array:
    instants, numbers = np.zeros(len(steps) + 1, INSTANT), np.arange(len(steps) + 1)
    instants["first_queued"] = queue["closes"].searchsorted(numbers)
    closing = np.append(np.flatnonzero(has_closes), len(steps))
    instants["next_close"], instants["step"][:-1] = closing[closing.searchsorted(numbers)], steps
    return instants


def _tiles(layout: Layout, timeline: Timeline, times: Array) -> list[Tile]:
    """Each ends just before a step's first open."""
    starts, bars = layout.window.time, timeline.bars
    queued = np.bincount(bars["step"][timeline.queue["bar"]], minlength=len(starts))
    work = np.cumsum(np.maximum(queued, TILE_BARS // TILE_STEPS))
    begun = np.flatnonzero(np.diff((work - 1) // TILE_BARS)) + 1
    instants = np.append(times.searchsorted(starts[begun]), len(times))
    begun = np.append(begun, len(starts))
    last_closes = np.zeros(len(starts), np.int32)
    np.maximum.at(last_closes, bars["step"], bars["closes"])
    over = np.minimum(np.maximum.accumulate(last_closes).searchsorted(instants, "right"), begun)
    stops = np.minimum(instants * PHASES + EXITS_AT_OPEN, len(times) * PHASES)
    places = timeline.instants["first_queued"][np.minimum(instants + 1, len(times))]
    firsts = np.append(0, places[:-1])
    if len(timeline.step_queues):  # In lockstep, a step reads the signals of the close before it.
        firsts[1:] = timeline.step_queues[begun[:-1] - 1]
    columns = (
        np.arange(len(stops)) == 0,
        stops,
        firsts // 64,
        -(-places // 64),
        np.append(0, over[:-1]),
        over,
        begun,
    )
    return list(map(Tile._make, zip(*(column.tolist() for column in columns), strict=True)))
