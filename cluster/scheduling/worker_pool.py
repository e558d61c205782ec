"""The client's view of a job's workers: who is fit for work, how fast, and what they use."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from orchestrator.cluster.ranges import IdRange
from orchestrator.cluster.scheduling.batch_sizes import BatchSizer, batch_seconds
from orchestrator.cluster.scheduling.messages import Failure, Readiness, WorkerStatus, error_from
from orchestrator.cluster.worker_exits import LESS_MEMORY, WorkerExit
from orchestrator.cluster.workload import Plan
from orchestrator.errors import NoFitWorkersError, RunError

NO_WORKERS_SECONDS = 60.0
FAILURES_IN_A_ROW = 3  # on different batches, after which the worker is at fault
LOSSES_WHILE_PREPARING = 4  # for each worker, with none ever ready


@dataclass
class ReadyWorker:
    name: str
    readiness: Readiness
    sizer: BatchSizer
    failed_spans: set[IdRange] = field(default_factory=set)  # since its last success


class WorkerPool:
    def __init__(
        self, plan: Plan, notify: Callable[[str], None], exits: Sequence[WorkerExit] = ()
    ) -> None:
        self.members: dict[str, ReadyWorker] = {}  # by address
        self.preparing: set[str] = set()
        self.most_at_once = 0
        self.seconds_to_ready: float | None = None  # of the first worker
        self._began = time.monotonic()
        self._plan = plan
        self._exits = exits
        self._earlier_exits = self._exits_told = len(exits)
        self._notify = notify
        self._unfit: dict[str, Failure] = {}
        self._most_seen = 0
        self._lost_while_preparing = 0
        self._alone_since: float | None = None

    def batch_seconds(self, remaining: int) -> float:
        """Workers that are still preparing count too, so that a share is left for them."""
        rates = [m.sizer.rate for m in self.members.values() for _ in range(m.readiness["threads"])]
        threads = len(rates) + len(self.preparing)
        return batch_seconds(remaining / (threads * fmean(rates)), threads)

    def update(self, workers: Mapping[str, WorkerStatus]) -> None:
        for address in self.members.keys() - workers.keys():
            name = self.members.pop(address).name
            self._notify(f"Worker {name} was lost; its batches will be run again.")
        for worker_exit in self._exits[self._exits_told :]:
            self._exits_told += 1
            self._notify(str(worker_exit))
        self._lost_while_preparing += len(self.preparing - workers.keys())
        self.preparing = set()
        for address, status in workers.items():
            if address in self.members or address in self._unfit:
                continue
            if "failure" in status:
                self._exclude(address, status["name"], status["failure"])
            elif readiness := status.get("readiness"):
                sizer = BatchSizer(
                    self._plan, readiness["most_ids"], ids_to_fill=readiness["ids_to_fill"]
                )
                sizer.packers = readiness["packers"]
                self.members[address] = ReadyWorker(status["name"], readiness, sizer)
                self._lost_while_preparing = 0
                self.seconds_to_ready = self.seconds_to_ready or time.monotonic() - self._began
            else:
                self.preparing.add(address)
        self.most_at_once = max(self.most_at_once, len(self.members))
        self._most_seen = max(self._most_seen, len(workers))

    def explain_losses(self) -> str:
        """The end of an error about workers that keep being lost."""
        if exits := self._exits[self._earlier_exits :]:
            return f"the last one {exits[-1].cause}"
        return f"the workers' own output may say why; if memory is short, {LESS_MEMORY}"

    def note_failure(self, address: str, span: IdRange, failure: Failure) -> None:
        """A CUDA error can spoil a context for good, so a worker that keeps failing is let go."""
        if member := self.members.get(address):
            member.failed_spans.add(span)
            if len(member.failed_spans) >= FAILURES_IN_A_ROW and len(self.members) > 1:
                del self.members[address]
                self._exclude(address, member.name, failure)

    def check_someone_can_work(self, workers: Mapping[str, WorkerStatus]) -> None:
        """Raise rather than wait for ever."""
        most_losses = LOSSES_WHILE_PREPARING * max(1, self._most_seen)
        if not self.members and self._lost_while_preparing >= most_losses:
            raise NoFitWorkersError(
                f"the workers keep dying while they build their buffers; {self.explain_losses()}"
            )
        if self.members or self.preparing:
            self._alone_since = None
        elif workers:
            error = error_from(self._unfit[next(iter(workers))], "no worker can run this job: ")
            raise NoFitWorkersError(str(error)) from error
        elif self._alone_since is None:
            self._alone_since = time.monotonic()
        elif time.monotonic() - self._alone_since > NO_WORKERS_SECONDS:
            raise RunError(f"the cluster has had no workers for {NO_WORKERS_SECONDS:.0f} seconds")

    def _exclude(self, address: str, name: str, failure: Failure) -> None:
        if failure["is_input_error"]:
            raise error_from(failure, "")
        self._unfit[address] = failure
        self._notify(f"Worker {name} takes no work: {failure['message']}")
