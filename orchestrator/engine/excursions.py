"""How far a trade went against its holder (MAE) and for them (MFE), as shares of its entry price.

Only prices that it is known to have seen count. Within the bar of a fill, their order is unknown.
"""

from collections.abc import Sequence

import numpy as np

from orchestrator.data.arrays import Integers
from orchestrator.data.bars import Bars, Floats
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.structures import AT_CLOSE


def bot_excursions(
    positions: Array, bars: Bars, order: str | None, slippage: float
) -> tuple[Floats, Floats]:
    """`order` is the kind of the bot's entry order, if it has one."""
    side, entry = positions["side"], positions["entry_price"]
    first, last = positions["entry_bar"], positions["exit_bar"]
    stop, opening = last + (positions["phase"] == AT_CLOSE), bars.open[first]
    at_open = opening * (1 + side * slippage * (order == "stop"))
    is_inside = ~np.isclose(entry, at_open, rtol=1e-12, atol=0) & (order is not None)
    # The price passed an order's level on its way to the extreme beyond it.
    beyond = np.where(entry < opening, bars.low[first], bars.high[first])
    seen = [
        positions["exit_price"],
        np.where(last > first, bars.open[last], entry),
        *(np.where(is_inside & (stop > first), it, entry) for it in (beyond, bars.close[first])),
    ]
    return excursions(side, entry, seen, (bars.low, bars.high), first + is_inside, stop)


def excursions(
    side: Floats,
    entry: Floats,
    seen: Sequence[Floats],
    bounds: tuple[Floats, Floats],
    first: Integers,
    stop: Integers,
) -> tuple[Floats, Floats]:
    """Each trade saw its prices in `seen`, and the lows and highs from `first` to before `stop`."""
    edges, extremes = np.column_stack([first, stop]).ravel(), []
    for extreme, prices in zip((np.fmin, np.fmax), bounds, strict=True):
        between = extreme.reduceat(np.append(prices, np.nan), edges)[::2]
        every = [entry, *seen, np.where(first < stop, between, entry)]
        extremes.append(np.abs(extreme.reduce(every) / entry - 1))
    down, up = extremes
    return np.where(side > 0, down, up), np.where(side > 0, up, down)
