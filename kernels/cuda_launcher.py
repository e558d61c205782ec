"""The thin CUDA wrapper around a kernel's body. Importing this loads Numba's CUDA target."""

from collections.abc import Callable
from typing import Any

import numpy as np

# numba-cuda still refers to an alias that NumPy 2.5 dropped.
vars(np).setdefault("row_stack", np.vstack)

from numba import config, cuda  # noqa: E402

SIMULATED = bool(config.ENABLE_CUDASIM)


def launcher_for(body: Callable[..., None]) -> Any:
    def thread(count: int, arguments: tuple[Any, ...]) -> None:
        index = cuda.grid(1)
        if index < count:
            body(index, *arguments)

    # Link-time optimisation would compile twice, and run other code than the tests inspect.
    return cuda.jit(thread) if SIMULATED else cuda.jit(thread, lto=False)
