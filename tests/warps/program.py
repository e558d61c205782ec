"""PTX made ready to run."""

import ctypes
import threading

import numpy as np

from tests.warps import memory
from tests.warps.building import build
from tests.warps.errors import KernelFaultError
from tests.warps.flow import basic_blocks
from tests.warps.ptx import parse
from tests.warps.records import BlockCount, Launch
from tests.warps.translation import translate

_FAULTS = {
    1: "made a misaligned access at {:#x}",
    2: "reached outside its memory, at {:#x}",
    3: "trapped",
    4: "has no jump target number {}",
}
_one_at_a_time = threading.Lock()  # as on one stream, and the lanes are static in C


class _Request(ctypes.Structure):
    """The Launch of warp.h."""

    _fields_ = (
        ("thread_blocks", ctypes.c_uint64),
        ("threads_a_block", ctypes.c_uint64),
        ("parameters", ctypes.c_void_p),
        ("allocations", ctypes.c_void_p),
        ("allocation_count", ctypes.c_uint64),
        ("tallies", ctypes.c_void_p),
        ("fault", ctypes.c_uint64),
        ("fault_site", ctypes.c_uint64),
        ("fault_thread", ctypes.c_uint64),
        ("fault_value", ctypes.c_uint64),
    )


class Program:
    def __init__(self, ptx, name):
        self.ptx, self.name = ptx, name
        entry = parse(ptx)
        blocks = basic_blocks(entry)
        source, self._sites = translate(entry, blocks)
        self._blocks = list(_describe(blocks))
        self._library = ctypes.CDLL(str(build(source, "kernel.so")))

    def run(self, thread_blocks, threads_a_block, parameters):
        """`parameters` is the address of a pointer to each, as the driver gets them."""
        tallies = np.zeros((len(self._blocks), 2), np.uint64)
        with _one_at_a_time:
            allocations = memory.allocations()
            request = _Request(thread_blocks, threads_a_block, parameters)
            request.allocations = allocations.ctypes.data
            request.allocation_count = len(allocations)
            request.tallies = tallies.ctypes.data
            self._library.run(ctypes.byref(request))
        if request.fault:
            fault = _FAULTS[request.fault].format(request.fault_value)
            site = self._sites[request.fault_site]
            raise KernelFaultError(f"thread {request.fault_thread} of {self.name} {fault}: {site}")
        pairs = zip(self._blocks, tallies.tolist(), strict=True)
        counts = [BlockCount(*block, *tally) for block, tally in pairs]
        return Launch(self.name, thread_blocks * threads_a_block, counts)


def _describe(blocks):
    label, distance = "entry", -1
    for block in blocks:
        label, distance = (block.label, 0) if block.label else (label, distance + 1)
        text = "\n".join(instruction.text for instruction in block.instructions)
        yield f"{label}+{distance}" if distance else label, text, len(block.instructions)
