"""CSV files that are safe to open in a spreadsheet."""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from orchestrator.data.writer import guarded
from orchestrator.errors import InputError
from orchestrator.files import replacing


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]], headers: Sequence[str] = ()) -> None:
    """A column for each of `headers` and each key. A missing value, None or NaN is left empty."""
    names = list(dict.fromkeys([*headers, *(name for row in rows for name in row)]))
    write_rows(path, names, ([row.get(name) for name in names] for row in rows))


def write_rows(path: Path, headers: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Like `write_csv`, for more rows than should be held at once."""
    try:
        with (
            replacing(path) as scratch,
            scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
        ):
            writer = csv.writer(file)
            writer.writerow(map(_cell, headers))
            writer.writerows(map(_cell, row) for row in rows)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return guarded(value) if isinstance(value, str) else value
