"""A batch's rows as bytes, on their way from a worker to the disk."""

import zlib
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

# Fewer travel as they are and share a file with other batches', so that files don't pile up.
FEWEST_FOR_A_PARTITION = 4096


class Partition(NamedTuple):
    """A Parquet file that only has to be stored."""

    content: Any
    crc: int


def encode_partition(rows: pa.Table) -> Partition:
    """Dictionaries, statistics and compression would take most of the time, and gain little."""
    integers = [column.name for column in rows.schema if pa.types.is_signed_integer(column.type)]
    sink = pa.BufferOutputStream()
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
    content = memoryview(sink.getvalue()).cast("B")
    return Partition(content, zlib.crc32(content))


def write_rows(rows: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as stream:
        stream.write_table(rows)
    return memoryview(sink.getvalue()).cast("B")


def read_rows(data: Any) -> pa.Table:
    return pa.ipc.open_stream(pa.py_buffer(data)).read_all()
