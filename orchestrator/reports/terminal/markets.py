"""How a bot fared on each market of a basket, for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from orchestrator.figures import figure_cells, headings, percent
from orchestrator.reports.terminal.draw import print_heading, print_paragraph, print_table
from orchestrator.statistics.market_shares import (
    ByMarket,
    describe_gains,
    ranked_markets,
    shares_of,
)

_FIGURES = headings()
_AT_EACH_END = 8  # markets listed, where there are many more
_BARS = "▁▂▃▄▅▆▇█"


def print_basket(row: dict[str, Any], growth: Mapping[str, Sequence[float]]) -> None:
    """Of a leaderboard's row. `growth` is its combined curve in each window."""
    print_heading(f"Bot {row['bot_id']} by market")
    print_markets(row["markets"])
    if growth:
        print_curve(growth)
    if unseen := row.get("unseen"):
        print_heading("On the markets kept from the search")
        print_markets(unseen["markets"])
        print_paragraph(
            "The verdict leaves these out. On the search's dates they share its good and bad "
            "spells, so only their holdout is fresh.",
        )


def print_markets(markets: ByMarket, title: str = "Search") -> None:
    has_holdout = any(each.get("holdout") for each in markets.values())
    shares, rows = shares_of(markets), []
    # In one account, a market has trades but no curve of its own.
    is_shared = any("share" in each for each in markets.values())
    for symbol in ranked_markets(markets):
        searched, held_out = (markets[symbol].get(name) or {} for name in ("metrics", "holdout"))
        share = percent(shares.get(symbol), signed=True, digits=2)
        figures = [*figure_cells(searched), *figure_cells(held_out) * has_holdout]
        rows.append([symbol, share, *figures[-1 if is_shared else 0 :]])
    if (hidden := len(rows) - 2 * _AT_EACH_END) > _AT_EACH_END:
        rows[_AT_EACH_END:-_AT_EACH_END] = [[f"{hidden:,} more", *[""] * (len(rows[0]) - 1)]]
    groups = {1: title, 6: "Holdout"} if has_holdout else None
    headers = _FIGURES[-1:] if is_shared else _FIGURES * (1 + has_holdout)
    print_table(["Market", "Share", *headers], rows, ["Market"], groups)
    print_paragraph(f"{describe_gains(markets)} The shares add up to the return of them all.")


def print_curve(growth: Mapping[str, Sequence[float]]) -> None:
    """Each window goes on from where the one before it ended."""
    curves, start = [], 1.0
    for curve in growth.values():
        curves.append([start * value for value in curve])
        start = curves[-1][-1]
    low, high = min(map(min, curves)), max(map(max, curves))
    step = (high - low) / (len(_BARS) - 1) or 1.0
    lines = ("".join(_BARS[round((value - low) / step)] for value in curve) for curve in curves)
    print(f"\nEquity  {'│'.join(lines)}{' holdout' * (len(curves) > 1)}")
