"""Running a few lines of PTX in this process, without Numba."""

import ctypes

from tests.warps.program import Program

_KERNEL = """
.version 8.0
.target sm_90
.address_size 64
{tables}
.visible .entry handwritten(.param .u64 first)
{{
    .reg .pred %p<8>;
    .reg .b16 %h<8>;
    .reg .b32 %r<8>, %thread;
    .reg .b64 %d<8>, %cells;
    ld.param.u64 %cells, [first];
    mov.u32 %thread, %tid.x;
    {body}
    ret;
}}
"""


def kernel_text(body, tables=""):
    """Two instructions come before the body, and one after."""
    return _KERNEL.format(body=body, tables=tables)


def launch(body, address=0, threads=1, tables=""):
    """One thread block. The body finds `address` in %cells."""
    value = ctypes.c_uint64(address)
    parameters = ctypes.pointer(ctypes.pointer(value))
    program = Program(kernel_text(body, tables), "handwritten")
    return program.run(1, threads, ctypes.cast(parameters, ctypes.c_void_p))
