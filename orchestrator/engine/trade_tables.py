"""Lists of trades as Arrow tables, which keep their columns when there is no trade."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa

TIME = pa.timestamp("us", tz="UTC")


def trade_table(trades: Sequence[Mapping[str, Any]], schema: pa.Schema) -> pa.Table:
    """`trades` are as in JSON, with their times as text."""
    columns = {field.name: [trade[field.name] for trade in trades] for field in schema}
    for name in (field.name for field in schema if field.type == TIME):
        columns[name] = list(map(datetime.fromisoformat, columns[name]))
    return pa.table(columns, schema=schema)
