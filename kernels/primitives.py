"""The few operations that are written once for each target, beside their plain-Python meaning."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from orchestrator.kernels.compiling import shared

_MASK = 2**64 - 1


def _is_cuda(builder: Any) -> bool:
    return bool(builder.module.triple.startswith("nvptx"))


def _lowers(function: Callable[..., Any], signature: Any) -> Callable[[Any], Any]:
    """Register `emit(builder, *values)` as the compiled form of a function of 1 or 2 scalars."""

    def register(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return emit(builder, *values)

        if len(signature.args) == 1:
            unary = intrinsic(lambda typing, a: (signature, generate))
            overload(function, target="generic", inline="always")(lambda a: lambda a: unary(a))
        else:
            binary = intrinsic(lambda typing, a, b: (signature, generate))
            overload(function, target="generic", inline="always")(
                lambda a, b: lambda a, b: binary(a, b)
            )
        return emit

    return register


def times(a: float, b: float) -> float:
    """A product rounded by itself. CUDA would fuse `a * b + c`, and a last bit can move a trade."""
    return float(a) * float(b)


@_lowers(times, types.float64(types.float64, types.float64))
def _emit_times(builder: Any, a: Any, b: Any) -> Any:
    if not _is_cuda(builder):
        return builder.fmul(a, b)
    shape = ir.FunctionType(a.type, [a.type, a.type])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, shape, "llvm.nvvm.mul.rn.d"), [a, b]
    )


def trailing_zeros(word: Any) -> int:
    """The place of the lowest set bit of a word that is not zero."""
    return (int(word) & -int(word)).bit_length() - 1


@_lowers(trailing_zeros, types.int64(types.uint64))
def _emit_trailing_zeros(builder: Any, word: Any) -> Any:
    return builder.cttz(word, cgutils.true_bit)


def highest_bit(word: Any) -> int:
    """The place of the highest set bit of a word that is not zero."""
    return int(word).bit_length() - 1


@_lowers(highest_bit, types.int64(types.uint64))
def _emit_highest_bit(builder: Any, word: Any) -> Any:
    return builder.sub(word.type(63), builder.ctlz(word, cgutils.true_bit))


def wrapping_product(a: Any, b: Any) -> np.uint64:
    return np.uint64(int(a) * int(b) & _MASK)


@_lowers(wrapping_product, types.uint64(types.uint64, types.uint64))
def _emit_wrapping_product(builder: Any, a: Any, b: Any) -> Any:
    return builder.mul(a, b)


@shared
def scramble(word: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser: a bijection in which every input bit moves every output bit."""
    word = wrapping_product(word ^ (word >> np.uint64(30)), np.uint64(0xBF58476D1CE4E5B9))
    word = wrapping_product(word ^ (word >> np.uint64(27)), np.uint64(0x94D049BB133111EB))
    return word ^ (word >> np.uint64(31))
