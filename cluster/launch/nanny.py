"""Dask's nanny, made to tell why its worker died. For dask-cuda, and so for Linux only."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

from distributed import Nanny, Worker

from orchestrator.cluster.deaths import Death, describe_death, keep_last_words, read_tail


def telling_nanny(tell: Callable[[Death], None]) -> type[Nanny]:
    """A class, because dask-cuda takes anything else for a kind of worker."""

    class TellingNanny(Nanny):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            # All workers would share one standard error. A file with no name is never left behind.
            self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            path = f"/proc/{os.getpid()}/fd/{self._log.fileno()}"
            super().__init__(*arguments, worker_class=partial(_start_worker, path), **options)

        async def _on_worker_exit(self, exitcode: int) -> None:
            if exitcode:
                tell(Death(str(self.name), describe_death(exitcode, read_tail(self._log))))
            await super()._on_worker_exit(exitcode)

    return TellingNanny


def _start_worker(log_path: str, *arguments: Any, **options: Any) -> Worker:
    log = os.open(log_path, os.O_WRONLY | os.O_TRUNC)
    os.dup2(log, 2)
    os.close(log)
    keep_last_words()
    return Worker(*arguments, **options)
