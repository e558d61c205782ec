"""SkyPilot, through its command: as a library it needs an older click than ours.

The command only hands requests to SkyPilot's API server, where they outlive it.
"""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from orchestrator.errors import InputError, RunError

PREFIX = "orchestrator-"
LAUNCH_SECONDS = 1800.0
CALL_SECONDS = 600.0
_STANDARD_ERROR = 2  # Standard output is for the result.
_CURES = {
    "sky": 'install it apart from this package, like `uv tool install "skypilot[aws]"`',
    "ssh": "install OpenSSH",
    "rsync": "install rsync",
}
# Log lines may come before the document.
_DOCUMENT = re.compile(r"^(\[\]|\{\})$|^[\[{]$.*^[\]}]$", re.MULTILINE | re.DOTALL)


class SkyError(RunError):
    """A `sky` command failed, or gave an answer that cannot be read."""


def check_programs() -> None:
    if sys.platform == "win32":
        raise InputError("cloud needs SkyPilot and rsync, which run on Windows only inside WSL2")
    for program, cure in _CURES.items():
        if shutil.which(program) is None:
            raise InputError(f"cloud needs the `{program}` command, which is not on PATH; {cure}")


class Sky:
    """One cluster, whose name is new, so that no machine of the user's can be taken for it."""

    def __init__(self) -> None:
        self.name = f"{PREFIX}{secrets.token_hex(4)}"
        self.launch_status: int | None = None  # None unless `sky launch` has ended by itself
        self._environment = {"SKYPILOT_DISABLE_USAGE_COLLECTION": "1", **os.environ}

    def launch_command(self, task: Path, config: Mapping[str, str]) -> list[str]:
        overrides = [
            word for key, value in config.items() for word in ("--config", f"{key}={value}")
        ]
        command = ["sky", "launch", "--yes", "--detach-run", "--cluster", self.name]
        return [*command, *overrides, str(task)]

    @property
    def down_command(self) -> list[str]:
        return ["sky", "down", "--yes", self.name]

    def show_offers(self, task: Path) -> str:
        """Prints SkyPilot's table of offers, and returns it."""
        try:
            table = self._ask([*self.launch_command(task, {}), "--dryrun"])
        except SkyError as error:
            print(error, file=sys.stderr)
            raise RunError(
                "SkyPilot has no offer, for the reason above, so nothing was rented; "
                "`sky check` shows which clouds it can use"
            ) from None
        print(table, file=sys.stderr)
        return table

    def regional_prices(self, cloud: str, gpus: str) -> list[tuple[str, float | None]]:
        """On demand: a region and an hourly price for each kind of machine with these GPUs."""
        found = self._ask_json(["sky", "gpus", "list", gpus, "--infra", cloud, "--all-regions"])
        wanted = gpus.partition(":")[0].lower()  # SkyPilot also answers L4 with L40S.
        rows = [row for name, rows in found.items() if name.lower() == wanted for row in rows]
        return [(row["region"], row["price"]) for row in rows]

    def launch(self, task: Path, config: Mapping[str, str]) -> None:
        try:
            command = self.launch_command(task, config)
            self.launch_status = self._call(command, _STANDARD_ERROR, LAUNCH_SECONDS)
        except subprocess.TimeoutExpired:
            raise RunError(f"no machine was ready in {LAUNCH_SECONDS / 60:g} minutes") from None
        if self.launch_status:
            raise RunError(
                "SkyPilot could not start the machine, for the reason above; if there is none "
                "to be had at this price, choose another place with --infra"
            )

    def live_launches(self) -> list[str]:
        """The ids of this cluster's launch requests that are waiting or running."""
        command = ["sky", "api", "status", "--cluster", self.name, "--verbose", "--limit", "all"]
        return [
            request["request_id"]
            for request in self._ask_json(command)
            # An older server ignores --cluster, and lists the user's other requests too.
            if (request["name"], request["cluster_name"]) == ("sky.launch", self.name)
        ]

    def cancel(self, request: str) -> None:
        self._ask(["sky", "api", "cancel", request])

    def down(self) -> bool:
        """Whether SkyPilot knew the cluster. It exits with 0 if not, and if the cloud refuses."""
        said = self._ask(self.down_command)
        if f"cluster {self.name}...done" in said:
            return True
        if "Cluster(s) not found" in said:
            return False
        raise SkyError(said)

    def clusters(self, pattern: str) -> list[str]:
        return [record["name"] for record in self._ask_json(["sky", "status", pattern])]

    def _ask_json(self, command: list[str]) -> Any:
        said = self._ask([*command, "--output", "json"])
        document = _DOCUMENT.search(said)
        try:
            return json.loads(document[0] if document else "")
        except ValueError:
            raise SkyError(f"`{' '.join(command)}` gave no JSON: {said}") from None

    def _ask(self, command: list[str]) -> str:
        # Not a pipe, which an API server that the command starts could hold open.
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
            try:
                status = self._call(command, output, CALL_SECONDS)
            except (OSError, subprocess.TimeoutExpired) as error:
                raise SkyError(str(error)) from None
            output.seek(0)
            said = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", output.read()).strip()
        if status:
            raise SkyError(f"`{' '.join(command[:3])}` ended with {status}:\n{said}")
        return said

    def _call(self, command: list[str], output: int | IO[str], seconds: float) -> int:
        """In a session of its own, so that Ctrl-C reaches only us. An exception here kills it."""
        return subprocess.call(
            command,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            timeout=seconds,
        )
