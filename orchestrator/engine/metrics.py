"""Metrics records as JSON values and as table rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from orchestrator.data.arrays import arrow_column
from orchestrator.kernels.device import Device
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.columns import COUNTS, FLOATS, StoredColumns, gather_columns
from orchestrator.kernels.trading.scoring import METRICS, NO_BOT

METRIC_NAMES = tuple(name for name in METRICS.names or () if name not in ("outcome", "screened"))
TIME = pa.timestamp("us", tz="UTC")


def of_bots(results: Array) -> Array:
    """Without the ids that are no bots."""
    bots: Array = results[results["outcome"] != NO_BOT]
    return bots


def metrics_of(record: Any) -> dict[str, Any]:
    values = {name: record[name].item() for name in METRIC_NAMES}
    # As text, because many JSON readers round integers past 2**53.
    values |= {"ruined": bool(values["ruined"]), "trades_hash": f"{values['trades_hash']:016x}"}
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in values.items()
    }


def fetch_rows(device: Device, results: Any, places: Any, first: int) -> Callable[[], pa.Table]:
    """A function, for any thread, that gives the rows to store of these places among `results`."""
    count, words = len(places), device.words(results)
    columns = StoredColumns(
        ids=device.empty(count, np.int64),
        floats=device.empty((len(FLOATS), count), np.float32),
        counts=device.empty((len(COUNTS), count), np.int32),
        hashes=device.empty(count, np.uint64),
        ruined=device.empty(count, bool),
    )
    views = words.view(np.float64), words.view(np.int32)
    device.launch(gather_columns, count, places, first, results, views, columns)
    download = device.download_later(*columns)
    return lambda: _table(StoredColumns(*download()))


def _table(columns: StoredColumns) -> pa.Table:
    named = dict(zip((*FLOATS, *COUNTS), (*columns.floats, *columns.counts), strict=True))
    named |= {"bot_id": columns.ids, "trades_hash": columns.hashes, "ruined": columns.ruined}
    return pa.table({name: arrow_column(named[name]) for name in ("bot_id", *METRIC_NAMES)})


def trade_table(trades: Sequence[Mapping[str, Any]], schema: pa.Schema) -> pa.Table:
    """`trades` are as in JSON, with their times as text."""
    columns = {field.name: [trade[field.name] for trade in trades] for field in schema}
    for name in (field.name for field in schema if field.type == TIME):
        columns[name] = list(map(datetime.fromisoformat, columns[name]))
    return pa.table(columns, schema=schema)
