"""Where arrays live and kernels run. Callers write the same lines for every device."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

import numpy as np
import psutil
from numpy.typing import DTypeLike, NDArray

from orchestrator.kernels.compiler import Kernel

Value = TypeVar("Value")


class Device:
    """The CPU. Other devices override what differs."""

    name = "cpu"
    xp: ModuleType = np  # NumPy or CuPy, for array expressions

    def upload(self, value: Value) -> Value:
        """Copy an array, or each array in nested tuples, to the device."""
        return value

    def download(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

    def download_later(self, *arrays: Any) -> Callable[[], list[NDArray[Any]]]:
        """A function that any thread may call, without waiting for kernels launched after this.

        Nothing may write to the arrays again.
        """
        return lambda: list(map(self.download, arrays))

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Any:
        """A device array. Records have one dimension, and index by field, slice or index array."""
        return np.empty(shape, dtype)

    def words(self, records: Any) -> Any:
        """The same memory as [record, 64-bit word]."""
        return records.view(np.uint64).reshape(len(records), records.itemsize // 8)

    def launch(self, kernel: Kernel, count: int, *arguments: Any, steps: int = 1) -> None:
        """`steps` is the most work for one index, in bars, where that grows with the data."""
        kernel.cpu(count, arguments)

    def free_bytes(self) -> int:
        return psutil.virtual_memory().available


CPU = Device()


def open_device(name: str) -> Device:
    """The device "cpu" or "cuda". Raises if it cannot be used: there is no fallback."""
    if name == "cpu":
        return CPU
    from orchestrator.kernels.cuda_device import open_cuda_device

    return open_cuda_device()
