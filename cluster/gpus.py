"""Finding GPUs through NVML, which unlike CUDA leaves no context in the process that asks."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import distributions
from importlib.util import find_spec
from typing import Any, TypedDict

import pynvml

from orchestrator.cluster.cuda_extra import cuda_releases

_PACKAGES = {"cupy": "CuPy", "numba_cuda": "numba-cuda", "dask_cuda": "dask-cuda"}
_INSTALL = "pip install '.[cuda{}]' in the project's folder"


@dataclass(frozen=True)
class Gpu:
    """Figures are None where the card doesn't report them."""

    index: str  # as CUDA_VISIBLE_DEVICES names it
    name: str
    total_bytes: int | None = None
    free_bytes: int | None = None
    compute_capability: str | None = None
    busy_percent: int | None = None


@dataclass(frozen=True)
class GpuSurvey:
    gpus: tuple[Gpu, ...] = ()
    problem: str | None = None  # why no GPU can be used
    remedy: str | None = None
    simulated: bool = False

    @property
    def usable(self) -> tuple[Gpu, ...]:
        return () if self.problem else self.gpus


class CheckedGpu(TypedDict):
    """A `Gpu`'s fields, and how it did."""

    index: str
    name: str
    total_bytes: int | None
    free_bytes: int | None
    compute_capability: str | None
    busy_percent: int | None
    cores: float | None  # of this machine that it was worth, when a search last timed this model
    check: str
    failure: str | None


class Cpu(TypedDict):
    cores: int
    free_bytes: int


class Devices(TypedDict):
    """What `devices --json` prints."""

    gpus: list[CheckedGpu]
    problem: str | None
    remedy: str | None
    simulated: bool
    cpu: Cpu


def survey_gpus() -> GpuSurvey:
    """The GPUs that this process may use, or why there is none and what to do about it."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = None if visible is None else [n.strip() for n in visible.split(",") if n.strip()]
    if os.environ.get("NUMBA_ENABLE_CUDASIM", "0") != "0" and names != []:
        return GpuSurvey(
            tuple(Gpu(name, "CUDA simulator") for name in names or "0"), simulated=True
        )
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        missing = error.value == pynvml.NVML_ERROR_LIBRARY_NOT_FOUND
        problem = "no NVIDIA driver was found" if missing else f"the NVIDIA driver failed: {error}"
        return GpuSurvey(
            problem=problem, remedy="Install the driver, then see `orchestrator devices`"
        )
    try:
        return _survey_driver(names)
    finally:
        pynvml.nvmlShutdown()


def _survey_driver(names: list[str] | None) -> GpuSurvey:
    present = [str(index) for index in range(pynvml.nvmlDeviceGetCount())]
    if not present:
        return GpuSurvey(problem="the NVIDIA driver sees no GPU", remedy="Check nvidia-smi")
    gpus = []
    for name in present if names is None else names:
        if (gpu := _optional(_describe, name)) is None:
            break  # CUDA too ignores everything after an entry that it doesn't know.
        gpus.append(gpu)
    if not gpus:
        problem = "CUDA_VISIBLE_DEVICES hides every GPU"
        return GpuSurvey(problem=problem, remedy=f"Unset it, or set it to {','.join(present)}")
    return _survey_packages(tuple(gpus), pynvml.nvmlSystemGetDriverVersion())


def _survey_packages(gpus: tuple[Gpu, ...], driver: str) -> GpuSurvey:
    if sys.platform == "win32":
        remedy = "Install and run orchestrator in WSL2, which sees the same GPUs"
        return GpuSurvey(gpus, "dask-cuda runs only on Linux", remedy)
    capabilities = [gpu.compute_capability for gpu in gpus if gpu.compute_capability]
    if not (releases := cuda_releases(driver, capabilities)):
        if cuda_releases(driver, []):
            remedy = "Hide it with CUDA_VISIBLE_DEVICES if there are newer ones"
            return GpuSurvey(gpus, "a GPU is older than compute capability 5.0", remedy)
        return GpuSurvey(gpus, f"driver {driver} is too old", "Install driver 525 or later")
    install = _INSTALL.format(releases[0])
    if missing := [title for module, title in _PACKAGES.items() if not find_spec(module)]:
        problem = f"the GPU packages are not installed ({', '.join(missing)})"
        return GpuSurvey(gpus, problem, f"Run {install}")
    if 13 not in releases and any(distributions(name="cupy-cuda13x")):
        problem = "the packages for CUDA 13 need driver 580 and compute capability 7.5"
        return GpuSurvey(gpus, problem, f"In a new environment, run {install}")
    return GpuSurvey(gpus)


def _describe(name: str) -> Gpu:
    if name.isdecimal():
        handle = pynvml.nvmlDeviceGetHandleByIndex(int(name))
    else:
        handle = pynvml.nvmlDeviceGetHandleByUUID(name)
    memory = _optional(pynvml.nvmlDeviceGetMemoryInfo, handle)
    capability = _optional(pynvml.nvmlDeviceGetCudaComputeCapability, handle)
    use = _optional(pynvml.nvmlDeviceGetUtilizationRates, handle)
    return Gpu(
        index=name,
        name=pynvml.nvmlDeviceGetName(handle),
        total_bytes=memory and memory.total,
        free_bytes=memory and memory.free,
        compute_capability=capability and "{}.{}".format(*capability),
        busy_percent=use and use.gpu,
    )


def _optional(query: Callable[[Any], Any], subject: Any) -> Any:
    try:
        return query(subject)
    except pynvml.NVMLError:
        return None
