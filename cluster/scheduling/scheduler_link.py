"""The client's line to the scheduler plugin. Every call ends, in an answer or a clear error."""

import asyncio
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any, TypeVar

import cloudpickle  # type: ignore[import-untyped]
from distributed import Client, Future

from orchestrator.cluster import dask_internals
from orchestrator.cluster.detail_view import Drawing
from orchestrator.cluster.job_state import NO_RUN, Outcome, RunContext
from orchestrator.cluster.ranges import IdRange
from orchestrator.cluster.scheduling.messages import (
    Beginning,
    Handler,
    Opening,
    Update,
    handler_name,
)
from orchestrator.cluster.scheduling.scheduler_plugin import attach, detach
from orchestrator.cluster.scheduling.worker_plugin import JobPlugin, run_batch
from orchestrator.cluster.store.inbox import Inbox
from orchestrator.cluster.workload import Workload
from orchestrator.errors import InputError, RunError

ANSWER_SECONDS = 120.0
PARTING_SECONDS = 3.0

Answer = TypeVar("Answer")


class Link:
    def __init__(self, client: Client) -> None:
        self.client = client
        assert client.scheduler
        self.address = str(client.scheduler.address)
        self._user = uuid.uuid4().hex
        self._is_lost = False
        self._unconcluded: str | None = None  # the latest job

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
        run: RunContext = NO_RUN,
    ) -> str:
        """Start preparing the workload on every worker. Returns the job's name."""
        job = f"{workload.plan.name}-{uuid.uuid4().hex}"
        plan = asdict(workload.plan)
        plan["histogram_edges"] = [float(edge) for edge in plan["histogram_edges"]]
        opening: Opening = {
            "client": self.client.id,
            "plan": {name: _plain(value) for name, value in plan.items()},
            "device": device,
            "stored": stored,
            "run": [_sendable(run.folder), *run[1:]],
            "workload": dask_internals.unopened(self.pack(workload)),
            "plugin": pickle.dumps(JobPlugin(job, device, inbox)),
        }
        self._call("open", job=job, opening=opening)
        self._unconcluded = job
        return job

    def begin_stage(self, job: str, beginning: Beginning) -> None:
        self._call("begin", job=job, beginning=beginning)

    def collect(self, job: str, patience: float) -> Update:
        update: Update = self._call("collect", job=job, patience=patience)
        return update

    def send_drawing(self, job: str, drawing: Drawing) -> None:
        self._call("drawing", job=job, pickled=self.pack(drawing))

    def close_job(self, job: str) -> None:
        with suppress(RunError):
            self._call("close", job=job, seconds=PARTING_SECONDS)

    def conclude(self, outcome: Outcome, report: str = "") -> None:
        """Tell the dashboard how the command of the latest job ended, unless it has been told."""
        job, self._unconcluded = self._unconcluded, None
        if job is not None:
            with suppress(RunError):
                told = {"outcome": outcome, "report": _sendable(report)}
                self._call("conclude", PARTING_SECONDS, job=job, **told)

    def submit(
        self, job: str, attempt_id: int, span: IdRange, launch: int, inputs: bytes, worker: str
    ) -> Future[None]:
        self._check_connection()
        arguments = (job, attempt_id, span.first, span.stop, launch, inputs)
        return self.client.submit(
            run_batch, *arguments, key=(job, attempt_id), workers=[worker], fifo_timeout="0ms"
        )

    @staticmethod
    def pack(value: Any) -> bytes:
        """Cloudpickle also carries what a notebook or script defines."""
        try:
            return bytes(cloudpickle.dumps(value))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"the workload cannot be sent to the workers: {error}") from error

    def _call(self, handler: Handler, seconds: float = ANSWER_SECONDS, **arguments: Any) -> Any:
        async def ask() -> Any:
            return await dask_internals.ask_handler(self.client, handler_name(handler), **arguments)

        return self._wait(ask, seconds)

    def on_scheduler(
        self, function: Callable[..., Answer], seconds: float = ANSWER_SECONDS, **arguments: Any
    ) -> Answer:
        answer: Answer = self._wait(
            lambda: self.client.run_on_scheduler(function, **arguments), seconds
        )
        return answer

    def on_workers(
        self, function: Callable[..., Answer], seconds: float
    ) -> dict[str, Answer | Exception]:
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
        return RunError(f"lost the connection to the scheduler at {self.address}")


def _sendable(path: str) -> str:
    """A file's name need not be valid Unicode."""
    return path.encode(errors="replace").decode()


def _plain(value: Any) -> Any:
    """NumPy's scalars cannot travel in a message."""
    return value.item() if hasattr(value, "item") else value
