"""One bot: its rules, its figures and its charts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from orchestrator.bots.description import describe_bot
from orchestrator.engine.replay import Replay
from orchestrator.figures import CURVE_FIGURES, headings, metric
from orchestrator.reports.blocks import Block, Cell, Columns, Lines, Table
from orchestrator.reports.charts import Axis, Chart, Layer, Tip
from orchestrator.reports.curves import daily_sharpe
from orchestrator.reports.views.cells import figure_cells, metric_cell, number
from orchestrator.reports.views.equity import WindowCurves, growth_charts
from orchestrator.reports.views.trades import exits_table, trades_chart

Metrics = Mapping[str, Any]

# Shared out among the bots of a page, which keeps it under 5 MB.
_POINTS_A_PAGE = 22_000
_TRADES_A_PAGE = 12_000
_MOST_POINTS = 12_000

_TRADE_FIGURES = (
    "total_trades", "win_rate", "profit_factor", "avg_win", "avg_loss", "max_consecutive_losses",
)  # fmt: skip
_CURVE_CAPTION = "Buy and hold pays no costs. Ratios are annual, from each bar's return on equity."
_DAILY_CAPTION = " The daily Sharpe ratio takes each day's instead."


def bot_view(
    replays: Mapping[str, Replay], prices: Sequence[Layer], link: str, bots: int = 1
) -> Columns:
    """`replays` are by window, in the order of time. `bots` is how many share the page."""
    windows = list(replays.values())
    first, balance = windows[0], windows[0].settings.balance
    stretches = [
        WindowCurves.replayed(replay, name == "Holdout") for name, replay in replays.items()
    ]
    caption = "The account at each close, after costs, with open positions at the market price."
    if len(windows) > 1:
        caption += (
            " The holdout, which the search never saw, starts with a fresh account and is drawn"
            " on from where the search ended."
        )
    points = min(_MOST_POINTS, _POINTS_A_PAGE // bots)
    metrics = {name: replay.metrics for name, replay in replays.items()}
    holding = {name: replay.buy_and_hold for name, replay in replays.items()}
    charts: list[Block] = [
        curve_table(metrics, holding, stretches),
        *growth_charts(stretches, "Bot", balance, caption, link, points),
        trades_chart(windows, prices, _TRADES_A_PAGE // bots, link),
    ]
    if first.window.cycles > 1:
        charts.append(_cycles_chart(first, replays.get("Holdout")))
    facts = rules_and_trades(first.bot.written(), metrics)
    if len(first.positions):
        facts.append(exits_table(first, "Exits" + " in the search" * (len(windows) > 1)))
    return Columns([facts, charts], aside=True)


def curve_table(
    metrics: Mapping[str, Metrics],
    holding: Mapping[str, Metrics],
    stretches: Sequence[WindowCurves] = (),
    note: str = "",
) -> Table:
    """A bot beside buy-and-hold, in each window. Earlier releases stored fewer figures."""
    keys = [key for key in CURVE_FIGURES if all(key in each for each in metrics.values())]
    rows: list[list[str | Cell]] = [
        [name, *figure_cells(figures[window], keys)]
        for window in metrics
        for name, figures in ((window, metrics), ("Buy and hold", holding))
    ]
    daily = [daily_sharpe(it.times, curve) for it in stretches for curve in (it.growth, it.market)]
    if has_daily := any(ratio is not None for ratio in daily):
        rows = [[*row, number(ratio)] for row, ratio in zip(rows, daily, strict=True)]
    headers = ["", *headings(keys), *["Daily Sharpe"] * has_daily]
    caption = f"{note} {_CURVE_CAPTION}{_DAILY_CAPTION * has_daily}".strip()
    return Table(headers, rows, caption=caption)


def rules_and_trades(bot: dict[str, Any], metrics: Mapping[str, Metrics]) -> list[Block]:
    windows = list(metrics.values())
    rows: list[list[str | Cell]] = [
        [metric(key).title, *(_cell(key, window) for window in windows)] for key in _TRADE_FIGURES
    ]
    if any(window["liquidations"] for window in windows):
        rows.append(["Liquidations", *(f"{window['liquidations']:,}" for window in windows)])
    if any(window["ruined"] for window in windows):
        rows.append(["Ruined", *(Cell("yes", "loss") if w["ruined"] else "no" for w in windows)])
    return [Lines("Rules", describe_bot(bot)), Table(["", *metrics], rows)]


def _cell(key: str, metrics: Metrics) -> str | Cell:
    return metric_cell(key, metrics[key] if metrics["total_trades"] or key != "win_rate" else None)


def _cycles_chart(search: Replay, holdout: Replay | None) -> Chart:
    count, returns = search.window.cycles, search.cycle_returns
    caption = (
        f"The window in {count:,} equal parts, of which {np.sum(returns > 0):,} made money. "
        "Gains that all come from one or two parts are easily luck."
    )
    shade = []
    if holdout is not None:
        returns = np.append(returns, holdout.metrics["total_return"] or 0.0)
        shade = [Layer("shade", "holdout", {"x": [count - 0.5], "stop": [count + 0.5]}, "Holdout")]
        length = count * len(holdout.window) / len(search.window)
        caption += f" The holdout is as long as {length:,.1f} parts."
    places = np.arange(len(returns))
    names = [*map(str, range(1, count + 1)), *["Holdout"] * len(shade)]
    columns = {"x": places, "y": returns, "width": np.full(len(places), 0.7)}
    layers = [
        Layer("columns", "sign", columns, tips=[Tip("Return", "y", "return")]),
        Layer("horizontal", "grey", {"y": [0]}),
        *shade,
    ]
    return Chart("Returns by cycle", caption, Axis(names=names), Axis(unit="return"), layers, 160)
