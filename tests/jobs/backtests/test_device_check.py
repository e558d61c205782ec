"""The self-check notices a wrong answer from the array library, not only from a kernel."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from orchestrator.api.device_jobs import checked_workloads
from orchestrator.engine.speedups import ALL_SPEEDUPS
from orchestrator.errors import RunError
from orchestrator.kernels.device import Device

FAULTS = {
    "flatnonzero": lambda mask: np.flatnonzero(mask)[::2],
    "nonzero": lambda mask: tuple(places[::2] for places in np.nonzero(mask)),
    "ascontiguousarray": lambda values: values[::-1].copy(),
    "bincount": lambda values: np.bincount(values + 1),
}


@pytest.fixture(scope="module")
def workloads():
    return checked_workloads()


def evaluator_on(workload, **functions):
    device = Device()
    device.xp = SimpleNamespace(**vars(np) | functions)
    return type(workload.prepare("cpu"))(workload, device)


@pytest.mark.parametrize("job", ["search", "evolution", "template grid", "trade grid"])
def test_a_sound_device_passes(workloads, job):
    evaluator = evaluator_on(workloads[job])
    evaluator.check()
    batch = evaluator.evaluate(0, workloads[job].plan.total, None).fetched()
    assert len(batch.partial.top) > 1 and 0 < len(batch.rows) < workloads[job].plan.total


@pytest.mark.parametrize(
    ("job", "function", "part"),
    [
        ("search", "flatnonzero", "best rows"),
        ("evolution", "bincount", "counts"),
        ("trade grid", "nonzero", "best rows"),
        ("trade grid", "ascontiguousarray", "kept rows"),
    ],
)
def test_a_wrong_function_is_found(workloads, job, function, part):
    with pytest.raises(RunError, match=f"its {part} differ from the CPU's"):
        evaluator_on(workloads[job], **{function: FAULTS[function]}).check()


def test_a_wrong_sort_is_found(workloads):
    evaluator = evaluator_on(
        replace(workloads["search"], speedups=ALL_SPEEDUPS),
        argsort=lambda keys, kind: np.zeros(len(keys), int),
    )
    with pytest.raises(RunError, match="differs from the CPU's"):
        evaluator.check()


def test_a_wrong_copy_of_the_kept_rows_is_found(workloads):
    evaluator = evaluator_on(workloads["search"])
    evaluator.device.download_later = lambda array: (
        lambda: [np.roll(array, 8) if array.dtype == np.uint8 else array]
    )
    with pytest.raises(RunError, match="its kept rows differ from the CPU's"):
        evaluator.check()
