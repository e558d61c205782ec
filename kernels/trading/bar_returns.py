"""Adding up the returns of the bars for which a position is held, eight bars at a time.

Floats add up differently in another order, so the order is fixed here, for every device: four
running sums take two bars each a step, and are added in pairs at the end. `_step` is the one
statement of that, for NumPy's arrays and for the vectors that LLVM compiles.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from orchestrator.kernels.primitives import is_cuda, primitive, rounded_product
from orchestrator.kernels.records import Array

_LANES = 4
BARS_A_STEP = 2 * _LANES
_VECTOR = ir.VectorType(ir.DoubleType(), _LANES)

# The sums of the returns, of their squares, and of the squares of those below 0; then the lowest
# and the highest close.
Sums = tuple[float, float, float, float, float]
Where = Callable[[Any, Any, Any], Any]


def _step(totals: Any, earlier: Any, later: Any, offset: Any, where: Where) -> Any:
    """`earlier` and `later` are two vectors each, of the closes before and of each bar."""
    returns, squares, downside, lowest, highest = totals
    one, other = earlier[0] + offset, earlier[1] + offset
    # Dividing is the slowest part, so two bars share one division.
    inverse = 1.0 / (one * other)
    one, other = (later[0] - earlier[0]) * other * inverse, (later[1] - earlier[1]) * one * inverse
    one_squared, other_squared = one * one, other * other
    return (
        returns + (one + other),
        squares + (one_squared + other_squared),
        downside + (where(one < 0.0, one_squared, 0.0) + where(other < 0.0, other_squared, 0.0)),
        _lower(lowest, _lower(later[0], later[1], where), where),
        _higher(highest, _higher(later[0], later[1], where), where),
    )


def _lower(one: Any, other: Any, where: Where) -> Any:
    return where(one < other, one, other)


def _higher(one: Any, other: Any, where: Where) -> Any:
    return where(other < one, one, other)


def _gather(totals: Any, swap: Callable[[Any, int], Any], where: Where) -> Any:
    """Leaves the total of all lanes in each. `swap` exchanges the lanes so far apart."""
    for distance in (2, 1):
        *sums, lowest, highest = totals
        totals = (
            *(each + swap(each, distance) for each in sums),
            _lower(lowest, swap(lowest, distance), where),
            _higher(highest, swap(highest, distance), where),
        )
    return totals


@dataclass
class _Vector:
    """Four numbers in compiled code, with as much of an array's arithmetic as `_step` uses."""

    builder: Any
    value: Any

    def _with(self, operation: Callable[[Any, Any], Any], other: Any) -> "_Vector":
        return _Vector(self.builder, operation(self.value, _operand(other)))

    def __add__(self, other: Any) -> "_Vector":
        return self._with(self.builder.fadd, other)

    def __sub__(self, other: Any) -> "_Vector":
        return self._with(self.builder.fsub, other)

    def __mul__(self, other: Any) -> "_Vector":
        return self._with(self._multiply if is_cuda(self.builder) else self.builder.fmul, other)

    def __rtruediv__(self, other: Any) -> "_Vector":
        return self._with(lambda own, others: self.builder.fdiv(others, own), other)

    def __lt__(self, other: Any) -> "_Vector":
        return self._with(lambda *both: self.builder.fcmp_ordered("<", *both), other)

    def where(self, yes: Any, no: Any) -> "_Vector":
        return _Vector(self.builder, self.builder.select(self.value, _operand(yes), _operand(no)))

    def swap(self, distance: int) -> "_Vector":
        return self.shuffled([lane ^ distance for lane in range(_LANES)])

    def shuffled(self, lanes: list[int]) -> "_Vector":
        order = ir.VectorType(cgutils.int32_t, _LANES)(lanes)
        return _Vector(self.builder, self.builder.shuffle_vector(self.value, self.value, order))

    def _multiply(self, *factors: Any) -> Any:
        builder, products = self.builder, _VECTOR(ir.Undefined)
        for lane in map(cgutils.int32_t, range(_LANES)):
            pair = [builder.extract_element(factor, lane) for factor in factors]
            products = builder.insert_element(products, rounded_product(builder, pair), lane)
        return products


def _operand(value: Any) -> Any:
    return value.value if isinstance(value, _Vector) else _VECTOR([value] * _LANES)


def _sum_returns(typing: Any, close: Any, first: Any, last: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        closes, (first, last, offset) = (
            context.make_array(close)(context, builder, values[0]),
            values[1:],
        )

        def broadcast(number: Any) -> _Vector:
            lone = builder.insert_element(_VECTOR(ir.Undefined), number, cgutils.int32_t(0))
            return _Vector(builder, lone).shuffled([0] * _LANES)

        def address(bar: Any, ahead: int = 0) -> Any:
            return builder.gep(closes.data, [builder.add(bar, bar.type(ahead))])

        def step(bar: Any, keep: Callable[[_Vector, int], _Vector]) -> Any:
            def load(ahead: int) -> _Vector:
                pointer = builder.bitcast(address(bar, ahead), _VECTOR.as_pointer())
                return keep(_Vector(builder, builder.load(pointer, align=8)), ahead)

            totals = [_Vector(builder, builder.load(slot)) for slot in slots]
            earlier, later = (load(0), load(_LANES)), (load(1), load(_LANES + 1))
            return _step(totals, earlier, later, broadcast(offset), _Vector.where)

        def up_to_the_last(read: _Vector, ahead: int) -> _Vector:
            places = _Vector(builder, _VECTOR([float(ahead + lane) for lane in range(_LANES)]))
            return (places < left).where(read, final)

        start = broadcast(builder.load(address(first))).value
        slots = [
            cgutils.alloca_once_value(builder, v) for v in (*[_operand(0.0)] * 3, start, start)
        ]
        # The last step has one to eight bars.
        rest = builder.and_(
            builder.sub(last, builder.add(first, first.type(1))), first.type(BARS_A_STEP - 1)
        )
        stop = builder.sub(last, builder.add(rest, rest.type(1)))
        with cgutils.for_range_slice(builder, first, stop, first.type(BARS_A_STEP)) as (bar, _):
            for slot, total in zip(slots, step(bar, lambda read, ahead: read), strict=True):
                builder.store(total.value, slot)
        left = broadcast(builder.sitofp(builder.sub(last, stop), ir.DoubleType()))
        final = broadcast(builder.load(address(last)))
        totals = _gather(step(stop, up_to_the_last), _Vector.swap, _Vector.where)
        numbers = [builder.extract_element(each.value, cgutils.int32_t(0)) for each in totals]
        return context.make_tuple(builder, signature.return_type, numbers)

    return types.UniTuple(types.float64, 5)(
        close, types.int64, types.int64, types.float64
    ), generate


@primitive(_sum_returns)
def sum_returns(close: Array, first: int, last: int, offset: float) -> Sums:
    """Of the bars after `first` up to `last`, with equity in proportion to `close + offset`.

    There must be at least one. `close` must go on for a step's bars past them.
    """
    totals = (*np.zeros((3, _LANES)), *np.full((2, _LANES), close[first]))
    for bar in range(first, last, BARS_A_STEP):
        read = np.array([close[min(bar + ahead, last)] for ahead in range(BARS_A_STEP + 1)])
        totals = _step(totals, read[:-1].reshape(2, -1), read[1:].reshape(2, -1), offset, np.where)
    gathered = _gather(totals, lambda lanes, far: lanes[np.arange(_LANES) ^ far], np.where)
    returns, squares, downside, lowest, highest = (float(each[0]) for each in gathered)
    return returns, squares, downside, lowest, highest
