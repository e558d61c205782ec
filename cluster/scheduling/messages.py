"""What workers, scheduler and client tell each other. Each travels as a plain dictionary."""

import os
import socket
import sys
import traceback
from collections.abc import Mapping
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any, Literal, NotRequired, TypedDict

from orchestrator.errors import InputError, RunError

DISTRIBUTION = "backtest-orchestrator"


class Failure(TypedDict):
    message: str
    traceback: str
    is_input_error: bool


class Readiness(TypedDict):
    """A worker has built its buffers and passed its check."""

    threads: int  # batches that it can run at once
    most_ids: int  # in one launch
    packers: int  # batches whose rows it can pack at once
    ids_to_fill: int  # 0 on a CPU
    buffer_bytes: dict[str, int]
    device: str  # for people
    process: str  # shared by workers that are threads of one process


class Preparation(TypedDict, total=False):
    """With neither, the worker is still preparing."""

    readiness: Readiness
    failure: Failure


class WorkerStatus(Preparation):
    name: str


class BatchOutcome(TypedDict):
    partial: bytes
    rows: Any  # None, or bytes that the scheduler passes on unopened:
    partition_crc: int | None  # a Parquet file if there is this checksum, else an Arrow stream
    delivered: str | None  # in place of the bytes, that file's name in the job's inbox
    row_bytes: int
    packing_seconds: float  # for the rows, beside the next batch
    seconds: float
    most_ids: int  # less after running out of memory
    resident_bytes: int


class Report(TypedDict):
    """One attempt at a batch, with either an outcome or a failure."""

    worker: str
    attempt_id: int
    first: int
    stop: int
    outcome: NotRequired[BatchOutcome]
    failure: NotRequired[Failure]


class Opening(TypedDict):
    """A new job."""

    client: str
    plan: dict[str, Any]  # the fields of a `Plan`
    device: str
    stored: int  # ids
    run: list[Any]  # the fields of a `RunContext`
    workload: Any  # pickled; only workers open it
    plugin: bytes  # pickled, for each worker


class Beginning(TypedDict):
    """A new stage, and what is stored of it."""

    stage: list[int]
    label: str
    stored: list[list[int]]
    partial: bytes


class Update(TypedDict):
    reports: list[Report]  # since the last call, without repeats
    workers: dict[str, WorkerStatus]  # those that answer, by address
    best_score: float | None
    leaders_to_draw: bytes | None  # if the dashboard should get what the client knows of them
    stage_partial: bytes | None  # once the stage is complete


Handler = Literal[
    "open", "workload", "prepared", "begin", "report", "collect", "drawing", "close", "conclude"
]


def handler_name(handler: Handler) -> str:
    return f"search_{handler}"


def process_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


@cache
def local_versions() -> dict[str, str]:
    versions = {"Python": "{}.{}".format(*sys.version_info)}
    for name in (DISTRIBUTION, "distributed"):
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            versions[name] = "(not installed)"
    return versions


def describe_mismatch(theirs: Mapping[str, str], ours: Mapping[str, str]) -> str | None:
    """Machines that run different code could give different answers, so they are refused."""
    for name, wanted in ours.items():
        if theirs.get(name) != wanted:
            return f"it has {name} {theirs.get(name)}, not {wanted}; install the same everywhere"
    return None


def describe_failure(error: BaseException, context: str = "") -> Failure:
    is_plain = isinstance(error, InputError | RunError)
    message = str(error) if is_plain else f"{type(error).__name__}: {error}".removesuffix(": ")
    is_input_error = isinstance(error, InputError)
    return {
        "message": message if is_input_error else context + message,
        "traceback": "".join(traceback.format_exception(error)),
        "is_input_error": is_input_error,
    }


def error_from(failure: Failure, context: str) -> InputError | RunError:
    """The error for the user. Its note, shown with the traceback, has the worker's side."""
    message = failure["message"]
    error = InputError(message) if failure["is_input_error"] else RunError(context + message)
    error.add_note(f"On the worker:\n{failure['traceback']}")
    return error
