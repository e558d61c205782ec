"""Starting a CPU worker as a copy of this process, which spares it seconds of imports."""

import gc
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

_is_claimed = False


def claim_process() -> None:
    """Say that this process runs our code alone, so that it may be forked and its collector tuned.

    The command does. A user's script or notebook has libraries and open files that we don't know.
    """
    global _is_claimed
    _is_claimed = True


def is_claimed() -> bool:
    return _is_claimed


def can_fork() -> bool:
    return _is_claimed and sys.platform == "linux" and threading.active_count() == 1


class Fork:
    """As much of `subprocess.Popen` as a Child needs, for a copy that runs `main`."""

    def __init__(self, main: Callable[[], None], log: int, environment: Mapping[str, str]) -> None:
        (their_input, our_output), (our_input, their_output) = os.pipe(), os.pipe()
        _keep_libraries_to_one_thread()
        gc.freeze()  # A collection in the copy would touch, and so duplicate, every page.
        with warnings.catch_warnings():
            # The idle pools of Arrow and OpenBLAS count as threads, and both handle a fork.
            warnings.simplefilter("ignore", DeprecationWarning)
            self.pid = os.fork()
        if not self.pid:
            try:
                _cut_ties(their_input, their_output, log)
                os.environ.update(environment)
                main()
            except BaseException:
                os.write(2, traceback.format_exc().encode())
            finally:
                os._exit(1)
        os.close(their_input)
        os.close(their_output)
        self.stdin, self.stdout = os.fdopen(our_output, "wb"), os.fdopen(our_input, "rb")
        self.returncode: int | None = None
        self._reaping = threading.Lock()

    def wait(self) -> int:
        with self._reaping:
            if self.returncode is None:
                self.returncode = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
            return self.returncode

    def kill(self) -> None:
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


@cache
def _keep_libraries_to_one_thread() -> None:
    """BLAS is loaded, so variables come too late, and its threads would fight the other workers."""
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)


def _cut_ties(*standard_streams: int) -> None:
    """Leave the terminal, and let go of the parent's files: its lock, and other workers' pipes."""
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for number, descriptor in enumerate(standard_streams):
        os.dup2(descriptor, number)
    # Replaced and not closed, or a file object left from the parent could close a newer file.
    nothing = os.open(os.devnull, os.O_RDONLY)
    for descriptor in [int(path.name) for path in Path("/dev/fd").iterdir()]:
        if descriptor >= len(standard_streams):
            os.dup2(nothing, descriptor)
