"""Making sure that a Ctrl-C stops a job, even where a library drops the exception."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_was_interrupted = False


def remember_interrupts() -> None:
    """For a process that runs no more batches after a Ctrl-C: the command, and not a notebook."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, remember_and_raise)


def remember_and_raise(*_: object) -> None:
    global _was_interrupted
    _was_interrupted = True
    raise KeyboardInterrupt


@contextmanager
def catching_lost_interrupts() -> Iterator[Callable[[], None]]:
    """A Ctrl-C that lands in a finaliser, such as a Dask future's, is only printed and dropped.

    Gives a function that raises it again.
    """
    lost, earlier = threading.Event(), sys.unraisablehook

    def note(unraisable: Any) -> None:
        lost.set() if unraisable.exc_type is KeyboardInterrupt else earlier(unraisable)

    def raise_if_lost() -> None:
        if lost.is_set() or _was_interrupted:
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()  # Only it gets signals.
    if is_main:
        sys.unraisablehook = note
    try:
        yield raise_if_lost
    finally:
        if is_main:
            sys.unraisablehook = earlier
    raise_if_lost()
