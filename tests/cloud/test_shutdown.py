"""However the command ends, the machine is gone, or the user is told how to check."""

import os
import re
import signal
from pathlib import Path

import pytest

from orchestrator.cloud import sky
from orchestrator.cloud.rental import Rental
from orchestrator.runs.folder import RunFolder
from tests.cloud import machines, sky_stand_in
from tests.cloud.commands import once, rent

pytestmark = pytest.mark.slow


def interrupt(number=signal.SIGINT):
    os.kill(os.getpid(), number)


@pytest.fixture(autouse=True)
def ctrl_c_works():
    """A shell's background job starts with it ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def is_working(cloud):
    return lambda: any(cloud.folder.glob("machines/*/sky_workdir/working"))


def is_doubted(err):
    name = re.search(r"Starting (\S+)\.", err)[1]
    doubts = [
        f"{name} may still be running",
        f"`sky status --refresh {name}`",
        f"`sky down {name}`",
    ]
    told = [words in err.partition("Shutting down")[2] for words in doubts]
    assert told == [f"{name} is gone" not in err] * 3
    return told[0]


@pytest.mark.parametrize(
    ("stage", "number"), [("slow-start", signal.SIGINT), ("slow-boot", signal.SIGHUP)]
)
def test_an_early_interrupt_cancels_the_launch_and_no_other(stage, number, cloud, capfd):
    other = {"request_id": "other", "name": "sky.launch", "cluster_name": "mine"}
    sky_stand_in.save(other, "RUNNING")
    cloud.start_fault(stage)
    with once(lambda: f"held by {stage}" in cloud.events, lambda: interrupt(number)):
        assert rent() == 130
    states = {one["cluster_name"] == "mine": one["status"] for one in sky_stand_in.requests()}
    assert states == {True: "RUNNING", False: "CANCELLED"}
    assert cloud.actions[:4] == ["offer", "launch", "cancel", "down"]
    assert cloud.machines == []
    assert is_doubted(capfd.readouterr().err)


def test_a_launch_that_cannot_be_cancelled_is_an_error_despite_not_found(cloud, capfd):
    cloud.start_fault("slow-start")
    cloud.start_fault("cancel-fails")
    with once(lambda: cloud.events, interrupt):
        assert rent() == 1
    err = capfd.readouterr().err
    assert f"`sky api cancel {sky_stand_in.requests()[0]['request_id']}`" in err
    assert is_doubted(err)


def test_a_launch_that_outlives_its_failed_command_is_cancelled(cloud, capfd):
    cloud.start_fault("slow-start")
    cloud.start_fault("client-loses-server")
    assert rent() == 1
    assert [request["status"] for request in sky_stand_in.requests()] == ["CANCELLED"]
    assert is_doubted(capfd.readouterr().err)


def test_a_launch_that_never_ends_is_given_up(cloud, capfd, monkeypatch):
    monkeypatch.setattr(sky, "LAUNCH_SECONDS", 1.5)
    cloud.start_fault("slow-boot")
    assert rent() == 1
    assert "no machine was ready in" in capfd.readouterr().err
    assert cloud.machines == []


def test_more_interrupts_do_not_stop_the_shutdown(cloud, capfd, monkeypatch):
    down = sky.Sky.down

    def down_under_fire(self):
        interrupt()
        interrupt(signal.SIGTERM)
        return down(self)

    monkeypatch.setattr(sky.Sky, "down", down_under_fire)
    cloud.start_fault("job-hangs")
    with once(is_working(cloud), interrupt):
        assert rent() == 130
    assert cloud.machines == []
    assert not is_doubted(capfd.readouterr().err)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize("fault", ["down-fails", "record-stays"])
def test_a_failed_shutdown_is_an_error_though_sky_exits_well(fault, cloud, capfd):
    cloud.start_fault("launch-fails")
    cloud.start_fault(fault)
    assert rent() == 1
    assert is_doubted(capfd.readouterr().err)
    assert cloud.actions.count("down") == 3


def test_a_shutdown_without_a_server_is_an_error_even_after_an_interrupt(cloud, capfd):
    cloud.start_fault("job-hangs")
    with once(is_working(cloud), lambda: (cloud.start_fault("server-is-down"), interrupt())):
        assert rent() == 1
    err = capfd.readouterr().err
    assert "Could not connect" in err and is_doubted(err)


def test_not_found_is_not_believed_after_a_job_that_went_well(cloud, capfd):
    def lose_the_record():
        next((cloud.folder / "records").iterdir()).unlink()

    with once(lambda: "armed" in cloud.events, lose_the_record):
        assert rent() == 1
    err = capfd.readouterr().err
    assert len(cloud.machines) == 1 and is_doubted(err)
    assert "The run is finished" in err and RunFolder(Path("run")).state == "finished"


def test_a_reboot_is_noticed(cloud, capfd):
    cloud.start_fault("job-hangs")
    with once(is_working(cloud), lambda: machines.reboot(*cloud.machines)):
        assert rent() == 1
    err = capfd.readouterr().err
    assert "may have restarted" in err and not is_doubted(err)
    assert cloud.machines == []


@pytest.mark.parametrize("fault", ["job-hangs", "ssh-hangs"])
def test_the_command_keeps_the_deadline_when_the_machine_does_not(fault, cloud, capfd, monkeypatch):
    monkeypatch.setattr(Rental, "limit_seconds", 2)
    cloud.start_fault(fault)
    cloud.start_fault("container")
    assert rent() == 1
    err = capfd.readouterr().err
    assert "--max-hours and --idle-minutes have passed" in err and not is_doubted(err)
    assert cloud.machines == []


def test_a_machine_left_by_an_earlier_command_is_named_and_left_alone(cloud, capfd):
    for name in ("orchestrator-0123abcd", "mine"):
        (cloud.folder / "records" / name).touch()
    cloud.start_fault("launch-fails")
    assert rent() == 1
    assert re.findall(r"still lists (\S+),", capfd.readouterr().err) == ["orchestrator-0123abcd"]
    assert len(list((cloud.folder / "records").iterdir())) == 2
