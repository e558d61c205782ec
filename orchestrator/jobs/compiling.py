"""Telling the compiler what a job will call, and how much of this machine it may use."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import psutil

from orchestrator.cluster.dask_internals import cpu_count
from orchestrator.cluster.launch.worker_layout import host_bytes
from orchestrator.kernels.compilation import precompiling

_PROCESS_BYTES = 2**29  # at the peak of the longest kernel, with room to spare


def expecting(calls: Callable[[], object], workers: int | None) -> AbstractContextManager[None]:
    """If a kernel is missing within this, those of `calls` are compiled beside it."""
    return precompiling(calls, lambda: compiling_processes(workers))


def compiling_processes(workers: int | None) -> int:
    most = min(cores := cpu_count(), workers or cores)
    # A container's limit takes longer to look up than a second process saves.
    free = host_bytes() if most > 2 else psutil.virtual_memory().available
    return max(1, min(most, int(free) // _PROCESS_BYTES))
