"""Earlier runs that have seen a holdout."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from orchestrator.data.read.reader import UNNAMED
from orchestrator.errors import InputError
from orchestrator.runs.folder import MANIFEST, RunFolder


def earlier_looks(run: RunFolder, first: datetime, last: datetime) -> list[str]:
    """The finished runs beside this one, oldest first, on the same market between these times."""
    own, folder = run.manifest, run.path.resolve()
    symbols = {market["symbol"] for market in own["markets"]} - {UNNAMED}
    checksums, found = {market["checksum"] for market in own["markets"]}, []
    for path in _neighbours(folder):
        # A neighbour that is damaged, or no run at all, must not cost this run its result.
        with suppress(InputError, OSError, LookupError, TypeError, ValueError):
            other = RunFolder.open(path).manifest
            overlaps = (
                (theirs["symbol"] in symbols or theirs["checksum"] in checksums)
                and datetime.fromisoformat(theirs["first"]) <= last
                and datetime.fromisoformat(theirs["last"]) >= first
                for theirs in other["markets"]
            )
            if (
                other["state"] == "finished"
                and other["created"] <= own["created"]
                and any(overlaps)
            ):
                found.append((other["created"], path.name))
    return [name for _, name in sorted(found)]


def _neighbours(folder: Path) -> list[Path]:
    try:
        return [
            path.parent for path in folder.parent.glob(f"*/{MANIFEST}") if path.parent != folder
        ]
    except OSError:
        return []
