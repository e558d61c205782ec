"""The short way through Numba's compiler, which leans on its internals."""

import sys

import numba
import numpy as np
import pytest
from numba.core import event

from orchestrator.kernels.compiler import compile_for_cpu, shared
from orchestrator.kernels.device import CPU
from orchestrator.kernels.records import at
from orchestrator.workloads.functions import kernel_of


def shared_as_ours(function):
    function.__module__ = "orchestrator.kernels.compiler"
    return shared(function)


@pytest.fixture
def running_total():
    @shared_as_ours
    def same(values):
        return values

    @shared_as_ours
    def add_up(values, total):
        later = same(values)[1:]  # set once
        step = 1.0  # set again below
        for index in range(len(later)):
            total += at(later, index) * step
            step = -step
        return total

    return lambda values: add_up(values, 100.0)


def test_only_the_kernel_becomes_machine_code_and_holds_all_that_it_calls(running_total):
    kernel = compile_for_cpu(running_total)
    with event.install_recorder("numba:compile") as recorder:
        assert kernel(np.array([9.0, 4.0, 3.0, 1.0])) == 102.0
    compiled = {each.data["dispatcher"] for _, each in recorder.buffer}
    has_code = {
        dispatcher.py_func.__name__: result.library._object_caching_enabled
        for dispatcher in compiled
        for result in dispatcher.overloads.values()
    }
    assert has_code == {"<lambda>": True, "add_up": False, "same": False}
    (code,) = kernel.inspect_llvm().values()
    definitions = [line for line in code.splitlines() if line.startswith("define")]
    assert not [line for line in definitions if "add_up" in line]
    assert "optnone" in code


def test_a_caller_that_counts_references_neither_leaks_nor_frees_too_soon(running_total):
    values = np.array([9.0, 4.0, 3.0, 1.0])
    assert compile_for_cpu(running_total)(values) == 102.0
    counting = numba.njit(running_total)
    counting(values)
    before = sys.getrefcount(values)
    assert [counting(values) for _ in range(5)] == [102.0] * 5
    assert sys.getrefcount(values) == before


def test_a_users_function_keeps_what_kernels_do_without():
    def function(number, row):
        def doubled(value):
            return 2 * value

        row[0] = 0
        for value in (1.0, 2.5):
            row[0] += doubled(value) * number

    rows = np.empty((2, 1))
    CPU.launch(kernel_of(function), 2, 1, rows, ())
    assert rows.ravel().tolist() == [7.0, 14.0]
