"""Metrics records as JSON values and as table rows."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from orchestrator.data.arrays import arrow_column
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.scoring import METRICS

METRIC_NAMES = tuple(name for name in METRICS.names or () if name not in ("outcome", "screened"))


def metrics_of(record: Any) -> dict[str, Any]:
    values = {name: record[name].item() for name in METRIC_NAMES}
    # As text, because many JSON readers round integers past 2**53.
    values |= {"ruined": bool(values["ruined"]), "trades_hash": f"{values['trades_hash']:016x}"}
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in values.items()
    }


def result_rows(ids: Array, records: Array) -> pa.Table:
    columns = {"bot_id": arrow_column(ids)}
    for name in METRIC_NAMES:
        values = records[name]
        with np.errstate(over="ignore"):
            columns[name] = arrow_column(
                values.astype(np.float32) if values.dtype == float else values
            )
    columns["ruined"] = arrow_column(records["ruined"] != 0)
    return pa.table(columns)
