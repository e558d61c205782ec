"""Machines that run different code could give different answers, so they are refused."""

import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import PackageNotFoundError, version

DISTRIBUTION = "backtest-orchestrator"


@cache
def local_versions() -> dict[str, str]:
    versions = {"Python": "{}.{}".format(*sys.version_info)}
    for name in (DISTRIBUTION, "distributed"):
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            versions[name] = "(not installed)"
    return versions


def describe_mismatch(theirs: Mapping[str, str], ours: Mapping[str, str]) -> str | None:
    for name, wanted in ours.items():
        if theirs.get(name) != wanted:
            return f"it has {name} {theirs.get(name)}, not {wanted}; install the same everywhere"
    return None
