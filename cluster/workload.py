"""What a job gives the cluster, and what each batch gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa
from numpy.typing import NDArray

from orchestrator.figures import Metric, metric, unknown_metric

GPU_THREADS = 2**16  # about as many as a large card runs at once


@dataclass(frozen=True)
class Partial:
    """What is known of some ids. Merging is exact, so order and batch size leave no trace.

    `top` is an array of records with at least `id` (int64), `score` (float64, never NaN) and
    `key` (uint64), and optionally `group` (int64). It is ranked by highest score, then lowest id,
    and keeps the best row of each key and `top_size` rows of each group. Other fields ride along.

    `totals` holds counts, fixed-point sums and histograms, which merge by adding element-wise.
    """

    top: NDArray[Any]
    totals: Mapping[str, list[int]] = field(default_factory=dict)


FetchRows = Callable[[], pa.Table]


@dataclass(frozen=True)
class Batch:
    """`rows` are the rows to store, in id order.

    An evaluator may give `fetch_rows` instead, which another thread calls during the next batch.
    """

    partial: Partial
    rows: pa.Table | None = None
    fetch_rows: FetchRows | None = None

    def fetched(self) -> "Batch":
        return Batch(self.partial, self.fetch_rows()) if self.fetch_rows else self


def joined(parts: list[FetchRows]) -> FetchRows | None:
    return (lambda: pa.concat_tables([fetch() for fetch in parts])) if parts else None


@dataclass(frozen=True)
class Stage:
    """A range of ids whose results don't depend on each other, such as one generation."""

    first: int
    count: int
    label: str = ""
    inputs: Any = None  # small; given to `evaluate` with every batch


class Evaluator(Protocol):
    """A workload's buffers on one worker's device. One thread uses it at a time."""

    @property
    def buffer_bytes(self) -> Mapping[str, int]:
        """The memory held, by component."""

    def evaluate(self, first: int, count: int, inputs: Any) -> Batch:
        """A pure function of its arguments. A MemoryError makes the cluster halve the batch."""

    def check(self) -> None:
        """Raise if a sample computed on this device differs from the CPU's."""


@dataclass(frozen=True)
class Plan:
    """What the cluster must know of a workload to batch it and show it."""

    name: str  # names the Dask tasks
    unit: str  # what an id is, in the plural: "bots"
    total: int  # ids in all stages
    top_size: int
    block_size: int = 1024  # batches are whole blocks, counted from the stage's first id
    bytes_per_id: int = 0  # device memory that a batch needs for each id
    ids_to_fill_gpu: int = 0  # below this, more ids in a launch may take a GPU no longer
    seconds_per_id: float = 1e-5  # a rough guess for one CPU core; tiny jobs stay on the CPU
    score_name: str = "score"
    score_shown_as: Metric | None = None  # where its name does not say how
    title: str = ""  # a line for the dashboard
    histogram_edges: tuple[float, ...] = ()  # of totals["histogram"]; the end bins hold outliers
    columns: tuple[str, ...] = ()  # fields of `top` for the dashboard; by default the first few
    forecast_totals: tuple[str, ...] = ()  # from which the client forecasts the leaders' ratios
    more_bytes_on_gpu: int = 0  # for each id
    has_own_figures: bool = False  # whose names are a user's, and so imply no unit
    is_validation: bool = False  # It has many searches, whose best rows together say nothing.

    def metric(self, key: str) -> Metric:
        return unknown_metric(key) if self.has_own_figures else metric(key)

    @classmethod
    def from_message(cls, values: Mapping[str, Any]) -> "Plan":
        """As `asdict` gave it."""
        shown = values["score_shown_as"]
        return cls(**{**values, "score_shown_as": shown and Metric(**shown)})

    @property
    def score_metric(self) -> Metric:
        return self.score_shown_as or self.metric(self.score_name)

    def id_bytes(self, device: str) -> int:
        return self.bytes_per_id + (self.more_bytes_on_gpu if device == "cuda" else 0)


class Workload(Protocol):
    """Pickled once for each worker, late ones too."""

    @property
    def plan(self) -> Plan: ...

    def prepare(self, device: str) -> Evaluator:
        """Build the buffers on "cpu" or "cuda"."""
