"""A retest's bots, with their old figures beside their new ones."""

import numpy as np

from orchestrator.reports.blocks import Block, Cell, Section, Table
from orchestrator.reports.charts import Axis, Chart, Layer, Tip
from orchestrator.reports.views.cells import FIGURES, figure_cells
from orchestrator.retests.entrants import IS_EARLIER
from orchestrator.retests.job import RetestJob
from orchestrator.runs.earlier import CAUTION
from orchestrator.runs.leaderboard import SOURCE_MEANS
from orchestrator.text import counted

_LISTED, _DRAWN = 100, 1000


def retest_section(job: RetestJob) -> Section:
    """In the sources' order, so that those which failed are there too."""
    listed = job.rows(range(min(job.total, _LISTED)), None, 0)
    cells: list[list[str | Cell]] = [
        [
            str(row["bot_id"]),
            row["source"],
            *figure_cells(row["source_metrics"]),
            *figure_cells(row["metrics"]),
        ]
        for row in listed
    ]
    caption = "Both are of search windows. The old figures chose these bots, and so flatter them."
    if job.universe.is_basket:
        caption += f" {SOURCE_MEANS}"
    if any(job.entrants.origins[IS_EARLIER].to_numpy()):
        caption += f" Some or all of them are {CAUTION}."
    if job.total > _LISTED:
        caption += f" These are the first {_LISTED}; `orchestrator top RUN --out FILE` writes all."
    groups = {2: "In its source", 2 + len(FIGURES): "Here"}
    table = Table(["Bot", "Source", *FIGURES * 2], cells, caption=caption, words=2, groups=groups)
    return Section("Old against new", [*_chart(job), table])


def _chart(job: RetestJob) -> list[Block]:
    drawn = max(_LISTED, _DRAWN // len(job.universe.markets))
    ids = np.unique(np.linspace(0, job.total - 1, drawn).astype(int)).tolist()
    rows = [row for row in job.rows(ids, None, 0) if row["source_metrics"]]
    if len(rows) < 2:
        return []
    old, new = (
        np.array([row[key]["sharpe_ratio"] for row in rows], float)
        for key in ("source_metrics", "metrics")
    )
    ends, tips = (
        [np.nanmin(old), np.nanmax(old)],
        [Tip("Bot", "id"), Tip("Old", "x"), Tip("New", "y")],
    )
    layers = [
        Layer("horizontal", "grey", {"y": [0]}),
        Layer("line", "ink", {"x": ends, "y": ends}, "As good as before", dashed=True),
        Layer(
            "points",
            "accent",
            {"x": old, "y": new, "id": [row["source"] for row in rows]},
            tips=tips,
        ),
    ]
    among = counted(len(rows), "bot") + " from all over the list" * (len(ids) < job.total)
    caption = f"Of {among}, {np.sum(new > 0):,} are above zero here."
    x, y = Axis("Sharpe ratio in its source"), Axis("Sharpe ratio here")
    return [Chart("Sharpe ratios", caption, x, y, layers)]
