"""Reading TOML and JSON as editors save them, and laying flags over a config file."""

import codecs
import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from orchestrator.config.model import Model
from orchestrator.errors import InputError
from orchestrator.files import user_path

Settings = TypeVar("Settings", bound=Model)

_PATH_KEYS = ("data", "benchmark", "trades", "tls")
_LARGEST_FILE = 2**24
_BACKSLASHES = r"a path with backslashes needs single quotes, like data = 'C:\prices\btc.csv'"


def read_toml(path: Path) -> dict[str, Any]:
    text = _read_text(path)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        is_escape = re.match(r"Unescaped|Invalid hex|Escaped", str(error))
        hint = _BACKSLASHES if is_escape else 'text and rates need quotes, like fee = "0.1%"'
        raise InputError(f"{path} is not valid TOML: {error}; {hint}") from None


def read_json(path: Path) -> Any:
    def refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, value in pairs:
            if key in table:
                raise InputError(f"{path}: the key {key!r} appears twice; keep one")
            table[key] = value
        return table

    try:
        return json.loads(_read_text(path), object_pairs_hook=refuse_repeats)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > _LARGEST_FILE:
        raise InputError(f"{path} is too large for a settings file; price files go after --data")
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if wide else "utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_config(path: Path) -> dict[str, Any]:
    """A config's keys, with the files that it names found from the config's own folder."""
    values = rooted_at(path.parent, read_toml(path))
    if values.get("looks", "off") != "off":
        values["looks"] = _found_from(path.parent, values["looks"])
    return values


def rooted_at(folder: Path, values: Mapping[str, Any]) -> dict[str, Any]:
    # `instruments` is a file, or else the table itself.
    paths = _PATH_KEYS + ("instruments",) * isinstance(values.get("instruments"), str)
    return {k: _found_from(folder, v) if k in paths else v for k, v in values.items()}


def _found_from(folder: Path, written: Any) -> Any:
    if isinstance(written, list):
        return [_found_from(folder, each) for each in written]
    if isinstance(written, dict):
        return {name: _found_from(folder, each) for name, each in written.items()}
    if not isinstance(written, str):
        return written
    path = folder / user_path(written)
    if re.search(r"[\b\t\n\f\r]", written) and not path.exists():  # as TOML reads "data\btc.csv"
        raise InputError(f"no such file: {written!r} has a control character; {_BACKSLASHES}")
    return str(path)


def load_settings(
    model: type[Settings],
    config: Path | None,
    overrides: Mapping[str, Any],
    values: Mapping[str, Any] | None = None,
) -> Settings:
    """Defaults, then the config (or `values`, already read from it), then the overrides."""
    if values is None:
        values = read_config(config) if config else {}

    def locate(field: str) -> str:
        if field in overrides:
            return "--" + field.replace("_", "-")
        return ": ".join(str(part) for part in (config, field) if part)

    return model.checked({**values, **overrides}, locate)
