"""Chosen rows as a leaderboard has them, for a run whose figures are an earlier release's."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from orchestrator.databank.choice import StoredRows
from orchestrator.runs import earlier_figures
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.results import Row


def as_stored(run: RunFolder, rows: Sequence[Row]) -> list[Row]:
    """`rows` are computed now. Where a figure has changed, they get the stored one, or null."""
    manifest, result = run.manifest, run.strategy_result
    listed = [*run.summary["shortlist"], *result.get("confirmed", ()), *result["top"]]
    whole = {row["bot_id"]: row for row in listed}
    ids, changed = [row["bot_id"] for row in rows], earlier_figures.changed_metrics(manifest)
    searched = StoredRows(run).take(np.array(ids, np.int64), changed).select(changed).to_pylist()
    shown = []
    for row, figures in zip(rows, searched, strict=True):
        shared = earlier_figures.without_changed(row, manifest)
        shared["metrics"] |= {name: _finite(value) for name, value in figures.items()}
        shown.append(cast(Row, {**shared, **whole.get(row["bot_id"], {})}))
    return shown


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
