"""Lending CuPy's arrays to Numba's kernels, cheaply enough to do it at every launch."""

from collections.abc import Hashable
from ctypes import c_double
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.cudadrv.devicearray import DeviceNDArray
from numba.cuda.typing.typeof import typeof

from orchestrator.kernels.cuda_device import Records

# The class alone settles the type of these. Not so for int, whose largest values are unsigned.
_SCALARS = {bool, float, *(np.dtype(code).type for code in "?fd" + np.typecodes["AllInteger"])}


def borrow(value: Any) -> tuple[Any, Hashable]:
    """The value as a launch accepts it, and its kind: values of one kind have one Numba type.

    The caller keeps the arrays alive until the launch is queued. Both libraries queue on the
    default stream, so nothing has to wait here.
    """
    kind: Any = type(value)
    if kind in _SCALARS or (kind is int and value.bit_length() < 64):
        return value, kind
    if kind is tuple and not value:
        return value, kind
    if isinstance(value, tuple):
        items, kinds = zip(*map(borrow, value), strict=True)
        return items if kind is tuple else tuple.__new__(kind, items), (kind, kinds)
    if kind is Records:
        address = value.raw.__cuda_array_interface__["data"][0]
        return _view(address, value.raw.shape[:1], value.raw.strides[:1], value.dtype)
    if (interface := getattr(value, "__cuda_array_interface__", None)) is not None:
        return _view(interface["data"][0], value.shape, interface["strides"], value.dtype)
    if isinstance(value, np.ndarray):
        raise TypeError("a kernel was given an array on the host; upload it first")
    return value, typeof(value)


@lru_cache(maxsize=4096)
def _view(
    address: int, shape: tuple[int, ...], strides: tuple[int, ...] | None, dtype: np.dtype[Any]
) -> tuple[Any, Hashable]:
    """It owns no memory and says only what its arguments say, so it cannot go out of date."""
    layout = {"shape": shape, "strides": strides, "typestr": dtype.str}
    view = cuda.from_cuda_array_interface({"version": 3, "data": (address, False), **layout})
    if dtype.names:
        view = DeviceNDArray(shape, view.strides, dtype, gpu_data=view.gpu_data)
    order = view.flags["C_CONTIGUOUS"], view.flags["F_CONTIGUOUS"]
    is_broadcast = 0 in view.strides and view.size > 0
    return view, (dtype, view.ndim, order, is_broadcast)


def remember_packing(compiled: Any) -> None:
    """Have this kernel turn each view into the driver's parameters once, and not at each launch."""
    pack_slowly = partial(type(compiled)._prepare_args, compiled)

    def pack(kind: Any, value: Any, stream: Any, afterwards: Any, parameters: list[Any]) -> None:
        if type(value) is float:
            parameters.append(c_double(value))
        elif type(value) is DeviceNDArray:
            if (packed := getattr(value, "packed", None)) is None:
                packed = []
                pack_slowly(kind, value, stream, afterwards, packed)
                value.packed = packed
            parameters += packed
        elif isinstance(value, tuple):
            for item_kind, item in zip(kind.types, value, strict=True):
                pack(item_kind, item, stream, afterwards, parameters)
        else:
            pack_slowly(kind, value, stream, afterwards, parameters)

    compiled._prepare_args = pack
