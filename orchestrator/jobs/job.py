"""What every kind of job gives the runner."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pyarrow as pa

from orchestrator.cluster.detail_view import Foresee
from orchestrator.cluster.workload import Batch, Partial, Plan, Stage, Workload
from orchestrator.data.arrays import present, stored_values
from orchestrator.errors import InputError, RunError
from orchestrator.jobs.footprint import Demand
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.jobs.settings import RunSettings
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.manifest import Description
from orchestrator.runs.results import Findings

RunStage = Callable[[Stage], Partial]

_MOST_STORED_BYTES = 2**30


class Job(ABC):
    """Made from checked input. It needs no folder, so validation can run many in memory."""

    kind: ClassVar[str]
    settings: RunSettings

    @property
    @abstractmethod
    def workload(self) -> Workload:
        """The first use may compile kernels and run a small sample."""

    @property
    @abstractmethod
    def row_storage(self) -> "RowStorage": ...

    @abstractmethod
    def buffer_estimate(self) -> dict[str, int]:
        """What `Evaluator.buffer_bytes` will be, without building the buffers."""

    def demands(self, device: str) -> list[Demand]:
        """The memory of every process. The client too builds the buffers, to try its kernels."""
        buffers = self.buffer_estimate()
        size = sum(buffers.values())
        return [Demand({}, buffers, staged=size, client_alone={"buffers": size})]

    @property
    def rough_plan(self) -> Plan | None:
        """To choose the workers by, if the job can say so before it has built anything."""
        return None

    @abstractmethod
    def introduce(self, observer: Observer) -> None:
        """Say what is about to run and what it assumes."""

    @abstractmethod
    def describe(self) -> Description:
        """The job's part of `run.json`: `markets`, and whatever it has resolved."""

    @abstractmethod
    def save(self, run: RunFolder) -> None:
        """Write the inputs and `job.toml` into a new folder."""

    @classmethod
    @abstractmethod
    def load(cls, run: RunFolder) -> Self:
        """The job as it was saved, from nothing but the folder."""

    def search(
        self, run_stage: RunStage, observer: Observer = SILENT, run: RunFolder | None = None
    ) -> Partial:
        """Run every stage, and return the Partial of all ids."""
        return run_stage(Stage(0, self.workload.plan.total))

    @abstractmethod
    def conclude(self, found: Partial, run: RunFolder, observer: Observer = SILENT) -> Findings:
        """Confirm the finalists on the CPU, and score the holdout."""

    def replay(self, bot_id: int, window: str = "search") -> Any:
        """The trades behind one id, as something with `to_json()`."""
        raise InputError(f"a run of kind {self.kind!r} has nothing to replay")

    @property
    def foresee(self) -> Foresee | None:
        """What gives the dashboard the leaders' expected Sharpe ratios. Any thread calls it."""
        return None

    def reopen(self, run: RunFolder, observer: Observer) -> None:
        """Make the locked folder that it was loaded from fit to carry on in."""
        return

    def pack(self, run: RunFolder, observer: Observer) -> None:
        """Put into the folder what another machine could not know. Few kinds have any."""
        return

    def resume_hint(self, run: RunFolder) -> str:
        return run.resume_command

    def resume_call(self, run: RunFolder) -> str:
        """The same for Python."""
        return f"orchestrator.open_run({str(run.path)!r}).resume()"


@dataclass(frozen=True)
class RowStorage:
    """Whose rows are stored, and how much disk that should take."""

    keep: str  # "all", "profitable" or "none"
    disk_bytes: int
    notice: str | None = None

    @classmethod
    def decide(cls, keep: str, total: int, profitable_share: float, row_bytes: int) -> Self:
        shares = {"all": 1.0, "none": 0.0}
        size = round(total * shares.get(keep, profitable_share) * row_bytes)
        if keep != "auto":
            return cls(keep, size)
        if size <= _MOST_STORED_BYTES:
            return cls("profitable", size)
        return cls(
            "none",
            0,
            f"Only the leaderboard is stored: the profitable rows would take about "
            f"{size / 2**30:,.1f} GiB. Add --keep profitable to store them.",
        )


def compare_batches(ours: Batch, theirs: Batch, sample: str) -> None:
    """Raise unless they agree to the bit. `sample` says what was evaluated."""
    ours, theirs = ours.fetched(), theirs.fetched()
    agreement = {
        "best rows": ours.partial.top.tobytes() == theirs.partial.top.tobytes(),
        "counts": ours.partial.totals == theirs.partial.totals,
        "kept rows": _content(ours.rows) == _content(theirs.rows),
    }
    for part, agrees in agreement.items():
        if not agrees:
            raise RunError(f"its {part} differ from the CPU's on {sample}")


def _content(rows: pa.Table | None) -> list[bytes]:
    """As bytes, since to Arrow one NaN differs from another."""
    columns = [] if rows is None else rows.columns
    return [part(column).tobytes() for column in columns for part in (present, stored_values)]
