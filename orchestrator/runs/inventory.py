"""The runs in a folder, and whether a run has all its files."""

from pathlib import Path
from typing import NotRequired, TypedDict

import pyarrow as pa
import pyarrow.parquet as pq

from orchestrator.cluster.store.partitions import PartitionStore
from orchestrator.errors import InputError
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.leaderboard import LEADERBOARD
from orchestrator.runs.manifest import MANIFEST
from orchestrator.runs.results import EarlierRelease

_LATER = ("report", "validation", "portfolio")  # made by commands of their own


class ListedRun(TypedDict):
    """An entry of `runs --json`. One that is `unreadable` has only `run`, `state` and `error`."""

    run: str
    state: str
    kind: NotRequired[str]
    created: NotRequired[str]
    symbol: NotRequired[str | None]
    synthetic: NotRequired[bool]
    done: NotRequired[int]
    total: NotRequired[int]
    verdict: NotRequired[str | None]
    error: str | None
    earlier_release: NotRequired[EarlierRelease | None]


def list_runs(folder: Path) -> list[ListedRun]:
    """Oldest first. A run that cannot be opened is listed as `unreadable`, with the reason."""
    rows = [_describe(manifest.parent) for manifest in sorted(folder.glob(f"*/{MANIFEST}"))]
    return sorted(rows, key=lambda row: row.get("created", ""))


def _describe(path: Path) -> ListedRun:
    try:
        run = RunFolder.open(path)
        manifest, state = run.manifest, run.state
        result = run.strategy_result if state == "finished" else None
        market = run.market
        return {
            "run": str(path),
            "state": state,
            "kind": manifest["kind"],
            "created": manifest["created"],
            "symbol": market["symbol"] if market else None,
            "synthetic": bool(market and market["synthetic"]),
            "done": manifest["total"] if result else PartitionStore(path).done_count(),
            "total": manifest["total"],
            "verdict": result["verdict"]["status"] if result and "verdict" in result else None,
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
