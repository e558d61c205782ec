"""The SkyPilot task. Whatever the job, the machine only resumes the run that is uploaded to it.

So no path, name or other text of the user's ever stands in a shell command.
The task has no `workdir`: SkyPilot would upload it before arming the idle timer, and never arm
the timer if that failed. We upload afterwards, and the job waits.
"""

import shlex
from typing import Any

import yaml

from orchestrator.cloud.guard import install_script
from orchestrator.cloud.offers import OWN_HARDWARE, Offer
from orchestrator.cloud.rental import Rental
from orchestrator.cloud.wheel import WHEEL
from orchestrator.cluster.addresses import ANY_LOCAL_PORT
from orchestrator.jobs.settings import MachineSettings

WORKDIR = "sky_workdir"  # under the home folder
RUN, LOG, STATUS = "uploaded-run", "job.log", "job.status"
LOCK, BEGUN, UPLOADED = "job.lock", "job.begun", "upload.done"
OUT_OF_TIME = 124  # the exit status of `timeout`

_SETUP = """\
mkdir -p ~/{workdir} && cd ~/{workdir}
date +%s > started
"""
# CUDA 12 runs on the drivers of CUDA 13 too, and on more cards. SkyPilot has installed uv.
# An interrupt lets the job store its last batches. Once it has ended, the machine counts as idle.
_RUN = """\
cd ~/{workdir}
exec 9> {lock} && flock 9 && touch {begun}
finish() {{ echo $1 > {status}; exit $1; }}
left() {{ left=$(( $(cat started) + {seconds} - $(date +%s) )); echo $(( left > 1 ? left : 1 )); }}
until [ -e {uploaded} ]; do
  changed=$(find . -newerct @$(( $(date +%s) - {idle} )) -print -quit)
  [ -n "$changed" ] || {{ echo "The upload never came." >> {log}; finish 1; }}
  sleep 1
done
export PATH="$PATH:$HOME/.local/bin"
timeout $(left) sh -ec '
  uv venv --quiet --python 3.12 environment
  uv pip install --quiet --python environment/bin/python "./{wheel}[cuda12]"
' >> {log} 2>&1 || finish $?
timeout --foreground --signal=INT --kill-after=60 $(left) \\
  environment/bin/orchestrator resume {run} {flags} > /dev/null 2>> {log}
status=$?
# A job that outlasts the interrupt is killed, and `timeout` then gives that status instead.
[ $status = 137 ] && [ $(left) = 1 ] && status={out_of_time}
finish $status
"""


def make_task(
    rental: Rental, machine: MachineSettings, offer: Offer | None = None
) -> dict[str, Any]:
    """Without an offer, it is the task to ask for offers with, and never to launch."""
    resources: dict[str, Any] = {
        "accelerators": rental.gpus,
        "use_spot": rental.spot,
        "disk_size": rental.disk,
        # Not `jobs_and_ssh`: a sleeping laptop's connection must not keep the machine alive.
        "autostop": {"idle_minutes": rental.idle_minutes, "down": True, "wait_for": "jobs"},
    }
    if offer is None:
        resources["infra"] = rental.infra
    else:
        resources["max_hourly_cost"] = offer.unrounded_price
        resources["any_of"] = [{"infra": place} for place in offer.places]
    setup = _SETUP.format(workdir=WORKDIR)
    if offer is None or offer.cloud not in OWN_HARDWARE:
        setup += install_script(rental.limit_seconds, rental.idle_seconds, LOCK, LOG)
    files = {"log": LOG, "status": STATUS, "lock": LOCK, "begun": BEGUN, "uploaded": UPLOADED}
    times = {"seconds": rental.job_seconds, "idle": rental.idle_seconds}
    return {
        "name": "orchestrator",
        "resources": {key: value for key, value in resources.items() if value is not None},
        "setup": setup,
        "run": _RUN.format(
            out_of_time=OUT_OF_TIME,
            workdir=WORKDIR,
            wheel=WHEEL,
            run=RUN,
            flags=_flags(machine),
            **files,
            **times,
        ),
    }


def _flags(machine: MachineSettings) -> str:
    flags = {
        # Under `auto`, GPUs that fail would leave a costly machine working on its CPU.
        "--device": "cuda" if machine.device == "auto" else machine.device,
        "--looks": "off",  # The run brings the earlier ones along.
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
