"""Device memory: host memory whose live allocations are on record."""

import math
import weakref

import numpy as np

JUNK = 0xA5
_ALIGNMENT = 512  # as from CuPy's pool
_live = {}  # start and size, by the id of the array that owns the bytes


def allocate(shape, dtype=float, order="C"):
    """A NumPy array of junk that kernels may reach for as long as it, or a view of it, lives."""
    shape = tuple(np.atleast_1d(shape).astype(int).tolist())
    size = math.prod(shape) * np.dtype(dtype).itemsize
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
