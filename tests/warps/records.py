"""What has run in this process, and at what cost."""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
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
    def lane_instructions(self):
        return sum(block.instructions * block.lanes for block in self.blocks)


class Launches(list):
    """A list of Launch, with the number of times that each CuPy operation was called."""

    def __init__(self):
        super().__init__()
        self.operations = Counter()

    @property
    def array_operations(self):
        return self.operations.total()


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
    _launched.setdefault(body, {})[ptx] = None
    for launches in _collectors.copy().values():
        launches.append(launch)


def note_operation(name):
    for launches in _collectors.copy().values():
        launches.operations[name] += 1
