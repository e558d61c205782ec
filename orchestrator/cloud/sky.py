"""SkyPilot, through its command: as a library it needs an older click than ours."""

import os
import re
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

from orchestrator.errors import InputError, RunError

_STANDARD_ERROR = 2  # Standard output is for the result.
_DOWN_ATTEMPTS = 3
_CURES = {
    "sky": 'install it apart from this package, like `uv tool install "skypilot[aws]"`',
    "ssh": "install OpenSSH",
    "rsync": "install rsync",
}


def check_programs() -> None:
    for program, cure in _CURES.items():
        if shutil.which(program) is None:
            raise InputError(f"cloud needs the `{program}` command, which is not on PATH; {cure}")


class Sky:
    """One cluster, whose name is new, so that no machine of the user's can be taken for it."""

    def __init__(self) -> None:
        self.name = f"orchestrator-{secrets.token_hex(4)}"
        self._environment = {"SKYPILOT_DISABLE_USAGE_COLLECTION": "1", **os.environ}

    def launch_command(self, task: Path) -> list[str]:
        return ["sky", "launch", "--yes", "--detach-run", "--cluster", self.name, str(task)]

    @property
    def down_command(self) -> list[str]:
        return ["sky", "down", "--yes", self.name]

    def show_offers(self, task: Path) -> None:
        if self._show([*self.launch_command(task), "--dryrun"]):
            raise RunError(
                "SkyPilot has no offer, for the reason above, so nothing was rented; "
                "`sky check` shows which clouds it can use"
            )

    def launch(self, task: Path) -> None:
        if self._show(self.launch_command(task)):
            raise RunError("SkyPilot could not start the machine, for the reason above")

    def down(self) -> str | None:
        """Returns what SkyPilot said, if the machine may still be there."""
        for _ in range(_DOWN_ATTEMPTS):
            status, said = self._call_detached(self.down_command)
            # It exits with 0 even when the cloud refuses.
            if not status and not re.search(r"Cluster\(s\) failed|\.\.\.failed", said):
                return None
        return said

    def _call_detached(self, command: list[str]) -> tuple[int, str]:
        """With a session of its own and no pipe to us, it outlives a second Ctrl-C."""
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            status = subprocess.Popen(
                command,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            ).wait()
            output.seek(0)
            return status, re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", output.read()).strip()

    def _show(self, command: list[str]) -> int:
        return subprocess.call(
            command, env=self._environment, stdin=subprocess.DEVNULL, stdout=_STANDARD_ERROR
        )
