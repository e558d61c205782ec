"""A retest's bots, with their old figures beside their new ones."""

from collections.abc import Sequence

import numpy as np

from orchestrator.reports.blocks import Block, Section, Table
from orchestrator.reports.charts import Axis, Chart, Tip
from orchestrator.reports.views.cells import metric_columns, words
from orchestrator.reports.views.population import against_itself
from orchestrator.runs.earlier_figures import CAUTION
from orchestrator.runs.results import BotRow
from orchestrator.text import counted

Rows = Sequence[BotRow]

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
