"""Staying with a job on the rented machine: its log, its dashboard and its files."""

import re
import time
from contextlib import suppress
from pathlib import Path

from orchestrator.cloud.connection import Connection, Tunnel, Unreachable
from orchestrator.cloud.task import RUN
from orchestrator.cluster.addresses import LOOPBACK, Address
from orchestrator.errors import RunError
from orchestrator.jobs.observer import Observer
from orchestrator.runs.folder import RunFolder

POLL_SECONDS = 5.0
PATIENCE_SECONDS = 300.0  # of failed attempts in a row, before the machine counts as lost
_DASHBOARD = re.compile(rf"Dashboard: http://{re.escape(LOOPBACK)}:([0-9]+)(/\S*)")


class JobMonitor:
    def __init__(
        self, connection: Connection, run: RunFolder, dashboard: Address | None, observer: Observer
    ) -> None:
        self._connection, self._run = connection, run
        self._dashboard, self._observer = dashboard, observer
        self._tunnel: Tunnel | None = None
        self._is_uploaded = False

    def follow(self, upload: Path) -> int:
        """Returns the job's exit status, once all that it wrote is here."""
        self._observer.note("Uploading and installing the package. The machine's log follows.")
        try:
            return self._poll_until_ended(upload)
        except KeyboardInterrupt:
            if self._is_uploaded:
                with suppress(OSError):  # After a hang-up there is no terminal to write to.
                    self._observer.note("Copying the latest work. Ctrl-C again skips that.")
                with suppress(Unreachable):
                    self._connection.copy_progress(self._run.path)
            raise
        finally:
            if self._tunnel is not None:
                self._tunnel.close()

    def _poll_until_ended(self, upload: Path) -> int:
        failing_since = None
        while time.time() < self._connection.deadline:
            try:
                if not self._is_uploaded:
                    self._connection.upload(upload)
                    self._is_uploaded = True
                if (status := self._poll()) is not None:
                    return status
                failing_since = None
            except Unreachable as error:
                if failing_since is None:
                    failing_since = time.monotonic()
                    self._observer.warn(f"cannot reach the machine ({error}); trying again")
                if time.monotonic() - failing_since >= PATIENCE_SECONDS:
                    raise RunError(f"the machine is lost, or cannot be copied: {error}") from None
            time.sleep(POLL_SECONDS)
        raise RunError("--max-hours and --idle-minutes have passed, and the job has not ended")

    def _poll(self) -> int | None:
        status, has_died, lines = self._connection.read_status()
        for line in lines:
            self._relay(line)
        if status is not None:
            self._connection.copy_ended(self._run.path)
            return status
        self._connection.copy_progress(self._run.path)
        if has_died:
            raise RunError("the job is gone without a word; the machine may have restarted")
        if self._tunnel is not None:
            self._tunnel.mend()
        return None

    def _relay(self, line: str) -> None:
        link = _DASHBOARD.fullmatch(line)
        if link and self._dashboard and self._tunnel is None:
            self._tunnel = Tunnel(self._connection.host, self._dashboard, int(link[1]))
            self._observer.note(f"Dashboard: http://{LOOPBACK}:{self._tunnel.port}{link[2]}")
        elif not line.endswith((RUN, "carry on with:")):  # That folder is about to go.
            self._observer.note(line)
