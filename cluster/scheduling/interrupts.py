"""Keeping a Ctrl-C that Python would lose."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def catching_lost_interrupts() -> Iterator[Callable[[], None]]:
    """One that lands in a finaliser, such as a Dask future's, is only printed and then dropped.

    Gives a function that raises it again.
    """
    lost, earlier = threading.Event(), sys.unraisablehook

    def note(unraisable: Any) -> None:
        lost.set() if unraisable.exc_type is KeyboardInterrupt else earlier(unraisable)

    def raise_if_lost() -> None:
        if lost.is_set():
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
