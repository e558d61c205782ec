"""A user's function: compiling it with its helpers, and telling whether it has changed."""

import hashlib
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakSet

import numpy as np

from orchestrator.kernels.compiler import Kernel, shared

_registered: WeakSet[Callable[..., Any]] = WeakSet()


def kernel_of(function: Callable[..., None]) -> Kernel:
    """A kernel over `(first id, rows, inputs)`. The plain functions that it calls compile too."""
    for helper in _functions(function):
        if helper not in _registered:
            _registered.add(shared(helper))

    def fill_row(index: int, first: int, rows: Any, inputs: tuple[Any, ...]) -> None:
        function(first + index, rows[index], *inputs)

    return Kernel(fill_row)


def fingerprint(function: Callable[..., None], *values: Any) -> str:
    """Changes with the code of the function or its helpers, their constants, or these values."""
    digest = hashlib.sha256(_as_bytes(values))
    for helper in _functions(function):
        for code in _code_objects(helper.__code__):
            constants = [value for value in code.co_consts if not isinstance(value, CodeType)]
            digest.update(code.co_code + _as_bytes((code.co_names, *constants)))
        digest.update(_as_bytes((*_outer_values(helper), helper.__defaults__)))
    return digest.hexdigest()


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, tuple):
        return b"(" + b",".join(map(_as_bytes, value)) + b")"
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{value.shape}".encode() + value.tobytes()
    return repr(value).encode() if np.isscalar(value) else b""


def _functions(function: Callable[..., Any]) -> list[Callable[..., Any]]:
    found = [function]
    for known in found:
        for value in _outer_values(known):
            is_users = isinstance(value, FunctionType) and not _is_library(value)
            if is_users and value not in found:
                found.append(value)
    return found


def _is_library(function: FunctionType) -> bool:
    return (function.__module__ or "").partition(".")[0] in ("numpy", "numba", "orchestrator")


def _outer_values(function: Callable[..., Any]) -> list[Any]:
    names = [name for code in _code_objects(function.__code__) for name in code.co_names]
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    for module in [value for value in values if isinstance(value, ModuleType)]:
        values += [vars(module)[name] for name in names if name in vars(module)]
    return [getattr(value, "py_func", value) for value in values]  # Numba's, unwrapped


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)
