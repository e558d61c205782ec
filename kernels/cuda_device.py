"""The CUDA device, as far as real GPUs and the simulator share it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from orchestrator.kernels.compiler import Kernel
from orchestrator.kernels.cuda_launcher import SIMULATED
from orchestrator.kernels.device import Device, Value


@dataclass(frozen=True)
class Records:
    """An array of records on the device, held as bytes because CuPy has no record types."""

    raw: Any  # uint8 [record, byte]
    dtype: np.dtype[Any]

    def __len__(self) -> int:
        return len(self.raw)

    @property
    def nbytes(self) -> int:
        return int(self.raw.nbytes)

    def take(self, places: Any) -> "Records":
        return Records(self.raw[places], self.dtype)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return Records(self.raw[key], self.dtype)
        kind, offset = cast(Any, self.dtype.fields)[key][:2]
        return self.raw.view(kind)[:, offset // kind.itemsize]


class CudaDevice(Device):
    """As it stands, the simulator's device: NumPy stands in for CuPy."""

    name = "cuda"
    threads_a_block = 4  # Each is a Python thread in the simulator.

    def upload(self, value: Value) -> Value:
        return cast(Value, _map_arrays(self._upload_array, value))

    def download(self, array: Any) -> NDArray[Any]:
        if isinstance(array, Records):
            return self.to_host(array.raw).view(array.dtype).reshape(len(array))
        return self.to_host(array)

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Any:
        kind = np.dtype(dtype)
        if kind.names is None:
            return self.xp.empty(shape, kind)
        return Records(self.xp.empty((int(np.prod(shape)), kind.itemsize), np.uint8), kind)

    def words(self, records: Any) -> Any:
        return records.raw.view(np.uint64)

    def launch(self, kernel: Kernel, count: int, *arguments: Any, steps: int = 1) -> None:
        if count:
            blocks = -(-count // self.threads_a_block)
            launcher = kernel.cuda.dispatcher[blocks, self.threads_a_block]
            launcher(0, count, _map_arrays(_as_simulated_argument, arguments))

    def to_host(self, array: Any) -> NDArray[Any]:
        return np.array(array, order="C")

    def _upload_array(self, array: NDArray[Any]) -> Any:
        if array.dtype.names is None:
            return self.xp.array(array)
        raw = np.ascontiguousarray(array).view(np.uint8).reshape(len(array), array.itemsize)
        return Records(self.xp.array(raw), array.dtype)


def _as_simulated_argument(array: Any) -> Any:
    if isinstance(array, Records):
        return array.raw.view(np.dtype((np.record, array.dtype))).reshape(len(array))
    return array


def _map_arrays(convert: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, tuple):
        items = [_map_arrays(convert, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    is_array = isinstance(value, Records) or getattr(value, "ndim", 0) > 0
    return convert(value) if is_array else value


def open_cuda_device() -> Device:
    if SIMULATED:
        return CudaDevice()
    from orchestrator.kernels.gpu import GpuDevice

    return GpuDevice()
