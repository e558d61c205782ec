"""What the tests of `cloud` share."""

import threading
import time
from contextlib import contextmanager

from orchestrator.cli.main import run

QUIET = ["--device", "cpu", "--workers", "1", "--dashboard", "off"]
SMALL = ["submit", "--bots", "100", "--end", "2024-01-15", "--out", "run", *QUIET]


def rent(*flags):
    return run(["cloud", "--gpus", "H100:8", "--yes", *flags, "--", *SMALL])


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@contextmanager
def once(condition, action):
    """Calls `action` on another thread, while the command runs on this one."""
    has_ended = threading.Event()

    def wait():
        wait_until(lambda: has_ended.is_set() or condition())
        if not has_ended.is_set():
            action()

    thread = threading.Thread(target=wait)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()
