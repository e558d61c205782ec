"""The pool that a GPU's buffers come from: RMM's if its extra is installed, or else CuPy's."""

from collections.abc import Callable
from importlib.metadata import distributions
from types import ModuleType

_FIRST_RMM_BYTES = 2**28
_OLDEST_RMM = (26, 10)  # as in the extras. Images come with older ones, which nobody asked for.


def open_pool(cupy: ModuleType) -> Callable[[], int]:
    """Gives a function for the bytes that the pool has taken from the card and is not using."""
    if not _has_rmm():
        return lambda: int(cupy.get_default_memory_pool().free_bytes())

    import rmm
    from rmm.allocators.cupy import rmm_cupy_allocator
    from rmm.statistics import enable_statistics

    # Any other resource is one that the user, or an earlier job, has set up.
    if type(rmm.mr.get_current_device_resource()) is rmm.mr.CudaMemoryResource:
        rmm.reinitialize(pool_allocator=True, initial_pool_size=_FIRST_RMM_BYTES)
    enable_statistics()  # RMM's pool knows its size, but not how much of it is in use.
    cupy.cuda.set_allocator(rmm_cupy_allocator)

    counter = resource = rmm.mr.get_current_device_resource()
    while not isinstance(resource, rmm.mr.PoolMemoryResource):
        if not isinstance(resource, rmm.mr.UpstreamResourceAdaptor):
            return lambda: 0
        resource = resource.get_upstream()
    return lambda: int(resource.pool_size() - counter.allocation_counts.current_bytes)


def _has_rmm() -> bool:
    installed = (each for name in ("rmm-cu12", "rmm-cu13") for each in distributions(name=name))
    return any(tuple(map(int, each.version.split(".")[:2])) >= _OLDEST_RMM for each in installed)
