"""The client's line to the scheduler plugin. Every call ends, in an answer or a clear error."""

import asyncio
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from orchestrator.cluster import dask_internals
from orchestrator.cluster.ranges import IdRange
from orchestrator.cluster.scheduling.messages import Handler, handler_name
from orchestrator.cluster.scheduling.scheduler_plugin import attach, detach
from orchestrator.cluster.scheduling.worker_plugin import Workbench, run_batch
from orchestrator.cluster.store.inbox import Inbox
from orchestrator.cluster.workload import Workload
from orchestrator.errors import InputError, RunError

ANSWER_SECONDS = 120.0
PARTING_SECONDS = 3.0


class Link:
    def __init__(self, client: Any) -> None:
        self.client = client
        self._address = client.scheduler.address
        self._user = uuid.uuid4().hex
        self._is_lost = False

    def attach(self, page: str) -> tuple[str, int] | None:
        served = self.on_scheduler(attach, user=self._user, client=self.client.id, page=page)
        return served and (served[0], served[1])

    def detach(self) -> None:
        with suppress(RunError):
            self.on_scheduler(detach, user=self._user, seconds=PARTING_SECONDS)

    def open_job(
        self,
        workload: Workload,
        device: str,
        stored: int,
        inbox: Inbox | None = None,
        folder: str = "",
    ) -> str:
        """Start preparing the workload on every worker. Returns the job's name."""
        job = f"{workload.plan.name}-{uuid.uuid4().hex}"
        plan = asdict(workload.plan)
        plan["histogram_edges"] = [float(edge) for edge in plan["histogram_edges"]]
        self.call(
            "open",
            job=job,
            client=self.client.id,
            plan={name: _plain(value) for name, value in plan.items()},
            device=device,
            stored=stored,
            folder=folder.encode(errors="replace").decode(),
            workload=dask_internals.unopened(self.pack(workload)),
            plugin=pickle.dumps(Workbench(job, device, inbox)),
        )
        return job

    def close_job(self, job: str) -> None:
        with suppress(RunError):
            self.call("close", job=job, seconds=PARTING_SECONDS)

    def submit(
        self, job: str, ticket: int, span: IdRange, launch: int, inputs: bytes, worker: str
    ) -> Any:
        self._check_connection()
        arguments = (job, ticket, span.first, span.stop, launch, inputs)
        return self.client.submit(
            run_batch, *arguments, key=(job, ticket), workers=[worker], fifo_timeout="0ms"
        )

    @staticmethod
    def pack(value: Any) -> bytes:
        """Cloudpickle also carries what a notebook or script defines."""
        try:
            return bytes(cloudpickle.dumps(value))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"the workload cannot be sent to the workers: {error}") from error

    def call(self, handler: Handler, seconds: float = ANSWER_SECONDS, **arguments: Any) -> Any:
        async def ask() -> Any:
            return await dask_internals.ask_handler(self.client, handler_name(handler), **arguments)

        return self._wait(ask, seconds)

    def on_scheduler(
        self, function: Callable[..., Any], seconds: float = ANSWER_SECONDS, **arguments: Any
    ) -> Any:
        return self._wait(lambda: self.client.run_on_scheduler(function, **arguments), seconds)

    def on_workers(self, function: Callable[..., Any], seconds: float) -> dict[str, Any]:
        """Each worker's answer or error. Those that don't answer in time are left out."""

        async def ask(worker: str) -> dict[str, Any]:
            with suppress(OSError, TimeoutError):
                answer = self.client.run(function, workers=[worker], on_error="return")
                return dict(await asyncio.wait_for(answer, seconds))
            return {}

        async def ask_all() -> dict[str, Any]:
            answers = await asyncio.gather(*map(ask, await self.client.nthreads()))
            return {worker: value for answer in answers for worker, value in answer.items()}

        return dict(self._wait(ask_all, ANSWER_SECONDS))

    def _wait(self, ask: Callable[[], Any], seconds: float) -> Any:
        async def watch() -> Any:
            answer = asyncio.ensure_future(ask())
            try:
                async with asyncio.timeout(seconds):
                    # Dask would go on dialling a dead scheduler for half a minute.
                    while not (await asyncio.wait([answer], timeout=0.5))[0]:
                        self._check_connection()
            finally:
                answer.cancel()
            return answer.result()

        self._check_connection()
        try:
            return self.client.sync(watch)
        except OSError as error:
            raise self._lost() from error

    def _check_connection(self) -> None:
        if self._is_lost or self.client.status != "running":
            raise self._lost()

    def _lost(self) -> RunError:
        self._is_lost = True
        return RunError(f"lost the connection to the scheduler at {self._address}")


def _plain(value: Any) -> Any:
    """NumPy's scalars cannot travel in a message."""
    return value.item() if hasattr(value, "item") else value
