"""Running commands as real processes, and waiting on conditions."""

import os
import re
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress

import psutil

from tests.cuda_tools import ROOT

ORCHESTRATOR = [sys.executable, "-m", "orchestrator"]
TWO_GPUS = {"NUMBA_ENABLE_CUDASIM": "1", "CUDA_VISIBLE_DEVICES": "0,1"}
MARK = "ORCHESTRATOR_TEST_FAMILY"


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the awaited condition never held"
        time.sleep(0.02)
    return value


class Process:
    """A command, with its output in files. Its descendants inherit a mark, so none can hide."""

    def __init__(self, command, folder, environment=None):
        self.mark = uuid.uuid4().hex
        self._out, self._err = folder / f"{self.mark}.out", folder / f"{self.mark}.err"
        environment = {"PYTHONPATH": str(ROOT), **(environment or {}), MARK: self.mark}
        with self._out.open("w") as out, self._err.open("w") as err:
            self.popen = subprocess.Popen(
                list(map(str, command)),
                cwd=folder,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
                # A test run started in the background would pass on its deafness to Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    out = property(lambda self: self._out.read_text())
    err = property(lambda self: self._err.read_text())

    def until(self, condition):
        """Wait for something that must happen while it runs."""

        def holds():
            has_ended = self.popen.poll() is not None
            value = condition()
            assert value or not has_ended, f"it ended first:\n{self.err}"
            return value

        return wait_for(holds)

    def says(self, pattern):
        return self.until(lambda: re.search(pattern, self.out + self.err))[0]

    def finish(self, code=0):
        assert self.popen.wait(300) == code, self.err
        return self

    def family(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(MARK) == self.mark:
                    found.append(process)
        return found

    def leaves_no_process(self):
        return wait_for(lambda: not self.family(), 30)

    def kill(self):
        for member in self.family():
            with suppress(psutil.Error):
                member.kill()
        self.popen.kill()
        self.popen.wait()


def start_scheduler(start, *flags, listen="127.0.0.1:0", prefix=()):
    command = [*ORCHESTRATOR, "cluster", "scheduler", "--listen", listen]
    scheduler = start([*prefix, *command, "--dashboard", "127.0.0.1:0", *flags])
    return scheduler, scheduler.says(r"t(cp|ls)://\S+(?=\n)")


def start_workers(start, address, *flags, count=1, prefix=(), environment=None):
    command = [*ORCHESTRATOR, "cluster", "workers", address, "--workers", count, *flags]
    return start([*prefix, *command], environment)
