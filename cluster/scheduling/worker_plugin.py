"""A job's part on each worker: build the buffers once, check the device, then run batches."""

import asyncio
import os
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import Any

import psutil
from distributed import Worker, WorkerPlugin, get_worker

from orchestrator.cluster import dask_internals
from orchestrator.cluster.ranges import IdRange
from orchestrator.cluster.scheduling.batch_runner import BatchRunner
from orchestrator.cluster.scheduling.batch_sizes import ids_that_fit
from orchestrator.cluster.scheduling.messages import (
    BatchOutcome,
    Handler,
    Preparation,
    Readiness,
    Report,
    describe_failure,
    describe_mismatch,
    handler_name,
    local_versions,
    process_name,
)
from orchestrator.cluster.store.inbox import Inbox
from orchestrator.cluster.store.row_bytes import (
    FEWEST_FOR_A_PARTITION,
    encode_partition,
    write_rows,
)
from orchestrator.cluster.top_k import to_bytes
from orchestrator.cluster.workload import FetchRows, Workload
from orchestrator.errors import InputError, RunError


class JobPlugin(WorkerPlugin):
    """Every worker gets one, late and restarted ones too. It takes work once it reports ready."""

    def __init__(self, job: str, device: str, inbox: Inbox | None) -> None:
        self.job = job
        self.device = device
        self.inbox = inbox
        self.versions = local_versions()

    def setup(self, worker: Worker) -> None:
        self._worker, self._loop = worker, asyncio.get_running_loop()
        self._runners: SimpleQueue[BatchRunner] = SimpleQueue()
        self._is_built = False
        # In the background: building and compiling must not hold up the worker's heartbeat.
        self._preparing = asyncio.create_task(self._prepare())

    def teardown(self, worker: Worker) -> None:
        self._preparing.cancel()

    def run(self, report: Report, inputs: bytes, longest_launch: int) -> None:
        if not self._is_built:  # Meant for a dead worker that had this address.
            return
        runner = self._runners.get()
        try:
            span = IdRange(report["first"], report["stop"])
            report["outcome"], fetch = _evaluate(runner, span, pickle.loads(inputs), longest_launch)
        except Exception as error:
            report["failure"], fetch = describe_failure(error), None
        finally:
            self._runners.put(runner)
        # The rows are copied, encoded and sent while this thread starts the next kernel.
        self._worker.loop.add_callback(self._report, report, fetch)

    async def _report(self, report: Report, fetch: FetchRows | None) -> None:
        try:
            if fetch:
                arguments = report["outcome"], fetch, self.inbox
                await asyncio.wrap_future(_packers().submit(_pack_rows, *arguments))
        except Exception as error:
            del report["outcome"]
            report["failure"] = describe_failure(error)
        await self._tell("report", report=report)

    async def _prepare(self) -> None:
        preparation: Preparation
        try:
            if mismatch := describe_mismatch(local_versions(), self.versions):
                raise RunError(mismatch)
            pickled = await self._ask("workload")
            if pickled is None:  # The job ended while this worker was joining.
                await dask_internals.remove_own_plugin(self._worker, self.job)
                return
            executor, threads = dask_internals.task_threads(self._worker)
            readiness = await self._loop.run_in_executor(executor, self._build, pickled, threads)
            preparation = {"readiness": readiness}
        except Exception as error:
            preparation = {"failure": describe_failure(error)}
        await self._tell("prepared", worker=self._worker.address, preparation=preparation)

    def _build(self, pickled: bytes, threads: int) -> Readiness:
        if self.inbox and not self.inbox.is_here:
            self.inbox = None
        workload: Workload = pickle.loads(pickled)
        count = 1 if self.device == "cuda" else threads
        evaluators = [workload.prepare(self.device) for _ in range(count)]
        if self.device == "cuda":
            try:
                evaluators[0].check()
            except InputError:
                raise
            except Exception as error:
                message = describe_failure(error, "its GPU failed the self-check: ")["message"]
                raise RunError(message) from error
        plan = workload.plan
        most_ids = ids_that_fit(plan, self.device, _free_bytes(self.device) // count)
        for evaluator in evaluators:
            self._runners.put(BatchRunner(evaluator, plan, most_ids))
        self._is_built = True
        return {
            "threads": count,
            "device": _device_name(self.device),
            "most_ids": most_ids,
            "packers": dask_internals.cpu_count(),
            "ids_to_fill": plan.ids_to_fill_gpu if self.device == "cuda" else 0,
            "buffer_bytes": {name: int(n) for name, n in evaluators[0].buffer_bytes.items()},
            "process": process_name(),
        }

    async def _ask(self, handler: Handler, **arguments: Any) -> Any:
        name = handler_name(handler)
        return await dask_internals.ask_handler(self._worker, name, job=self.job, **arguments)

    async def _tell(self, handler: Handler, **arguments: Any) -> None:
        # The client notices what never arrives. After the job, the handler itself may be gone.
        with suppress(OSError, RuntimeError, ValueError):
            await self._ask(handler, **arguments)


@cache
def _packers() -> ThreadPoolExecutor:
    """More threads than cores would finish no sooner, and each holds a partition's memory."""
    return ThreadPoolExecutor(dask_internals.cpu_count(), "row-packer")


def _device_name(device: str) -> str:
    """dask-cuda puts each worker's own card first in the list."""
    card = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    return "CPU" if device == "cpu" else f"GPU {card.removeprefix('GPU-')[:8]}"


def _free_bytes(device: str) -> int:
    if device == "cpu":  # Spares a workload without kernels the import of Numba.
        return psutil.virtual_memory().available
    from orchestrator.kernels.device import open_device

    return open_device(device).free_bytes()


def _evaluate(
    runner: BatchRunner, span: IdRange, inputs: Any, longest_launch: int
) -> tuple[BatchOutcome, FetchRows | None]:
    started = time.perf_counter()
    batch = runner.run(span, inputs, longest_launch)
    seconds = time.perf_counter() - started
    outcome: BatchOutcome = {
        "partial": to_bytes(batch.partial),
        "rows": None,
        "partition_crc": None,
        "delivered": None,
        "row_bytes": 0,
        "packing_seconds": 0.0,
        "seconds": seconds,
        "most_ids": runner.most_ids,
        "resident_bytes": psutil.Process().memory_info().rss,
    }
    rows = batch.rows
    return outcome, batch.fetch_rows if rows is None else lambda: rows


def _pack_rows(outcome: BatchOutcome, fetch: FetchRows, inbox: Inbox | None) -> None:
    started, rows = time.perf_counter(), fetch()
    if len(rows) >= FEWEST_FOR_A_PARTITION:
        content, outcome["partition_crc"] = encode_partition(rows)
        outcome["delivered"] = inbox.deliver(content) if inbox else None
    else:
        content = write_rows(rows)
    outcome["rows"] = None if outcome["delivered"] else dask_internals.unopened(content)
    outcome["row_bytes"] = len(content)
    outcome["packing_seconds"] = time.perf_counter() - started


def run_batch(job: str, attempt_id: int, first: int, stop: int, launch: int, inputs: bytes) -> None:
    """The Dask task. Its results go to the scheduler plugin, so Dask has nothing to keep."""
    worker = get_worker()
    report = Report(worker=worker.address, attempt_id=attempt_id, first=first, stop=stop)
    if isinstance(plugin := worker.plugins.get(job), JobPlugin):
        plugin.run(report, inputs, launch)
