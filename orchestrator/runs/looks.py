"""A run's own look at its holdout, and what was seen before it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field, ValidationError

from orchestrator.data.read.reader import UNNAMED
from orchestrator.errors import InputError
from orchestrator.files import write_text
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.look_record import HoldoutAccess, LookRecord, RecordError
from orchestrator.runs.manifest import MANIFEST
from orchestrator.runs.migrations import upgrade_verdict
from orchestrator.runs.results import RESULT
from orchestrator.statistics.looks import EarlierLook, Past, StoredModel
from orchestrator.statistics.price_fingerprints import PriceFingerprint
from orchestrator.statistics.verdict_json import Verdict

LOOKS = "looks.json"

Warn = Callable[[str], None]


class RunLooks(StoredModel):
    """`looks.json`."""

    model_config = ConfigDict(populate_by_name=True)

    # Brought along to another machine, until there is a verdict; or why they could not be read.
    earlier: Sequence[EarlierLook] = ()
    record_error: str | None = Field(default=None, exclude_if=lambda it: it is None)
    # The run's own, for the record of whoever uses it.
    accesses: Sequence[HoldoutAccess] = Field(
        default=(), validation_alias="sightings", serialization_alias="sightings"
    )
    verdict: dict[str, Any] | None = None  # as first given

    @classmethod
    def of(cls, run: RunFolder) -> "RunLooks":
        with suppress(OSError, ValidationError):
            return cls.model_validate_json((run.path / LOOKS).read_bytes())
        return cls()

    def save(self, run: RunFolder) -> None:
        write_text(run.path / LOOKS, self.model_dump_json(by_alias=True))


def given_verdict(run: RunFolder) -> Verdict | None:
    """That of a run which has finished once, and is being mended."""
    stored = RunLooks.of(run).verdict
    with suppress(InputError, LookupError, TypeError):
        stored = run.read(RESULT)["verdict"]
    return upgrade_verdict(stored) if stored else None


def remember(record: LookRecord | None, accesses: Sequence[HoldoutAccess], warn: Warn) -> None:
    try:
        for access in accesses:
            if record and access.prices:
                record.add(access)
    except RecordError as error:
        warn(f"this look is not remembered: {error}")


def looks_at(record: LookRecord | None, prices: Sequence[PriceFingerprint], warn: Warn) -> RunLooks:
    try:
        return RunLooks(earlier=record.looks_at(prices) if record and prices else [])
    except RecordError as error:
        warn(f"earlier looks are not counted: {error}")
        return RunLooks(record_error=str(error))


def recall(
    run: RunFolder,
    record: LookRecord | None,
    accesses: Sequence[HoldoutAccess],
    holdout: tuple[datetime, datetime] | None,
    warn: Warn,
) -> Past:
    """The first access is the one to judge. It is recorded before the record is read, so that
    of two runs at once, at least one counts the other."""
    faults: list[str] = []
    remember(record, accesses, faults.append)
    own = accesses[0]
    recorded = looks_at(record, own.prices, faults.append)
    if faults:
        warn(faults[-1])
    brought = RunLooks.of(run)
    earlier = {each.look.key: each for each in [*brought.earlier, *recorded.earlier]}
    for access in accesses[1:]:  # Markets kept from the search may be very like those in it.
        earlier.pop(access.look.key, None)
    neighbours = _saw_holdout(run, *holdout) if holdout else []
    uncounted = [
        other.path.name
        for other in neighbours
        if not any(each.look.key in earlier for each in RunLooks.of(other).accesses)
    ]
    names = [other.path.name for other in neighbours]
    error = recorded.record_error or brought.record_error
    return Past(own.look, list(earlier.values()), names, uncounted, error)


def _saw_holdout(run: RunFolder, first: datetime, last: datetime) -> list[RunFolder]:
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
                and not _showed_nothing(RunFolder(path))
            ):
                found.append((other["created"], path))
    return [RunFolder(path) for _, path in sorted(found)]


def _showed_nothing(run: RunFolder) -> bool:
    return (RunLooks.of(run).verdict or {}).get("reason") == "nothing_qualified"


def _neighbours(folder: Path) -> list[Path]:
    try:
        return [
            path.parent for path in folder.parent.glob(f"*/{MANIFEST}") if path.parent != folder
        ]
    except OSError:
        return []
