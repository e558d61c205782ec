"""Compiling the kernels that a job will call side by side, each once on a machine.

A kernel is claimed by the lock beside its file in the cache. Child processes claim the longest
first. This process claims what it needs now, and takes on others while it has to wait.
"""

import gc
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from orchestrator.kernels import store
from orchestrator.kernels.compile_process import CompileProcess

_POLL_SECONDS = 0.05

# Kernels done, of how many. A total of None is not known, and equal numbers mean the end.
Report = Callable[[int, int | None], None]


def _say_nothing(done: int, total: int | None) -> None:
    pass


class Build(Protocol):
    """One kernel, for one set of argument types."""

    @property
    def path(self) -> Path: ...

    @property
    def size(self) -> int:
        """Grows with the time that it takes."""

    @property
    def is_done(self) -> bool: ...

    def run(self) -> Any:
        """Load it, or else compile it and store it."""


class Precompilation(NamedTuple):
    calls: Callable[[], object]
    processes: Callable[[], int]  # the most that may compile at once, with this one


class Compilation:
    def __init__(self, report: Report = _say_nothing) -> None:
        self.precompilations: list[Precompilation] = []
        self._report = report
        self._shown: tuple[int, int | None] | None = None
        self._noted: list[Build] | None = None  # a list during a precompilation
        self._builds: dict[Path, Build] = {}  # empty unless some are missing
        self._children: list[CompileProcess] = []

    def obtain(self, build: Build) -> Any:
        """The function to call."""
        if self._noted is not None:
            self._noted.append(build)
            return lambda *arguments: None
        if not build.is_done:
            self._builds.setdefault(build.path, build)
        if not self._builds:
            return build.run()
        while self.precompilations:
            self._share_out(self.precompilations.pop())
        self._wait_for(build)
        function = build.run()
        self._show()
        if not self._missing():
            self.close()
        return function

    def close(self) -> None:
        self._builds.clear()
        while self._children:
            self._children.pop().end()

    def _share_out(self, precompilation: Precompilation) -> None:
        noted: list[Build] = []
        self._noted = noted
        try:
            precompilation.calls()
        finally:
            self._noted = None
        self._builds |= {each.path: each for each in noted if not each.is_done}
        missing = self._missing()
        if len(missing) < 2 or not store.can_lock(missing[0].path):
            return
        # More would end no sooner than the longest kernel does.
        useful = math.ceil(sum(each.size for each in missing) / missing[0].size)
        for _ in range(len(self._children) + 1, min(useful, precompilation.processes())):
            self._children.append(CompileProcess())
        for child in self._children:
            child.order(missing)

    def _wait_for(self, build: Build) -> None:
        deadline = time.monotonic() + store.LONGEST_WAIT
        self._show()
        missing = self._missing()
        if self._children and missing and missing[0].size > sum(each.size for each in missing[1:]):
            run_unless_claimed(missing[0])  # All waits for it, and a child has yet to start up.
        while not run_unless_claimed(build) and time.monotonic() < deadline:
            if not any(map(run_unless_claimed, self._missing())):
                time.sleep(_POLL_SECONDS)
            self._show()

    def _missing(self) -> list[Build]:
        missing = (each for each in self._builds.values() if not each.is_done)
        return sorted(missing, key=lambda each: -each.size)

    def _show(self) -> None:
        total, missing = len(self._builds), len(self._missing())
        state = total - missing, None if total == missing == 1 else total
        if state != self._shown:
            self._shown = state
            self._report(*state)


def run_unless_claimed(build: Build) -> bool:
    with store.claim(build.path) as is_ours:
        if is_ours and not build.is_done:
            with _collector_paused():
                build.run()
        return is_ours


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Nearly all of the great many objects that compiling makes are kept."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


_current: ContextVar[Compilation | None] = ContextVar("compilation", default=None)


@contextmanager
def compiling(report: Report = _say_nothing) -> Iterator[None]:
    """Within this, `precompiling` takes effect. No child process outlives it."""
    compilation = Compilation(report)
    token = _current.set(compilation)
    try:
        yield
    finally:
        _current.reset(token)
        compilation.close()


@contextmanager
def precompiling(calls: Callable[[], object], processes: Callable[[], int]) -> Iterator[None]:
    """If a kernel is missing within this, `calls` is run to learn which others to compile.

    Kernels that are not loaded yet then do nothing, so no index may come from a kernel's output.
    """
    waiting, precompilation = (
        (_current.get() or Compilation()).precompilations,
        Precompilation(calls, processes),
    )
    waiting.append(precompilation)
    try:
        yield
    finally:
        if precompilation in waiting:
            waiting.remove(precompilation)


def obtain(build: Build) -> Any:
    return (_current.get() or Compilation()).obtain(build)
