"""Operations that the compiler would not find by itself, written for each target."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from orchestrator.kernels.primitives import is_cuda, primitive
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.layout import BLOCK

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def _reaching(typing: Any, bounds: Any, side: Any, start: Any, own: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(bounds)(context, builder, values[0])
        width = builder.extract_value(array.shape, 1)
        own_row = builder.mul(values[1], width)
        firsts = [
            builder.gep(array.data, [builder.add(row, values[2])])
            for row in (own_row, builder.sub(width, own_row))
        ]
        compare = _compare_by_fours if is_cuda(builder) else _compare_at_once
        return builder.zext(compare(builder, firsts, values[3:]), _INT64)

    return types.uint64(bounds, types.int64, types.int64, types.float32, types.float32), generate


@primitive(_reaching)
def reaching(bounds: Array, side: int, start: int, own: np.float32, other: np.float32) -> np.uint64:
    """A bit for each of 16 places where row `side` reaches `own`, or the other row `other`.

    `start` is a multiple of 4.
    """
    places = slice(start, start + BLOCK)
    hits = (bounds[side, places] >= own) | (bounds[1 - side, places] >= other)
    return np.uint64(np.packbits(hits, bitorder="little").view("<u2")[0])


def _compare_at_once(builder: Any, firsts: Any, levels: Any) -> Any:
    vector, hits = ir.VectorType(ir.FloatType(), BLOCK), []
    for first, level in zip(firsts, levels, strict=True):
        values = builder.load(builder.bitcast(first, vector.as_pointer()), align=4)
        lone = builder.insert_element(vector(ir.Undefined), level, _INT32(0))
        spread = builder.shuffle_vector(lone, lone, ir.VectorType(_INT32, BLOCK)([0] * BLOCK))
        hits.append(builder.fcmp_ordered(">=", values, spread))
    return builder.bitcast(builder.or_(*hits), ir.IntType(BLOCK))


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


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        fetch = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(fetch, [address, _INT32(0), _INT32(3), _INT32(1)])  # read, keep, data

    return types.void(array, types.int64), generate


@primitive(_prefetch)
def prefetch(array: Array, index: int) -> None:
    """Ask a CPU to start loading `array.flat[index]`. An index out of range does no harm."""
