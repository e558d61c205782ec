"""Stands in for CuPy, with NumPy's arithmetic. Add only what CuPy itself has.

It is the stricter of the two: an index out of range raises here, where CuPy wraps it around.
"""

from types import SimpleNamespace

import numpy as np

from cupy import cuda as cuda
from cupy._array import METHODS, ndarray, operation, stand_ins, unwrap, wrap
from tests.warps import memory
from tests.warps.records import note_operation

_TYPES = "bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 dtype inf nan"
_ELEMENTWISE = """
    abs absolute add bitwise_and bitwise_or bitwise_xor ceil copysign divide equal exp floor
    floor_divide fmax fmin greater greater_equal invert isfinite isinf isnan left_shift less
    less_equal log log1p log2 logical_and logical_not logical_or maximum minimum multiply negative
    not_equal power remainder right_shift rint sign signbit sqrt square subtract trunc
"""
_REDUCTIONS = "sum prod mean any all max min argmax argmin cumsum cumprod"
# These want a device array first. The values are the keywords that CuPy takes too.
_OF_AN_ARRAY = {
    **{name: METHODS[name] for name in _REDUCTIONS.split()},
    "argsort": "axis kind",
    "ascontiguousarray": "dtype",
    "bincount": "weights minlength",
    "clip": "a_min a_max out",
    "copyto": "casting where",
    "count_nonzero": "axis",
    "diff": "n axis prepend append",
    "flatnonzero": "",
    "full_like": "fill_value dtype",
    "nan_to_num": "copy nan posinf neginf",
    "nonzero": "",
    "ones_like": "dtype",
    "repeat": "repeats axis",
    "searchsorted": "side sorter",
    "sort": "axis kind",
    "take": "axis out",
    "take_along_axis": "axis",
    "tile": "reps",
    "where": "",
    "zeros_like": "dtype",
}
_OF_SHAPES = {
    "arange": "stop step dtype",
    "full": "fill_value dtype order",
    "ones": "dtype order",
    "zeros": "dtype order",
}
_OF_SEQUENCES = {"concatenate": "axis out dtype", "stack": "axis out dtype"}


def empty(shape, dtype=float, order="C"):
    return ndarray(memory.allocate(shape, dtype, order))


def empty_like(prototype, dtype=None):
    return empty(unwrap(prototype).shape, dtype or prototype.dtype)


def array(source, dtype=None):
    on_device = isinstance(source, ndarray)
    note_operation("copy" if on_device else "upload")
    return wrap(np.array(unwrap(source) if on_device else source, dtype))


def asarray(source, dtype=None):
    suits = isinstance(source, ndarray) and (dtype is None or dtype == source.dtype)
    return source if suits else array(source, dtype)


def asnumpy(source, *, out=None):
    host = source.get() if isinstance(source, ndarray) else np.asarray(source)
    if out is None:
        return host
    if (out.shape, out.dtype) != (host.shape, host.dtype):
        raise ValueError("`out` must have the shape and type of the device array")
    out[...] = host
    return out


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


def _always_stable(function):
    def sort(values, axis=-1, kind=None):
        if kind not in (None, "stable"):
            raise ValueError("CuPy has only the stable sort")
        return function(values, axis, kind="stable")

    return sort


def _of_an_array(name, keywords):
    function = getattr(np, name)
    function = _always_stable(function) if name in ("sort", "argsort") else function

    def checked(first, *arguments, **options):
        if not isinstance(first, np.ndarray):
            raise TypeError(f"CuPy's {name} wants a device array, not {type(first).__name__}")
        result = function(first, *arguments, **options)
        return np.asarray(result) if isinstance(result, int) else result

    return operation(name, checked, keywords, shapes=name == "tile")


def _offered():
    for name in _ELEMENTWISE.split():
        yield name, operation(name, getattr(np, name), "out dtype casting")
    for name, keywords in _OF_AN_ARRAY.items():
        yield name, _of_an_array(name, keywords)
    for name, keywords in (_OF_SHAPES | _OF_SEQUENCES).items():
        yield name, operation(name, getattr(np, name), keywords, shapes=name in _OF_SHAPES)


globals().update(_offered())
globals().update({name: getattr(np, name) for name in _TYPES.split()})
stand_ins.update({getattr(np, name): stand_in for name, stand_in in _offered()})
