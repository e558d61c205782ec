"""How one Python function becomes machine code for both the CPU and CUDA."""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import serialize
from numba.core.caching import FunctionCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.extending import overload, register_jitable
from platformdirs import user_cache_path

from orchestrator.kernels.pipeline import KernelPipeline, SharedPipeline
from orchestrator.kernels.store import read_whole, write_whole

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
    if (function.__module__ or "").startswith(_PACKAGE):  # A user's may need all of Numba.
        options = {"forceinline": True, "no_cfunc_wrapper": True, "pipeline_class": SharedPipeline}
        overload(function, options, strict=False, target="cpu")(lambda *types, **named: function)
    return cast(Function, register_jitable(forceinline=True)(function))


class _Entries:
    """A file for each signature, which holds its key.

    Numba numbers its files through an index, and two processes that compile different signatures
    at once can then be served each other's code.
    """

    def __init__(self, stem: Path) -> None:
        self._stem = stem

    def _path(self, key: Any) -> Path:
        described = repr((key, numba.__version__, sys.implementation.cache_tag))
        return Path(f"{self._stem}-{hashlib.sha256(described.encode()).hexdigest()[:24]}.nbc")

    def load(self, key: Any) -> Any:
        content = read_whole(self._path(key))
        stored_key, code = pickle.loads(content) if content else (None, None)
        return code if stored_key == key else None

    def save(self, key: Any, code: Any) -> None:
        with suppress(OSError):  # Writing the file then fails too, and says so.
            self._stem.parent.mkdir(parents=True, exist_ok=True)
        write_whole(self._path(key), serialize.dumps((key, code)))


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Keyed by the kernels' text alone, so that every installation of it finds the same files."""

    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        self._name, self._py_func, self._cache_path = repr(function), function, str(folder)
        self._cache_file = _Entries(folder / function.__qualname__)
        self.enable()

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load all that it needs to compile, SciPy included: a second's wait.
        rtsys.initialize(context)
        code = self._cache_file.load(self._index_key(signature, context.codegen()))
        return code and CompileResult._rebuild(context, *code)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # Those are addresses in this process.
            self._cache_file.save(self._index_key(signature, compiled.codegen), compiled._reduce())


def compile_for_cpu(function: Function, module: str | None = None) -> Function:
    """Compile on first call. The function cannot allocate, which spares all reference counting."""
    dispatcher = numba.njit(
        function,
        nogil=True,
        error_model="numpy",
        _nrt=False,
        no_cfunc_wrapper=True,
        pipeline_class=KernelPipeline,
    )
    module = module or function.__module__
    if may_be_cached(module):
        dispatcher._cache = _KernelCache(function, cache_folder() / module.removeprefix(_PACKAGE))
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
