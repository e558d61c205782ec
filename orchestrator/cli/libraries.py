"""Sparing a command what libraries would load for it unasked."""

import sys


def keep_pandas_from_arrow() -> None:
    """Arrow imports pandas, where it is installed, only to ask whether a value is one of its types.

    That costs a third of a second and 30 MiB in each process, and a command never has such a value.
    Arrow looks only once, so pandas can still be imported afterwards.
    """
    if "pandas" in sys.modules or not (arrow := sys.modules.get("pyarrow")):
        return
    sys.modules["pandas"] = None  # type: ignore[assignment]
    try:
        arrow.array([])
    finally:
        del sys.modules["pandas"]
