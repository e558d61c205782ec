"""The base of all settings, and field types whose errors say what to write instead."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, ValidationError
from pydantic import model_validator as validates_model

from orchestrator.errors import InputError, unknown_name
from orchestrator.units import Amount, format_number, parse_count, parse_rate

_PLAIN_WORDS = {
    "missing": "is required",
    "tuple_type": "must be a list",
    "list_type": "must be a list",
    "dict_type": "must be a table of keys and values",
    "model_type": "must be a table of keys and values",
    "string_type": "must be text",
}


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    @validates_model(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                raise unknown_name("key", str(key), cls.model_fields)
        return values

    @classmethod
    def checked(cls, values: Any, locate: Callable[[str], str] = str) -> Self:
        """Validate. `locate` turns the path of a bad field into the place where it was written."""
        try:
            return cls.model_validate(values)
        except ValidationError as errors:
            error = errors.errors()[0]
            path = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in error["loc"])
            cause = error.get("ctx", {}).get("error") or _PLAIN_WORDS.get(error["type"])
            place = locate(path.removeprefix("."))
            raise InputError(f"{place}: {cause or error['msg']}".removeprefix(": ")) from None

    def written(self) -> dict[str, Any]:
        """As a JSON or TOML file would have it."""
        return self.model_dump(mode="json", exclude_none=True)

    def replace(self, **changes: Any) -> Self:
        return self.checked(self.written() | changes)


def whole(low: int, high: int) -> Callable[[object], int]:
    def parse(written: object) -> int:
        count = parse_count(written)
        if not low <= count <= high:
            raise InputError(f"{written} is out of range; it must be from {low:,} to {high:,}")
        return count

    return parse


def number(low: float, high: float) -> Callable[[object], float]:
    def parse(written: Any) -> float:
        try:
            value = math.nan if isinstance(written, bool) else float(written)
        except (TypeError, ValueError, OverflowError):
            value = math.nan
        if math.isnan(value):
            raise InputError(f"{written!r} is not a number")
        if not low <= value <= high:
            raise InputError(f"{written} is out of range; it must be from {low:g} to {high:g}")
        return value

    return parse


def rate(low: float, high: float) -> Callable[[object], Amount]:
    """A rate between two percentages."""

    def parse(written: object) -> Amount:
        amount = parse_rate(written)
        if not low <= amount.number <= high:
            bounds = f"{format_number(low)}% to {format_number(high)}%"
            raise InputError(f"{amount} is out of range; it must be from {bounds}")
        return amount

    return parse


def one_of(kind: str, names: Sequence[str]) -> Callable[[object], str]:
    def parse(written: object) -> str:
        if written not in names:
            raise unknown_name(kind, str(written), names)
        return str(written)

    return parse


def switch(written: object) -> bool:
    if not isinstance(written, bool):
        raise InputError(f"{written!r} must be true or false, without quotes")
    return written


def optional(parse: Callable[[object], Any]) -> Callable[[object], Any]:
    """TOML has no null, so "none" stands for it."""
    return lambda written: None if written in (None, "none") else parse(written)


def text(written: Any) -> str:
    """TOML reads an unquoted date as a date, and Python callers pass paths."""
    if isinstance(written, bool | list | dict):
        raise InputError(f"{written!r} must be text")
    return str(written.isoformat() if hasattr(written, "isoformat") else written)


Parsed = PlainValidator
AsText = PlainSerializer(str, when_used="unless-none")
Switch = Annotated[bool, Parsed(switch)]
Text = Annotated[str, Parsed(text)]
