"""Which of a table's unnamed columns are the prices and the volume, judged by their values."""

from dataclasses import dataclass
from itertools import permutations
from math import sqrt

import numpy as np

from orchestrator.data.bars import PRICE_COLUMNS, Floats

# Places of open, high, low and close among four columns. Vendors' orders come first, to win ties.
_USUAL = (0, 1, 2, 3)
_ORDERS = list(
    dict.fromkeys([_USUAL, (0, 2, 3, 1), (0, 3, 2, 1), (2, 1, 0, 3), *permutations(_USUAL)])
)
_LEAST_FIT = 0.85


@dataclass(frozen=True)
class PriceOrder:
    names: dict[str, str]  # by role
    sure: bool  # if not, nothing but custom says which is the open and which the close


def find_prices(columns: dict[str, Floats]) -> PriceOrder | None:
    """Four neighbours of which one is always highest, one lowest, and one follows the last close.

    The rows must be in order of time. None if the values don't settle it.
    """
    names = list(columns)
    best: tuple[float, list[str], Floats] | None = None
    for first in range(len(names) - 3):
        group = names[first : first + 4]
        prices = np.array([columns[name] for name in group])
        prices = prices[:, (prices > 0).all(axis=0)]
        if not prices.size or max(_fit(prices, order) for order in _ORDERS) < _LEAST_FIT:
            continue
        # A volume may be highest in every row too, but it lies far from the prices.
        spread = float(np.median(np.log(prices.max(axis=0)) - np.log(prices.min(axis=0))))
        if spread < 1 and (best is None or spread < best[0] / 3):
            best = spread, group, prices
    return None if best is None else _order(best[1], best[2])


def _fit(prices: Floats, order: tuple[int, ...]) -> float:
    """The share of rows whose high is highest and whose low is lowest."""
    _, high, low, _ = order
    return float(np.mean((prices[high] == prices.max(0)) & (prices[low] == prices.min(0))))


def _order(names: list[str], prices: Floats) -> PriceOrder | None:
    fits = {order: _fit(prices, order) for order in _ORDERS}
    orders = [order for order, fit in fits.items() if fit == max(fits.values())]
    order = next((order for order in orders if _is_shown(prices, order)), None)
    sure = order is not None or np.array_equal(prices[orders[0][0]], prices[orders[0][3]])
    if order is None:
        order = orders[0]
        votes_for, votes_against = _votes(prices, order)
        contradicted = votes_against > 2 * votes_for or _clearly_more(votes_against, votes_for)
        if not sure and (order != _USUAL or contradicted):
            return None
    return PriceOrder(
        {role: names[at] for role, at in zip(PRICE_COLUMNS, order, strict=True)}, sure
    )


def _votes(prices: Floats, order: tuple[int, ...]) -> tuple[int, int]:
    """How often the open is nearer to the last close than the other way round, and farther."""
    opens, closes = prices[order[0]], prices[order[3]]
    forward, backward = np.abs(opens[1:] - closes[:-1]), np.abs(closes[1:] - opens[:-1])
    return int(np.sum(forward < backward)), int(np.sum(forward > backward))


def _is_shown(prices: Floats, order: tuple[int, ...]) -> bool:
    votes_for, votes_against = _votes(prices, order)
    # Few vendors put the close before the open, so that takes more showing.
    if order[0] < order[3] and votes_for > 0 == votes_against:
        return True
    return _clearly_more(votes_for, votes_against)


def _clearly_more(votes: int, others: int) -> bool:
    return votes - others > 2.5 * sqrt(votes + others)


def follows_price(values: Floats, low: Floats, high: Floats, close: Floats) -> bool:
    """Whether a column is another price, such as a VWAP or an adjusted close."""
    with np.errstate(all="ignore"):
        inside = (values >= 0.999 * low) & (values <= 1.001 * high)
        drift = np.abs(np.diff(np.log(values / close)))
    steady = len(values) > 2 and np.mean(drift < 1e-3) > 0.8 and np.any(values != values[0])
    return bool(np.mean(inside | (values == 0)) > 0.9 and inside.any()) or bool(steady)


def is_turnover(values: Floats, volume: Floats, close: Floats) -> bool:
    """Whether `values` is `volume` counted in money."""

    def fit(money: Floats, amount: Floats) -> float:
        with np.errstate(all="ignore"):
            errors = np.abs(np.log(money / amount / close))
        errors = errors[np.isfinite(errors)]
        return float(np.median(errors)) if len(errors) else np.inf

    return fit(values, volume) < min(0.1, fit(volume, values) / 2)
