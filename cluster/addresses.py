"""Network addresses as users write them."""

import re
from ipaddress import ip_address
from typing import NamedTuple

from orchestrator.errors import InputError

LOOPBACK = "127.0.0.1"
ANY_LOCAL_PORT = f"{LOOPBACK}:0"

_ADDRESS = re.compile(r"(?:([a-z]+)://)?([\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})/?")


class Address(NamedTuple):
    scheme: str | None
    host: str
    port: int

    @property
    def is_loopback(self) -> bool:
        try:
            return ip_address(self.host.strip("[]")).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def is_wildcard(self) -> bool:
        return self.host in ("0.0.0.0", "[::]")

    def url(self, encrypted: bool) -> str:
        return f"{self.scheme or ('tls' if encrypted else 'tcp')}://{self.host}:{self.port}"


def parse_address(written: object, flag: str, example: str) -> Address:
    match = _ADDRESS.fullmatch(str(written))
    if match is None or int(match[3]) > 65535:
        raise InputError(f"{flag}: {written!r} is not HOST:PORT; write it like {example}")
    return Address(match[1], match[2], int(match[3]))
