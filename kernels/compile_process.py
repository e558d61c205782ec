"""A child process that compiles kernels into the cache, until its parent lets go or dies."""

import gc
import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any, cast


class CompileProcess:
    def __init__(self) -> None:
        from orchestrator.kernels.compiler import cache_folder

        environment = {
            "PYTHONPATH": os.pathsep.join(path or os.curdir for path in sys.path),
            "NUMBA_CACHE_DIR": str(cache_folder().parent),
            "OPENBLAS_NUM_THREADS": "1",
        }
        # Not multiprocessing, which would run a user's script again.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # The parent meets any error itself, when it takes over.
            env=os.environ | environment,
            start_new_session=True,  # Ctrl-C is for the parent to handle.
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # and on Windows
        )
        self._pipe = cast(IO[bytes], self._process.stdin)

    def order(self, builds: Sequence[Any]) -> None:
        with suppress(OSError):  # It has died, which `end` reports.
            # Twice pickled, so that the child empties the pipe without waiting for its imports.
            pickle.dump([pickle.dumps(build) for build in builds], self._pipe)
            self._pipe.flush()

    def end(self) -> None:
        if code := self._process.poll():
            logging.getLogger(__name__).warning(
                "A process that was compiling kernels ended with code %s; this one took over.", code
            )
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._pipe.close()


def _serve() -> None:
    gc.disable()  # It is short-lived, and makes little garbage.
    # On Windows, loading a library such as NumPy hangs while a thread reads standard input.
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    orders: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_follow_parent, args=(pipe, orders), daemon=True).start()

    from orchestrator.kernels.compilation import run_unless_claimed

    while True:
        run_unless_claimed(pickle.loads(orders.get()))


def _follow_parent(pipe: IO[bytes], orders: SimpleQueue[bytes]) -> None:
    """The system closes the pipe when the parent dies, even by SIGKILL."""
    try:
        while True:
            for order in pickle.load(pipe):
                orders.put(order)
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve()
