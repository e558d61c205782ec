"""Why a worker's process ended, from its exit code and the end of what it wrote."""

import faulthandler
import logging
import os
import re
import signal
from contextlib import suppress
from typing import IO, NamedTuple

LESS_MEMORY = "use fewer workers or a smaller --batch-size"

_TAIL_BYTES = 2**15
_LONGEST_QUOTE = 400
_FATAL = re.compile("Fatal Python error: |Windows fatal exception: ")  # as faulthandler writes
_PLACE = re.compile(r'File "(.+)", line (\d+) in (\S+)')
_KILLED = -9


class WorkerExit(NamedTuple):
    worker: str  # its name
    cause: str  # goes on from the name

    def __str__(self) -> str:
        return f"Worker {self.worker} {self.cause}"


def log_crashes() -> None:
    """For a worker: its standard error is to end with what went wrong, and where."""
    logging.disable(logging.INFO)
    faulthandler.enable(2, all_threads=False)


def read_tail(log: IO[bytes]) -> str:
    """Its writer must have ended, as the two may share one position in the file."""
    with suppress(ValueError):  # closed
        log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
        return log.read().decode(errors="replace")
    return ""


def describe_exit(code: int, output: str) -> str:
    """Goes on from the process's name. `code` is negative for a signal, as in `subprocess`."""
    if code == _KILLED:
        text = f"was killed, as the system does when memory is short (if so, {LESS_MEMORY})"
    elif code < 0:
        text = f"ended on signal {-code} ({signal.strsignal(-code)})"
    else:
        text = f"ended with exit code {code}"
    words, *dump = _FATAL.split(output, maxsplit=1)
    if dump and (place := _PLACE.search(dump[0])):
        text, output = text + " in {2} ({0}:{1})".format(*place.groups()), words
    return text + quote_output(output)


def quote_output(output: str) -> str:
    """Two lines, as C++ needs to name an exception, but not a piece of a traceback."""
    lines = [line for line in output.splitlines() if line.strip()][-2:]
    words = " ".join(map(str.strip, lines[-1:] if lines and lines[0][0].isspace() else lines))
    return f"; its last output: {words[-_LONGEST_QUOTE:]}" if words else ""
