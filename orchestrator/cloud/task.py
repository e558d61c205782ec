"""The SkyPilot task. Whatever the job, the machine only resumes the run that is uploaded to it.

So no path, name or other text of the user's ever stands in a shell command.
"""

import shlex
from typing import Any

import yaml

from orchestrator.cloud.rental import Rental
from orchestrator.cloud.wheel import WHEEL
from orchestrator.cluster.addresses import ANY_LOCAL_PORT
from orchestrator.settings.job import MachineSettings

WORKDIR = "sky_workdir"  # where SkyPilot puts the upload, under the home folder
RUN, LOG, STATUS = "uploaded-run", "job.log", "job.status"
OUT_OF_TIME = 124  # the exit status of `timeout`

# CUDA 12 runs on the drivers of CUDA 13 too, and on more cards. SkyPilot has installed uv.
_SETUP = """\
date +%s > started
export PATH="$PATH:$HOME/.local/bin"
timeout {seconds} sh -ec '
  uv venv --quiet --python 3.12 environment
  uv pip install --quiet --python environment/bin/python "./{wheel}[cuda12]"
' >> {log} 2>&1 || {{ echo $? > {status}; exit 1; }}
"""
# An interrupt lets the job store its last batches. Once it has ended, the machine counts as idle.
_RUN = """\
left=$(( $(cat started) + {seconds} - $(date +%s) ))
timeout --foreground --signal=INT --kill-after=60 $(( left > 1 ? left : 1 )) \\
  environment/bin/orchestrator resume {run} {flags} > /dev/null 2>> {log}
status=$?
echo $status > {status}
exit $status
"""


def make_task(rental: Rental, machine: MachineSettings, upload: str) -> dict[str, Any]:
    resources = {
        "accelerators": rental.gpus,
        "infra": rental.infra,
        "use_spot": rental.spot,
        "disk_size": rental.disk,
        # Not `jobs_and_ssh`: a sleeping laptop's connection must not keep the machine alive.
        "autostop": {"idle_minutes": rental.idle_minutes, "down": True, "wait_for": "jobs"},
    }
    words = {"seconds": max(1, round(3600 * rental.max_hours)), "log": LOG, "status": STATUS}
    return {
        "name": "orchestrator",
        "resources": {key: value for key, value in resources.items() if value is not None},
        "workdir": upload,
        "setup": _SETUP.format(wheel=WHEEL, **words),
        "run": _RUN.format(run=RUN, flags=_flags(machine), **words),
    }


def _flags(machine: MachineSettings) -> str:
    flags = {
        # Under `auto`, GPUs that fail would leave a costly machine working on its CPU.
        "--device": "cuda" if machine.device == "auto" else machine.device,
        "--workers": machine.workers,
        "--batch-size": machine.batch_size,
        "--dashboard": "off" if machine.dashboard == "off" else ANY_LOCAL_PORT,
    }
    return shlex.join(str(word) for pair in flags.items() if pair[1] for word in pair)


def task_yaml(task: dict[str, Any]) -> str:
    class Dumper(yaml.SafeDumper):
        """Writes scripts as blocks, so that they can be read before money is spent."""

    def represent(dumper: Dumper, text: str) -> yaml.Node:
        style = "|" if "\n" in text else None
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)

    Dumper.add_representer(str, represent)
    return yaml.dump(task, Dumper=Dumper, sort_keys=False)
