"""How one Python function becomes machine code for both the CPU and CUDA."""

import hashlib
import re
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = "orchestrator.kernels."
_IMPORT = re.compile(rf"^from {re.escape(_PACKAGE)}([\w.]+) import", re.MULTILINE)


def shared(function: Function) -> Function:
    """Mark logic that both targets compile. It stays plain Python for the CUDA simulator."""
    return cast(Function, register_jitable(forceinline=True)(function))


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba would first load all that it needs to compile, SciPy included: a second's wait."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def compile_for_cpu(function: Function, module: str | None = None) -> Function:
    """Compile on first call. The function cannot allocate, which spares all reference counting."""
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", _nrt=False)
    module = module or function.__module__
    if module.startswith(_PACKAGE):
        # Numba reads the folder from its global settings, once, when caching is turned on.
        users_folder = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(_cache_folder(module.removeprefix(_PACKAGE), users_folder))
        try:
            dispatcher._cache = _QuickCache(function)
        except RuntimeError:
            pass  # Nowhere is writable, so each process compiles, and announces that it does.
        finally:
            numba.config.CACHE_DIR = users_folder
    return cast(Function, dispatcher)


def _cache_folder(module: str, users_folder: str) -> Path:
    """Numba misses changes in imported files, so the folder's name covers all of them."""
    reached, waiting = set(), [module, "compiling"]
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += _IMPORT.findall(_source(name))
    digest = hashlib.sha256("".join(map(_source, sorted(reached))).encode()).hexdigest()
    return Path(users_folder or user_cache_path("backtest-orchestrator")) / digest[:16]


@cache
def _source(module: str) -> str:
    return Path(__file__).parent.joinpath(*module.split(".")).with_suffix(".py").read_text("utf-8")


class Kernel:
    """Decorates `body(index, *arguments)`, which `Device.launch` calls once for each index."""

    def __init__(self, body: Callable[..., None]) -> None:
        # Numba's cache key pickles the body, which is stable only if it can be found by name.
        body.__qualname__ = body.__qualname__.removesuffix(".body") + ".body"
        self.body = shared(body)

    def __reduce__(self) -> tuple[type["Kernel"], tuple[Callable[..., None]]]:
        return Kernel, (self.body,)

    @cached_property
    def cpu(self) -> Callable[..., None]:
        body = self.body

        def loop(count: int, arguments: tuple[Any, ...]) -> None:
            for index in range(count):
                body(index, *arguments)

        # The name tells the kernels' cache files apart.
        loop.__qualname__ = f"{body.__name__}_loop"
        return compile_for_cpu(loop, body.__module__)

    @cached_property
    def cuda(self) -> Any:
        from orchestrator.kernels.cuda_launcher import launcher_for

        return launcher_for(self.body)
