"""All that the search tried: its fitness, what removed the rest, and how the best held up."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from orchestrator.figures import Metric, figure_in, metric
from orchestrator.reports.blocks import Block, Column, Section, SideBySide, Table
from orchestrator.reports.charts import Axis, Chart, Layer, Tip, Unit
from orchestrator.reports.curves import thinning_note
from orchestrator.reports.views.cells import Metrics, percent, words
from orchestrator.runs.leaderboard import combine_of
from orchestrator.runs.results import BotRow, Row, RowT, StrategyResult, Summary
from orchestrator.statistics.curves import thin
from orchestrator.text import counted

if TYPE_CHECKING:
    from orchestrator.bots.space import SearchSpace


_INDICATORS_SHOWN = 14
_MOST_GENERATIONS = 1000
_OUTCOMES = {
    "ruined": "Ruined (--ruin)",
    "min_trades": "Too few trades (--min-trades)",
    "max_drawdown": "Too deep a drawdown (--max-drawdown)",
    "max_liquidations": "Liquidated too often (--max-liquidations)",
    "min_profitable_cycles": "Too few profitable cycles (--min-profitable-cycles)",
    "limits": "Missed another limit, or has no fitness",
    "overflow": "Figures too large to compute",
}


def population_section(
    result: StrategyResult[RowT], noun: str, charts: Sequence[Block] = ()
) -> Section:
    """A terminal has it only to say why nothing qualified."""
    stacks = [[block] for block in (*charts, _outcomes_table(result, noun))]
    return Section("Population", [SideBySide(stacks)], only="page" if result["top"] else None)


def score_axis(ranked_by: Metric, where: str) -> Axis:
    unit: Unit = "number"
    if ranked_by.is_share:
        unit = "return" if ranked_by.unit == "return" else "percent"
    return Axis(f"{ranked_by.title} {where}", unit)


def _outcomes_table(result: StrategyResult[RowT], noun: str) -> Table:
    population, total = result["population"], result["evaluated"]
    counts = {"Qualified": population["qualified"]} | {
        _OUTCOMES[reason]: count for reason, count in population["removed_by"].items() if count
    }
    columns = [
        words("Outcome", counts),
        Column(f"{noun.capitalize()}s", [f"{count:,}" for count in counts.values()]),
        Column("Share", [percent(count / total if total else None) for count in counts.values()]),
    ]
    caption = (
        "Each is counted under the first reason that removed it. "
        f"In all, {population['profitable']:,} made money in the search."
    )
    return Table(columns, f"What became of the {noun}s", caption)


def fitness_chart(
    result: StrategyResult[RowT], summary: Summary[Row], objective: Metric, noun: str
) -> Chart:
    histogram = summary["histogram"]
    edges, counts = np.array(histogram["edges"]), np.array(histogram["counts"])
    first, last = np.flatnonzero(counts)[[0, -1]]
    low, high = edges[first : last + 1], edges[first + 1 : last + 2]
    x, plural = score_axis(objective, "in the search"), f"{noun.capitalize()}s"
    columns = {"x": (low + high) / 2, "y": counts[first : last + 1], "width": high - low}
    names = objective.bin_names(histogram["edges"])[first : last + 1]
    tips = [Tip(objective.title, "name", "text"), Tip(plural, "y", "count")]
    best = summary["shortlist"][0]["metrics"]["fitness_score"] or 0.0
    layers = [Layer("columns", "grey", columns | {"name": names}, tips=tips)]
    caption = f"The {counted(int(counts.sum()), noun)} that qualified."
    if objective.is_unbounded(best):
        caption += f" The best has {objective.text(best)}, and so no place on the chart."
    elif best < high[-1] + 2 * (high[-1] - low[0]):
        layers.append(Layer("vertical", "accent", {"x": [best]}, "Ranked first"))
    else:  # The columns would be thinner than a pixel.
        caption += f" The best, at {objective.text(best)}, lies far off the chart."
    if counts[0] or counts[-1]:
        caption += " The outermost columns also hold all that lies beyond them."
    if combine := combine_of(result):  # Luck's ratio is of one curve, and so on another scale.
        caption += f" The fitness is the {combine} of the markets' own scores."
    elif result["objective"] == "sharpe_ratio" and (luck := result["verdict"]["luck_sharpe"]):
        layers.append(Layer("vertical", "ink", {"x": [luck]}, "Best by luck alone", dashed=True))
        caption += (
            " A winner near the dashed line is what chance alone gives; one beyond it still has"
            " the holdout to pass."
        )
    return Chart("Fitness of the population", caption, x, Axis(plural, "count"), layers)


def holdout_chart(rows: Sequence[Row], key: str, noun: str, are_means: bool) -> Chart:
    windows: list[tuple[Metrics, Metrics]] = [
        (row["metrics"], row["holdout"] or {}) for row in rows
    ]
    pairs = np.array([[figure_in(it, key) for it in pair] for pair in windows], float)
    x, y = score_axis(metric(key), "in the search"), score_axis(metric(key), "in the holdout")
    tips = [Tip("Search", "x", x.unit), Tip("Holdout", "y", y.unit)]
    layers = against_itself({"x": pairs[:, 0], "y": pairs[:, 1]}, "As good as in the search", tips)
    caption = (
        f"Of the best {counted(len(rows), noun)}, {np.sum(pairs[:, 1] > 0):,} stayed above zero "
        "in the holdout. Skill keeps points near the dashed line; luck drops them to zero or "
        "under. The points have no names, since picking a high one would spoil the holdout."
    )
    caption += " Each is the mean of the markets' own ratios." * are_means
    return Chart("Search against holdout", caption, x, y, layers)


def against_itself(points: dict[str, Any], label: str, tips: Sequence[Tip]) -> list[Layer]:
    """One figure in two windows, with the line on which it is the same in both."""
    ends = [np.nanmin(points["x"]), np.nanmax(points["x"])]
    return [
        Layer("horizontal", "grey", {"y": [0]}),
        Layer("line", "ink", {"x": ends, "y": ends}, label, dashed=True),
        Layer("points", "accent", points, tips=tips),
    ]


def indicators_chart(rows: Sequence[BotRow], space: "SearchSpace", evolved: bool) -> Chart:
    uses = _count_uses(rows, space)
    names, counts = zip(*uses.most_common(_INDICATORS_SHOWN)[::-1], strict=True)
    # The search draws every indicator equally often.
    by_chance = uses.total() / len(space.families) / len(rows)
    columns = {"x": np.array(counts) / len(rows), "y": np.arange(len(names))}
    tips = [Tip("Indicator", "y", names=names), Tip("Used by", "x", "percent")]
    layers = [
        Layer("bars", "grey", columns, tips=tips),
        Layer("vertical", "ink", {"x": [by_chance]}, "An indicator drawn at random", dashed=True),
    ]
    caption = (
        f"The {len(names)} commonest of the {len(space.families)} indicators. They suited the "
        "search window, which does not show that they predict."
    )
    caption += " Evolved bots share ancestors, so one early winner can fill this chart." * evolved
    title = f"Share of the best {counted(len(rows), 'bot')} that use it"
    x = Axis(title, "percent")
    return Chart("Indicators of the best bots", caption, x, Axis(names=names), layers)


def _count_uses(rows: Sequence[BotRow], space: "SearchSpace") -> Counter[str]:
    """How many bots use each indicator. A bot may have only one side of a rule."""
    owners = {
        sides: family.indicator
        for family in space.families
        for long, short in family.rules
        for sides in ((long, short), (long, None), (None, short))
    }
    uses: Counter[str] = Counter()
    for row in rows:
        rules = [(rule.get("long"), rule.get("short")) for rule in row["bot"]["rules"]]
        uses.update(sorted({owners[rule] for rule in rules}))
    return uses


def generations_chart(result: StrategyResult[RowT], objective: Metric) -> Chart:
    history, y = result["generations"], score_axis(objective, "in the search")
    columns = {
        "x": np.array([row["generation"] + 1 for row in history]),
        "best": np.array([objective.bounded(row["best"]) for row in history], float),
        "median": np.array([objective.bounded(row["median"]) for row in history], float),
    }
    kept = thin(np.nan_to_num(columns["median"]), _MOST_GENERATIONS)
    columns = {name: values[kept] for name, values in columns.items()}
    tips = [
        Tip("Generation", "x", "count"),
        Tip("Best", "y", y.unit),
        Tip("Median", "median", y.unit),
    ]
    layers = [
        Layer("line", "accent", columns | {"y": columns["best"]}, "Best so far", tips),
        Layer(
            "line", "grey", {"x": columns["x"], "y": columns["median"]}, "Median of a generation"
        ),
    ]
    caption = (
        "Evolution fits the search window ever more closely, so these lines rise on pure noise "
        "too. Only the holdout can tell whether it learnt anything."
    )
    caption += thinning_note(len(history), _MOST_GENERATIONS)
    return Chart("Generations", caption, Axis("Generation", "count"), y, layers)
