"""Adding a position's open profit to the steps of its life, twelve at a time.

Most lives are shorter, so the loop seldom goes round twice. The 0 of other steps changes no bit.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from orchestrator.kernels.primitives import primitive, times
from orchestrator.kernels.records import Array

STEPS_AT_ONCE, _LANES = 12, 4
_FLOATS, _INTEGERS = (ir.VectorType(kind, _LANES) for kind in (ir.DoubleType(), ir.IntType(64)))

Row = tuple[Array, int]  # an array, and the place of step 0 in it


def _broadcast(builder: Any, number: Any) -> Any:
    empty = ir.VectorType(number.type, _LANES)(ir.Undefined)
    lone = builder.insert_element(empty, number, cgutils.int32_t(0))
    return builder.shuffle_vector(lone, lone, ir.VectorType(cgutils.int32_t, _LANES)([0] * _LANES))


def _add_profits(
    typing: Any, profits: Any, closes: Any, first: Any, stop: Any, units: Any, entry: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def vector_at(kind: Any, row: Any, step: Any) -> Any:
            array, origin = cgutils.unpack_tuple(builder, row)
            start = builder.gep(context.make_array(kind[0])(context, builder, array).data, [origin])
            return builder.bitcast(builder.gep(start, [step]), _FLOATS.as_pointer())

        first, stop = values[2:4]
        units, entry = (_broadcast(builder, each) for each in values[4:])
        start, stride = builder.and_(first, first.type(-_LANES)), first.type(STEPS_AT_ONCE)
        with cgutils.for_range_slice(builder, start, stop, stride) as (base, _):
            since, until = (_broadcast(builder, builder.sub(each, base)) for each in (first, stop))
            for ahead in range(0, STEPS_AT_ONCE, _LANES):
                steps = _INTEGERS(list(range(ahead, ahead + _LANES)))
                is_open = builder.icmp_signed("<", steps, until)
                if not ahead:
                    is_open = builder.and_(is_open, builder.icmp_signed(">=", steps, since))
                step = builder.add(base, base.type(ahead))
                close = builder.load(vector_at(closes, values[1], step), align=8)
                profit = builder.fmul(units, builder.fsub(close, entry))
                profit = builder.select(is_open, profit, _FLOATS([0.0] * _LANES))
                sums = vector_at(profits, values[0], step)
                builder.store(builder.fadd(builder.load(sums, align=8), profit), sums, align=8)
        return context.get_dummy_value()

    numbers = types.int64, types.int64, types.float64, types.float64
    return types.none(profits, closes, *numbers), generate


@primitive(_add_profits)
def add_profits(
    profits: Row, closes: Row, first: int, stop: int, units: float, entry: float
) -> None:
    """Both arrays must reach STEPS_AT_ONCE past these steps, and `closes` as far before them."""
    for step in range(first, stop):
        profits[0].flat[profits[1] + step] += times(units, closes[0][closes[1] + step] - entry)
