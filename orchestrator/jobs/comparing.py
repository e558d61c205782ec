"""Comparing what a batch gave on a device with what it gave on the CPU."""

import pyarrow as pa

from orchestrator.cluster.workload import Batch
from orchestrator.data.arrays import present, stored_values
from orchestrator.errors import RunError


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
