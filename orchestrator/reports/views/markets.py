"""A bot on a basket: its combined curve, each market's share, and each market's trades."""

import shlex
from collections.abc import Mapping
from typing import Any

import numpy as np

from orchestrator.engine.replay import Replay
from orchestrator.figures import BOT_FIGURES, headings
from orchestrator.reports.blocks import Block, Cell, Columns, Folded, Table, Text
from orchestrator.reports.charts import Axis, Chart, Layer, Tip
from orchestrator.reports.views.cells import MISSING, figure_cells, gain
from orchestrator.reports.views.equity import WindowCurves, growth_charts
from orchestrator.reports.views.replay import curve_table, rules_and_trades
from orchestrator.reports.views.trades import trades_table
from orchestrator.statistics.market_shares import (
    ByMarket,
    describe_gains,
    ranked_markets,
    shares_of,
)

_POINTS_A_PAGE = 22_000
_MOST_POINTS = 6000
_MARKET_ROWS_A_PAGE = 2000
_TRADES_A_PAGE = 6000
_MOST_NAMED = 60  # bars of a chart


def basket_view(
    replays: Mapping[str, Replay], row: Mapping[str, Any], link: str, bots: int = 1
) -> list[Block]:
    """`replays` are by window. `row` has `markets` and any `unseen`, as a leaderboard's has."""
    first = next(iter(replays.values()))
    curves = [WindowCurves.replayed(replay, name == "Holdout") for name, replay in replays.items()]
    caption = f"{first.account_text}{' This is their mean.' * (first.accounts > 1)}"
    caption += " Buy and hold puts an equal part into each market."
    points = min(_MOST_POINTS, _POINTS_A_PAGE // bots)
    charts = growth_charts(curves, "Bot", first.settings.balance, caption, link, points)
    metrics = {name: each.account for name, each in replays.items()}
    holding = {name: each.buy_and_hold for name, each in replays.items()}
    table = curve_table(metrics, holding, curves)
    facts = rules_and_trades(first.bot.written(), metrics)
    wide: list[Block] = [table, *charts, _shares_chart(row["markets"])]
    blocks: list[Block] = [Columns([facts, wide], aside=True)]
    most = _MARKET_ROWS_A_PAGE // bots
    blocks.append(Folded("Each market's figures", [_markets_table(row["markets"], most)]))
    if unseen := row.get("unseen"):
        note = (
            "The verdict leaves these out. On the search's dates they share its good and bad "
            "spells, so only their holdout is fresh."
        )
        blocks += [Text("Markets kept from the search", "heading"), Text(note, "note")]
        blocks.append(_markets_table(unseen["markets"], most))
    return blocks


def trades_by_market(replays: Mapping[str, Replay], command: str | None) -> list[Block]:
    """`command` replays the bot, if it is a run's."""
    symbols = sorted({symbol for replay in replays.values() for symbol in replay.markets})
    most, folds = max(1, _TRADES_A_PAGE // (len(symbols) * len(replays))), list[Block]()
    for symbol in symbols:
        own = {
            name: each.markets[symbol] for name, each in replays.items() if symbol in each.markets
        }
        blocks: list[Block] = []
        for name, replay in own.items():
            if len(replay.positions):
                blocks += [Text(name, "heading")] * (len(replays) > 1) + [
                    trades_table(replay, most)
                ]
        if command:
            blocks.append(
                Text(f"{command} --symbol {shlex.quote(symbol)} --html bot.html", "command")
            )
        count = sum(len(replay.positions) for replay in own.values())
        folds.append(Folded(f"{symbol}: {count:,} trade{'s' * (count != 1)}", blocks))
    return [Folded("Each market's trades", folds)]


def _shares_chart(markets: ByMarket) -> Chart:
    shares = shares_of(markets)
    names = [symbol for symbol in ranked_markets(markets) if symbol in shares]
    columns = {"x": np.arange(len(names)), "y": np.array([shares[name] for name in names])}
    tips = [Tip("Market", "x", names=names), Tip("Share", "y", "return")]
    caption = f"{describe_gains(markets)} The shares add up to the return of them all."
    if len(names) <= _MOST_NAMED:
        bars = Layer(
            "bars",
            "sign",
            {"x": columns["y"][::-1], "y": columns["x"]},
            tips=[Tip("Market", "y", names=names[::-1]), Tip("Share", "x", "return")],
        )
        axes = Axis(unit="return"), Axis(names=names[::-1])
        return Chart("Each market's share", caption, *axes, [bars], 60 + 16 * len(names))
    layer = Layer("columns", "sign", columns | {"width": np.ones(len(names))}, tips=tips)
    return Chart(
        "Each market's share", caption, Axis("Rank", "count"), Axis(unit="return"), [layer]
    )


def _markets_table(markets: ByMarket, most: int) -> Table:
    has_holdout, shares = any(each.get("holdout") for each in markets.values()), shares_of(markets)
    symbols, caption = ranked_markets(markets), describe_gains(markets)
    if len(symbols) > most:
        symbols = symbols[: most // 2] + symbols[-(most // 2) :]
        caption += f" These are the best and worst {most // 2:,}; result.json has them all."
    # In one account, a market has trades but no curve of its own.
    keys = BOT_FIGURES[-1:] if any("share" in each for each in markets.values()) else BOT_FIGURES
    rows: list[list[str | Cell]] = [
        [
            symbol,
            gain(shares[symbol], 2) if symbol in shares else MISSING,
            *figure_cells(markets[symbol]["metrics"], keys),
            *figure_cells(markets[symbol].get("holdout")) * has_holdout,
        ]
        for symbol in symbols
    ]
    groups = {1: "Search", 6: "Holdout"} if has_holdout else {}
    return Table(
        ["Market", "Share", *headings(keys) * (1 + has_holdout)],
        rows,
        caption=caption,
        groups=groups,
        sortable=True,
    )
