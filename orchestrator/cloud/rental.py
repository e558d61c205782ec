"""What to rent, and for how long and how much at most."""

import re
from typing import Annotated

from orchestrator.config.model import Model, Parsed, Switch, number, optional, whole
from orchestrator.errors import InputError


def _parse_gpus(written: object) -> str:
    match = re.fullmatch(r"([A-Za-z][A-Za-z0-9_.-]*)(?::([1-9][0-9]?))?", str(written))
    if match is None:
        raise InputError(f"{written!r} is not NAME:COUNT; write it like H100:8 or L4:1")
    return f"{match[1]}:{match[2] or 1}"


def _parse_infra(written: object) -> str:
    if not re.fullmatch(r"[A-Za-z0-9*][\w*.:@/-]*", str(written), re.ASCII):
        raise InputError(f"{written!r} is not CLOUD[/REGION[/ZONE]]; write it like aws/us-east-1")
    return str(written)


class Rental(Model):
    gpus: Annotated[str, Parsed(_parse_gpus)]
    infra: Annotated[str | None, Parsed(optional(_parse_infra))] = None
    spot: Switch = False
    disk: Annotated[int | None, Parsed(optional(whole(50, 100_000)))] = None  # GB
    max_hours: Annotated[float, Parsed(number(1e-4, 24 * 30))] = 4.0
    idle_minutes: Annotated[int, Parsed(whole(1, 24 * 60))] = 10
    max_price: Annotated[float | None, Parsed(optional(number(0.01, 10_000)))] = None  # $ an hour
    share_credentials: Switch = False

    @property
    def job_seconds(self) -> int:
        return max(1, round(3600 * self.max_hours))

    @property
    def idle_seconds(self) -> int:
        return 60 * self.idle_minutes

    @property
    def limit_seconds(self) -> int:
        """The machine's whole life, once it has started."""
        return self.job_seconds + self.idle_seconds

    def describe(self) -> str:
        machine = f"{'a spot' if self.spot else 'a'} machine with {self.gpus}"
        return (
            f"{machine} for up to {self.max_hours:g} hour{'s' * (self.max_hours != 1)}, "
            f"plus its start and {self.idle_minutes} idle minutes"
        )
