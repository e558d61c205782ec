"""Bars that a chart works out from the market's, at whose prices nobody can trade.

They are told by their arithmetic, since platforms export them under the usual headers.
"""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from orchestrator.data.arrays import Mask, Times
from orchestrator.data.bars import PRICE_COLUMNS, Floats
from orchestrator.errors import InputError
from orchestrator.text import name_key, shown

_FEWEST_BARS, _MOST_BARS = 30, 5000
_FEWEST_CASES = 10  # of a pattern, for it to be no accident
_NEARLY_ALL = 0.9  # Rounding, and bars that were dropped, break a pattern now and then.
_HEADERS = {
    "Heikin-Ashi": re.compile(r"heik[ie]n|^ha(open|close)$|^(open|close)ha$"),
    "Renko": re.compile("renko"),
}


def refuse_drawn_bars(
    label: str, time: Times, columns: Mapping[str, Floats], headers: Iterable[str] = ()
) -> None:
    """The rows may be in any order, and have empty cells. `headers` are those of the prices."""
    cure = "and nobody can trade at their prices; export ordinary candles"
    for header in headers:
        for kind, pattern in _HEADERS.items():
            if pattern.search(name_key(header)):
                raise InputError(
                    f"{label}: {shown(header)} is of {kind} bars, {cure}, or name the market's "
                    "own prices with --columns"
                )
    rows = np.arange(len(time))[:: -1 if len(time) and time[0] > time[-1] else 1]
    rows = rows[np.argsort(time[rows], kind="stable")[-_MOST_BARS:]]
    prices = np.array([columns[name][rows] for name in PRICE_COLUMNS])
    prices = prices[:, (prices > 0).all(axis=0)]
    if prices.shape[1] >= _FEWEST_BARS and (found := _kind_of(*prices)):
        raise InputError(f"{label} holds {found}, {cure}")


def _kind_of(open_: Floats, high: Floats, low: Floats, close: Floats) -> str | None:
    body, height, way = np.abs(close - open_), high - low, np.sign(close - open_)
    turns = way[1:] * way[:-1] < 0

    def opens_at(level: Floats) -> Mask:
        near: Mask = np.abs(open_[1:] - level[:-1]) <= 0.15 * body[:-1]
        return near

    # Rounding may move the middle of a small body to its end.
    is_large = body[:-1] > np.quantile(body, 0.7)
    if _nearly_all(opens_at((open_ + close) / 2)[is_large]):
        return "Heikin-Ashi bars (each opens at the middle of the body before it)"
    if not _nearly_all(way != 0):
        return None
    # Ramps and zigzags that were written by hand are as even, but their turns are regular.
    is_irregular = len(np.unique(np.diff(np.flatnonzero(turns)))) > 2
    if is_irregular and _are_alike(body, np.minimum(open_, close)):
        return "Renko bricks (all bodies are of one size)"
    if is_irregular and _are_alike(height, low) and _nearly_all((close == high) | (close == low)):
        return "range bars (all are of one height)"
    if _nearly_all(opens_at(open_)[turns]) and _nearly_all(opens_at(close)[~turns]):
        return "line-break or Renko bars (each turn opens where the bar before it opened)"
    small, large = np.quantile(body, [0.1, 0.9])
    if _nearly_all(turns) and _nearly_all(height == body) and large > 2 * small:
        return "Kagi lines or point-and-figure columns (they rise and fall in turn, without wicks)"
    return None


def _nearly_all(holds: Mask) -> bool:
    return len(holds) >= _FEWEST_CASES and bool(holds.mean() >= _NEARLY_ALL)


def _are_alike(sizes: Floats, prices: Floats) -> bool:
    """In points, or as shares of the price."""
    return any(
        _nearly_all(np.isclose(each, np.median(each), rtol=0.03, atol=0))
        for each in (sizes, sizes / prices)
    )
