"""Stand-in programs, run as `python -m tests.cloud.stand_ins NAME ARGUMENTS`."""

import argparse
import json
import select
import shutil
import socket
import subprocess
import sys
import threading
import zipfile
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from tests.cloud import machines, sky_stand_in
from tests.cloud.machines import folder, has_fault, write_program


def home_of(host):
    home = folder() / "machines" / host
    if not home.exists() or has_fault("cut-off"):
        print(f"ssh: connect to host {host} port 22: Connection timed out", file=sys.stderr)
        sys.exit(255)
    machines.wait_while("ssh-hangs")
    return home


def sudo(arguments):
    """Runs nothing: it only installs a service in the machine's own folder, and starts it."""
    home = Path.home()
    match arguments:
        case ["-n", "cp", unit, "/etc/systemd/system/"]:
            shutil.copy(unit, home / "units")
        case ["-n", "systemctl", "enable", "--now", unit] if not has_fault("container"):
            machines.start_service(home, shutil.copy(home / "units" / unit, home / "enabled"))
        case _:
            return 1
    return 0


def sky_python(arguments):
    """On the machine. `sky_check.py` runs the same script with the real SkyPilot."""
    assert "terminate_instances" in Path(*arguments).read_text()
    if has_fault("cloud-is-down"):
        machines.log("refused")
        return 1
    return machines.end_itself(Path.home(), "guard")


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
    if ":" in arguments[-1]:
        host, _, path = arguments[-1].partition(":")
        shutil.copytree(arguments[-2], home_of(host) / path, dirs_exist_ok=True)
        return 0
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
        assert "orchestrator/kernels/grids/decoder.py" in wheel.namelist()
    python = Path(arguments[arguments.index("--python") + 1])
    program = [sys.executable, "-m", "orchestrator"]
    if has_fault("job-hangs"):
        program = ["sh", "-c", 'trap "" INT; echo working >&2; touch working; exec /bin/sleep 600']
    write_program(python.with_name("orchestrator"), *program)
    return 0


PROGRAMS = {
    "sky": sky_stand_in.main,
    "ssh": ssh,
    "rsync": rsync,
    "uv": uv,
    "sudo": sudo,
    "sky-python": sky_python,
}

if __name__ == "__main__":
    with (folder() / "calls").open("a") as calls:
        calls.write(json.dumps(sys.argv[1:]) + "\n")
    sys.exit(PROGRAMS[sys.argv[1]](sys.argv[2:]))
