"""Which extra can compile for a machine's cards. The Makefile runs this before any is installed."""

import subprocess
from collections.abc import Iterable
from contextlib import suppress

# A release of CUDA, and the oldest driver and compute capability that it serves.
_RELEASES = {13: (580, 7.5), 12: (525, 5.0)}


def cuda_releases(driver: str, capabilities: Iterable[str]) -> list[int]:
    """Those that serve this driver and all of these cards, the newest first."""
    major, oldest = int(driver.partition(".")[0]), min(map(float, capabilities), default=99)
    return [n for n, needs in _RELEASES.items() if major >= needs[0] and oldest >= needs[1]]


def _extra() -> str:
    """The queried fields are documented, where the heading of nvidia-smi changes with drivers."""
    query = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    with suppress(OSError, subprocess.CalledProcessError, ValueError, IndexError):
        lines = subprocess.check_output(query, text=True, stderr=subprocess.DEVNULL).splitlines()
        drivers, capabilities = zip(*(line.split(",") for line in lines), strict=True)
        return f"cuda{cuda_releases(drivers[0], capabilities)[0]}"
    return ""  # The search then says why it runs on the cores.


if __name__ == "__main__":
    print(_extra())
