"""Memory for the partitions that arrive from other machines, used again and again.

Dask takes fresh pages for each message, and having them zeroed is a third of a row's cost.
"""

import time
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orchestrator.cluster.scheduling.batch_sizes import MOST_ROW_BYTES

SMALLEST_BYTES = 2**22  # The system's allocator reuses smaller ones well enough.
BLOCK_BYTES = MOST_ROW_BYTES * 5 // 4  # A batch's rows are only forecast.
IDLE_SECONDS = 10.0


class ReceiveBuffers:
    def __init__(self) -> None:
        self._idle: list[NDArray[Any]] = []
        self._used_at = 0.0

    def take(self, size: int) -> memoryview:
        """Its block is free for another message once nothing refers to any part of it."""
        if not SMALLEST_BYTES <= size <= BLOCK_BYTES:
            # Heartbeats come this way, so a scheduler without work gives its blocks back.
            if time.monotonic() - self._used_at > IDLE_SECONDS:
                self._idle.clear()
            return np.empty(size, np.uint8).data
        self._used_at = time.monotonic()
        try:
            block = self._idle.pop()
        except IndexError:
            block = np.empty(BLOCK_BYTES, np.uint8)
        part = block[:size]
        weakref.finalize(part, self._idle.append, block)
        return part.data
