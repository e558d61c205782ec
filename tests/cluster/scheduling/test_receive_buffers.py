import weakref

import numpy as np
import pyarrow as pa
import pytest

from orchestrator.cluster.scheduling import receive_buffers
from orchestrator.cluster.scheduling.receive_buffers import (
    BLOCK_BYTES,
    SMALLEST_BYTES,
    ReceiveBuffers,
)


def address(memory):
    return pa.py_buffer(memory).address


@pytest.mark.parametrize(
    "hold",
    [
        lambda memory: memory[5:9],
        lambda memory: memoryview(memory[4:]).cast("i"),
        lambda memory: np.frombuffer(memory, "u1")[3:][::2],
        lambda memory: pa.py_buffer(memory[8:]).slice(1),
    ],
)
def test_a_block_is_used_again_only_when_no_part_of_it_is_held(hold):
    buffers = ReceiveBuffers()
    first = buffers.take(SMALLEST_BYTES)
    place, held = address(first), hold(first)
    del first
    second = buffers.take(SMALLEST_BYTES)
    assert address(second) != place
    del held
    assert address(buffers.take(BLOCK_BYTES)) == place


@pytest.mark.parametrize("size", [0, 9, SMALLEST_BYTES, BLOCK_BYTES, BLOCK_BYTES + 1])
def test_any_size_can_be_filled(size):
    memory = ReceiveBuffers().take(size)
    assert (memory.nbytes, memory.format, memory.readonly) == (size, "B", False)


def test_idle_blocks_are_given_back(monkeypatch):
    buffers = ReceiveBuffers()
    block = weakref.ref(buffers.take(SMALLEST_BYTES).obj.base)
    monkeypatch.setattr(receive_buffers, "IDLE_SECONDS", np.inf)
    buffers.take(9)
    assert block() is not None
    monkeypatch.setattr(receive_buffers, "IDLE_SECONDS", -1)
    buffers.take(9)
    assert block() is None
