"""Running one batch on one device, in as many launches as its memory requires."""

from typing import Any

import pyarrow as pa

from orchestrator.cluster.ranges import IdRange
from orchestrator.cluster.scheduling.batch_sizes import whole_blocks
from orchestrator.cluster.store.row_bytes import read_rows, write_rows
from orchestrator.cluster.top_k import merge
from orchestrator.cluster.workload import Batch, Evaluator, Plan
from orchestrator.errors import RunError

# CuPy's pool and RMM raise MemoryErrors. The driver and runtime have only their codes.
_OUT_OF_MEMORY_CODES = ("CUDA_ERROR_OUT_OF_MEMORY", "cudaErrorMemoryAllocation")


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or any(c in str(error) for c in _OUT_OF_MEMORY_CODES)


class BatchRunner:
    """An evaluator, and the largest launch that it is known to have room for."""

    def __init__(self, evaluator: Evaluator, plan: Plan, most_ids: int) -> None:
        self.evaluator = evaluator
        self.plan = plan
        self.most_ids = most_ids

    def run(self, span: IdRange, inputs: Any, longest_launch: int) -> Batch:
        """`longest_launch` matters for a batch that was cut for a faster worker, now lost."""
        batches, first = [], span.first
        while first < span.stop:
            count = min(span.stop - first, self.most_ids, longest_launch)
            try:
                batch = self.evaluator.evaluate(first, count, inputs)
                if count == span.size:
                    return batch
                batch = batch.fetched()  # Memory may be what split the batch.
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                self._halve(count, error)
                continue
            first += count
            # The next launch may reuse the memory that these results point into.
            rows = None if batch.rows is None else read_rows(write_rows(batch.rows))
            batches.append(Batch(merge([batch.partial], self.plan.top_size), rows))
        tables = [batch.rows for batch in batches if batch.rows is not None]
        partial = merge((batch.partial for batch in batches), self.plan.top_size)
        return Batch(partial, pa.concat_tables(tables) if tables else None)

    def _halve(self, count: int, error: Exception) -> None:
        if count <= self.plan.block_size:
            raise RunError(
                f"out of memory even with {count:,} {self.plan.unit} at a time; "
                "free some memory, or use fewer workers or a smaller job"
            ) from error
        self.most_ids = whole_blocks(self.plan, (count + self.plan.block_size) // 2)
