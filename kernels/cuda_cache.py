"""Compiled CUDA kernels on disk, under names that cover all that the machine code depends on."""

import hashlib
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numba_cuda
import numpy as np
from cuda.pathfinder import DynamicLibNotFoundError, load_nvidia_dynamic_lib
from numba import cuda
from numba.cuda import serialize, types
from numba.cuda.core import config
from numba.cuda.cudadrv import driver

from orchestrator.kernels.compiler import cache_folder, may_be_cached
from orchestrator.kernels.store import read_or_make

_SETTINGS = ("BOUNDSCHECK", "CUDA_DEBUGINFO_DEFAULT", "OPT")


def load_or_compile(
    body: Callable[..., None], signature: tuple[Any, ...], compile_now: Callable[[], Any]
) -> Any:
    """numba-cuda's own cache has no lock or checksum, and sees one source file of a kernel."""
    if not may_be_cached(body.__module__):
        return compile_now()
    path = entry_path(body, signature)
    return pickle.loads(read_or_make(path, lambda: serialize.dumps(compile_now())))


def entry_path(body: Callable[..., None], signature: tuple[Any, ...]) -> Path:
    key = (
        f"{body.__module__}.{body.__qualname__}",
        [_describe(kind) for kind in signature],
        tuple(cuda.current_context().device.compute_capability),
        [getattr(config, name) for name in _SETTINGS],
        toolchain(),
    )
    digest = hashlib.sha256(repr(key).encode()).hexdigest()
    return cache_folder() / "cuda" / f"{body.__name__}-{digest[:32]}.kernel"


def _describe(kind: Any) -> Any:
    """The name of a named tuple's type leaves out its fields, whose order is compiled in."""
    if not isinstance(kind, types.BaseTuple):
        return str(kind)
    owner = getattr(kind, "instance_class", tuple)
    fields = getattr(kind, "fields", ())
    return owner.__module__, owner.__qualname__, fields, [_describe(item) for item in kind]


@cache
def toolchain() -> dict[str, Any]:
    packages = {each.__name__: each.__version__ for each in (llvmlite, numba, numba_cuda, np)}
    libraries = {name: _stamp(name) for name in ("nvvm", "nvJitLink")}
    return {"python": sys.version, "driver": driver.get_version(), **packages, **libraries}


def _stamp(library: str) -> tuple[int, int] | None:
    """The file's size and time, because NVVM gives the same version number in many releases."""
    try:
        path = load_nvidia_dynamic_lib(library).abs_path
    except DynamicLibNotFoundError:
        return None  # Without nvJitLink the driver links. Without NVVM, Numba will say so.
    status = Path(path).stat()
    return status.st_size, status.st_mtime_ns
