"""A run's folder and its `run.json`. docs/run-format.md describes the files."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import count
from pathlib import Path
from platform import python_version
from typing import Any, Self, Unpack, cast

from filelock import FileLock, Timeout

from orchestrator.errors import InputError, RunError
from orchestrator.files import once_free, remove, write_text
from orchestrator.runs import earlier_figures
from orchestrator.runs.leaderboard import featured_row
from orchestrator.runs.manifest import (
    MANIFEST,
    Description,
    Manifest,
    MarketEntry,
    State,
    Status,
    market_of,
)
from orchestrator.runs.migrations import FORMAT_VERSION, upgrade_manifest, upgrade_result
from orchestrator.runs.results import (
    RESULT,
    SAMPLE,
    SUMMARY,
    BotResult,
    BotRow,
    EarlierRelease,
    Row,
    SampleFindings,
    StrategyResult,
    Summary,
    TradeGridResult,
)
from orchestrator.shell import quote_argument
from orchestrator.version import VERSION

RUNS = Path("runs")
_REQUIRED = {"state": str, "kind": str, "total": int, "settings": dict, "markets": list}
_LOCK = ".lock"
_LOCK_PATIENCE = 1.0  # seconds; `runs` takes the lock for an instant to see whether it is free


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def open(cls, path: Path | str) -> Self:
        folder = cls(Path(path))
        if not (folder.path / MANIFEST).is_file():
            fault = f"has no {MANIFEST}" if folder.path.exists() else "does not exist"
            raise InputError(f"{path} is not a run: it {fault}; `orchestrator runs` lists the runs")
        manifest = folder.read(MANIFEST)
        stored = manifest.get("format_version") if isinstance(manifest, dict) else None
        if not isinstance(stored, int):
            raise InputError(
                f"{folder.path / MANIFEST} has no format_version, so it is not a run's"
            )
        if stored > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {stored}, from a newer release; this one reads up to format "
                f"{FORMAT_VERSION}, so upgrade to open it"
            )
        for key, kind in _REQUIRED.items():
            if not isinstance(manifest.get(key), kind):
                raise folder.damaged(MANIFEST, f"it lacks {key!r}")
        return folder

    def check_unedited(self) -> None:
        """Stored rows are of the settings that the run began with. Format 1 cannot tell."""
        stored = _checksum(self.read(MANIFEST)["settings"])
        if self.manifest["settings_checksum"] not in (None, stored):
            raise InputError(
                f"the settings in {self.path / MANIFEST} have been edited, so they no longer fit "
                f"its rows; put them back, and change {self.path / 'job.toml'} for a new run"
            )

    @property
    def manifest(self) -> Manifest:
        return cast(Manifest, self.read(MANIFEST, upgrade_manifest))

    @property
    def state(self) -> State:
        """A killed job cannot say that it was interrupted."""
        state = self.manifest["state"]
        return "interrupted" if state == "running" and not self._is_locked() else state

    @property
    def result(self) -> dict[str, Any]:
        """What `top --json` prints: of any kind of job, and with the keys that it stored."""
        self.require_finished()
        marks = {"earlier_release": self.earlier_release, "begun_by": self.manifest.get("begun_by")}
        marked = {key: value for key, value in marks.items() if value}
        return {"run": str(self.path), **marked, **self.read(RESULT)}

    @property
    def strategy_result(self) -> StrategyResult[Row]:
        return cast(StrategyResult[Row], upgrade_result(self.result))

    @property
    def bot_result(self) -> BotResult:
        return cast(BotResult, self.strategy_result)

    @property
    def trade_grid_result(self) -> TradeGridResult:
        return cast(TradeGridResult, self.strategy_result)

    @property
    def summary(self) -> Summary[Row]:
        return cast(Summary[Row], self.read(SUMMARY))

    @property
    def bot_summary(self) -> Summary[BotRow]:
        return cast(Summary[BotRow], self.summary)

    @property
    def sample_findings(self) -> SampleFindings:
        return cast(SampleFindings, self.read(SAMPLE))

    @property
    def earlier_release(self) -> EarlierRelease | None:
        """The release that stored its figures, if they mean something else than today's."""
        return earlier_figures.mark(self.manifest, self.path)

    @property
    def market(self) -> MarketEntry | None:
        return market_of(self.manifest)

    def best_id(self) -> int:
        if not (top := self.result["top"]):
            raise InputError(f"nothing in {self.path} qualified; choose an id with --bot ID")
        return int(top[0]["id"] if "id" in top[0] else featured_row(self.strategy_result)["bot_id"])

    def require_finished(self) -> None:
        # A run whose rows are being computed again still has its result.
        if not self.has(RESULT):
            state = self.state
            cure = (
                "wait for it" if state == "running" else f"finish it with `{self.resume_command}`"
            )
            raise InputError(f"{self.path} has no result yet: its state is {state}; {cure}")

    @property
    def resume_command(self) -> str:
        path = str(self.path)
        return "orchestrator resume " + quote_argument("./" * path.startswith("-") + path)

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def read(self, name: str, upgrade: Callable[[Any], Any] = lambda stored: stored) -> Any:
        path = self.path / name
        try:
            return upgrade(json.loads(once_free(path, path.read_bytes)))
        except (OSError, ValueError, TypeError) as error:
            raise self.damaged(name, error) from None
        except KeyError as error:
            raise self.damaged(name, f"it lacks {error}") from None

    def write(self, name: str, document: Any, indent: int | None = 2) -> None:
        write_text(self.path / name, json.dumps(document, indent=indent, allow_nan=False) + "\n")

    def update(self, **changes: Unpack[Status]) -> None:
        self.write(MANIFEST, self.read(MANIFEST) | changes)

    def damaged(self, name: str, cause: object) -> InputError:
        if not self.path.exists():
            return InputError(
                f"{self.path} has been moved or deleted; if it was moved, resume it there"
            )
        reason = getattr(cause, "strerror", None) or cause
        return InputError(f"{self.path / name} cannot be read ({reason}); restore it from a copy")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The right to write. The system takes it back however the process ends."""
        lock = FileLock(self.path / _LOCK)
        try:
            lock.acquire(timeout=_LOCK_PATIENCE)
        except Timeout:
            raise RunError(f"another process is writing {self.path}; let it end first") from None
        except OSError as error:
            raise InputError(
                f"cannot write in {self.path} ({error.strerror}); copy the folder to where you can"
            ) from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def creating(self, manifest: Manifest) -> Iterator[None]:
        """Hold the lock, and fill the folder inside this: it ends as a whole run, or empty."""
        check_vacant(self.path)
        try:
            yield
            self.write(MANIFEST, manifest)
        except BaseException:
            for entry in _entries(self.path):
                remove(entry)
            raise

    def _is_locked(self) -> bool:
        if not self.has(_LOCK):
            return False
        try:
            with FileLock(self.path / _LOCK, blocking=False):
                return False
        except Timeout:
            return True
        except OSError:
            return False  # A folder that is read-only has no writer.


def new_manifest(
    kind: str, total: int, settings: dict[str, Any], description: Description
) -> Manifest:
    """For a run that begins now."""
    versions = {name: version(name) for name in ("numba", "numpy", "dask", "pyarrow")}
    manifest: Manifest = {
        "format_version": FORMAT_VERSION,
        "state": "running",
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "settings_checksum": _checksum(settings),
        "versions": {"orchestrator": VERSION, "python": python_version(), **versions},
        "kind": kind,
        "total": total,
        "seconds": 0.0,
        "settings": settings,
        "markets": [],
    }
    manifest.update(description)  # type: ignore[typeddict-item]  # mypy fears keys of a subtype
    return manifest


def _checksum(settings: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def check_vacant(path: Path) -> None:
    if (path / MANIFEST).exists():
        resume = RunFolder(path).resume_command
        raise InputError(
            f"--out {path} already holds a run; choose a new folder, or use `{resume}`"
        )
    if path.exists() and (not path.is_dir() or _entries(path)):
        raise InputError(f"--out {path} is not an empty folder; choose a new one")
    if not (parent := next(part for part in path.absolute().parents if part.exists())).is_dir():
        raise InputError(f"--out {path} cannot be made, because {parent} is a file")


def make_folder(out: str | None, symbol: str) -> RunFolder:
    """The folder that the user named, or a new one under `runs`."""
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)
        return RunFolder(Path(out))
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{re.sub(r'[^a-z0-9]+', '-', symbol.lower())[:32]}"
    RUNS.mkdir(exist_ok=True)
    for attempt in count(1):
        path = RUNS / (name.strip("-") + (f"-{attempt}" if attempt > 1 else ""))
        try:
            path.mkdir()
            break
        except FileExistsError:
            continue
    return RunFolder(path)


def _entries(path: Path) -> list[Path]:
    return [entry for entry in path.iterdir() if entry.name != _LOCK]
