"""Building a window's market arrays: the tables that let a kernel jump from event to event."""

from collections.abc import Callable, Hashable
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import DTypeLike

from orchestrator.bots.numbering import UTC, Numbering
from orchestrator.bots.signal_rows import SignalRows
from orchestrator.data.bars import Bars, Floats
from orchestrator.engine.costs import funding_table, half_spread_table
from orchestrator.engine.extended import day_table, fill_table, level_table, order_table
from orchestrator.engine.instrument import Instrument
from orchestrator.engine.window import Window
from orchestrator.errors import InputError
from orchestrator.features.catalogue.volatility import inverse_atr, inverse_deviation
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.bar_returns import BARS_A_STEP
from orchestrator.kernels.trading.structures import BAR, BLOCK, Extended, MarketArrays

_CACHE_LINE = 64
_PRICE_LIMIT = 1e100  # Beyond it, products of prices overflow or vanish.
_DRAWDOWN_LIMIT = 1e10  # Beyond it, running sums lose later bars in the rounding of earlier ones.
_WORDS_A_ROUND = 8  # Rows of the signal table are whole cache lines, and whole vectors.

# The tables that are in use in this process. A forked worker starts with the client's.
_in_use: WeakValueDictionary[Hashable, Array] = WeakValueDictionary()


def build_market_arrays(
    window: Window,
    numbering: Numbering,
    instrument: Instrument,
    volatility: bool,
    trade_through: float = 0.0,
) -> MarketArrays:
    """Tables that are in use already are shared, so only blank rows may be written to."""
    bars, count = window.bars, len(window)
    numbering.close()

    def shared(key: Hashable, build: Callable[[], Array]) -> Array:
        key = (window.series.identity, window.first, key)
        if (table := _in_use.get(key)) is None:
            table = _in_use[key] = build()
        return table

    def signals() -> Array:
        return signal_table(window, numbering.signal_rows)

    def inverse_volatility() -> Array:
        return shared("inverse volatility", lambda: _inverse_volatility(window))

    def extended() -> Extended:
        levels, orders = tuple(numbering.levels), tuple(numbering.orders)
        zones = (UTC, *numbering.zones) if numbering.counts_days else ()
        prices = shared(("orders", window.delay, orders), lambda: order_table(window, orders))
        tables = Extended(
            levels=shared(("levels", window.delay, levels), lambda: level_table(window, levels)),
            order_levels=prices,
            fills=shared(
                ("fills", window.delay, orders, trade_through),
                lambda: fill_table(bars, orders, prices, trade_through, signal_words(count)),
            ),
            day_ends=shared(("days", zones), lambda: day_table(window, zones)),
        )
        return tables._replace(
            levels=_with_blanks(tables.levels, numbering.blank_levels),
            order_levels=_with_blanks(tables.order_levels, numbering.blank_orders),
            fills=_with_blanks(tables.fills, numbering.blank_orders),
        )

    close = shared("close", lambda: _checked_close(bars))
    cycle_ends = np.arange(1, window.cycles + 1, dtype=np.int64) * count // window.cycles - 1
    closings = cycle_ends if window.closes_cycles else cycle_ends[-1:]
    bounds = shared("bar bounds", lambda: bar_bounds(bars.high, bars.low))
    signals_key = ("signals", window.delay, numbering.signal_rows.key)
    return MarketArrays(
        bars=shared(("bars", len(closings)), lambda: _bar_records(window, closings)),
        close=close,
        bar_bounds=bounds,
        block_bounds=shared("block bounds", lambda: block_bounds(bounds)),
        block_closes=shared("block closes", lambda: block_closes(close)),
        funding=shared(("funding", instrument), lambda: funding_table(window, instrument)),
        half_spreads=shared(("spreads", instrument), lambda: half_spread_table(window, instrument)),
        inverse_volatility=inverse_volatility() if volatility else np.empty((0, 2)),
        cycle_ends=cycle_ends,
        signals=signals() if numbering.blank_rows else shared(signals_key, signals),
        extended=extended() if numbering.is_extended else (),
    )


def _with_blanks(table: Array, count: int) -> Array:
    """With any blank rows, a copy that is not shared."""
    if not count:
        return table
    roomy = np.zeros((len(table) + count, *table.shape[1:]), table.dtype)
    roomy[: len(table)] = table
    return roomy


def _checked_close(bars: Bars) -> Floats:
    if bars.high.max() > _PRICE_LIMIT or bars.low.min() < 1 / _PRICE_LIMIT:
        raise InputError(f"{bars.symbol}: prices must lie between 1e-100 and 1e100; rescale them")
    if (np.maximum.accumulate(bars.close) / bars.close).max() > _DRAWDOWN_LIMIT:
        raise InputError(
            f"{bars.symbol}: the close falls to under a ten-billionth of an earlier one; "
            "mend the price if it is wrong, or cut the bars with --start and --end"
        )
    return np.pad(bars.close, (0, BARS_A_STEP), "edge")


def signal_words(bars: int) -> int:
    return -(-bars // (64 * _WORDS_A_ROUND)) * _WORDS_A_ROUND


def signal_table(window: Window, conditions: SignalRows) -> Array:
    """A row for each condition, after the row that never holds; one bit a bar."""
    table = aligned((conditions.count + 1, signal_words(len(window))), np.uint64)
    for rows, holds in conditions.in_blocks(window.series):
        packed = np.packbits(window.as_seen(holds, False), axis=1, bitorder="little")
        table.view(np.uint8)[rows, : packed.shape[1]] = packed
    return table


def aligned(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def _bar_records(window: Window, closings: Array) -> Array:
    bars = window.bars
    records = aligned((len(bars),), BAR)
    for name in ("open", "high", "low", "close"):
        records[name] = getattr(bars, name)
    records["seconds"] = (bars.time - bars.time[0]) / np.timedelta64(1, "s")
    records["closing_bar"] = np.repeat(closings, np.diff(closings, prepend=-1))
    records["follows_closing"][closings[:-1] + 1] = 1
    records["last_atr"][1:] = np.nan_to_num(window.series.feature("atr_14")[window.first : -1])
    return records


def bar_bounds(high: Floats, low: Floats) -> Array:
    bounds = aligned((2, (len(high) // BLOCK + 2) * BLOCK), np.float32)
    bounds[:] = np.inf
    with np.errstate(over="ignore"):
        bounds[0, : len(high)], bounds[1, : len(high)] = high, -low
    return bounds


def block_bounds(of_bars: Array) -> Array:
    blocks = of_bars.shape[1] // BLOCK
    bounds = aligned((2, (blocks // BLOCK + 2) * BLOCK), np.float32)
    bounds[:] = np.inf
    bounds[:, :blocks] = of_bars.reshape(2, blocks, BLOCK).max(axis=2)
    return bounds


def block_closes(close: Floats) -> Array:
    starts = np.arange(0, len(close), BLOCK)
    blocks = np.column_stack([each.reduceat(close, starts) for each in (np.maximum, np.minimum)])
    return np.append(blocks, [close.max(), close.min()])


def _inverse_volatility(window: Window) -> Array:
    factors = [window.series.computed(each) for each in (inverse_atr, inverse_deviation)]
    return np.column_stack(factors)[window.first :]
