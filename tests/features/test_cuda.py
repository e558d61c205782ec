"""The same features on CUDA: emulated, simulated, and on hardware where there is some."""

import numpy as np
import pytest

from orchestrator.cluster.gpus import survey_gpus
from orchestrator.cluster.options import ClusterOptions
from orchestrator.features.pieces import Piece
from orchestrator.features.registry import Registry
from orchestrator.features.table import feature_table
from orchestrator.kernels.indicators import recursions, windows
from tests import cuda_tools, warps
from tests.features.markets import market, with_flat_stretch

NAMES = [variant.name for variant in Registry(()).listed]


def bits(column):
    """Which NaN an operation gives is the one thing that may differ."""
    return np.where(np.isnan(column), np.nan, column).view(np.uint64)


def compare_devices(markets, names):
    piece = Piece(markets, names, market(max(map(len, markets)), seed=99), ())
    for name, on_cuda, on_cpu in zip(names, *map(piece.compute, ("cuda", "cpu")), strict=True):
        assert np.isfinite(on_cpu).any(), name
        np.testing.assert_array_equal(bits(on_cuda), bits(on_cpu), err_msg=name)


def compare_the_emulator():
    # More markets than a warp has lanes, from shorter than any window to longer than two tiles.
    markets = [market(1 + 19 * seed, seed) for seed in range(34)]
    compare_devices([*markets, with_flat_stretch(market(300, seed=40), 30, 160)], NAMES)
    for kernel in warps.kernels_in(recursions, windows):
        warps.assert_ran_cleanly(kernel, [(8, 0), (9, 0)], most_local_bytes=0)


@pytest.mark.slow
@warps.needs_emulator
def test_every_kernel_as_ptx_equals_the_cpu_without_spills_or_fusable_products():
    warps.run_emulated(compare_the_emulator, capability=(8, 0))


def compare_the_simulator():
    compare_devices([market(60), market(40, seed=2)], ["sma_20", "rsi_14", "atr_14"])


@pytest.mark.slow
@cuda_tools.needs_cuda_tools
def test_some_features_under_the_simulator_equal_the_cpu():
    cuda_tools.run_simulated(compare_the_simulator)


@pytest.mark.gpu
def test_every_feature_on_a_gpu_equals_the_cpu():
    if problem := survey_gpus().problem:
        pytest.skip(problem)
    markets = [market(5000 + seed, seed, symbol=str(seed)) for seed in range(40)]
    on_gpu, on_cpu = (
        feature_table(markets, NAMES, market(5040, 99), ClusterOptions(device, dashboard="off"))
        for device in ("cuda", "cpu")
    )
    for name in NAMES:
        # CuPy's logarithm and running product round in their own way.
        tolerance = 1e-11 if name.startswith(("historical_vol", "nvi", "pvi")) else 0
        np.testing.assert_allclose(on_gpu[name], on_cpu[name], rtol=tolerance, err_msg=name)
