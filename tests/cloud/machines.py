"""A "machine" is a home folder under $FAKE_CLOUD. A file there named after a fault turns it on."""

import configparser
import os
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

# The others' machines have a role with which to end themselves.
KEYS = {"azure": ".azure/msal_token_cache.json", "lambda": ".lambda_cloud/lambda_keys"}


def folder():
    return Path(os.environ["FAKE_CLOUD"])


def has_fault(name):
    return (folder() / name).exists()


def wait_while(fault):
    if has_fault(fault):
        log(f"held by {fault}")
    while has_fault(fault):
        if has_fault("test-ended"):
            os._exit(1)
        time.sleep(0.02)


def log(event):
    with (folder() / "events").open("a") as events:
        events.write(f"{event}\n")


def skew():
    return int((folder() / "skew").read_text())


def write_program(path, *command):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


def create(name, cloud):
    home = folder() / "machines" / name
    for part in (".sky", "sky_workdir", "units", "enabled", "groups"):
        (home / part).mkdir(parents=True)
    (home / ".sky" / "python_path").write_text(str(folder() / "bin" / "sky-python"))
    (home / "cloud").write_text(cloud)
    return home


def start(home, command, directory):
    process = subprocess.Popen(
        command,
        cwd=directory,
        env=os.environ | {"HOME": str(home)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    (home / "groups" / str(process.pid)).touch()
    return process


def start_service(home, unit_file):
    unit = configparser.ConfigParser()
    unit.read(unit_file)
    assert unit["Install"]["WantedBy"] == "multi-user.target"
    start(home, shlex.split(unit["Service"]["ExecStart"]), unit["Service"]["WorkingDirectory"])


def reboot(home):
    """Only enabled services start again: neither the job nor SkyPilot's idle timer does."""
    _kill(home)
    for unit in (home / "enabled").iterdir():
        start_service(home, unit)


def end_itself(home, cause):
    key = KEYS.get((home / "cloud").read_text())
    if key and not (home / key).exists():
        return 1
    log(f"ended by {cause}")
    destroy(home)
    return 0


def destroy(home):
    _kill(home)
    shutil.rmtree(home, ignore_errors=True)


def _kill(home):
    for group in list(home.glob("groups/*")):
        with suppress(FileNotFoundError, ProcessLookupError):
            group.unlink()
            if int(group.name) != os.getpgrp():
                os.killpg(int(group.name), signal.SIGKILL)
