"""The only lines that need a real GPU."""

from collections.abc import Callable
from typing import Any

import cupy
import cupyx
from numba import cuda
from numpy.typing import NDArray

from orchestrator.kernels.compiler import Kernel
from orchestrator.kernels.cuda_arguments import borrow
from orchestrator.kernels.cuda_device import CudaDevice
from orchestrator.kernels.pools import open_pool
from orchestrator.kernels.watchdog import slices_for


class GpuDevice(CudaDevice):
    """CuPy allocates every buffer and Numba borrows them, so there is one pool."""

    xp = cupy
    threads_a_block = 128

    def __init__(self) -> None:
        card = cuda.current_context().device
        self.has_watchdog, self._multiprocessors = (
            card.KERNEL_EXEC_TIMEOUT,
            card.MULTIPROCESSOR_COUNT,
        )
        self._copies = cupy.cuda.Stream(non_blocking=True)
        self._idle_bytes = open_pool(cupy)

    def launch(self, kernel: Kernel, count: int, *arguments: Any, steps: int = 1) -> None:
        if not count:
            return
        threads, block = count, self.threads_a_block
        if self.has_watchdog:
            threads, block = slices_for(max(steps, 1), self._multiprocessors, block)
        for first in range(0, count, threads):
            stop = min(first + threads, count)
            kernel.cuda.launch(-((first - stop) // block), block, *borrow((first, stop, arguments)))

    def to_host(self, array: Any) -> NDArray[Any]:
        # A copy is sure to overlap a kernel only if it goes to pinned memory.
        overlaps = array.size and cupy.cuda.get_current_stream().ptr == self._copies.ptr
        pinned = cupyx.empty_pinned(array.shape, array.dtype) if overlaps else None
        host: NDArray[Any] = cupy.asnumpy(array, out=pinned)
        return host

    def download_later(self, *arrays: Any) -> Callable[[], list[NDArray[Any]]]:
        download, written = super().download_later(*arrays), cupy.cuda.get_current_stream().record()

        def on_the_side() -> list[NDArray[Any]]:
            written.synchronize()
            with self._copies:
                return download()

        return on_the_side

    def free_bytes(self) -> int:
        free, _ = cupy.cuda.runtime.memGetInfo()
        return int(free + self._idle_bytes())
