"""Joins numba-cuda to the emulator. It compiles, links and packs arguments as for a real card."""

import ctypes
import inspect
import threading
from functools import cache, wraps

from tests.warps.errors import UnsupportedPtxError
from tests.warps.program import Program
from tests.warps.records import note_launch

_this_thread = threading.local()


class _Shape(ctypes.Structure):
    _fields_ = (("grid", ctypes.c_uint * 3), ("block", ctypes.c_uint * 3))


def install(dispatcher):
    """`dispatcher` is the module numba.cuda.dispatcher."""
    ctypes.CDLL("libcuda.so.1").set_launcher(_on_launch)
    launch = dispatcher._Kernel.launch

    @wraps(launch)
    def launch_and_report(kernel, *arguments, **options):
        _this_thread.kernel = kernel
        launch(kernel, *arguments, **options)
        if error := vars(_this_thread).pop("error", None):
            raise error

    dispatcher._Kernel.launch = launch_and_report


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(_Shape), ctypes.c_void_p)
def _on_launch(shape, parameters):
    try:
        _run(_this_thread.kernel, shape.contents, parameters)
    except BaseException as error:  # It cannot pass through the driver's C.
        _this_thread.error = error
    return 0


def _run(kernel, shape, parameters):
    if [*shape.grid[1:], *shape.block[1:]] != [1] * 4:
        raise UnsupportedPtxError("only launches in one dimension are emulated")
    body, program = _prepare(kernel)
    note_launch(body, program.ptx, program.run(shape.grid[0], shape.block[0], parameters))


@cache
def _prepare(kernel):
    body = inspect.getclosurevars(kernel.py_func).nonlocals.get("body", kernel.py_func)
    return body, Program(kernel.library.get_asm_str(), body.__name__)
