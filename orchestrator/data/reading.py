"""The one reader of bars."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, ipc, parquet

from orchestrator.data.bars import PRICE_COLUMNS, Bars
from orchestrator.data.options import ReadOptions

NO_OPTIONS = ReadOptions()


def read_bars(source: Any, options: ReadOptions = NO_OPTIONS) -> Bars:
    bars = source if isinstance(source, Bars) else _read(source)
    first, last = 0, len(bars)
    if options.start:
        first = int(np.searchsorted(bars.time, np.datetime64(options.start)))
    if options.end:
        end = np.datetime64(options.end)
        last = int(np.searchsorted(bars.time, end + 1))
    return bars[first:last]


def _read(source: Any) -> Bars:
    symbol = "table"
    if isinstance(source, str | Path):
        path = Path(source)
        symbol = path.stem
        readers = {".parquet": parquet.read_table, ".csv": csv.read_csv}
        table = readers.get(path.suffix, lambda path: ipc.open_file(path).read_all())(path)
    else:
        table = pa.table(source)
    table = table.rename_columns([name.lower() for name in table.column_names])
    name = next(n for n in table.column_names if n in ("timestamp", "time", "date", "datetime"))
    time = np.array(table[name]).astype("datetime64[us]")
    columns = {
        other: np.array(table[other], np.float64)
        for other in table.column_names
        if other != name and str(table[other].type).startswith(("int", "double", "float"))
    }
    prices = {price: columns.pop(price) for price in PRICE_COLUMNS}
    return Bars(symbol, time, **prices, volume=columns.pop("volume", None), extras=columns)
