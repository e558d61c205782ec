"""How one Python function becomes machine code for both the CPU and CUDA."""

import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import serialize
from numba.core.caching import FunctionCache
from numba.core.compiler import CompileResult
from numba.core.runtime.nrt import rtsys
from numba.extending import overload, register_jitable
from platformdirs import user_cache_path

from orchestrator.kernels.compilation import obtain
from orchestrator.kernels.pipeline import KernelPipeline, SharedPipeline
from orchestrator.kernels.store import read_whole, write_whole

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = "orchestrator.kernels."
_PRIVATE_OPTIONS: Any = {"no_cfunc_wrapper": True}  # Numba's annotations leave it out.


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
    chosen = numba.config.CACHE_DIR  # type: ignore[attr-defined]  # Numba sets these at import.
    return Path(chosen or user_cache_path("backtest-orchestrator")) / _DIGEST


def may_be_cached(module: str) -> bool:
    """Only the code that the digest covers: no user's, and none after an upgrade or an edit."""
    try:
        return module.startswith(_PACKAGE) and digest_of(_SOURCES) == _DIGEST
    except OSError:  # A file is being replaced right now.
        return False


def shared(function: Function) -> Function:
    """Mark logic that both targets compile. It stays plain Python for the CUDA simulator."""
    if (function.__module__ or "").startswith(_PACKAGE):  # A user's may need all of Numba.
        options = _PRIVATE_OPTIONS | {"forceinline": True, "pipeline_class": SharedPipeline}
        overload(function, options, strict=False, target="cpu")(lambda *types, **named: function)
    return register_jitable(forceinline=True)(function)


class _Entries:
    """A file for each signature, which holds its key.

    Numba numbers its files through an index, and two processes that compile different signatures
    at once can then be served each other's code.
    """

    def __init__(self, stem: Path) -> None:
        self._stem = stem

    def path(self, key: Any) -> Path:
        described = repr((key, numba.__version__, sys.implementation.cache_tag))
        return Path(f"{self._stem}-{hashlib.sha256(described.encode()).hexdigest()[:24]}.nbc")

    def load(self, key: Any) -> Any:
        content = read_whole(self.path(key))
        stored_key, code = pickle.loads(content) if content else (None, None)
        return code if stored_key == key else None

    def save(self, key: Any, code: Any) -> None:
        with suppress(OSError):  # Writing the file then fails too, and says so.
            self._stem.parent.mkdir(parents=True, exist_ok=True)
        write_whole(self.path(key), serialize.dumps((key, code)))


class _KernelCache(FunctionCache):
    """Keyed by the kernels' text alone, so that every installation of it finds the same files."""

    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        self._name, self._py_func, self._cache_path = repr(function), function, str(folder)
        self._entries = _Entries(folder / function.__qualname__)
        self.enable()

    def path(self, signature: Any, context: Any) -> Path:
        return self._entries.path(self._index_key(signature, context.codegen()))

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load all that it needs to compile, SciPy included: a second's wait.
        rtsys.initialize(context)
        code = self._entries.load(self._index_key(signature, context.codegen()))
        return code and CompileResult._rebuild(context, *code)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # Those are addresses in this process.
            self._entries.save(self._index_key(signature, compiled.codegen), compiled._reduce())


class _Build:
    """A kernel for some argument types. Another process finds it by the name of its `source`."""

    def __init__(self, dispatcher: Any, source: Callable[..., Any], signature: Any) -> None:
        self._dispatcher, self._source, self._signature = dispatcher, source, signature
        self.path: Path = dispatcher._cache.path(signature, dispatcher.targetctx)

    def __reduce__(self) -> tuple[Any, ...]:
        return _find_build, (self._source.__module__, self._source.__name__, self._signature)

    @cached_property
    def size(self) -> int:
        return sum(len(each.__code__.co_code) for each in _reached_from(self._source))

    @property
    def is_done(self) -> bool:
        is_stored = os.path.exists(self.path)  # noqa: PTH110  A Path raises if it may not look.
        return is_stored or self._signature in self._dispatcher.overloads

    def run(self) -> Any:
        return type(self._dispatcher).compile(self._dispatcher, self._signature)


def _find_build(module: str, name: str, signature: Any) -> _Build:
    kernel = getattr(import_module(module), name)
    if isinstance(kernel, Kernel):
        return _Build(kernel.cpu, kernel.body, signature)
    return _Build(kernel, kernel.py_func, signature)


@cache
def _reached_from(function: Callable[..., Any]) -> frozenset[Callable[..., Any]]:
    named = map(function.__globals__.get, function.__code__.co_names)
    called = (each for each in named if inspect.isfunction(each) and each is not function)
    ours = (each for each in called if each.__module__.startswith(_PACKAGE))
    return frozenset([function]).union(*map(_reached_from, ours))


def compile_for_cpu(function: Function, body: Callable[..., Any] | None = None) -> Function:
    """Compile on first call. The function cannot allocate, which spares all reference counting.

    `body` is that of the Kernel whose loop this is.
    """
    private = _PRIVATE_OPTIONS | {"_nrt": False}
    dispatcher: Any = numba.njit(
        function, nogil=True, error_model="numpy", pipeline_class=KernelPipeline, **private
    )
    source = body or function
    if may_be_cached(module := source.__module__):
        dispatcher._cache = _KernelCache(function, cache_folder() / module.removeprefix(_PACKAGE))
        # Numba calls this for argument types that are new to it, and then calls the result.
        dispatcher.compile = lambda signature: obtain(_Build(dispatcher, source, signature))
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
        return compile_for_cpu(loop, body)

    @cached_property
    def cuda(self) -> Any:
        from orchestrator.kernels.cuda_launcher import Launcher

        return Launcher(self.body)
