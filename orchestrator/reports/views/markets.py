"""How a bot fared on each market of a basket."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from orchestrator.engine.performance import continued
from orchestrator.figures import BOT_FIGURES
from orchestrator.reports.blocks import Block, Column, Sparkline, Table
from orchestrator.reports.charts import Axis, Chart, Layer, Tip
from orchestrator.reports.views.cells import gain, metric_columns, words
from orchestrator.runs.results import Unseen
from orchestrator.statistics.market_shares import (
    ByMarket,
    describe_gains,
    ranked_markets,
    shares_of,
)

LISTED_MARKETS = 24
_MOST_NAMED = 60  # bars of a chart
_ADD_UP = "The shares add up to the return of them all."
_UNSEEN = (
    "The verdict leaves these out. On the search's dates they share its good and bad spells, so "
    "only their holdout is fresh."
)


def markets_tables(
    markets: ByMarket, unseen: Unseen | None = None, most: int = LISTED_MARKETS
) -> list[Block]:
    """Of more than `most` markets, a table has the best and the worst."""
    tables: list[Block] = [_table(markets, "By market", most)]
    if unseen:
        table = _table(unseen["markets"], "Markets kept from the search", most)
        tables.append(replace(table, caption=f"{table.caption} {_UNSEEN}"))
    return tables


def _table(markets: ByMarket, title: str, most: int) -> Table:
    symbols, shares = ranked_markets(markets), shares_of(markets)
    caption = f"{describe_gains(markets)} {_ADD_UP}"
    if len(symbols) > most:
        symbols = symbols[: most // 2] + symbols[-(most // 2) :]
        caption += f" These are the best and worst {most // 2:,}; --json has them all."
    has_holdout = any(each.get("holdout") for each in markets.values())
    # In a shared account, a market has trades but no curve of its own.
    is_shared = any("share" in each for each in markets.values())
    keys = BOT_FIGURES[-1:] if is_shared else BOT_FIGURES
    group = "Search" * has_holdout
    columns = [
        words("Market", symbols),
        Column("Share", [gain(shares.get(symbol), 2) for symbol in symbols], group),
        *metric_columns([markets[symbol]["metrics"] for symbol in symbols], keys, group),
    ]
    if has_holdout:
        later = [markets[symbol].get("holdout") for symbol in symbols]
        gains = [gain(it["total_return"] if it else None, 2) for it in later]
        columns += [Column("Share", gains, "Holdout")] * is_shared
        columns += metric_columns(later, keys, "Holdout")
    return Table(columns, title, caption, sortable=True)


def equity_sparkline(growth: Sequence[Sequence[float]]) -> Sparkline:
    curves = [curve.tolist() for curve in continued([np.array(it) for it in growth])]
    return Sparkline("Equity", curves, "holdout" * (len(curves) > 1))


def shares_chart(markets: ByMarket) -> Chart:
    shares, title = shares_of(markets), "Each market's share"
    names = [symbol for symbol in ranked_markets(markets) if symbol in shares]
    places, values = np.arange(len(names)), np.array([shares[name] for name in names])
    if len(names) <= _MOST_NAMED:
        tips = [Tip("Market", "y", names=names[::-1]), Tip("Share", "x", "return")]
        bars = Layer("bars", "sign", {"x": values[::-1], "y": places}, tips=tips)
        axes = Axis(unit="return"), Axis(names=names[::-1])
        return Chart(title, _ADD_UP, *axes, [bars], 60 + 16 * len(names))
    tips = [Tip("Market", "x", names=names), Tip("Share", "y", "return")]
    columns = {"x": places, "y": values, "width": np.ones(len(names))}
    layer = Layer("columns", "sign", columns, tips=tips)
    return Chart(title, _ADD_UP, Axis("Rank", "count"), Axis(unit="return"), [layer])
