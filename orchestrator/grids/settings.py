"""A grid file's settings. The order of its tables and keys decides the ids, so it is kept."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

import tomli_w
from pydantic import BeforeValidator, Field, ValidatorFunctionWrapHandler, model_validator

from orchestrator.config.model import Text
from orchestrator.errors import InputError
from orchestrator.jobs.settings import RankingSettings

TABLES = ("parameters", "bot")


def _plain(written: Any) -> Any:
    """What both JSON and TOML can hold, from what a file or a Python caller gives."""
    if hasattr(written, "tolist"):
        return _plain(written.tolist())
    if isinstance(written, Mapping):
        return {str(key): _plain(value) for key, value in written.items()}
    if isinstance(written, range):
        last = written.start + (len(written) - 1) * written.step
        return {"from": written.start, "to": last, "step": written.step} if written else []
    if isinstance(written, list | tuple):
        return list(map(_plain, written))
    if isinstance(written, str | int) or (isinstance(written, float) and math.isfinite(written)):
        return written
    if written is None:
        return "none"
    raise InputError(f"{written} is no value for a grid; write a finite number, text or a switch")


Table = Annotated[dict[str, Any], BeforeValidator(_plain)]


class GridSettings(RankingSettings):
    constraints: Annotated[
        tuple[Text, ...],
        BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    ] = ()
    parameters: Table = Field(default_factory=dict)
    bot: Table
    _order: tuple[str, ...] = TABLES

    @model_validator(mode="wrap")
    @classmethod
    def _keep_order(cls, values: Any, validate: ValidatorFunctionWrapHandler) -> Self:
        if not isinstance(values, Mapping):
            return validate(values)  # type: ignore[no-any-return]
        if "bot" not in values and values.keys() <= {*cls.model_fields}:
            raise InputError(
                "a grid needs a [bot] table, or --trades FILE; `orchestrator init` copies examples"
            )
        settings: Self = validate(values)
        settings._order = tuple(key for key in values if key in TABLES)
        return settings

    @property
    def tables(self) -> dict[str, dict[str, Any]]:
        """`[parameters]` and `[bot]`, in the file's order."""
        return {name: getattr(self, name) for name in self._order}

    def written(self) -> dict[str, Any]:
        return _without_tables(super().written()) | self.tables


def _without_tables(config: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in TABLES}


def grid_toml(config: Mapping[str, Any]) -> str:
    """tomli-w would move ranges below the lists beside them, which renumbers the grid."""
    text = tomli_w.dumps(_without_tables(config))
    for name in filter(TABLES.__contains__, config):
        text += f"\n[{name}]\n" + "".join(f"{pair}\n" for pair in _pairs(config[name]))
    return text


def _pairs(table: Mapping[str, Any]) -> list[str]:
    return [f"{key} = {_inline(value)}" for key, value in table.items()]


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return re.sub(r"^value = |\n$", "", tomli_w.dumps({"value": value}))
