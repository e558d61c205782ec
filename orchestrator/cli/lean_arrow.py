"""Loading Arrow so that it takes less time and memory, in a process that runs only our code."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.cluster.launch.fork import is_claimed

_POOL = "ARROW_DEFAULT_MEMORY_POOL"


def load_lean_arrow() -> None:
    """Arrow makes both choices once, at its first array, and forked workers inherit them."""
    if not is_claimed() or {"pyarrow", "pandas"} & sys.modules.keys():
        return
    with _system_pool(), _without_pandas():
        import pyarrow

        pyarrow.array([0])


@contextmanager
def _system_pool() -> Iterator[None]:
    """Arrow's own keeps about 50 MiB more in each worker, and is no faster for a CPU's batches.

    A GPU's workers start afresh and keep Arrow's, as the system would map their larger ones anew.
    """
    if _POOL in os.environ:
        yield
        return
    os.environ[_POOL] = "system"
    try:
        yield
    finally:
        del os.environ[_POOL]


class _Refusal:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name, name=name)


@contextmanager
def _without_pandas() -> Iterator[None]:
    """Where pandas is installed, Arrow imports it only to ask whether a value is one of its own.

    That takes a third of a second, and a command has no such values.
    """
    sys.meta_path.insert(0, refusal := _Refusal())
    try:
        yield
    finally:
        sys.meta_path.remove(refusal)
