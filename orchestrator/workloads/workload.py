"""What workers run for a user's own function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from orchestrator.cluster.top_k import best_indices
from orchestrator.cluster.workload import Batch, Partial, Plan
from orchestrator.data.arrays import arrow_column
from orchestrator.errors import RunError
from orchestrator.jobs.histogram import count_histogram
from orchestrator.kernels.device import Device, open_device
from orchestrator.kernels.records import Array
from orchestrator.workloads.functions import kernel_of

_CHECKED_ROWS = 256
_TOLERANCE = 1e-9  # exp, log and fused products round differently on a GPU


@dataclass(frozen=True)
class OwnWorkload:
    plan: Plan
    function: Callable[..., None]
    columns: tuple[str, ...]
    inputs: tuple[Any, ...]
    keeps_rows: bool = False

    def prepare(self, device: str) -> "OwnEvaluator":
        return OwnEvaluator(self, open_device(device))

    @property
    def input_bytes(self) -> dict[str, int]:
        return {"inputs": sum(getattr(value, "nbytes", 0) for value in self.inputs)}


class OwnEvaluator:
    def __init__(self, workload: OwnWorkload, device: Device) -> None:
        self._workload, self._device = workload, device
        self._kernel = kernel_of(workload.function)
        # Inputs may arrive read-only, which Numba would compile for as another type.
        inputs = [np.array(v) if isinstance(v, np.ndarray) else v for v in workload.inputs]
        self._inputs = device.upload(tuple(inputs))
        self._row = np.dtype([(name, np.float64) for name in workload.columns], align=True)
        self.sample(1)  # Compiles now, so that the first batch's time says how fast batches are.

    @property
    def buffer_bytes(self) -> dict[str, int]:
        return self._workload.input_bytes

    def evaluate(self, first: int, count: int, inputs: Any) -> Batch:
        device, plan, rows = self._device, self._workload.plan, self._compute(first, count)
        scores = rows[plan.score_name]
        scores = device.xp.where(device.xp.isfinite(scores), scores, np.nan)
        best = best_indices(device.xp, scores, device.xp.arange(count), plan.top_size)
        records = device.download(rows.take(best))
        others = [name for name in self._workload.columns if name != "score"]
        heading = [("id", "i8"), ("score", "f8"), ("key", "u8")]
        top = np.empty(len(records), heading + [(name, "f8") for name in others])
        top["id"] = top["key"] = first + device.download(best)
        top["score"] = records[plan.score_name]
        for name in others:
            top[name] = records[name]
        totals = {"histogram": count_histogram(device.xp, scores, plan.histogram_edges)}
        if not self._workload.keeps_rows:
            return Batch(Partial(top, totals))
        download = device.download_later(rows)
        return Batch(Partial(top, totals), fetch_rows=lambda: self._table(first, *download()))

    def check(self) -> None:
        count = min(_CHECKED_ROWS, self._workload.plan.total)
        ours, theirs = self.sample(count), self._workload.prepare("cpu").sample(count)
        for name in self._workload.columns:
            scale = np.abs(theirs[name][np.isfinite(theirs[name])]).max(initial=0)
            if not np.allclose(ours[name], theirs[name], 0, _TOLERANCE * scale, equal_nan=True):
                raise RunError(f"its {name} differs from the CPU's on the first {count} rows")

    def sample(self, count: int, first: int = 0) -> Array:
        return self._device.download(self._compute(first, count))

    def _compute(self, first: int, count: int) -> Any:
        rows = self._device.empty(count, self._row)
        for name in self._workload.columns:
            rows[name].fill(np.nan)
        self._device.launch(self._kernel, count, first, rows, self._inputs)
        return rows

    def _table(self, first: int, rows: Array) -> pa.Table:
        ids = arrow_column(np.arange(first, first + len(rows), dtype=np.int64))
        return pa.table({"id": ids} | {n: arrow_column(rows[n]) for n in self._workload.columns})
