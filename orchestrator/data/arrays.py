"""Arrow columns as NumPy arrays and masks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]
Times = NDArray[np.datetime64]


def is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def has_zone(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_timestamp(column.type) and column.type.tz)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Times in UTC. Arrow would ask a database of zones even for that, which Windows may lack."""
    if not has_zone(column):
        return column if is_text(column) else column.cast(pa.string())
    from pyarrow import compute

    clock = column.cast(pa.timestamp(column.type.unit)).cast(pa.string())
    return compute.binary_join_element_wise(clock, "Z", "")


def present(column: pa.ChunkedArray) -> Mask:
    """Which cells are not null."""
    return np.array(column.is_valid(), bool)


def last_known(empty: Mask) -> Integers:
    """For each row, the latest that is not empty; before the first such, that one."""
    return np.maximum.accumulate(np.where(empty, empty.argmin(), np.arange(len(empty))))


def distinct_times(time: Times, chosen: Mask) -> Integers:
    """Of the chosen rows, the first that has each time, in the order of time."""
    rows = np.flatnonzero(chosen & ~np.isnat(time))
    ticks = (time if len(rows) == len(time) else time[rows]).view(np.int64)
    return rows if np.all(ticks[1:] > ticks[:-1]) else rows[np.unique(ticks, return_index=True)[1]]


def stored_values(column: pa.ChunkedArray) -> NDArray[Any]:
    """A copy of a column of numbers or booleans, or of the counts behind times. Nulls are 0."""
    if pa.types.is_temporal(column.type):
        column = column.cast(f"int{column.type.bit_width}")
    if column.null_count:
        column = column.fill_null(pa.scalar(0).cast(column.type))
    values: NDArray[Any] = np.require(column.to_numpy(), requirements="W")
    return values


def text_column(cells: Sequence[str]) -> pa.ChunkedArray:
    try:
        return pa.chunked_array([cells], pa.large_string())
    except UnicodeEncodeError:  # JSON can hold half of a surrogate pair, and Arrow cannot.
        return text_column([cell.encode(errors="replace").decode() for cell in cells])


def distinct(column: pa.ChunkedArray) -> tuple[list[str], Integers]:
    """A column's different texts, in order of appearance, and each row's place among them."""
    if not len(column):
        return [], np.empty(0, np.int64)
    encoded = as_text(column).dictionary_encode(null_encoding="encode").combine_chunks()
    texts = [(cell or "").strip() for cell in encoded.dictionary.to_pylist()]
    return texts, np.array(encoded.indices, np.int64)


def matches(column: pa.ChunkedArray, pattern: str) -> Mask:
    """Which cells of a text column hold this regular expression."""
    from pyarrow import compute

    return stored_values(compute.match_substring_regex(column, pattern))


def sample(column: pa.ChunkedArray, size: int = 200) -> list[str]:
    """Filled cells from all over a text or number column, as text."""
    size = min(size, len(column))
    rows = np.linspace(0, len(column) - 1, size).astype(int)
    # `take` imports Arrow's compute functions, which only text needs, and joins the chunks.
    if is_text(column) and column.num_chunks == 1:
        cells = column.take(rows).to_pylist()
    else:
        cells = [column[row].as_py() for row in rows.tolist()]
    return [text for cell in cells if cell is not None and (text := str(cell).strip())]


def arrow_column(values: NDArray[Any]) -> pa.Array:
    """Numbers or booleans; NaN becomes null."""
    if values.dtype.kind != "f" or not (is_nan := np.isnan(values)).any():
        return pa.array(values)
    # A mask, or `from_pandas=True`, would be read one value at a time.
    buffers = np.packbits(~is_nan, bitorder="little"), np.ascontiguousarray(values)
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), list(map(pa.py_buffer, buffers)))


def release_tables() -> None:
    """Arrow keeps the memory of tables that are gone, where NumPy cannot use it."""
    pa.default_memory_pool().release_unused()
