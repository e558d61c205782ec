"""The machine ends itself with no command left to do it. Its clock is put forward by hand."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest

from orchestrator.cloud.connection import Connection
from orchestrator.cloud.credentials import identity_config
from orchestrator.cloud.guard import SERVICE
from orchestrator.cloud.offers import Offer
from orchestrator.cloud.rental import Rental
from orchestrator.cloud.sky import Sky
from orchestrator.cloud.task import BEGUN, LOG, STATUS, WORKDIR, make_task, task_yaml
from orchestrator.cloud.wheel import write_wheel
from orchestrator.jobs.settings import MachineSettings
from tests.cloud import machines
from tests.cloud.commands import wait_until

pytestmark = pytest.mark.slow

HOUR, IDLE = 3600, 600
RENTAL = Rental.checked({"gpus": "H100:8", "max_hours": 1})


def launch(cloud, offer=Offer("aws", ["aws/us-east-1"], 98.32)):  # noqa: B008
    sky, task = Sky(), Path("task.yaml")
    task.write_text(task_yaml(make_task(RENTAL, MachineSettings(), offer)))
    sky.launch(task, identity_config(offer.cloud, sky.name))
    (home,) = cloud.machines
    wait_until((home / WORKDIR / BEGUN).exists)
    return home


def start_work(cloud, home):
    cloud.start_fault("job-hangs")
    Path("upload").mkdir()
    write_wheel(Path("upload"))
    Connection(home.name, time.time() + 120).upload(Path("upload"))
    wait_until((home / WORKDIR / "working").exists)


def lives_through(cloud, seconds):
    cloud.skip(seconds)
    time.sleep(0.7)  # The guard looks every 0.2.
    return bool(cloud.machines)


def ends_after(cloud, seconds):
    cloud.skip(seconds)
    wait_until(lambda: not cloud.machines)
    return cloud.events[-1]


def test_the_deadline_ends_a_machine_whose_job_will_not_stop(cloud):
    start_work(cloud, launch(cloud))
    assert lives_through(cloud, HOUR + IDLE - 200)
    assert ends_after(cloud, 200) == "ended by guard"


def test_a_rebooted_machine_ends_itself_when_idle(cloud):
    start_work(cloud, home := launch(cloud))
    machines.reboot(home)
    assert lives_through(cloud, 0) and lives_through(cloud, IDLE - 200)
    assert ends_after(cloud, 200) == "ended by guard"


def test_a_reboot_does_not_move_the_deadline_and_a_refusal_is_tried_again(cloud):
    start_work(cloud, home := launch(cloud))
    assert lives_through(cloud, HOUR + IDLE - 200)
    machines.reboot(home)
    cloud.start_fault("cloud-is-down")
    cloud.skip(200)
    wait_until(lambda: "refused" in cloud.events)
    cloud.end_fault("cloud-is-down")
    assert ends_after(cloud, 0) == "ended by guard"


def test_the_idle_timer_ends_a_container_whose_upload_never_comes(cloud):
    cloud.start_fault("container")
    workdir = launch(cloud) / WORKDIR
    assert "no timer on it outlives a restart" in (workdir / LOG).read_text()
    cloud.skip(IDLE + 2)
    wait_until((workdir / STATUS).exists)
    assert "The upload never came" in (workdir / LOG).read_text()
    assert lives_through(cloud, 0)
    assert ends_after(cloud, IDLE) == "ended by idle timer"


def test_no_service_is_installed_on_the_users_own_hardware():
    task = make_task(RENTAL, MachineSettings(), Offer("slurm", ["slurm"], 0.0))
    assert "sudo" not in task["setup"] + task["run"]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_service(cloud):
    unit = launch(cloud) / "enabled" / SERVICE
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and SERVICE not in done.stderr, done.stderr
