"""The leaderboard of a trade-log grid, with a panel for each combination."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from orchestrator.reports.blocks import Block, Cell, Columns, Lines, Panel, Section, Table
from orchestrator.reports.charts import TIME, WHEN, Axis, Chart, Layer, Tip
from orchestrator.reports.curves import thinned, thinning_note
from orchestrator.reports.views.cells import gain, number, percent
from orchestrator.reports.views.equity import drawdown_chart, holdout_shade
from orchestrator.reports.views.leaderboard import CHARTED, LISTED, p_values, ranking_caption
from orchestrator.runs.leaderboard import featured_row
from orchestrator.tradelogs.description import describe_combination, describe_value, flat_parameters
from orchestrator.tradelogs.job import TradeGridJob

Row = Mapping[str, Any]

_POINTS = 2400
_FIGURES: dict[str, Callable[[Row], str | Cell]] = {
    "Sum": lambda m: gain(m["sum_return"]),
    "Mean": lambda m: gain(m["mean_return"], 3),
    "Trades": lambda m: f"{m['total_trades']:,}",
    "Win rate": lambda m: percent(m["win_rate"], 0),
    "Profit factor": lambda m: number(m["profit_factor"]),
    "t-statistic": lambda m: number(m["t_statistic"]),
    "Left at the target": lambda m: f"{m['targets']:,}",
    "Left at a stop": lambda m: f"{m['stops']:,}",
    "Ran out of prices": lambda m: f"{m['neither']:,}",
}
_OBJECTIVES = {"profit_factor": "Profit factor", "t_statistic": "t-statistic"}
_BASELINES = {"logged": "its own exit price", "last_price": "its last price"}


def combinations_section(result: dict[str, Any], job: TradeGridJob) -> Section:
    # Rows come band by band. Where not all fit, every band's leaders go before any runner-up.
    ranked = [
        (rank, row)
        for _, band in groupby(result["top"], key=lambda row: row.get("band"))
        for rank, row in enumerate(band, 1)
    ]
    by_merit = sorted(ranked, key=lambda pair: (pair[0], -pair[1]["metrics"]["fitness_score"]))
    merit = {row["bot_id"]: place for place, (_, row) in enumerate(by_merit)}
    listed = [(rank, row) for rank, row in ranked if merit[row["bot_id"]] < LISTED]
    baseline = _baseline_line(job)
    featured = featured_row(result)["bot_id"]
    chosen = featured if merit.get(featured, LISTED) < LISTED else by_merit[0][1]["bot_id"]
    panels = [
        replace(
            _panel(row, rank, merit[row["bot_id"]], baseline, job), chosen=row["bot_id"] == chosen
        )
        for rank, row in listed
    ]
    return Section("Leaderboard", [_table(result, listed, panels), *panels])


def _table(result: dict[str, Any], listed: list[tuple[int, Row]], panels: list[Panel]) -> Table:
    baseline, tested = result["baseline"], p_values(result)
    names = ["Sum", "Mean", "Trades", _OBJECTIVES.get(result["objective"], "Win rate")]
    windows = ["metrics", "holdout"] if baseline["holdout"] else ["metrics"]

    def figures(row: Row) -> list[str | Cell]:
        chance = [tested.get(row.get("bot_id", -1), "")] * bool(tested)
        return [*(_FIGURES[name](row[window]) for window in windows for name in names), *chance]

    bands = list(listed[0][1].get("band", ()))
    flat = [flat_parameters(row["parameters"]) for _, row in listed]
    varying = [name for name in flat[0] if any(each[name] != flat[0][name] for each in flat)]
    varying = [name for name in varying if name.rpartition(" ")[0] not in bands]
    rows = [
        [
            str(rank),
            str(row["bot_id"]),
            *(describe_value(row["band"][column]) for column in bands),
            *figures(row),
            *(describe_value(parameters[name]) for name in varying),
        ]
        for (rank, row), parameters in zip(listed, flat, strict=True)
    ]
    lead = ["#", "Id", *bands]
    headers = [*lead, *names * len(windows), *["p"] * bool(tested)]
    groups = {len(lead): "Search"}
    groups |= {len(lead) + len(names): "Holdout"} if baseline["holdout"] else {}
    groups |= {len(headers): "Where they differ"} if varying else {}
    caption = (
        f"Sum and mean are of the trades' returns. The log is every trade, left at "
        f"{_BASELINES[baseline['exits']]}, at the same fee. "
    ) + ranking_caption(result, "combination")
    return Table(
        [*headers, *varying],
        rows,
        caption=caption,
        words=len(lead),
        groups=groups,
        footer=["", "The log", *[""] * len(bands), *figures(baseline), *[""] * len(varying)],
        panels=panels,
        sortable=True,
    )


def _panel(row: Row, rank: int, merit: int, baseline: Layer, job: TradeGridJob) -> Panel:
    windows = {"Search": row["metrics"]} | ({"Holdout": row["holdout"]} if row["holdout"] else {})
    figures = [[name, *map(figure, windows.values())] for name, figure in _FIGURES.items()]
    rules = Lines("Rules", describe_combination(row["parameters"]))
    table = Table(["", *windows], figures)
    view = Columns([[rules], [table]])
    if merit < CHARTED:
        view = Columns([[rules, table], _charts(row["bot_id"], baseline, job)], aside=True)
    bands = [f"{name} {describe_value(value)}" for name, value in row.get("band", {}).items()]
    about = " in ".join([f"rank {rank}", *bands])
    return Panel(f"bot-{row['bot_id']}", f"Combination {row['bot_id']}", about, [view])


def _baseline_line(job: TradeGridJob) -> Layer:
    sums = np.cumsum(job.log.own_returns - job.backtest.booking.fees)
    return Layer("line", "grey", thinned(job.log.time, sums, _POINTS), "The log")


def _charts(combination: int, baseline: Layer, job: TradeGridJob) -> list[Block]:
    taken, log = job.backtest.taken(combination), job.log
    # From the log's first entry to its last, flat where the filters take nothing.
    times = np.concatenate([log.time[:1], log.time[taken.trades], log.time[-1:]])
    sums = np.cumsum(np.pad(taken.exits.returns / job.backtest.booking.scale, 1))
    tips = [WHEN, Tip("Sum of returns", "y", "return")]
    shade = [holdout_shade(log.time[job.searched :])] if job.has_holdout else []
    caption = (
        "Each trade's return after fees, added at its entry. Nothing compounds, and trades may "
        f"overlap, so this is not an account's equity.{thinning_note(len(times), _POINTS)}"
    )
    own = Layer("line", "accent", thinned(times, sums, _POINTS), "This combination", tips)
    layers, link = [baseline, own, *shade], str(combination)
    falls = thinned(times, sums - np.maximum.accumulate(sums), _POINTS)
    return [
        Chart("Sum of returns", caption, TIME, Axis(unit="return"), layers, 280, link),
        drawdown_chart(falls, shade, "How far the sum stood under its highest so far.", link),
    ]
