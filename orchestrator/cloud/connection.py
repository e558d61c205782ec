"""The rented machine over SSH. SkyPilot has made its name a host in `~/.ssh/config`."""

import shlex
import socket
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from orchestrator.cloud.task import BEGUN, LOCK, LOG, RUN, STATUS, UPLOADED, WORKDIR
from orchestrator.cluster.addresses import LOOPBACK, Address
from orchestrator.runs.manifest import MANIFEST

_SSH_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=20",
    "ServerAliveInterval=10",
    "ServerAliveCountMax=3",
    "LogLevel=ERROR",
)
_SSH = ["ssh", *(word for option in _SSH_OPTIONS for word in ("-o", option))]
_RSYNC = ["rsync", "-rt", "-e", shlex.join(_SSH)]
_VANISHED = 24  # rsync's status when a file was replaced as it read the folder
_MARK = b"job status:"  # A login may print a greeting first.
_DEAD = "dead"


class Unreachable(Exception):  # noqa: N818
    pass


class JobStatus(NamedTuple):
    status: int | None  # the job's exit status, once it has ended
    has_died: bool  # it is gone and left no status, as after a reboot
    lines: list[str]


class Connection:
    """No call outlasts `deadline`, a time of day: the steady clock stops while a laptop sleeps."""

    def __init__(self, host: str, deadline: float) -> None:
        self.host, self.deadline = host, deadline
        self._log_bytes = 0

    def upload(self, folder: Path) -> None:
        self._call([*_RSYNC, "./", f"{self.host}:{WORKDIR}/"], folder)
        self._call([*_SSH, self.host, f"touch {WORKDIR}/{UPLOADED}"])

    def read_status(self) -> JobStatus:
        """In this order, a job that ends meanwhile is not taken for dead, and its log is whole."""
        script = (
            f"cd {WORKDIR} && touch {LOG} && "
            f"state=$(test ! -e {BEGUN} || ! flock --shared --nonblock {LOCK} true || echo {_DEAD})"
            f" && echo {_MARK.decode()} $(cat {STATUS} 2> /dev/null) $state "
            f"&& tail -c +{self._log_bytes + 1} {LOG}"
        )
        _, is_marked, answer = self._call([*_SSH, self.host, script]).partition(_MARK)
        if not is_marked:
            raise Unreachable("its login shell did not run the command")
        heading, _, log = answer.partition(b"\n")
        state = next(iter(heading.decode().split()), "")
        if not state:
            log = log[: log.rfind(b"\n") + 1]
        self._log_bytes += len(log)
        lines = log.decode(errors="replace").splitlines()
        return JobStatus(int(state) if state.isdigit() else None, state == _DEAD, lines)

    def copy_progress(self, folder: Path) -> None:
        """Never `run.json`, which may come to say `finished` of files that are not here yet."""
        self._copy("", folder, f"--exclude=/{MANIFEST}")

    def copy_ended(self, folder: Path) -> None:
        self.copy_progress(folder)
        # A checkpoint can change within a second and keep its size. Partitions never change.
        self._copy("", folder, "--checksum", f"--exclude=/{MANIFEST}", "--exclude=/results")
        self._copy(MANIFEST, folder, "--checksum")

    def _copy(self, name: str, folder: Path, *options: str) -> None:
        source = f"{self.host}:{WORKDIR}/{RUN}/{name}"
        self._call([*_RSYNC, "--exclude=.*", *options, source, "."], folder, (0, _VANISHED))

    def _call(
        self, command: list[str], folder: Path | None = None, good: tuple[int, ...] = (0,)
    ) -> bytes:
        try:
            done = subprocess.run(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=max(0.0, self.deadline - time.time()),
            )
        except subprocess.TimeoutExpired:
            raise Unreachable(f"{command[0]} had not ended when the time was up") from None
        if done.returncode not in good:
            said = done.stderr.decode(errors="replace").strip().splitlines()
            raise Unreachable(said[0] if said else f"{command[0]} ended with {done.returncode}")
        return done.stdout


class Tunnel:
    """A port on this machine's loopback that leads to one on the rented machine's."""

    def __init__(self, host: str, wanted: Address, remote_port: int) -> None:
        self.port = _free_port(wanted.port)
        forward = f"{LOOPBACK}:{self.port}:{LOOPBACK}:{remote_port}"
        self._command = [*_SSH, "-o", "ExitOnForwardFailure=yes", "-N", "-L", forward, host]
        self._process = self._open()

    def mend(self) -> None:
        if self._process.poll() is not None:
            self._process = self._open()

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()

    def _open(self) -> subprocess.Popen[bytes]:
        nothing = subprocess.DEVNULL
        return subprocess.Popen(self._command, stdin=nothing, stdout=nothing, stderr=nothing)


def _free_port(wanted: int) -> int:
    try:
        probe = socket.create_server((LOOPBACK, wanted))
    except OSError:
        probe = socket.create_server((LOOPBACK, 0))
    with probe:
        return int(probe.getsockname()[1])
