"""Branch-free operations that the compiler would not find by itself, for each target."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from orchestrator.kernels.primitives import is_cuda, primitive
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.layout import BLOCK

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def _reaching(typing: Any, bounds: Any, side: Any, start: Any, level: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(bounds)(context, builder, values[0])
        row = builder.mul(values[1], builder.extract_value(array.shape, 1))
        first = builder.gep(array.data, [builder.add(row, values[2])])
        compare = _compare_by_fours if is_cuda(builder) else _compare_at_once
        return builder.zext(compare(builder, first, values[3]), _INT64)

    return types.uint64(bounds, types.int64, types.int64, types.float32), generate


@primitive(_reaching)
def reaching(bounds: Array, side: int, start: int, level: np.float32) -> np.uint64:
    """A bit for each of `bounds[side, start:start + 16]` at or over the level; 4 divides start."""
    return np.uint64(sum(1 << i for i in range(BLOCK) if bounds[side, start + i] >= level))


def _compare_at_once(builder: Any, first: Any, level: Any) -> Any:
    vector = ir.VectorType(ir.FloatType(), BLOCK)
    values = builder.load(builder.bitcast(first, vector.as_pointer()), align=4)
    levels = builder.insert_element(vector(ir.Undefined), level, _INT32(0))
    levels = builder.shuffle_vector(levels, levels, ir.VectorType(_INT32, BLOCK)([0] * BLOCK))
    return builder.bitcast(builder.fcmp_ordered(">=", values, levels), ir.IntType(BLOCK))


def _compare_by_fours(builder: Any, first: Any, level: Any) -> Any:
    """A GPU thread's widest load is 16 bytes."""
    quads = builder.bitcast(first, ir.VectorType(ir.FloatType(), 4).as_pointer())
    mask = _INT32(0)
    for quad in range(BLOCK // 4):
        values = builder.load(builder.gep(quads, [_INT32(quad)]), align=16)
        for lane in range(4):
            hit = builder.fcmp_ordered(">=", builder.extract_element(values, _INT32(lane)), level)
            mask = builder.or_(mask, builder.select(hit, _INT32(1 << 4 * quad + lane), _INT32(0)))
    return mask


def _choose(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if is_cuda(builder):
            return builder.select(*values)
        # The empty assembly hides the mask's origin; LLVM would turn it back into a branch.
        mask = builder.sext(values[0], _INT64)
        mask = builder.asm(ir.FunctionType(_INT64, [_INT64]), "", "=r,0", [mask], False)
        first, second = (builder.bitcast(value, _INT64) for value in values[1:])
        bits = builder.xor(second, builder.and_(mask, builder.xor(first, second)))
        return builder.bitcast(bits, values[1].type)

    kind = types.float64 if isinstance(yes, types.Float) else types.int64
    return kind(types.boolean, kind, kind), generate


@primitive(_choose)
def choose(condition: bool, yes: Any, no: Any) -> Any:
    """`yes if condition else no` for two floats or two integers, where a CPU would guess badly."""
    return yes if condition else no
