"""Checking where files are to go, before any work is done."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from orchestrator.errors import InputError
from orchestrator.files import is_held
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.manifest import MANIFEST

REPORT = "report.html"


def check_outputs(
    outputs: Mapping[str, Path], inputs: Iterable[Any], exports: tuple[str, ...] = (".csv", ".html")
) -> None:
    """`outputs` are by flag. None may replace an input, a file of a run or another output.

    Files that end as in `exports` are never a run's own, but for its report.
    """
    read = [Path(path) for path in paths_of(inputs) if Path(path).exists()]
    taken: dict[Path, str] = {}
    for name, path in outputs.items():
        if fault := _fault(path, read, exports):
            raise InputError(f"--{name} {path} {fault}; choose another name")
        if is_held(path):
            raise InputError(f"--{name} {path} is open in another program; close it there")
        if (other := taken.setdefault(path.resolve(), name)) != name:
            raise InputError(f"--{other} and --{name} both name {path}; give each its own file")


def run_inputs(run: RunFolder) -> list[str | None]:
    """The user's own files that the run was made from."""
    settings = run.manifest["settings"]
    return [settings.get(name) for name in ("data", "benchmark", "trades")]


def paths_of(sources: Iterable[Any]) -> Iterator[Path | str]:
    """A basket's are a list, or a table by symbol."""
    for source in sources:
        if isinstance(source, list | dict):
            yield from source.values() if isinstance(source, dict) else source
        elif source is not None:
            yield source


def _fault(path: Path, inputs: list[Path], exports: tuple[str, ...]) -> str | None:
    if path.is_dir():
        return "is a folder"
    if not path.parent.is_dir():
        return f"is in {path.parent}, which is not a folder"
    if not path.exists():
        return None
    if any(path.samefile(source) for source in inputs):
        return "would overwrite an input"
    if not path.is_file():
        return "is not a plain file"
    real = path.resolve()
    is_export = real.suffix in exports and real.name != REPORT
    if not is_export and any((folder / MANIFEST).is_file() for folder in real.parents[:2]):
        return "would overwrite a file of a run"
    return None
