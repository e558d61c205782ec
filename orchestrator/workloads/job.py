"""A user's own workload as a job. Code cannot be stored, so resuming needs the function again."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import FunctionType
from typing import Annotated, Any, Self

import numpy as np
from numba.core.errors import NumbaError

from orchestrator.cluster.workload import GPU_THREADS, Partial, Plan
from orchestrator.config.model import Parsed, one_of, whole
from orchestrator.errors import InputError, unknown_name
from orchestrator.jobs.histogram import histogram_edges
from orchestrator.jobs.job import Job, RowStorage
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.jobs.settings import MAX_IDS, RunSettings
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.manifest import MANIFEST, Description
from orchestrator.runs.results import WorkloadFindings
from orchestrator.workloads.functions import fingerprint
from orchestrator.workloads.workload import OwnWorkload

_CALIBRATION_PLACES, _CALIBRATION_ROWS = 32, 128
# The last would be hidden by attributes of NumPy's records, which the CUDA simulator uses.
_RESERVED = {"id", "key", "group", "rank", *dir(np.record)}


class WorkloadSettings(RunSettings):
    count: Annotated[int, Parsed(whole(1, MAX_IDS))]
    keep: Annotated[str, Parsed(one_of("choice", ("auto", "none", "all")))] = "auto"


class OwnJob(Job):
    kind = "workload"
    settings: WorkloadSettings

    def __init__(
        self,
        settings: WorkloadSettings,
        function: Callable[..., None],
        columns: Sequence[str],
        score: str,
        inputs: Sequence[Any],
    ) -> None:
        _check(function, columns, score, inputs)
        self.settings = settings
        plan = Plan(
            name=function.__name__,
            unit="rows",
            total=settings.count,
            top_size=settings.top,
            bytes_per_id=16 * len(columns) + 48,
            ids_to_fill_gpu=GPU_THREADS,
            score_name=score,
            has_own_figures=True,
        )
        self._bare = OwnWorkload(plan, function, tuple(columns), tuple(inputs))

    @cached_property
    def workload(self) -> OwnWorkload:
        plan = self._bare.plan
        try:
            evaluator = self._bare.prepare("cpu")
        except KeyError as error:  # Numba's way of saying that a record has no such field.
            raise unknown_name("column", str(error.args[0]), self._bare.columns) from error
        except NumbaError as error:
            raise InputError(f"Numba cannot compile {plan.name}: {_first_cause(error)}") from error
        count, started = min(plan.total, _CALIBRATION_ROWS), time.thread_time()
        firsts = [
            (plan.total - count) * n // (_CALIBRATION_PLACES - 1)
            for n in range(_CALIBRATION_PLACES)
        ]
        scores = np.concatenate([evaluator.sample(count, n)[plan.score_name] for n in firsts])
        seconds = (time.thread_time() - started) / len(scores)
        edges = histogram_edges(scores[np.isfinite(scores)], headroom=0.2)
        plan = replace(plan, seconds_per_id=seconds, histogram_edges=edges)
        return replace(self._bare, plan=plan, keeps_rows=self.row_storage.keep == "all")

    @cached_property
    def row_storage(self) -> RowStorage:
        size = 8 * (len(self._bare.columns) + 1)
        storage = RowStorage.decide(self.settings.keep, self.settings.count, 1.0, size)
        if storage.notice:
            notice = 'Only the top rows are stored, as all would pass 1 GiB; keep="all" stores all.'
            return replace(storage, notice=notice)
        return storage if storage.keep == "none" else replace(storage, keep="all")

    def buffer_estimate(self) -> dict[str, int]:
        return self._bare.input_bytes

    def introduce(self, observer: Observer) -> None:
        observer.note(f"Workload: {self._bare.plan.name}, {self.settings.count:,} rows.")

    def describe(self) -> Description:
        work, plan = self._bare, self._bare.plan
        facts = (work.columns, plan.score_name, plan.total, plan.top_size, self.row_storage.keep)
        mark = fingerprint(work.function, work.inputs, facts)
        return {"markets": [], "workload": {"name": plan.name, "fingerprint": mark}}

    def save(self, run: RunFolder) -> None:
        """The function and its inputs stay with their caller."""

    @classmethod
    def load(cls, run: RunFolder) -> Self:
        raise InputError(
            f"{run.path} ran a function of your own, which is not stored; "
            "to resume it, call run_workload again with the same arguments"
        )

    def earlier_run(self) -> RunFolder | None:
        out = self.settings.out
        if out is None or not Path(out, MANIFEST).exists():
            return None
        run = RunFolder.open(out)
        if run.manifest.get("workload") != self.describe()["workload"]:
            raise InputError(
                f"{out} holds a run of another function, inputs or settings; choose a new folder"
            )
        return run

    def resume_hint(self, run: RunFolder) -> str:
        return f"the same call of run_workload, with out={str(run.path)!r}"

    resume_call = resume_hint

    def conclude(
        self, found: Partial, run: RunFolder, observer: Observer = SILENT
    ) -> WorkloadFindings:
        def values(row: Any) -> dict[str, float | None]:
            return {n: float(row[n]) if np.isfinite(row[n]) else None for n in self._bare.columns}

        return {
            "evaluated": self.settings.count,
            "objective": self._bare.plan.score_name,
            "top": [{"id": int(row["id"]), "metrics": values(row)} for row in found.top],
        }


def _check(function: Any, columns: Sequence[str], score: str, inputs: Sequence[Any]) -> None:
    if not isinstance(function, FunctionType):
        raise InputError("a workload is a plain Python function, without a Numba decorator")
    if isinstance(columns, str) or len(set(columns)) < len(columns):
        raise InputError("columns must be a list of different names")
    for name in columns:
        if not name.isidentifier() or name in _RESERVED or (name == "score" != score):
            raise InputError(f"{name!r} cannot name a column; choose another name")
    if score not in columns:
        raise unknown_name("score column", score, columns)
    for place, value in enumerate(inputs):
        is_array = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
        if not (is_array or isinstance(value, int | float | np.number)):
            raise InputError(f"inputs[{place}] must be a number or a NumPy array of numbers")


def _first_cause(error: Exception) -> str:
    """Numba wraps the user's mistake in an account of each call above it."""
    lines = [line.strip() for line in str(error).splitlines()]
    starts = [place for place, line in enumerate(lines) if "Error: " in line]
    return " ".join(lines[starts[-1] : starts[-1] + 2] if starts else lines[:2])[:400]
