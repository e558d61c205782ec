import errno
import mmap
import os
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from orchestrator.cluster.store import inbox
from orchestrator.cluster.store.inbox import Inbox, write_through
from orchestrator.cluster.store.partitions import PartitionStore
from orchestrator.cluster.store.row_bytes import encode_partition

CONTENT = np.random.default_rng(0).bytes(5 * 2**16 + 123)


@pytest.mark.parametrize("size", [0, 100, 2**16, len(CONTENT)])
@pytest.mark.parametrize("offset", [0, 3])
def test_a_file_of_any_length_is_written_whole(tmp_path, monkeypatch, size, offset):
    monkeypatch.setattr(inbox, "_PIECE_BYTES", 2**17)
    pages = mmap.mmap(-1, offset + len(CONTENT))
    pages[offset:] = CONTENT
    write_through(tmp_path / "file", memoryview(pages)[offset:][:size])
    assert (tmp_path / "file").read_bytes() == CONTENT[:size]


@pytest.mark.skipif(not hasattr(os, "O_DIRECT"), reason="only Linux writes past the cache")
def test_a_system_that_takes_a_part_and_then_declines_costs_no_byte(tmp_path, monkeypatch):
    write = os.pwrite

    def write_once(descriptor, content, place):
        if place:
            raise OSError(errno.EINVAL, "Invalid argument")
        return write(descriptor, content[: 2**16], place)

    monkeypatch.setattr(os, "pwrite", write_once)
    write_through(tmp_path / "file", CONTENT)
    assert (tmp_path / "file").read_bytes() == CONTENT


def test_a_copy_of_the_folder_is_not_the_inbox(tmp_path):
    made = Inbox.make(tmp_path)
    assert made.is_here and (made.path / made.deliver(b"rows")).read_bytes() == b"rows"
    moved = made.path.rename(tmp_path / "moved")
    assert not made.is_here and made.deliver(b"rows") is None
    shutil.copytree(moved, made.path)
    assert not made.is_here


def test_what_a_killed_job_left_undelivered_is_removed(tmp_path):
    store = PartitionStore(tmp_path)
    store.open()
    store.make_inbox().deliver(b"rows")
    assert (store.damaged(), store.open(), list(tmp_path.glob("*/*"))) == ([], 0, [])


@pytest.mark.parametrize("count", [0, 1, 50_000])
@pytest.mark.parametrize("kind", ["?", "i1", "u1", "i4", "i8", "f2", "f8", "U9"])
def test_rows_that_encode_badly_still_fit_their_buffer(kind, count):
    random = np.random.default_rng(0)
    values = random.integers(-(2**63), 2**63, count)
    values = (values % 1000 if kind == "f2" else values).astype(kind)
    column = pa.array(values, mask=random.random(count) < 0.06)
    rows = pa.table({f"{'long ' * 200}{place}": column for place in range(30)})
    assert pq.read_table(pa.BufferReader(encode_partition(rows).content)).equals(rows)


def test_a_file_that_arrives_during_the_removal_leaves_nothing(tmp_path, monkeypatch):
    inbox, rmdir, late = Inbox.make(tmp_path), os.rmdir, []

    def deliver_first(*arguments, **options):
        late.append(inbox.deliver(b"rows"))
        rmdir(*arguments, **options)

    monkeypatch.setattr(os, "rmdir", deliver_first)
    inbox.remove()
    assert late == [None] and not list(tmp_path.iterdir())
