"""Operations that the compiler would not find by itself, written for each target."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from orchestrator.kernels.primitives import is_cuda, primitive
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.structures import BLOCK

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def _reaching(typing: Any, bounds: Any, start: Any, above: Any, below: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(bounds)(context, builder, values[0])
        width = builder.extract_value(array.shape, 1)
        highs = builder.gep(array.data, [values[1]])
        firsts = [highs, builder.gep(highs, [width])]
        compare = _compare_by_fours if is_cuda(builder) else _compare_by_eights
        return builder.zext(compare(builder, firsts, values[2:]), _INT64)

    return types.uint64(bounds, types.int64, types.float32, types.float32), generate


@primitive(_reaching)
def reaching(bounds: Array, start: int, above: np.float32, below: np.float32) -> np.uint64:
    """A bit for each of 16 places where row 0 reaches `above`, or row 1 reaches `below`.

    `start` is a multiple of 4.
    """
    places = slice(start, start + BLOCK)
    hits = (bounds[0, places] >= above) | (bounds[1, places] >= below)
    return np.uint64(np.packbits(hits, bitorder="little").view("<u2")[0])


def _compare_by_eights(builder: Any, firsts: Any, levels: Any) -> Any:
    """AVX2 takes longer to pack 16 answers than to read off 8 twice."""
    vector, mask = ir.VectorType(ir.FloatType(), 8), _INT32(0)
    for place in range(0, BLOCK, 8):
        hits = []
        for first, level in zip(firsts, levels, strict=True):
            address = builder.bitcast(builder.gep(first, [_INT32(place)]), vector.as_pointer())
            lone = builder.insert_element(vector(ir.Undefined), level, _INT32(0))
            broadcast = builder.shuffle_vector(lone, lone, ir.VectorType(_INT32, 8)([0] * 8))
            hits.append(builder.fcmp_ordered(">=", builder.load(address, align=4), broadcast))
        half = builder.zext(builder.bitcast(builder.or_(*hits), ir.IntType(8)), _INT32)
        # Empty assembly hides the half's origin, or the compiler would join the two again.
        half = builder.asm(ir.FunctionType(_INT32, [_INT32]), "", "=r,0", [half], False)
        mask = builder.or_(mask, builder.shl(half, _INT32(place)))
    return mask


def _compare_by_fours(builder: Any, firsts: Any, levels: Any) -> Any:
    """A GPU thread's widest load is 16 bytes."""
    pointer, mask = ir.VectorType(ir.FloatType(), 4).as_pointer(), _INT32(0)
    for place in range(0, BLOCK, 4):
        addresses = [builder.gep(first, [_INT32(place)]) for first in firsts]
        quads = [builder.load(builder.bitcast(at, pointer), align=16) for at in addresses]
        for lane in range(4):
            own, other = (
                builder.fcmp_ordered(">=", builder.extract_element(quad, _INT32(lane)), level)
                for quad, level in zip(quads, levels, strict=True)
            )
            bit = builder.select(builder.or_(own, other), _INT32(1 << place + lane), _INT32(0))
            mask = builder.or_(mask, bit)
    return mask


def _choose(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = builder.select(*values)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    kind = types.float64 if isinstance(yes, types.Float) else types.int64
    return kind(types.boolean, kind, kind), generate


@primitive(_choose)
def choose(condition: bool, yes: Any, no: Any) -> Any:
    """`yes if condition else no` for two floats or two integers, without a branch."""
    return yes if condition else no


def _rarely(typing: Any, condition: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if is_cuda(builder):
            return values[0]
        shape = ir.FunctionType(cgutils.bool_t, [cgutils.bool_t] * 2)
        expect = cgutils.get_or_insert_function(builder.module, shape, "llvm.expect.i1")
        return builder.call(expect, [values[0], cgutils.false_bit])

    return types.boolean(types.boolean), generate


@primitive(_rarely)
def rarely(condition: bool) -> bool:
    """The condition. The compiler would give its registers to any loop that it guards."""
    return condition
