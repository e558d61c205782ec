"""The thin CUDA wrapper around a kernel's body. Importing this loads Numba's CUDA target."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np

# numba-cuda still refers to an alias that NumPy 2.5 dropped.
vars(np).setdefault("row_stack", np.vstack)

from numba import config, cuda  # noqa: E402

SIMULATED = bool(config.ENABLE_CUDASIM)  # type: ignore[attr-defined]  # Numba sets it at import.


class Launcher:
    def __init__(self, body: Callable[..., None]) -> None:
        def thread(first: int, stop: int, arguments: tuple[Any, ...]) -> None:
            index = first + cuda.grid(1)
            if index < stop:
                body(index, *arguments)

        self.body, self.thread = body, thread
        self._compiled: dict[Hashable, Any] = {}

    @cached_property
    def dispatcher(self) -> Any:
        # Link-time optimisation would compile twice, and run other code than the tests inspect.
        return cuda.jit(self.thread) if SIMULATED else cuda.jit(self.thread, lto=False)

    def launch(self, blocks: int, threads: int, values: tuple[Any, ...], kinds: Hashable) -> None:
        """Values with equal `kinds` must have equal types, which are slow to work out."""
        if (found := self._compiled.get(kinds)) is None:
            found = self._compiled[kinds] = self._load(values)
        compiled, stream = found
        compiled.launch(values, (blocks, 1, 1), (threads, 1, 1), stream)

    def _load(self, values: tuple[Any, ...]) -> tuple[Any, Any]:
        """The kernel for these values' types, and the default stream. The simulator has neither."""
        from cuda.core import Stream
        from numba.cuda.typing.typeof import typeof

        from orchestrator.kernels.cuda_arguments import remember_packing
        from orchestrator.kernels.cuda_cache import load_or_compile

        signature = tuple(map(typeof, values))
        compiled = load_or_compile(self.body, signature, lambda: self.dispatcher.compile(signature))
        compiled.py_func = self.thread  # A fresh kernel has it, and pickling drops it.
        remember_packing(compiled)
        compiled.bind()
        return compiled, Stream.from_handle(0)
