"""`leaderboard.parquet`: a result's top rows as one flat table."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from orchestrator.data.arrays import arrow_column, text_column
from orchestrator.files import replacing

LEADERBOARD = "leaderboard.parquet"


def write_leaderboard(folder: Path, top: Sequence[dict[str, Any]]) -> None:
    """Metrics become columns, the holdout's with a prefix; bots and parameters stay JSON text."""
    rows = [{"rank": rank, **_flatten(row)} for rank, row in enumerate(top, 1)]
    columns = {name: _column([row.get(name) for row in rows]) for name in rows[0]} if rows else {}
    empty = arrow_column(np.empty(0, np.int64))
    with replacing(folder / LEADERBOARD) as scratch:
        pq.write_table(pa.table(columns or {"rank": empty, "bot_id": empty}), scratch)


def _flatten(row: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in row.items():
        if name in ("metrics", "holdout"):
            prefix = "holdout_" if name == "holdout" else ""
            flat |= {prefix + metric: figure for metric, figure in (value or {}).items()}
        else:
            flat[name] = json.dumps(value) if isinstance(value, dict | list) else value
    return flat


def _column(values: list[Any]) -> Any:
    if any(isinstance(value, str) for value in values):
        return text_column(["" if value is None else str(value) for value in values])
    return arrow_column(np.array([np.nan if value is None else value for value in values]))


def best_row(top: list[dict[str, Any]]) -> dict[str, Any]:
    """Rows that are ranked by band come band by band."""
    return max(top, key=lambda row: (row["metrics"]["fitness_score"], -row["bot_id"]))
