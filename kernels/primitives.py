"""The few operations that are written once for each target, beside their plain-Python meaning."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from orchestrator.kernels.compiler import Function, shared

_MASK = 2**64 - 1


def primitive(typer: Callable[..., Any]) -> Callable[[Function], Function]:
    """Compiled code gets the intrinsic `typer`; Python, and so the simulator, gets the function."""

    def combine(plain: Function) -> Function:
        compiled = intrinsic(typer)
        members = {
            "__call__": staticmethod(plain),
            "__reduce__": lambda self: plain.__name__,
        }
        compiled.__class__ = type(plain.__name__, (type(compiled),), members)
        compiled.__module__ = plain.__module__
        return cast(Function, compiled)

    return combine


def is_cuda(builder: Any) -> bool:
    return bool(builder.module.triple.startswith("nvptx"))


def rounded_product(builder: Any, factors: Any) -> Any:
    """`times`, for code that writes LLVM's instructions itself."""
    if not is_cuda(builder):
        return builder.fmul(*factors)
    shape = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
    product = cgutils.get_or_insert_function(builder.module, shape, "llvm.nvvm.mul.rn.d")
    return builder.call(product, factors)


def _times(typing: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return rounded_product(builder, values)

    return types.float64(types.float64, types.float64), generate


@primitive(_times)
def times(a: float, b: float) -> float:
    """A product rounded by itself. CUDA would fuse `a * b + c`, and a last bit can move a trade."""
    return float(a) * float(b)


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not is_cuda(builder):
            start = context.make_array(array)(context, builder, values[0]).data
            place = builder.bitcast(builder.gep(start, [values[1]]), cgutils.voidptr_t)
            shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
            hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
            builder.call(hint, [place, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data
        return context.get_dummy_value()

    return types.none(array, types.int64), generate


@primitive(_prefetch)
def prefetch(array: Any, index: int) -> None:
    """Have a CPU start to load `array.flat[index]`. A GPU runs other threads while it waits."""


def _trailing_zeros(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.uint64), generate


@primitive(_trailing_zeros)
def trailing_zeros(word: Any) -> int:
    """The place of the lowest set bit. For zero it means nothing, and must go unused."""
    return (int(word) & -int(word)).bit_length() - 1


def _highest_bit(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sub(values[0].type(63), builder.ctlz(values[0], cgutils.true_bit))

    return types.int64(types.uint64), generate


@primitive(_highest_bit)
def highest_bit(word: Any) -> int:
    """The place of the highest set bit of a word that is not zero."""
    return int(word).bit_length() - 1


def _wrapping_product(typing: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.mul(*values)

    return types.uint64(types.uint64, types.uint64), generate


@primitive(_wrapping_product)
def wrapping_product(a: Any, b: Any) -> np.uint64:
    return np.uint64(int(a) * int(b) & _MASK)


@shared
def scramble(word: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser: a bijection in which every input bit moves every output bit."""
    word = wrapping_product(word ^ (word >> np.uint64(30)), np.uint64(0xBF58476D1CE4E5B9))
    word = wrapping_product(word ^ (word >> np.uint64(27)), np.uint64(0x94D049BB133111EB))
    return word ^ (word >> np.uint64(31))
