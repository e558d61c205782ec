"""A retest's bots, with their old figures beside their new ones."""

from collections.abc import Sequence

import numpy as np

from orchestrator.reports.blocks import Block, Column, Section, Table, Text
from orchestrator.reports.charts import Axis, Chart, Tip
from orchestrator.reports.views.cells import HOLDING, metric_columns, number, time_texts, words
from orchestrator.reports.views.population import against_itself
from orchestrator.reports.views.ranking import p_cell
from orchestrator.runs.earlier_figures import CAUTION
from orchestrator.runs.results import BotRow, ForwardFigures, ForwardRow
from orchestrator.statistics.verdict_json import Finalist, Verdict
from orchestrator.text import counted

Rows = Sequence[BotRow]

_STRONGEST = 20
_CAPTION = (
    "Both are of search windows. The old figures chose these bots, and so flatter them. Those of a "
    "basket are its markets' mean Sharpe ratio and their worst drawdown."
)


def retest_section(rows: Rows, more: Sequence[Block] = ()) -> Section:
    earlier = [bool(row.get("source_is_earlier")) for row in rows]
    caption = _CAPTION + f" * These figures are {CAUTION}." * any(earlier)
    columns = [
        words("Bot", (row["bot_id"] for row in rows)),
        words("Source", (it["source"] + "*" * old for it, old in zip(rows, earlier, strict=True))),
        *metric_columns([row["source_metrics"] for row in rows], group="In its source"),
        *metric_columns([row["metrics"] for row in rows], group="Here"),
    ]
    return Section("Old against new", [Table(columns, caption=caption), *more])


def forward_section(test: ForwardFigures, verdict: Verdict, retested: int) -> Section:
    def weakness(pair: tuple[ForwardRow, Finalist]) -> tuple[float, float]:
        return pair[1]["p_value_overall"] or 2.0, -(pair[1]["holdout_sharpe"] or 0.0)

    pairs = sorted(zip(test["rows"], verdict["finalists"], strict=True), key=weakness)
    rows, finalists = zip(*pairs[:_STRONGEST], strict=True)
    first, last = time_texts([test["first"], test["last"]])
    tested = counted(len(pairs), "bot")
    about = (
        f"No run behind these bots saw the {test['bars']:,} bars from {first} to {last}, or a "
        "market that moves with them on those dates. So the verdict is on all those bars, "
        "whatever is held out above."
    )
    caption = (
        "p is the chance of so good a result by luck, without the market's drift, allowing for "
        f"the {tested} tested."
    )
    if retested > len(pairs):
        caption += f" They are the first of the {retested:,}, in their sources' order."
    caption += f" These are the strongest {len(rows)}; --json has all." * (len(rows) < len(pairs))
    columns = [
        words("Bot", (row["bot_id"] for row in rows), HOLDING),
        words("Source", (row["source"] for row in rows), spare=1),
        Column("Sharpe", [number(it["search_sharpe"]) for it in finalists], "In its source"),
        *metric_columns(
            [row["metrics"] for row in rows], group="New bars", footer=test["buy_and_hold"]
        ),
        Column("p", list(map(p_cell, finalists)), "New bars", is_low_better=True),
    ]
    return Section("Forward test", [Text(about), Table(columns, caption=caption)])


def old_against_new(rows: Rows, is_sample: bool) -> list[Block]:
    known = [(source, row) for row in rows if (source := row["source_metrics"])]
    if len(known) < 2:
        return []
    rows = [row for _, row in known]
    old = np.array([source["sharpe_ratio"] for source, _ in known], float)
    new = np.array([row["metrics"]["sharpe_ratio"] for row in rows], float)
    points = {"x": old, "y": new, "id": [row["source"] for row in rows]}
    tips = [Tip("Bot", "id"), Tip("Old", "x"), Tip("New", "y")]
    layers = against_itself(points, "As good as before", tips)
    among = counted(len(rows), "bot") + " from all over the list" * is_sample
    caption = f"Of {among}, {np.sum(new > 0):,} are above zero here."
    x, y = Axis("Sharpe ratio in its source"), Axis("Sharpe ratio here")
    return [Chart("Sharpe ratios", caption, x, y, layers)]
