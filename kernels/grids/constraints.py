"""A grid's constraints, as a program for a small stack machine."""

import math

from orchestrator.kernels.compiler import Kernel, shared
from orchestrator.kernels.grids.slots import Slots, value
from orchestrator.kernels.primitives import times
from orchestrator.kernels.records import Array, Float, at, local_records, record_type

# A step from 0 up pushes the value of that slot. The others replace the top two values.
ADD, SUBTRACT, MULTIPLY, DIVIDE, BELOW, AT_MOST, EQUAL, BOTH, EITHER = range(-9, 0)
STACK_DEPTH = 16
_ROUNDING = 1e-11  # Values this close are equal, so that 0.1 + 0.2 is 0.3.


class StackCell:
    number: Float


_new_stack = local_records(record_type(StackCell), STACK_DEPTH)


@shared
def _difference(left: float, right: float) -> float:
    if left == right:  # infinities too
        return 0.0
    is_rounding = abs(left - right) < times(_ROUNDING, min(abs(left), abs(right)))
    return 0.0 if is_rounding else left - right


@shared
def _apply(step: int, left: float, right: float) -> float:
    if step == ADD:
        return _difference(left, -right)
    if step == BOTH:
        return min(left, right)
    if step == MULTIPLY:
        return times(left, right)
    if step == DIVIDE:
        return left / right if right != 0 else math.nan
    if step == EITHER:
        return max(left, right)
    gap = _difference(left, right)
    if step == SUBTRACT:
        return gap
    holds = (gap < 0 and step != EQUAL) or (gap == 0 and step != BELOW)
    return 1.0 if holds else 0.0


@shared
def allows(program: Array, slots: Slots, combination: int) -> bool:
    """A program leaves a 1 or a 0. An empty one allows everything."""
    stack, depth = _new_stack(), 0
    at(stack, 0).number = 1.0
    for index in range(len(program)):
        step = at(program, index)
        if step >= 0:
            at(stack, depth).number = value(slots, step, combination)
            depth += 1
        else:
            depth -= 1
            left = at(stack, depth - 1)
            left.number = _apply(step, left.number, at(stack, depth).number)
    return bool(at(stack, 0).number != 0)


@Kernel
def mark_allowed(index: int, ids: Array, program: Array, slots: Slots, allowed: Array) -> None:
    allowed[index] = allows(program, slots, at(ids, index))
