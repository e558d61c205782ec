"""Streams and events. All work is done by the time it is queued, so waits are only counted."""

import threading
from itertools import count
from types import SimpleNamespace

from tests.warps.memory import OutOfMemoryError
from tests.warps.records import note_wait

_handles = count(0x1000)


class Event:
    def synchronize(self):
        note_wait("event")


class Stream:
    def __init__(self, null=False, non_blocking=False):
        self.ptr = 0 if null else next(_handles)

    def __enter__(self):
        _entered.streams.append(self)
        return self

    def __exit__(self, *error):
        _entered.streams.pop()

    def record(self):
        return Event()

    def synchronize(self):
        note_wait("stream")


class _Entered(threading.local):
    def __init__(self):
        self.streams = [Stream(null=True)]


_entered = _Entered()


def get_current_stream():
    return _entered.streams[-1]


memory = SimpleNamespace(OutOfMemoryError=OutOfMemoryError)
runtime = SimpleNamespace(
    memGetInfo=lambda: (79 << 30, 80 << 30), deviceSynchronize=lambda: note_wait("device")
)
