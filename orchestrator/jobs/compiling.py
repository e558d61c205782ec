"""Telling the compiler what a job will call, and how much of this machine it may use."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from orchestrator.cluster.dask_internals import cpu_count
from orchestrator.cluster.launch.worker_layout import host_bytes
from orchestrator.kernels.compilation import rehearsing

_PROCESS_BYTES = 2**29  # at the peak of the longest kernel, with room to spare


def expecting(calls: Callable[[], object], workers: int | None) -> AbstractContextManager[None]:
    """If a kernel is missing within this, those of `calls` are compiled beside it."""
    return rehearsing(calls, lambda: compiling_processes(workers))


def compiling_processes(workers: int | None) -> int:
    cores = cpu_count()
    return max(1, min(cores, workers or cores, host_bytes() // _PROCESS_BYTES))
