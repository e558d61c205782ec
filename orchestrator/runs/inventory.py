"""The runs in a folder, and whether a run has all its files."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from orchestrator.cluster.store.partitions import PartitionStore
from orchestrator.errors import InputError
from orchestrator.runs.folder import MANIFEST, RESULT, RunFolder
from orchestrator.runs.leaderboard import LEADERBOARD

_LATER = ("report", "validation", "portfolio")  # made by commands of their own


def list_runs(folder: Path) -> list[dict[str, Any]]:
    """Oldest first. A run that cannot be opened is listed as `unreadable`, with the reason."""
    rows = [_describe(manifest.parent) for manifest in sorted(folder.glob(f"*/{MANIFEST}"))]
    return sorted(rows, key=lambda row: row.get("created", ""))


def _describe(path: Path) -> dict[str, Any]:
    try:
        run = RunFolder.open(path)
        manifest, state = run.manifest, run.state
        result = run.read(RESULT) if state == "finished" else {}
        market = run.market or {}
        return {
            "run": str(path),
            "state": state,
            "kind": manifest["kind"],
            "created": manifest["created"],
            "symbol": market.get("symbol"),
            "synthetic": market.get("synthetic", False),
            "done": manifest["total"] if result else PartitionStore(path).done_count(),
            "total": manifest["total"],
            "verdict": result.get("verdict", {}).get("status"),
            "error": manifest.get("error"),
            "earlier_release": run.earlier_release,
        }
    except InputError as error:
        return {"run": str(path), "state": "unreadable", "error": str(error)}
    except LookupError as error:
        return {"run": str(path), "state": "unreadable", "error": f"{MANIFEST} lacks {error}"}


def stored_files(run: RunFolder) -> list[str]:
    """For `run.json`: what a whole run holds, beside the partitions that checkpoints vouch for."""
    paths = [*run.path.glob("*.*"), *run.path.glob("parents/*.npy")]
    paths += run.path.glob("markets/*.parquet")
    kept = [path for path in paths if path.name.split(".")[0] not in ("", *_LATER)]
    return sorted(path.relative_to(run.path).as_posix() for path in kept)


def is_whole(run: RunFolder) -> bool:
    return run.state == "finished" and not damaged_files(run)


def damaged_files(run: RunFolder) -> list[str]:
    """Those of a finished run that are missing or cannot be read."""
    manifest, store = run.manifest, PartitionStore(run.path)
    damaged = [name for name in manifest["files"] if not _is_sound(run, name)]
    of_rows = [path.relative_to(run.path).as_posix() for path in store.damaged()]
    return damaged + (of_rows or ["checkpoints"] * (store.done_count() != manifest["total"]))


def _is_sound(run: RunFolder, name: str) -> bool:
    try:
        if name.endswith(".json"):
            run.read(name)
        elif name == LEADERBOARD:
            pq.ParquetFile(run.path / name).read()
    except (InputError, OSError, pa.ArrowException):
        return False
    return run.has(name)
