"""Moving columns between Arrow and NumPy.

Arrow's own converters, `pa.array` and `pa.scalar` import pandas where it is installed, which takes
longer than reading most files. These work on the buffers instead.
"""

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


def present(column: pa.ChunkedArray) -> Mask:
    """Which cells are not null."""
    parts = [
        _bits(chunk, 0) if chunk.null_count else np.ones(len(chunk), bool)
        for chunk in column.chunks
    ]
    return np.concatenate([np.empty(0, bool), *parts])


def stored_values(column: pa.ChunkedArray) -> NDArray[Any]:
    """A copy of a column of numbers or booleans, or of the counts behind times. Nulls are 0."""
    kind = column.type
    chunks = [chunk for chunk in column.chunks if len(chunk)]
    if pa.types.is_boolean(kind):
        values = np.concatenate([np.empty(0, bool), *(_bits(chunk, 1) for chunk in chunks)])
    else:
        code = "u" if pa.types.is_unsigned_integer(kind) else "i"
        dtype = np.dtype(f"{'f' if pa.types.is_floating(kind) else code}{kind.byte_width}")
        parts = [
            np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * dtype.itemsize)
            for chunk in chunks
        ]
        values = np.concatenate([np.empty(0, dtype), *parts])
    if column.null_count:
        values[~present(column)] = 0
    return values


def _bits(chunk: pa.Array, buffer: int) -> Mask:
    bits = np.unpackbits(np.frombuffer(chunk.buffers()[buffer], np.uint8), bitorder="little")
    return bits[chunk.offset : chunk.offset + len(chunk)].astype(bool)


def index_array(positions: Integers) -> pa.Array:
    content = pa.py_buffer(np.ascontiguousarray(positions, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(positions), [None, content])


def text_column(cells: Sequence[str]) -> pa.ChunkedArray:
    joined = "".join(cells)
    sized = cells if joined.isascii() else [cell.encode(errors="replace") for cell in cells]
    offsets = np.append(0, np.cumsum(np.fromiter(map(len, sized), np.int64, len(cells))))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(joined.encode(errors="replace"))]
    return pa.chunked_array([pa.Array.from_buffers(pa.large_string(), len(cells), buffers)])


def distinct(column: pa.ChunkedArray) -> tuple[list[str], Integers]:
    """A column's different texts, in order of appearance, and each row's place among them."""
    if not len(column):
        return [], np.empty(0, np.int64)
    text = column if is_text(column) else column.cast(pa.string())
    chunks = text.dictionary_encode(null_encoding="encode").chunks
    places = stored_values(pa.chunked_array([chunk.indices for chunk in chunks]))
    texts = [(cell or "").strip() for cell in chunks[-1].dictionary.to_pylist()]
    return texts, places.astype(np.int64)


def matches(column: pa.ChunkedArray, pattern: str) -> Mask:
    """Which cells of a text column hold this regular expression."""
    from pyarrow import compute

    return stored_values(compute.match_substring_regex(column, pattern))


def sample(column: pa.ChunkedArray, size: int = 200) -> list[str]:
    """Filled cells from all over a text or number column, as text."""
    size = min(size, len(column))
    rows = np.linspace(0, len(column) - 1, size).astype(int).tolist()
    cells = (column[row].as_py() for row in rows)
    return [text for cell in cells if cell is not None and (text := str(cell).strip())]


def arrow_column(values: NDArray[Any]) -> pa.Array:
    """Numbers or booleans; NaN becomes null."""
    values = np.ascontiguousarray(values)
    present = None
    if values.dtype.kind == "f" and not (is_number := values == values).all():
        present = pa.py_buffer(np.packbits(is_number, bitorder="little"))
    kind = pa.from_numpy_dtype(values.dtype)
    content = np.packbits(values, bitorder="little") if values.dtype == bool else values
    return pa.Array.from_buffers(kind, len(values), [present, pa.py_buffer(content)])
