"""What the API's functions do with the arguments that they share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from orchestrator.config.loader import load_settings, read_config
from orchestrator.databank.settings import Choice
from orchestrator.files import PathText, user_path
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.jobs.settings import MachineSettings
from orchestrator.kernels.compilation import compiling
from orchestrator.runs.migrations import upgrade_config

Config = PathText | Mapping[str, Any] | None


def split_config(config: Config) -> tuple[Path | None, Mapping[str, Any]]:
    """A config's file, if it has one, and its content."""
    if config is None or isinstance(config, Mapping):
        return None, config or {}
    path = user_path(config)
    return path, upgrade_config(path, read_config(path))


def split_source(name: str, source: Any) -> tuple[dict[str, Any], Any]:
    """Paths are a setting like any other; tables have to travel beside the settings."""
    listed = source if isinstance(source, list | tuple) else [source]
    parts = list(source.values()) if isinstance(source, Mapping) else listed
    is_named = parts and all(isinstance(part, str | PathLike) for part in parts)
    return ({name: source}, None) if is_named else ({}, source)


def named_files(**files: PathText | None) -> dict[str, Path]:
    return {flag: user_path(file) for flag, file in files.items() if file is not None}


def machines(settings: Mapping[str, Any]) -> MachineSettings:
    return load_settings(MachineSettings, None, settings)


@contextmanager
def observing(progress: bool | None) -> Iterator[Observer]:
    """None shows progress in a notebook alone."""
    from orchestrator.reports.notebook.progress import CellProgress, in_notebook

    if not (in_notebook() if progress is None else progress):
        with compiling():
            yield SILENT
        return
    from orchestrator.reports.terminal.progress import ProgressDisplay

    display = CellProgress() if in_notebook() else ProgressDisplay()
    with display, compiling(display.compiled):
        yield display


def split_choice(settings: Mapping[str, Any]) -> tuple[Choice, dict[str, Any]]:
    chosen = {key: value for key, value in settings.items() if key in Choice.model_fields}
    others = {key: value for key, value in settings.items() if key not in chosen}
    return load_settings(Choice, None, chosen), others
