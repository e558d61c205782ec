"""Holds a job's second half back while a file named "gate" exists, so a fault lands mid-run."""

import os
import time
from pathlib import Path

from orchestrator.cluster.scheduling.batch_runner import BatchRunner

run_freely = BatchRunner.run


def run_when_open(lane, span, *details):
    while span.stop > lane.plan.total // 2 and Path("gate").exists():
        Path(f"held-{os.getpid()}").touch()
        time.sleep(0.05)
    return run_freely(lane, span, *details)


BatchRunner.run = run_when_open
