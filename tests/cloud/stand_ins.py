"""Stand-ins for `sky`, `ssh`, `rsync` and `uv`, run as `python stand_ins.py NAME ARGUMENTS`.

A "machine" is a home folder under $FAKE_CLOUD. A file there named after a fault turns it on.
"""

import argparse
import json
import os
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
import zipfile
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

CLOUD = Path(os.environ.get("FAKE_CLOUD", ""))


def has_fault(name):
    return (CLOUD / name).exists()


def home_of(host):
    home = CLOUD / "machines" / host
    if not home.exists() or has_fault("cut-off"):
        print(f"ssh: connect to host {host} port 22: Connection timed out", file=sys.stderr)
        sys.exit(255)
    return home


def sky(arguments):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("action", choices=["launch", "down"])
    parser.add_argument("target")
    parser.add_argument("--cluster")
    for switch in ("--yes", "--detach-run", "--dryrun"):
        parser.add_argument(switch, action="store_true")
    given = parser.parse_intermixed_args(arguments)
    assert given.yes and os.environ["SKYPILOT_DISABLE_USAGE_COLLECTION"] == "1"
    if given.action == "down":
        return down(given.target)
    print("Considered resources: 98.32 $/hour")
    return int(has_fault("no-offer")) if given.dryrun else launch(given.cluster, given.target)


def launch(name, task_file):
    import yaml

    task, home = yaml.safe_load(Path(task_file).read_text()), CLOUD / "machines" / name
    workdir = shutil.copytree(task["workdir"], home / "sky_workdir")
    if has_fault("launch-fails"):
        return 1
    job = subprocess.Popen(
        ["bash", "-c", 'bash -c "$0" && bash -c "$1"', task["setup"], task["run"]],
        cwd=workdir,
        env=os.environ | {"HOME": str(home)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    (home / "job.pid").write_text(str(job.pid))
    return 0


def down(name):
    if has_fault("down-fails"):
        print(f"Terminating cluster {name}...failed.\nCluster(s) failed. See details above.")
    else:
        destroy(CLOUD / "machines" / name)
        print(f"Terminating cluster {name}...done.")
    return 0


def destroy(home):
    with suppress(FileNotFoundError, ProcessLookupError):
        os.killpg(int((home / "job.pid").read_text()), signal.SIGKILL)
    shutil.rmtree(home, ignore_errors=True)


def ssh(arguments):
    parser = argparse.ArgumentParser()
    parser.add_argument("-o", action="append")
    parser.add_argument("-N", action="store_true")
    parser.add_argument("-L")
    parser.add_argument("host")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    given = parser.parse_args(arguments)
    home = home_of(given.host)
    if given.L:
        return forward(*given.L.split(":"))
    return subprocess.call(["sh", "-c", " ".join(given.command)], cwd=home)


def forward(host, port, far_host, far_port):
    assert host == far_host == "127.0.0.1"

    def relay(near):
        with suppress(OSError), near, socket.create_connection((far_host, int(far_port))) as far:
            while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                (far if ready is near else near).sendall(data)

    with socket.create_server((host, int(port))) as server:
        while True:
            threading.Thread(target=relay, args=(server.accept()[0],), daemon=True).start()


def rsync(arguments):
    """Only where the real one is not installed."""
    host, _, path = arguments[-2].partition(":")
    source = home_of(host) / path
    top = source if source.is_dir() else source.parent
    patterns = [word.partition("=")[2] for word in arguments if word.startswith("--exclude=")]
    for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
        name = file.relative_to(top)
        parts = (f"/{name.parts[0]}", *name.parts)
        if file.is_file() and not any(fnmatch(p, pattern) for p in parts for pattern in patterns):
            target = Path(arguments[-1], name)
            target.parent.mkdir(exist_ok=True)
            Path(shutil.copy2(file, target.with_name(".part"))).replace(target)
    return 0


def uv(arguments):
    """Runs the checkout in place of the wheel, whose kernels would have to be compiled anew."""
    if has_fault("install-fails"):
        print("error: No solution found", file=sys.stderr)
        return 1
    if arguments[0] == "venv":
        Path(arguments[-1], "bin").mkdir(parents=True)
        return 0
    with zipfile.ZipFile(arguments[-1].removesuffix("[cuda12]")) as wheel:
        assert "orchestrator/kernels/grids/decoding.py" in wheel.namelist()
    python = Path(arguments[arguments.index("--python") + 1])
    write_program(python.with_name("orchestrator"), sys.executable, "-m", "orchestrator")
    return 0


def write_program(path, *command):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


if __name__ == "__main__":
    with (CLOUD / "calls").open("a") as calls:
        calls.write(json.dumps(sys.argv[1:]) + "\n")
    sys.exit({"sky": sky, "ssh": ssh, "rsync": rsync, "uv": uv}[sys.argv[1]](sys.argv[2:]))
