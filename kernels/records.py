"""Records: named fields that kernels update in place, declared once for NumPy and for mypy."""

import operator
from collections.abc import Callable
from typing import Annotated, Any, Literal, cast, get_type_hints

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import signature as signature_of
from numpy.typing import DTypeLike, NDArray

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


def _at(typing: Any, array: Any, index: Any) -> Any:
    lookup = typing.resolve_function_type(operator.getitem, (array, types.uint64), {})

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_function(operator.getitem, lookup)(builder, values)

    return lookup, generate


@primitive(_at)
def at(array: Array, index: int) -> Any:
    """`array[index]`, without the test for a negative index."""
    return array[np.uint64(index)]


def _or_none(typing: Any, members: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not len(members):
            return context.get_dummy_value()
        return impl_ret_borrowed(context, builder, members, values[0])

    return (members if len(members) else types.none)(members), generate


@primitive(_or_none)
def or_none(members: Any) -> Any:
    """None for an empty tuple, which a launch can carry where None cannot go.

    A function that tests an argument for None is compiled with one of the two branches only.
    """
    return members or None


def local_record(dtype: np.dtype[Any]) -> Callable[[], Any]:
    """Make a function that gives a zeroed record, which the compiler can keep in registers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = ir.ArrayType(ir.IntType(64), -(-dtype.itemsize // 8))
        memory = cgutils.alloca_once(builder, words)
        # Zeroed word by word, two narrow fields would stay packed in one register.
        cgutils.memset(builder, memory, cgutils.intp_t(8 * words.count), 0)
        return builder.bitcast(memory, context.get_value_type(signature.return_type))

    compiled = primitive(lambda typing: (signature_of(from_dtype(dtype)), generate))
    return compiled(lambda: np.zeros(1, dtype).view(np.recarray)[0])


def local_records(dtype: np.dtype[Any], length: int) -> Callable[[], Any]:
    """Make a function that gives an array of unset records on the thread's stack."""
    return _local_array(dtype, (length,), (dtype.itemsize,))


def local_lanes(dtype: np.dtype[Any], length: int) -> Callable[[], Any]:
    """As `local_records`, laid out field by field, so that a loop over them can be vectorised.

    The records interleave: each starts 8 bytes after the last. Fields that are arrays are left out.
    """
    names = [name for name in dtype.names or () if not dtype[name].shape]
    layout = {
        "names": names,
        "formats": [f"{dtype[name].kind}8" for name in names],
        "offsets": [8 * length * place for place in range(len(names))],
    }
    return _local_array(np.dtype(cast(Any, layout), align=True), (length,), (8,))


def local_array(kind: DTypeLike, *shape: int) -> Callable[[], Any]:
    """Make a function that gives an unset array on the stack, whose strides the compiler knows."""
    model = np.empty(shape, kind)
    return _local_array(model.dtype, shape, model.strides, "C")


def _local_array(
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    layout: Literal["A", "C"] = "A",
) -> Callable[[], Any]:
    array_type = types.Array(from_dtype(dtype), len(shape), layout)
    size = sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True)) + dtype.itemsize

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():
            memory = builder.alloca(ir.ArrayType(ir.IntType(64), -(-size // 8)))
            memory.align = 64
        array = context.make_array(array_type)(context, builder)
        context.populate_array(
            array,
            data=builder.bitcast(memory, array.data.type),
            shape=list(map(cgutils.intp_t, shape)),
            strides=list(map(cgutils.intp_t, strides)),
            itemsize=cgutils.intp_t(dtype.itemsize),
            meminfo=None,
        )
        return array._getvalue()

    compiled = primitive(lambda typing: (signature_of(array_type), generate))
    if not dtype.names:
        return compiled(lambda: np.empty(shape, dtype))
    return compiled(lambda: np.recarray(shape, dtype, buf=bytearray(size), strides=strides))


def _field(context: Any, builder: Any, record: Any, pointer: Any, name: str) -> Any:
    kind = context.get_data_type(record.typeof(name))
    return cgutils.get_record_member(builder, pointer, record.offset(name), kind)


def _copy_record(typing: Any, target: Any, source: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for name in target.fields:
            to, origin = target.typeof(name), source.typeof(name)
            value = builder.load(_field(context, builder, source, values[1], name))
            value = context.cast(builder, value, origin, to)
            builder.store(value, _field(context, builder, target, values[0], name))

    return types.void(target, source), generate


@primitive(_copy_record)
def copy_record(target: Any, source: Any) -> None:
    """Copy the target's fields, by name. Numba's own assignment goes a byte at a time."""
    for name in target.dtype.names:
        target[name] = source[name]
