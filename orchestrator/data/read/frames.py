"""Typed tables: Parquet, Feather, and the data frames of pandas, Polars and Arrow."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from orchestrator.data.read.source_table import SourceTable, check_size
from orchestrator.errors import InputError

IN_MEMORY = "the table"


def read_parquet(source: pa.NativeFile, file: str, max_rows: int) -> SourceTable:
    from pyarrow import parquet

    # `parquet.read_table` would import the dataset layer.
    opened = parquet.ParquetFile(source)
    check_size(opened.metadata.num_rows, max_rows, file)
    return _from_arrow(opened.read(), file)


def read_feather(source: pa.NativeFile, file: str, max_rows: int) -> SourceTable:
    opened = pa.ipc.open_file(source)
    batches, rows = [], 0
    for number in range(opened.num_record_batches):
        batches.append(opened.get_batch(number))
        rows += len(batches[-1])
        check_size(rows, max_rows, file)
    return _from_arrow(pa.Table.from_batches(batches, opened.schema), file)


def read_frame(frame: Any, max_rows: int) -> SourceTable:
    if hasattr(frame, "collect") and not hasattr(frame, "__arrow_c_stream__"):
        frame = frame.collect()
    if hasattr(frame, "__len__"):
        check_size(len(frame), max_rows, IN_MEMORY)
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        return _from_pandas(frame)
    if not isinstance(frame, Mapping) and not hasattr(frame, "__arrow_c_stream__"):
        raise InputError(
            f"cannot read a {type(frame).__name__}; give a path or a pandas, Polars or Arrow table"
        )
    try:
        arrow = frame if isinstance(frame, pa.Table) else pa.table(frame)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"{IN_MEMORY} cannot be read: {error}") from None
    check_size(len(arrow), max_rows, IN_MEMORY)
    return _from_arrow(arrow, IN_MEMORY)


def _from_arrow(arrow: pa.Table, file: str) -> SourceTable:
    arrow.validate(full=True)
    headers = ["" if name.startswith("__index_level_") else name for name in arrow.column_names]
    table = SourceTable.of([_plain(column) for column in arrow.columns], headers, file)
    metadata = {
        key.decode(errors="replace"): value.decode(errors="replace")
        for key, value in (arrow.schema.metadata or {}).items()
    }
    return replace(table, symbol=metadata.get("symbol") or None, metadata=metadata)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Undo the encodings that only save space."""
    if pa.types.is_dictionary(column.type):
        chunks = [
            _plain(pa.chunked_array([chunk.dictionary])).take(chunk.indices).combine_chunks()
            for chunk in column.chunks
        ]
        return pa.chunked_array(chunks) if chunks else column
    if pa.types.is_string_view(column.type) or pa.types.is_null(column.type):
        return column.cast(pa.large_string())
    return column


def _from_pandas(frame: Any) -> SourceTable:
    index = frame.index
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    if type(index).__name__ == "RangeIndex" and index.name is None:
        levels = []
    # An index that was also kept as a column is the same data twice.
    levels = [level for level in levels if level.name not in list(frame.columns)]
    names = [level.name for level in levels] + list(frame.columns)
    series = levels + [frame.iloc[:, at] for at in range(frame.shape[1])]
    headers = [
        " ".join(map(str, name)) if isinstance(name, tuple) else "" if name is None else str(name)
        for name in names
    ]
    return SourceTable.of([_from_series(column) for column in series], headers, IN_MEMORY)


def _from_series(series: Any) -> pa.ChunkedArray:
    if str(series.dtype).startswith("period"):
        series = getattr(series, "dt", series).to_timestamp()
    try:
        column = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        column = pa.array([str(cell) for cell in series])  # cells of mixed types
    return _plain(column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column]))
