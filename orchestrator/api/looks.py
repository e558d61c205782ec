"""The record of looks, to read and to clear."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.files import PathText
from orchestrator.jobs.settings import LookSettings
from orchestrator.runs.look_record import ListedLook, ListedLooks, LookRecord, Span
from orchestrator.statistics.looks import BinnedReturns


def list_looks(looks: PathText | None = None) -> ListedLooks:
    """What `orchestrator looks --json` prints: the record's path, and its looks, oldest first."""
    record = _record(looks)
    entries: list[ListedLook] = [
        {
            "name": look.name,
            "created": look.created,
            "markets": look.markets,
            "trials": look.trials,
            "searched": _span(look.searched),
            "holdout": _span(look.shown),
            "bots_shown": look.shown.bots if look.shown else 0,
        }
        for look in record.looks()
    ]
    return {"record": str(record.path), "looks": entries}


def clear_looks(looks: PathText | None = None) -> Path | None:
    """Forget every look. A damaged record is moved aside instead, to the path that is returned."""
    return _record(looks).clear()


def _record(looks: PathText | None) -> LookRecord:
    if (record := LookSettings.checked({"looks": looks}).record) is None:
        raise InputError("the record of looks is off; name one with --looks FILE")
    return record


def _span(window: BinnedReturns | None) -> Span | None:
    def written(microseconds: int) -> str:
        return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=microseconds)).isoformat()

    if window is None:
        return None
    period = window.period or f"{written(window.start)[:10]} to {written(window.stop - 1)[:10]}"
    return {"start": written(window.start), "end": written(window.stop), "period": period}
