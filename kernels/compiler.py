"""How one Python function becomes machine code for both the CPU and CUDA."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = "orchestrator.kernels."


def digest_of(folder: Path) -> str:
    """Of the name and text of each Python file under a folder, the same on every system."""
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("[!.]*.py")}
    digest = hashlib.sha256()
    for name in sorted(files):
        text = files[name].read_bytes().replace(b"\r\n", b"\n")
        digest.update(f"{name} {len(text)} ".encode() + text)
    return digest.hexdigest()[:16]


_SOURCES = Path(__file__).parent
_DIGEST = digest_of(_SOURCES)  # Every kernel's file imports this one first.


def sources_digest() -> str:
    """Changes with any file of the kernels, as they were when this process imported them."""
    return _DIGEST


def cache_folder() -> Path:
    """Numba misses changes in imported files, so the folder's name covers all of them."""
    return Path(numba.config.CACHE_DIR or user_cache_path("backtest-orchestrator")) / _DIGEST


def may_be_cached(module: str) -> bool:
    """Only the code that the digest covers: no user's, and none after an upgrade or an edit."""
    try:
        return module.startswith(_PACKAGE) and digest_of(_SOURCES) == _DIGEST
    except OSError:  # A file is being replaced right now.
        return False


def shared(function: Function) -> Function:
    """Mark logic that both targets compile. It stays plain Python for the CUDA simulator."""
    return cast(Function, register_jitable(forceinline=True)(function))


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba would first load all that it needs to compile, SciPy included: a second's wait."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            self.disable()
            with suppress(OSError):
                self.flush()
                self.enable()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # As on a full disk. The next process announces that it compiles.
            self._save_overload(signature, compiled)


def compile_for_cpu(function: Function, module: str | None = None) -> Function:
    """Compile on first call. The function cannot allocate, which spares all reference counting."""
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", _nrt=False)
    module = module or function.__module__
    if may_be_cached(module):
        folder = cache_folder() / module.removeprefix(_PACKAGE)
        # Numba reads the folder from its global settings, once, when caching is turned on.
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            cache = _QuickCache(function)
            # If that one can't be written, Numba takes another, whose name has no digest.
            if Path(cache.cache_path).is_relative_to(folder):
                dispatcher._cache = cache
        except RuntimeError:
            pass  # Nowhere is writable, so each process compiles, and announces that it does.
        finally:
            numba.config.CACHE_DIR = users_folder
    return cast(Function, dispatcher)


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
        from orchestrator.kernels.cuda_launcher import Launcher

        return Launcher(self.body)
