import pytest

from orchestrator.engine import speedups


@pytest.fixture(autouse=True)
def every_speedup(monkeypatch):
    """These grids are small, and must take the kernels that large ones do."""
    monkeypatch.setattr(speedups, "_WORK_FOR_CACHES", 0)
    monkeypatch.setattr(speedups, "_WORK_FOR_LANES", 0)
