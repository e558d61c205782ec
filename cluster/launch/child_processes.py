"""Processes of our own, which end when this one does, however it ends.

Unlike multiprocessing's, they never import the user's script, so it needs no `__main__` guard.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

import psutil

from orchestrator.cluster.launch import child_main
from orchestrator.cluster.launch.child_main import CudaConfig, WorkerConfig
from orchestrator.cluster.launch.fork import Fork, can_fork
from orchestrator.cluster.worker_exits import WorkerExit, describe_exit, quote_output, read_tail
from orchestrator.errors import RunError

# Each worker has one core, and Dask's nanny would set the same.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
STARTS_IN_A_ROW = 2  # that may fail before a worker is given up
ANSWER_SECONDS = 180.0  # enough for many processes to import from a slow disk at once
_UTF8_LOG = {"PYTHONIOENCODING": "utf-8"}  # as `read_tail` reads it


class Child:
    """Starts importing at once, and gets its config later."""

    def __init__(self, role: str, environment: Mapping[str, str], forked: bool = False) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process: Fork | subprocess.Popen[bytes]
        if forked:
            child_main.ROLES[role]()  # Imported once, here, for all copies.
            self._process = Fork(partial(child_main.run, role), self._log.fileno(), environment)
            return
        paths = os.pathsep.join(path or os.curdir for path in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "orchestrator.cluster.launch.child_main", role],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**ONE_THREAD, **os.environ, **environment, "PYTHONPATH": paths, **_UTF8_LOG},
            # Ctrl-C is for the client to handle. The second says so on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    @property
    def pid(self) -> int:
        return self._process.pid

    def start(self, config: WorkerConfig | CudaConfig) -> str:
        """Wait until it is at work, and return its address."""
        # Windows cannot wait on a pipe with a timeout, but a process that ends closes its pipes.
        started, watchdog = time.monotonic(), threading.Timer(ANSWER_SECONDS, self._process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            if address := self._ask(config):
                return address
            cause = self.wait() or "ended without a message"
        finally:
            watchdog.cancel()
        if time.monotonic() - started >= ANSWER_SECONDS:
            quote = quote_output(read_tail(self._log))
            cause = f"gave no answer in {ANSWER_SECONDS:.0f} seconds{quote}"
        raise RunError(f"the workers could not start: a process {cause}")

    def _ask(self, config: WorkerConfig | CudaConfig) -> str:
        assert self._process.stdin and self._process.stdout
        with suppress(OSError, ValueError):
            self._process.stdin.write(json.dumps(config).encode() + b"\n")
            self._process.stdin.flush()
            line = self._process.stdout.readline()
            if line.startswith(b"["):  # One of its own workers died before all had started.
                raise RunError(f"the workers could not start: {WorkerExit(*json.loads(line))}")
            return line.decode().strip()
        return ""

    def relay_exits(self, tell: Callable[[WorkerExit], None]) -> None:
        """Pass on what a cluster's host says of its workers, for as long as it lives."""
        assert self._process.stdout
        # A descriptor of its own, as closing a file would wait for the thread that reads it.
        lines = os.fdopen(os.dup(self._process.stdout.fileno()), "rb")

        def relay() -> None:
            with lines:
                for line in lines:
                    tell(WorkerExit(*json.loads(line)))

        threading.Thread(target=relay, name="relay", daemon=True).start()

    def wait(self) -> str | None:
        """Until it has ended. Returns how, unless it ended normally."""
        code = self._process.wait()
        return describe_exit(code, read_tail(self._log)) if code else None

    def stop(self) -> None:
        """A worker holds nothing that is worth a graceful end."""
        family = []
        with suppress(psutil.Error):
            if self._process.returncode is None:
                family = psutil.Process(self._process.pid).children(recursive=True)
        self._process.kill()
        self._process.wait()
        # They follow by themselves, and multiprocessing's tracker needs a moment to tidy up.
        deadline = time.monotonic() + 1
        for member in family:
            with suppress(psutil.Error):
                while member.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                    time.sleep(0.01)
                member.kill()
        for stream in (self._process.stdin, self._process.stdout, self._log):
            with suppress(OSError):
                assert stream
                stream.close()


class SupervisedWorker:
    """A worker process that is started again whenever it dies."""

    def __init__(self, environment: Mapping[str, str], tell: Callable[[WorkerExit], None]) -> None:
        self._environment, self._tell = environment, tell
        on_gpu = bool(environment.get("CUDA_VISIBLE_DEVICES"))
        self._child = Child("worker", environment, forked=can_fork() and not on_gpu)
        self._lock = threading.Lock()
        self._is_stopped = False
        self._settled = threading.Event()
        self.error: RunError | None = None  # why it was given up

    def join_cluster(self, config: WorkerConfig) -> None:
        threading.Thread(
            target=self._supervise, args=(config,), name="supervisor", daemon=True
        ).start()

    def wait_until_joined(self) -> None:
        while not self._settled.wait(0.2):  # On Windows, Ctrl-C doesn't end a wait.
            pass
        if self.error:
            raise self.error

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
            self._child.stop()

    def _supervise(self, config: WorkerConfig) -> None:
        failures = 0
        while True:
            cause = None
            try:
                self._child.start(config)
                failures = 0
                self._settled.set()
                cause = self._child.wait()
            except RunError as error:
                failures += 1
                if failures >= STARTS_IN_A_ROW:
                    self.error = error
                    self._settled.set()
                    return
            with self._lock:
                if self._is_stopped:
                    return
                if cause:
                    self._tell(
                        WorkerExit(config["name"].replace("{pid}", str(self._child.pid)), cause)
                    )
                self._child.stop()
                self._child = Child("worker", self._environment)
