"""A batch's rows as bytes, on their way from a worker to the disk."""

from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from zlib_ng import zlib_ng

# Fewer travel as they are and share a file with other batches', so that files don't pile up.
FEWEST_FOR_A_PARTITION = 4096


class Partition(NamedTuple):
    """A Parquet file that only has to be stored."""

    content: Any  # its bytes, or the Path where a worker has written them
    crc: int

    @property
    def bytes_held(self) -> int:
        return 0 if isinstance(self.content, Path) else len(self.content)


def encode_partition(rows: pa.Table) -> Partition:
    """Dictionaries, statistics and compression would take most of the time, and gain little."""
    integers = [column.name for column in rows.schema if pa.types.is_signed_integer(column.type)]
    # A stream that grows would copy what it holds each time.
    room = _room_for(rows)
    sink = pa.BufferOutputStream() if room is None else pa.FixedSizeBufferWriter(room)
    pq.write_table(
        rows,
        sink,
        compression="none",
        use_dictionary=False,
        data_page_version="2.0",
        write_batch_size=2**16,
        column_encoding=dict.fromkeys(integers, "DELTA_BINARY_PACKED"),
        write_statistics=rows.column_names[:1],
    )
    content = memoryview(sink.getvalue() if room is None else room[: sink.tell()]).cast("B")
    return Partition(content, zlib_ng.crc32(content))


def _room_for(rows: pa.Table) -> pa.Buffer | None:
    """More than the file can take, if the columns are all of a fixed width."""
    if not all(map(pa.types.is_primitive, rows.schema.types)) or pa.null() in rows.schema.types:
        return None
    # Parquet has no number under four bytes. One more covers nulls and the headers of pages.
    a_row = sum(max(4, kind.bit_width // 8) + 1 for kind in rows.schema.types)
    footer = 4 * rows.schema.serialize().size + 1024 * rows.num_columns
    return pa.allocate_buffer(a_row * len(rows) + footer + 2**16)


def write_rows(rows: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as stream:
        stream.write_table(rows)
    return memoryview(sink.getvalue()).cast("B")


def read_rows(data: Any) -> pa.Table:
    return pa.ipc.open_stream(pa.py_buffer(data)).read_all()
