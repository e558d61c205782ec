"""A small workload with a known answer, and faults to order."""

import os
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset

from orchestrator.cluster.scheduling.session import Session
from orchestrator.cluster.store.partitions import PartitionStore
from orchestrator.cluster.top_k import best_indices
from orchestrator.cluster.workload import Batch, Partial, Plan, Stage
from orchestrator.errors import InputError

ROW = np.dtype([("id", np.int64), ("score", np.float64), ("key", np.uint64), ("half", np.float32)])
EDGES = tuple(np.linspace(0, 100, 21))


def score(ids, shift=0):
    """With many ties, and every seventh unqualified."""
    return np.where(ids % 7 == 3, np.nan, ((ids + shift) * 7919 % 1009) / 10.09)


def key(ids):
    return (ids * 31 % 5003).astype(np.uint64)


def expected_ids(first, count, top_size, shift=0):
    ids = np.arange(first, first + count)
    scores, keys = score(ids, shift), key(ids)
    best = {}
    for _, id_, its_key in sorted(
        row for row in zip(-scores, ids, keys, strict=True) if row[0] <= 0
    ):
        best.setdefault(its_key, int(id_))
    return list(best.values())[:top_size]


@dataclass
class StandIn:
    total: int = 20_000
    seconds_per_id: float = 1e-6  # what the plan claims
    sleep_per_id: float = 0.0
    has_rows: bool = True
    room: int | None = None  # ids above which it runs out of memory
    faults: dict = field(default_factory=dict)  # id -> "error", "input", "crash", or a marker path
    bad_gpu: str | None = None
    broken_worker: str | None = None
    prepare_error: Exception | None = None

    buffer_bytes = property(lambda self: {"table": 1234})

    @property
    def plan(self):
        return Plan(
            "count",
            "numbers",
            self.total,
            top_size=10,
            block_size=100,
            bytes_per_id=32,
            seconds_per_id=self.seconds_per_id,
            title="<b>Counting</b> numbers",
            histogram_edges=EDGES,
        )

    def prepare(self, device):
        if self.prepare_error:
            raise self.prepare_error
        return self

    def check(self):
        if os.environ["CUDA_VISIBLE_DEVICES"].split(",")[0] == self.bad_gpu:
            raise AssertionError("number 5 differs")

    def evaluate(self, first, count, inputs):
        self._misbehave(first, count)
        time.sleep(self.sleep_per_id * count)
        ids = np.arange(first, first + count)
        rows = np.zeros(count, ROW)
        rows["id"], rows["score"], rows["key"] = ids, score(ids, inputs or 0), key(ids)
        rows["half"] = ids / 2
        top = rows[best_indices(np, rows["score"], rows["key"], 10)]
        histogram = np.histogram(rows["score"][ids % 7 != 3], EDGES)[0].tolist()
        totals = {"count": [count], "sum": [int(ids.sum()) << 70], "histogram": histogram}
        table = pa.table({"id": ids, "score": rows["score"]}) if self.has_rows else None
        return Batch(Partial(top, totals), table)

    def _misbehave(self, first, count):
        if self.room is not None and count > self.room:
            raise MemoryError
        if self.broken_worker is not None:
            from distributed import get_worker

            if str(get_worker().name) == self.broken_worker:
                raise RuntimeError("an illegal memory access")
        for fault in (fault for id_, fault in self.faults.items() if first <= id_ < first + count):
            if isinstance(fault, tuple):  # Only the first time.
                fault, marker = fault
                if Path(marker).exists():
                    continue
                Path(marker).touch()
            if fault == "crash":
                os._exit(9)
            if fault == "hang":
                time.sleep(600)
            raise InputError("bad number") if fault == "input" else ZeroDivisionError("no luck")


def run(cluster, workload, folder=None, **callbacks):
    """Run it as one stage, check the answer, and return the session."""
    store = folder and PartitionStore(folder)
    with Session(cluster, workload, store, **callbacks) as session:
        partial = session.run(Stage(0, workload.total))
    assert partial.top["id"].tolist() == expected_ids(0, workload.total, 10)
    assert partial.totals["sum"] == [sum(range(workload.total)) << 70]
    if folder and workload.has_rows:
        assert stored_ids(folder) == list(range(workload.total))
    return session


def stored_ids(folder):
    return sorted(pyarrow.dataset.dataset(Path(folder, "results")).to_table()["id"].to_pylist())
