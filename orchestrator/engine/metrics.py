"""Metrics records as JSON values and as table rows."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.scoring import METRICS

METRIC_NAMES = tuple(name for name in METRICS.names or () if name != "outcome")


def metrics_of(record: Any) -> dict[str, Any]:
    values = {name: record[name].item() for name in METRIC_NAMES}
    # As text, because many JSON readers round integers past 2**53.
    values |= {"ruined": bool(values["ruined"]), "trades_hash": f"{values['trades_hash']:016x}"}
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in values.items()
    }


def result_rows(ids: Array, records: Array) -> pa.Table:
    columns = {"bot_id": _column(ids)}
    for name in METRIC_NAMES:
        values = records[name]
        with np.errstate(over="ignore"):
            columns[name] = _column(values.astype(np.float32) if values.dtype == float else values)
    columns["ruined"] = columns["ruined"].cast(pa.bool_())
    return pa.table(columns)


def _column(values: Array) -> pa.Array:
    """NaN becomes null. `pa.array` would do it too, but imports pandas wherever that exists."""
    values = np.ascontiguousarray(values)
    present = pa.py_buffer(np.packbits(values == values, bitorder="little"))
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [present, pa.py_buffer(values)])
