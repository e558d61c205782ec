"""The same features on CUDA: compiled, simulated, and on hardware where there is some."""

import numpy as np
import pytest

from orchestrator.cluster.gpus import survey_gpus
from orchestrator.cluster.options import ClusterOptions
from orchestrator.features.frame import Frame
from orchestrator.features.pieces import Piece
from orchestrator.features.registry import Registry
from orchestrator.features.table import feature_table
from orchestrator.kernels.compiling import Kernel
from orchestrator.kernels.device import Device
from orchestrator.kernels.indicators import ranges, recursions, windows
from tests import cuda_tools
from tests.features.markets import market, with_flat_stretch

NAMES = [variant.name for variant in Registry(()).listed]


class Recorder(Device):
    def __init__(self):
        self.launches = {}

    def launch(self, kernel, count, *arguments):
        self.launches[kernel] = arguments
        super().launch(kernel, count, *arguments)


@pytest.mark.slow
@cuda_tools.needs_cuda_tools
def test_every_kernel_compiles_for_cuda_without_spills_or_fused_products():
    recorder = Recorder()
    frame = Frame([market(300)], Registry(()), market(300, seed=1), recorder)
    for name in NAMES:
        frame[name]
    defined = [each for module in (ranges, recursions, windows) for each in vars(module).values()]
    assert set(recorder.launches) == {each for each in defined if isinstance(each, Kernel)}
    for kernel, arguments in recorder.launches.items():
        ptx = cuda_tools.compile_ptx(kernel, arguments, (8, 0))
        assert cuda_tools.fusable_instructions(ptx) == [], kernel.body.__name__
        for capability in ((8, 0), (9, 0)):
            report = cuda_tools.assemble(ptx, capability)
            assert (report.spills, report.local) == (0, 0), kernel.body.__name__


def compare_devices():
    markets = [market(260), with_flat_stretch(market(70, seed=2), 30, 60)]
    piece = Piece(markets, NAMES, market(260, seed=1), ())
    for name, on_cuda, on_cpu in zip(NAMES, *map(piece.compute, ("cuda", "cpu")), strict=True):
        assert np.isfinite(on_cpu).any(), name
        np.testing.assert_array_equal(on_cuda, on_cpu, err_msg=name)


@pytest.mark.slow
@cuda_tools.needs_cuda_tools
def test_every_feature_under_the_simulator_equals_the_cpu():
    cuda_tools.run_simulated(compare_devices)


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
