"""Records: named fields that kernels update in place, declared once for NumPy and for mypy."""

from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.typing import signature as signature_of
from numpy.typing import NDArray

from orchestrator.kernels.compiling import shared
from orchestrator.kernels.primitives import primitive

Array = NDArray[Any]
Float = Annotated[float, np.float64]
Flag = Annotated[bool, np.int8]
Int8 = Annotated[int, np.int8]
Int16 = Annotated[int, np.int16]
Int32 = Annotated[int, np.int32]
Hash = Annotated[np.uint64, np.uint64]


def record_type(fields: type) -> np.dtype[Any]:
    hints = get_type_hints(fields, include_extras=True)
    return np.dtype([(name, *hint.__metadata__) for name, hint in hints.items()], align=True)


@shared
def at(array: Array, index: int) -> Any:
    """`array[index]`, without the test for a negative index."""
    return array[np.uint64(index)]


def local_record(dtype: np.dtype[Any]) -> Callable[[], Any]:
    """Make a function that gives a zeroed record, which the compiler can keep in registers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = ir.ArrayType(ir.IntType(64), dtype.itemsize // 8)
        memory = cgutils.alloca_once(builder, words, zfill=True)
        return builder.bitcast(memory, context.get_value_type(signature.return_type))

    compiled = primitive(lambda typing: (signature_of(from_dtype(dtype)), generate))
    return compiled(lambda: np.zeros(1, dtype).view(np.recarray)[0])


def local_records(dtype: np.dtype[Any], length: int) -> Callable[[], Any]:
    """Make a function that gives an array of unset records on the thread's stack."""
    array_type = types.Array(from_dtype(dtype), 1, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():
            memory = builder.alloca(ir.ArrayType(ir.IntType(64), dtype.itemsize // 8 * length))
        array = context.make_array(array_type)(context, builder)
        count, size = (context.get_constant(types.intp, n) for n in (length, dtype.itemsize))
        data = builder.bitcast(memory, array.data.type)
        context.populate_array(
            array, data=data, shape=[count], strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()

    compiled = primitive(lambda typing: (signature_of(array_type), generate))
    return compiled(lambda: np.zeros(length, dtype).view(np.recarray))
