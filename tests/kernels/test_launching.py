"""A launch remembers its arguments' views and types, and must never remember wrongly."""

import os
import weakref
from collections import namedtuple
from itertools import combinations

import numpy as np
import pytest

from orchestrator.errors import RunError
from orchestrator.kernels.compiler import Kernel
from orchestrator.kernels.device import open_device
from tests import warps

Pair, Swapped = namedtuple("Pair", "low high"), namedtuple("Swapped", "high low")
ROW = np.dtype([("low", "f8"), ("high", "f8")], align=True)


@Kernel
def copy_highs(index, rows, out):
    out[index] = rows[index].high


def compare_kinds_with_types(device):
    from numba.cuda.typing.typeof import typeof

    from orchestrator.kernels.cuda_arguments import borrow

    flat, square = device.xp.zeros(16), device.xp.zeros((4, 4))
    arrays = [flat, flat[::2], flat[:1], flat[:0], flat.view(np.int64), square, square.T]
    arrays += [square[:, :2], square[:, 0], square[:1], square[:, :1], device.empty(2, ROW)]
    arrays += [device.empty(4, ROW)[::2], device.empty(2, [("high", "f8"), ("low", "f8")])]
    numbers = [1, -(2**63), 2**63 - 1, 2**63, True, 1.0, np.float32(1), np.uint64(1), np.int8(1)]
    tuples = [(), (1, 2), (1, 2.0), ((1, 2),), Pair(1, 2), Swapped(1, 2), Pair(flat, square)]
    borrowed = [borrow(value) for value in arrays + numbers + tuples]
    for (one, its_kind), (other, others_kind) in combinations(borrowed, 2):
        assert its_kind != others_kind or typeof(one) == typeof(other), (one, other)
    assert borrow(flat[:8])[1] == borrow(flat[3:])[1]
    with pytest.raises(TypeError, match="on the host; upload it first"):
        borrow((1, np.zeros(3)))


def launch_on_views_of_one_memory(device):
    host = np.arange(16.0).view(ROW)
    rows, out = device.upload(host), device.xp.zeros(8)
    for part in (slice(None), slice(4), slice(4, None), slice(None, None, 2)):
        count = len(host[part])
        device.launch(copy_highs, count, rows[part], out)
        assert device.download(out)[:count].tolist() == host[part]["high"].tolist()
    memory = weakref.ref(rows.raw)
    del rows
    assert memory() is None


def launch_in_slices_where_a_watchdog_runs():
    os.environ["WARPS_WATCHDOG"] = "1"
    device, host = open_device("cuda"), np.arange(20_000.0).view(ROW)
    rows = device.upload(host)
    # The emulated card has 132 multiprocessors.
    for steps, launches in ((1, 1), (1_500_000, 2), (3_000_000, 3)):
        out = device.xp.zeros(len(host))
        with warps.counting() as counted:
            device.launch(copy_highs, len(host), rows, out, steps=steps)
        assert len(counted) == launches and (device.download(out) == host["high"]).all()
    with pytest.raises(RunError, match="drives a display"):
        device.launch(copy_highs, len(host), rows, out, steps=4_000_000)


def launch_in_many_ways():
    compare_kinds_with_types(device := open_device("cuda"))
    launch_on_views_of_one_memory(device)


@pytest.mark.slow
@warps.needs_emulator
def test_kinds_tell_types_apart_and_views_keep_no_memory():
    warps.run_emulated(launch_in_many_ways)


@pytest.mark.slow
@warps.needs_emulator
def test_a_display_gets_launches_that_end_in_time():
    warps.run_emulated(launch_in_slices_where_a_watchdog_runs)
