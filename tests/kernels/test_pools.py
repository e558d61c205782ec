"""Free memory is read from the pool in use. RMM needs a card, so its classes are stood in for."""

import sys
from types import SimpleNamespace
from unittest import mock

import pytest

from orchestrator.kernels import pools


class Plain:
    pass


class Managed:
    pass


class Adaptor:
    def __init__(self, upstream):
        self.get_upstream = lambda: upstream


class Pool(Adaptor):
    def __init__(self, size):
        super().__init__(Plain())
        self.pool_size = lambda: size


class Statistics(Adaptor):
    allocation_counts = SimpleNamespace(current_bytes=100)


@pytest.fixture
def cupy():
    module = mock.Mock()
    module.get_default_memory_pool().free_bytes.return_value = 7
    return module


def install_rmm(monkeypatch, resource, version="26.10.0"):
    stack = [resource]

    def enable_statistics():
        if not isinstance(stack[-1], Statistics):
            stack.append(Statistics(stack[-1]))

    rmm = SimpleNamespace(
        mr=SimpleNamespace(
            CudaMemoryResource=Plain,
            PoolMemoryResource=Pool,
            UpstreamResourceAdaptor=Adaptor,
            get_current_device_resource=lambda: stack[-1],
        ),
        reinitialize=lambda pool_allocator, initial_pool_size: stack.append(
            Pool(initial_pool_size)
        ),
        rmm_cupy_allocator="RMM's allocator",
        enable_statistics=enable_statistics,
    )
    for name in ("rmm", "rmm.allocators.cupy", "rmm.statistics"):
        monkeypatch.setitem(sys.modules, name, rmm)
    installed = {"rmm-cu13": [SimpleNamespace(version=version)]}
    monkeypatch.setattr(pools, "distributions", lambda name: installed.get(name, []))
    return stack


@pytest.mark.parametrize("version", [None, "25.6.0", "26.8.1"])
def test_without_rmm_or_with_an_older_one_the_pool_is_cupys(cupy, monkeypatch, version):
    monkeypatch.setattr(pools, "distributions", lambda name: [])
    if version:
        install_rmm(monkeypatch, Plain(), version)
    assert pools.open_pool(cupy)() == 7
    cupy.cuda.set_allocator.assert_not_called()


@pytest.mark.parametrize(
    ("resource", "idle"),
    [(Plain(), 2**28 - 100), (Pool(1000), 900), (Adaptor(Pool(1000)), 900), (Managed(), 0)],
    ids=["none yet", "the user's", "the user's, wrapped", "no pool"],
)
def test_with_rmm_the_pool_is_rmms_and_a_second_job_keeps_it(cupy, monkeypatch, resource, idle):
    stack = install_rmm(monkeypatch, resource)
    assert pools.open_pool(cupy)() == idle
    cupy.cuda.set_allocator.assert_called_with("RMM's allocator")
    after_one_job = list(stack)
    assert pools.open_pool(cupy)() == idle and stack == after_one_job
