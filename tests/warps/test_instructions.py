"""Single instructions at their edges. The results are worked out from PTX's definitions."""

from functools import cache
from math import inf, nan

import numpy as np
import pytest
from numpy import float32 as f32
from numpy import float64 as f64
from numpy import int16 as s16
from numpy import int32 as s32
from numpy import int64 as s64
from numpy import uint16 as u16
from numpy import uint32 as u32
from numpy import uint64 as u64

from tests.cuda_tools import assemble
from tests.warps import memory, needs_emulator
from tests.warps.handwritten import kernel_text, launch

pytestmark = needs_emulator

YES, NO = np.True_, np.False_
# Opcode, result, operands. A plain int is written into the instruction.
CASES = [
    ("add.s32", s32(-(2**31)), s32(2**31 - 1), s32(1)),
    ("mul.lo.s16", s16(1), s16(-1), s16(-1)),
    ("mul.hi.u64", u64(2**64 - 2), u64(2**64 - 1), u64(2**64 - 1)),
    ("mul.hi.s64", s64(-1), s64(-1), s64(5)),
    ("mul.hi.u16", u16(65534), u16(65535), u16(65535)),
    ("mul.wide.s32", s64(-(2**32)), s32(-(2**31)), s32(2)),
    ("mad.wide.u32", u64(2**33 + 5), u32(2**31), u32(4), u64(5)),
    ("mad.hi.s32", s32(6), s32(-1), s32(1), s32(7)),
    ("div.s64", s64(-3), s64(-7), s64(2)),
    ("div.s32", s32(-(2**31)), s32(-(2**31)), s32(-1)),
    ("rem.s64", s64(-1), s64(-7), s64(2)),
    ("rem.u32", u32(5), u32(5), u32(2**32 - 1)),
    ("abs.s32", s32(4), s32(-4)),
    ("min.s32", s32(-1), s32(-1), s32(1)),
    ("min.u32", u32(1), u32(2**32 - 1), u32(1)),
    ("shl.b64", u64(0), u64(1), u32(64)),
    ("shl.b16", u16(0x8000), u16(3), u32(15)),
    ("shr.u32", u32(0), u32(2**31), u32(32)),
    ("shr.s32", s32(-1), s32(-(2**31)), u32(200)),
    ("shf.l.wrap.b32", u32(0x0000002F), u32(0xF0000000), u32(2), u32(36)),
    ("shf.r.wrap.b32", u32(0x2F000000), u32(0xF0000000), u32(2), u32(4)),
    ("shf.l.clamp.b32", u32(7), u32(7), u32(9), u32(40)),
    ("shf.r.clamp.b32", u32(9), u32(7), u32(9), u32(40)),
    ("prmt.b32", u32(0xFF881155), u32(0x44332211), u32(0x88776655), u32(0xF704)),
    ("lop3.b32", u32(0b1010_0110), u32(0xF0), u32(0xCC), u32(0xAA), 0b1010_0110),
    ("brev.b32", u32(0xD0000000), u32(0b1011)),
    ("brev.b64", u64(1), u64(2**63)),
    ("popc.b64", u32(64), u64(2**64 - 1)),
    ("clz.b32", u32(32), u32(0)),
    ("clz.b64", u32(23), u64(2**40)),
    ("bfind.u64", s32(-1), u64(0)),
    ("bfind.s32", s32(2), s32(-8)),
    ("bfind.shiftamt.u32", s32(27), u32(16)),
    ("bfe.u32", u32(0xF), u32(0xF0000000), u32(28), u32(8)),
    ("bfe.s32", s32(-2), s32(0x60), u32(4), u32(3)),
    ("bfe.s32", s32(-8), s32(-(2**31)), u32(28), u32(8)),
    ("bfe.s64", s64(0), s64(-1), u32(3), u32(0)),
    ("bfi.b32", u32(0xBFFFFFFF), u32(0xAB), u32(0xFFFFFFFF), u32(28), u32(8)),
    ("bfi.b64", u64(5), u64(5), u64(9), u32(0), u32(64)),
    ("selp.b32", u32(2), u32(1), u32(2), NO),
    ("setp.lt.s32", YES, s32(-1), s32(0)),
    ("setp.lo.u32", NO, s32(-1), s32(0)),
    ("setp.ne.f64", NO, f64(nan), f64(1)),
    ("setp.neu.f64", YES, f64(nan), f64(1)),
    ("setp.geu.f32", YES, f32(nan), f32(1)),
    ("setp.geu.f32", NO, f32(0), f32(1)),
    ("setp.lt.and.s32", NO, s32(0), s32(1), NO),
    ("setp.gt.or.s32", YES, s32(0), s32(1), YES),
    ("xor.pred", NO, YES, YES),
    ("testp.finite.f64", NO, f64(-inf)),
    ("testp.subnormal.f32", YES, f32(1e-40)),
    ("min.f64", f64(2), f64(nan), f64(2)),
    ("max.f32", f32(2), f32(2), f32(nan)),
    ("min.f64", f64(-0.0), f64(0.0), f64(-0.0)),
    ("max.f64", f64(0.0), f64(0.0), f64(-0.0)),
    ("max.NaN.f32", f32(nan), f32(2), f32(nan)),
    ("neg.f64", f64(-0.0), f64(0.0)),
    ("copysign.f64", f64(-3), f64(-0.0), f64(3)),
    ("fma.rn.f64", f64(-(2.0**-60)), f64(1 + 2**-30), f64(1 - 2**-30), f64(-1)),
    ("add.rp.f64", f64(1 + 2**-52), f64(1), f64(1e-30)),
    ("sub.rz.f32", f32(1 - 2**-24), f32(1), f32(1e-30)),
    ("add.f64", f64(1), f64(1), f64(1e-30)),
    ("rcp.rn.f64", f64(-inf), f64(-0.0)),
    ("cvt.rzi.s32.f64", s32(2**31 - 1), f64(1e10)),
    ("cvt.rzi.s64.f64", s64(2**63 - 1), f64(2**63)),
    ("cvt.rzi.s64.f64", s64(-(2**63)), f64(nan)),
    ("cvt.rzi.s32.f32", s32(0), f32(nan)),
    ("cvt.rzi.u64.f64", u64(0), f64(-5)),
    ("cvt.rzi.u64.f64", u64(2**63), f64(2**63)),
    ("cvt.rni.s32.f64", s32(2), f64(2.5)),
    ("cvt.rmi.s64.f32", s64(-3), f32(-2.5)),
    ("cvt.rpi.f64.f64", f64(-0.0), f64(-0.5)),
    ("cvt.rn.f64.u64", f64(2**64), u64(2**64 - 1)),
    ("cvt.rz.f64.u64", f64(2**64 - 2048), u64(2**64 - 1)),
    ("cvt.rn.f32.f64", f32(1), f64(1 + 2**-24)),
    ("cvt.rp.f32.f64", f32(1 + 2**-23), f64(1 + 2**-40)),
    ("cvt.rm.f32.f64", f32(np.finfo(f32).max), f64(1e300)),
    ("cvt.sat.f32.f32", f32(0), f32(nan)),
    ("cvt.s32.s8", s32(-128), u32(0x180)),
    ("cvt.u64.s32", u64(2**64 - 1), s32(-1)),
    ("cvt.s64.u32", s64(2**32 - 1), s32(-1)),
    ("cvt.u16.u64", u16(0x5678), u64(0x12345678)),
    ("cvt.sat.s16.s32", s16(-32768), s32(-70000)),
]
CELLS = 5  # for each case: the result, and the operands


def register(value, place):
    return f"%{ {1: 'p', 2: 'h', 4: 'r', 8: 'd'}[value.itemsize] }{place}"


def lines_for(row, opcode, result, *operands):
    """Operands come from memory, so that gcc cannot work the results out beforehand."""
    names = []
    for place, value in enumerate(operands, 1):
        cell = f"[%cells+{8 * (CELLS * row + place)}]"
        names.append(str(value) if type(value) is int else register(value, place))
        if isinstance(value, np.bool_):
            yield f"ld.global.u8 %h7, {cell}; setp.ne.u16 %p{place}, %h7, 0;"
        elif isinstance(value, np.generic):
            yield f"ld.global.b{8 * value.itemsize} {names[-1]}, {cell};"
    yield f"{opcode} {register(result, 0)}, {', '.join(names)};"
    cell = f"[%cells+{8 * CELLS * row}]"
    if isinstance(result, np.bool_):
        yield f"selp.u16 %h0, 1, 0, %p0; st.global.u8 {cell}, %h0;"
    else:
        yield f"st.global.b{8 * result.itemsize} {cell}, {register(result, 0)};"


BODY = "\n".join(line for row, case in enumerate(CASES) for line in lines_for(row, *case))


@cache
def results():
    cells = memory.allocate((len(CASES), CELLS), u64)
    for row, (_, _, *operands) in enumerate(CASES):
        for place, value in enumerate(operands, 1):
            cells[row, place] = int.from_bytes(np.asarray(value).tobytes(), "little")
    launch(BODY, cells.ctypes.data)
    return cells


@pytest.mark.parametrize("row", range(len(CASES)), ids=[case[0] for case in CASES])
def test_an_instruction_gives_its_defined_result(row):
    expected = CASES[row][1]
    # The text tells the two zeros apart, and takes every NaN alike.
    assert repr(results()[row].view(expected.dtype)[0]) == repr(expected)


def test_the_cases_are_real_ptx():
    assert assemble(kernel_text(BODY)).registers > 0
