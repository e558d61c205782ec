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

METRIC_NAMES = tuple(name for name in METRICS.names or () if name not in ("outcome", "brief"))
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
    # An odd number of cache lines apart, or the columns would push each other out of the cache.
    width = count + (16 - count) % 32
    columns = StoredColumns(
        ids=_empty(device, count, np.int64),
        floats=_empty(device, (len(FLOATS), width), np.float32),
        counts=_empty(device, (len(COUNTS), width), np.int32),
        hashes=_empty(device, count, np.uint64),
        ruined=_empty(device, count, bool),
    )
    views = words.view(np.float64), words.view(np.int32)
    device.launch(gather_columns, count, places, first, results, views, columns)
    download = device.download_later(*columns)
    return lambda: _table(StoredColumns(*download()))


def _empty(device: Device, shape: int | tuple[int, int], dtype: type) -> Any:
    """Arrow's pool reuses its pages, as a GPU's does. NumPy would have fresh ones zeroed."""
    if device.name != "cpu":
        return device.empty(shape, dtype)
    memory = pa.allocate_buffer(int(np.prod(shape)) * np.dtype(dtype).itemsize)
    return np.ndarray(shape, dtype, memory)


def _table(columns: StoredColumns) -> pa.Table:
    filled = [column[: len(columns.ids)] for column in (*columns.floats, *columns.counts)]
    named = dict(zip((*FLOATS, *COUNTS), filled, strict=True))
    named |= {"bot_id": columns.ids, "trades_hash": columns.hashes, "ruined": columns.ruined}
    return pa.table({name: arrow_column(named[name]) for name in ("bot_id", *METRIC_NAMES)})


def trade_table(trades: Sequence[Mapping[str, Any]], schema: pa.Schema) -> pa.Table:
    """`trades` are as in JSON, with their times as text."""
    columns = {field.name: [trade[field.name] for trade in trades] for field in schema}
    for name in (field.name for field in schema if field.type == TIME):
        columns[name] = list(map(datetime.fromisoformat, columns[name]))
    return pa.table(columns, schema=schema)
