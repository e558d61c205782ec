"""Storing batches on a thread of its own, so that writing overlaps the next kernels."""

import errno
import math
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from orchestrator.cluster.ranges import IdRange, IdSet
from orchestrator.cluster.store.inbox import Inbox
from orchestrator.cluster.store.partitions import PartitionStore, StoredStage
from orchestrator.cluster.store.row_bytes import Partition
from orchestrator.cluster.workload import Batch, Partial
from orchestrator.errors import RunError, describe_os_error

PARTITION_SECONDS = 2.0
PARTITION_BYTES = 32 * 2**20
MOST_WAITING_BYTES = 96 * 2**20
MOST_WAITING_WRITES = 64


class Writer:
    def __init__(self, store: PartitionStore) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(1, "partition-writer")
        self._writes: deque[tuple[Future[None], int]] = deque()  # each with its bytes
        self._inbox: Inbox | None = None
        self._stage: StoredStage | None = None
        self._batches: list[tuple[IdRange, Batch]] = []
        self._bytes = 0
        self._flushed_at = -math.inf  # The first write is at once, so a bad disk shows early.

    @property
    def is_lagging(self) -> bool:
        """New batches should wait, or rows would pile up in memory."""
        waiting = sum(size for _, size in self._writes)
        return waiting >= MOST_WAITING_BYTES or len(self._writes) >= MOST_WAITING_WRITES

    def open_inbox(self) -> Inbox:
        with self._explaining_errors():
            self._inbox = self._store.make_inbox()
        return self._inbox

    def begin(self, stage: StoredStage) -> None:
        self.flush()
        self._stage = stage

    def add_partition(self, span: IdRange, partial: Partial, partition: Partition) -> None:
        assert self._stage is not None
        arguments = self._stage, IdSet([span]), partial, partition
        write = self._thread.submit(self._store.store, *arguments)
        self._writes.append((write, partition.bytes_held))

    def add(self, span: IdRange, batch: Batch) -> None:
        """For a batch with few rows or none, which waits for others."""
        self._batches.append((span, batch))
        self._bytes += batch.partial.top.nbytes + (0 if batch.rows is None else batch.rows.nbytes)

    def tend(self) -> None:
        """Call often: starts a write when one is due, and raises if one has failed."""
        due = time.monotonic() - self._flushed_at >= PARTITION_SECONDS
        if due or self._bytes >= PARTITION_BYTES:
            self.flush()
        while self._writes and self._writes[0][0].done():
            self._finish_oldest()

    def flush(self) -> None:
        if self._stage is not None and self._batches:
            write = self._thread.submit(self._store.write, self._stage, self._batches)
            self._writes.append((write, self._bytes))
            self._batches, self._bytes, self._flushed_at = [], 0, time.monotonic()

    def close(self) -> None:
        """Write all that is left."""
        self.flush()
        self._thread.shutdown()
        if self._inbox is not None:
            self._inbox.remove()
        while self._writes:
            self._finish_oldest()

    def _finish_oldest(self) -> None:
        with self._explaining_errors():
            self._writes.popleft()[0].result()

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                problem = f"the disk that holds {self._store.folder} is full; free some space"
            else:
                problem = f"cannot write to {self._store.folder}: {describe_os_error(error)}"
            raise RunError(f"{problem}. What was stored before is safe") from error
