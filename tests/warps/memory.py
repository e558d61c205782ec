"""Device memory: host memory whose live allocations are on record.

With WARPS_MEMORY_BYTES a card runs out at that size, though it reports more, as when another
program takes memory. The first process to get there crashes instead, if it can remove the file
that WARPS_CRASH_ONCE names.
"""

import math
import os
import resource
import weakref
from pathlib import Path

import numpy as np

from tests.warps.records import note_in_journal

JUNK = 0xA5
_ALIGNMENT = 512  # as from CuPy's pool
_live = {}  # start and size, by the id of the array that owns the bytes


class OutOfMemoryError(MemoryError):
    """As cupy.cuda.memory.OutOfMemoryError."""

    def __init__(self, size, total, limit=0):
        super().__init__(size, total, limit)

    def __str__(self):
        return "Out of memory allocating {:,} bytes (allocated so far: {:,} bytes).".format(
            *self.args
        )


def _make_room(size):
    if limit := os.environ.get("WARPS_MEMORY_BYTES"):
        held = sum(size for _, size in _live.copy().values())
        if held + size > int(limit):
            _crash_if_asked()
            note_in_journal("refused", size)
            raise OutOfMemoryError(size, held)


def _crash_if_asked():
    try:
        Path(os.environ["WARPS_CRASH_ONCE"]).unlink()
    except (KeyError, FileNotFoundError):
        return
    os.write(2, b"the emulated card fell off the bus\n")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.abort()


def allocate(shape, dtype=float, order="C"):
    """A NumPy array of junk that kernels may reach for as long as it, or a view of it, lives."""
    shape = tuple(np.atleast_1d(shape).astype(int).tolist())
    size = math.prod(shape) * np.dtype(dtype).itemsize
    _make_room(size)
    # The margin keeps a small overrun from landing in a neighbour, where it would pass.
    owner = np.full(size + 2 * _ALIGNMENT, JUNK, np.uint8)
    offset = -owner.ctypes.data % _ALIGNMENT
    _live[id(owner)] = (owner.ctypes.data + offset, size)
    weakref.finalize(owner, _live.pop, id(owner))
    return np.ndarray(shape, dtype, owner, offset, order=order)


def copy_in(array):
    by_columns = array.flags.f_contiguous and not array.flags.c_contiguous
    copy = allocate(array.shape, array.dtype, "F" if by_columns else "C")
    copy[...] = array
    return copy


def holds(array):
    return id(array.base) in _live


def allocations():
    """Rows of start and size, by rising start."""
    return np.array(sorted(_live.copy().values()), np.uint64).reshape(-1, 2)
