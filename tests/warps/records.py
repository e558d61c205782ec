"""What has run in this process, and at what cost."""

import os
import time
import traceback
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class BlockCount(NamedTuple):
    label: str  # the nearest label above, with "+1" and so on for the blocks that follow it
    text: str
    instructions: int
    runs: int  # by a warp
    lanes: int  # active, summed over the runs


@dataclass(frozen=True)
class Launch:
    kernel: str
    threads: int  # started, so a whole number of thread blocks
    blocks: list[BlockCount] = field(repr=False)

    @property
    def warp_instructions(self):
        return sum(block.instructions * block.runs for block in self.blocks)

    @property
    def thread_instructions(self):
        return sum(block.instructions * block.lanes for block in self.blocks)


class Launches(list):
    """A list of Launch, with the calls of each CuPy operation and the host's waits for the card."""

    def __init__(self):
        super().__init__()
        self.operations = Counter()
        self.waits = Counter()  # by the cause, and the function that asked for it

    @property
    def array_operations(self):
        return self.operations.total()

    @property
    def synchronisations(self):
        return self.waits.total()


_PATIENCE_SECONDS = 120
_DEVICE_FILES = ("device.py", "cuda_device.py", "gpu.py")
_collectors = {}
_launched = {}  # the PTX of each signature, by the kernel's body


@contextmanager
def counting():
    """Collect what any thread launches meanwhile."""
    launches = Launches()
    _collectors[id(launches)] = launches
    try:
        yield launches
    finally:
        del _collectors[id(launches)]


def launched_kernels():
    """The names of the kernels that have run in this process."""
    return {body.__name__ for body in _launched.copy()}


def launched_ptx(kernel):
    """The PTX that has run for a Kernel: one text for each signature, and none if it never ran."""
    return list(_launched.get(kernel.body, ()))


def note_launch(body, ptx, launch):
    note_in_journal(body.__name__, launch.threads)
    _launched.setdefault(body, {})[ptx] = None
    for launches in _collectors.copy().values():
        launches.append(launch)


def note_in_journal(event, size):
    """For a test of several processes, which names a file in WARPS_JOURNAL.

    At the event in WARPS_MEET_AT each card waits for the other, so that neither does all the work.
    """
    if not (path := os.environ.get("WARPS_JOURNAL")):
        return
    with Path(path).open("a") as journal:
        journal.write(f"{os.environ['CUDA_VISIBLE_DEVICES'].split(',')[0]} {event} {size}\n")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while event == os.environ.get("WARPS_MEET_AT") and time.monotonic() < deadline:
        if len({card for card, noted, _ in read_journal(path) if noted == event}) == 2:
            return
        time.sleep(0.05)


def read_journal(path):
    """Card, event and size: a kernel's name and threads, or "refused" and the bytes."""
    lines = map(str.split, Path(path).read_text().splitlines())
    return [(card, event, int(size)) for card, event, size in lines]


def note_operation(name):
    for launches in _collectors.copy().values():
        launches.operations[name] += 1


def note_wait(cause, times=1):
    """Real CuPy would block here until the card had done all that was queued."""
    if times and (collectors := _collectors.copy()):
        caller = _caller()
        for launches in collectors.values():
            launches.waits[cause, caller] += times


def _caller():
    """The nearest function outside the stand-in and the devices, which only pass requests on."""
    for frame, line in traceback.walk_stack(None):
        path = Path(frame.f_code.co_filename)
        is_stand_in = frame.f_globals["__name__"].partition(".")[0] in ("cupy", "cupyx")
        if not (is_stand_in or path.name in _DEVICE_FILES or path == Path(__file__)):
            return f"{path.name}:{line} {frame.f_code.co_name}"
    return "unknown"
