"""Holds a job's second half back while a file named "gate" exists, so a fault lands mid-run."""

import os
import time
from pathlib import Path

from orchestrator.cluster.scheduling.batch_runner import BatchRunner

run_freely = BatchRunner.run


def run_when_open(runner, span, *details):
    while span.stop > runner.plan.total // 2 and Path("gate").exists():
        Path(f"held-{os.getpid()}").touch()
        time.sleep(0.05)
    return run_freely(runner, span, *details)


BatchRunner.run = run_when_open
