import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from orchestrator.kernels.compiler import Kernel
from orchestrator.kernels.device import open_device
from tests import warps
from tests.warps import KernelFaultError, UnsupportedPtxError, memory
from tests.warps.handwritten import launch

pytestmark = warps.needs_emulator

OWN_CELL = "mad.wide.u32 %cells, %thread, 4, %cells;"


def tallies(record):
    return {block.label: (block.runs, block.lanes) for block in record.blocks}


def test_both_sides_of_a_branch_run_and_the_lanes_meet_again():
    cells = memory.allocate(40, np.uint32)
    body = f"""
        setp.lt.u32 %p0, %thread, 8; @%p0 bra LOW;
        mov.u32 %r0, 2; bra.uni AFTER;
        LOW: mov.u32 %r0, 1;
        AFTER: {OWN_CELL} st.global.u32 [%cells], %r0;
    """
    record = launch(body, cells.ctypes.data, threads=40)
    assert cells.tolist() == [1] * 8 + [2] * 32
    assert tallies(record) == {
        "entry": (2, 40),
        "entry+1": (2, 32),
        "LOW": (1, 8),
        "AFTER": (2, 40),
    }
    assert record.warp_instructions == (4 + 2 + 1 + 3) + (4 + 2 + 3)
    assert record.thread_instructions == 8 * (4 + 1 + 3) + 32 * (4 + 2 + 3)
    assert record.blocks[2].text == "mov.u32 %r0, 1"


def test_a_warp_loops_as_long_as_its_slowest_lane():
    body = """
        mov.u32 %r0, 0;
        AGAIN: add.u32 %r0, %r0, 1; setp.le.u32 %p0, %r0, %thread; @%p0 bra AGAIN;
    """
    found = tallies(launch(body, threads=32))
    assert found == {"entry": (1, 32), "AGAIN": (32, 32 * 33 // 2), "AGAIN+1": (1, 32)}


def test_a_way_out_of_one_side_keeps_the_lanes_apart():
    body = """
        setp.lt.u32 %p0, %thread, 8; @%p0 bra SHARED;
        setp.eq.u32 %p0, %thread, 31; @%p0 ret;
        SHARED: add.u32 %r0, %thread, 1;
    """
    assert tallies(launch(body, threads=32))["SHARED"] == (2, 31)


def test_an_indexed_jump_parts_the_lanes_many_ways():
    body = """
        rem.u32 %r0, %thread, 4;
        TABLE: .branchtargets FIRST, SECOND, FIRST, AFTER;
        brx.idx %r0, TABLE;
        FIRST: bra AFTER;
        SECOND: add.u32 %r0, %r0, 1;
        AFTER:
    """
    found = tallies(launch(body, threads=32))
    assert found == {"entry": (1, 32), "FIRST": (1, 16), "SECOND": (1, 8), "AFTER": (1, 32)}


def test_a_guarded_write_keeps_the_value_from_an_earlier_block():
    cells = memory.allocate(3, np.uint32)
    body = f"""
        add.u32 %r0, %thread, 10;
        LATER: setp.eq.u32 %p0|%p1, %thread, 1; @!%p1 mov.u32 %r0, 7;
        {OWN_CELL} st.global.u32 [%cells], %r0;
    """
    launch(body, cells.ctypes.data, threads=3)
    assert cells.tolist() == [10, 7, 12]


def test_tables_local_memory_vectors_and_atomics():
    cells = memory.copy_in(np.zeros(8, np.int32))
    body = """
        .local .align 8 .b8 depot[8];
        mov.u64 %d0, depot; st.local.u32 [%d0+4], %thread;
        LATER: ld.local.u32 %r0, [%d0+4]; red.global.add.u32 [%cells], %r0;
        atom.global.add.u32 %r0, [%cells+4], 1; st.global.u32 [%cells+8], %r0;
        ld.const.s8 %r1, [bytes+1]; ld.global.nc.u64 %d1, [word];
        { .reg .b32 %r1; mov.b64 {%r1, %r2}, %d1; mov.u32 %r3, %r1; }
        st.global.v4.u32 [%cells+16], {%r1, %r2, %r3, 9};
    """
    tables = ".const .align 1 .b8 bytes[2] = {1, 254}; .global .align 8 .u64 word = 0x500000006;"
    launch(body, cells.ctypes.data, threads=32, tables=tables)
    assert cells.tolist() == [sum(range(32)), 32, 31, 0, -2, 5, 6, 9]


@pytest.mark.parametrize(
    ("body", "offset", "message"),
    [
        (f"{OWN_CELL} ld.global.u32 %r0, [%cells]", 4, "thread 3 .* outside"),
        (f"{OWN_CELL} ld.global.u32 %r0, [%cells]", -4, "thread 0 .* outside"),
        ("mad.wide.u32 %d0, %thread, 2, %cells; st.u32 [%d0], 0", 0, "thread 1 .* misaligned"),
        ("ld.global.v2.u32 {%r0, %r1}, [%cells]", 4, "misaligned"),
        ("ld.local.u32 %r0, [%cells]", 0, "outside"),
        (".local .align 4 .b8 depot[4]; st.local.u32 [depot+4], 0", 0, "outside"),
        ("setp.eq.u32 %p0, %thread, 2; @%p0 trap", 0, "thread 2 .* trapped"),
    ],
)
def test_a_fault_names_the_thread_and_the_instruction(body, offset, message):
    cells = memory.allocate(4, np.uint32)
    with pytest.raises(KernelFaultError, match=f"{message}.*{re.escape(body.split('; ')[-1])}"):
        launch(body + ";", cells.ctypes.data + offset, threads=4)


def test_memory_starts_as_junk_and_lives_as_long_as_a_view_of_it():
    view = memory.allocate(4, np.uint32)[1:].view(np.uint8)
    body, address = "ld.global.u32 %r0, [%cells];", view.ctypes.data
    assert set(view) == {memory.JUNK}
    assert launch(body, address).warp_instructions == 4
    del view
    with pytest.raises(KernelFaultError, match="outside"):
        launch(body, address)


@pytest.mark.parametrize(
    "line",
    [
        "shfl.sync.down.b32 %r0, %r1, 1, 31, -1",
        "add.ftz.f32 %r0, %r1, %r2",
        "add.cc.u32 %r0, %r1, %r2",
        "sqrt.approx.f32 %r0, %r1",
        "cvt.s32.f32 %r0, %r1",
        "mov.u32 %r0, %clock",
        ".shared .align 4 .b8 common[4]",
    ],
)
def test_what_is_not_known_is_refused(line):
    with pytest.raises(UnsupportedPtxError, match=re.escape(line)):
        launch(line + ";")


@Kernel
def double(index, values, out):
    out[index] = 2 * values[index]


def launch_through_numba():
    device = open_device("cuda")
    assert type(device).__name__ == "GpuDevice"
    assert (warps.launched_kernels(), warps.launched_ptx(double)) == (set(), [])
    out = device.empty(100, np.int64)
    with warps.counting() as launches, ThreadPoolExecutor(1) as other_thread:
        values = device.xp.arange(100) + 1
        other_thread.submit(device.launch, double, 100, values, out).result()
    assert device.download_later(out)()[0].tolist() == list(range(2, 202, 2))
    assert [(each.kernel, each.threads) for each in launches] == [("double", 128)]
    assert (launches.operations, launches.array_operations) == ({"arange": 1, "add": 1}, 2)
    assert {(block.runs, block.lanes) for block in launches[0].blocks} == {(4, 128), (4, 100)}
    warps.assert_ran_cleanly(double, most_local_bytes=0)
    with pytest.raises(KernelFaultError, match="thread 100 of double reached outside"):
        device.launch(double, 101, values, out)
    return warps.launched_kernels()


@pytest.mark.slow
def test_the_real_device_launches_counts_and_reports_faults():
    assert warps.run_emulated(launch_through_numba) == {"double"}


def use_the_stand_ins():
    import cupy

    host = np.array([3.0, 1.0, 2.0])
    values = cupy.array(host)
    assert values[cupy.argsort(values)].tolist() == [1, 2, 3]
    assert isinstance(np.float64(2) * values, cupy.ndarray) and int(values.sum()) == 6
    for mistake in (
        lambda: values + host,
        lambda: host + values,
        lambda: np.asarray(values),
        lambda: host[cupy.arange(2)],
        lambda: cupy.sort(host),
        lambda: cupy.concatenate([values, host]),
        lambda: cupy.maximum(values, [1, 2, 3]),
        lambda: values.__setitem__(slice(None), host),
        lambda: values.max(initial=0),
    ):
        with pytest.raises(TypeError):
            mistake()
    with pytest.raises(ValueError, match="CuPy has no arrays"):
        cupy.empty(1, [("field", float)])
    assert not hasattr(cupy, "recarray")
    code = "import sys; assert 'numba' not in sys.modules; import cupy; print(cupy.__file__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{cupy.__file__}\n"


@pytest.mark.slow
def test_the_stand_in_keeps_host_and_device_apart_and_children_inherit_it():
    warps.run_emulated(use_the_stand_ins)


def count_waits():
    import cupy

    device = open_device("cuda")
    values = cupy.array([3, 0, 2])
    mask = values > 0
    for expected, work in (
        (0, lambda: device.upload(np.ones(3))),
        (0, lambda: values[cupy.argsort(values)].cumsum().max()),
        (0, lambda: cupy.where(mask, values, cupy.count_nonzero(values))),
        (0, lambda: device.download_later(values)),
        (1, lambda: device.download(values)),
        (1, lambda: int(values.sum())),
        (1, lambda: bool(mask.any())),
        (1, lambda: values[mask]),
        (1, lambda: values.copy().__setitem__(mask, 1)),
        (1, lambda: cupy.flatnonzero(values)),
        (1, lambda: cupy.where(mask)),
        (1, lambda: cupy.arange(values.max())),
        (1, lambda: cupy.repeat(values, values)),
        (2, lambda: cupy.bincount(values)),
        (3, lambda: device.download_later(values, mask)()),
    ):
        with warps.counting() as launches:
            work()
        assert launches.synchronisations == expected, launches.waits
        assert all(caller.startswith("test_emulator.py:") for _, caller in launches.waits)


@pytest.mark.slow
def test_the_stand_in_counts_each_time_that_cupy_would_wait_for_the_card():
    warps.run_emulated(count_waits)
