"""The only lines that need a real GPU."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import cupy
import cupyx
from numba import config, cuda
from numba.cuda.cudadrv.devicearray import DeviceNDArray
from numpy.typing import NDArray

from orchestrator.kernels.cuda_device import CudaDevice, Records


class Gpu(CudaDevice):
    """CuPy allocates every buffer and Numba borrows them, so there is one pool."""

    xp = cupy
    threads_a_block = 128

    def __init__(self) -> None:
        cuda.current_context()
        config.CUDA_LOW_OCCUPANCY_WARNINGS = 0  # Self-checks and last batches are rightly small.
        self._copies = cupy.cuda.Stream(non_blocking=True)
        if find_spec("rmm"):
            import rmm
            from rmm.allocators.cupy import rmm_cupy_allocator

            # Any other resource is one that the user, or an earlier job, has set up.
            if type(rmm.mr.get_current_device_resource()) is rmm.mr.CudaMemoryResource:
                rmm.reinitialize(pool_allocator=True, initial_pool_size=2**28)
            cupy.cuda.set_allocator(rmm_cupy_allocator)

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

    def as_argument(self, array: Any) -> Any:
        # Both libraries queue on the default stream, so nothing has to wait here.
        if not isinstance(array, Records):
            return cuda.as_cuda_array(array, sync=False)
        memory = cuda.as_cuda_array(array.raw, sync=False).gpu_data
        return DeviceNDArray((len(array),), (array.dtype.itemsize,), array.dtype, gpu_data=memory)

    def free_bytes(self) -> int:
        free, _ = cupy.cuda.runtime.memGetInfo()
        return int(free + cupy.get_default_memory_pool().free_bytes())
