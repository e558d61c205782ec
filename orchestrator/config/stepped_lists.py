"""Lists written as `{from = ..., to = ..., step = ...}`: both ends included, with no drift."""

import re
from decimal import Decimal
from typing import Any

from orchestrator.errors import InputError, unknown_name
from orchestrator.units import NUMBER, UNIT

MAX_LIST = 1_000_000
_KEYS = ("from", "to", "step")
_MINUTES = "minutes of the day"


def is_stepped(written: object) -> bool:
    return isinstance(written, dict) and any(key in written for key in _KEYS)


def expand_steps(written: dict[str, Any]) -> list[Any]:
    """The values, written as the ends are: whole numbers, floats, or text with a unit."""
    for key in written:
        if key not in _KEYS:
            raise unknown_name("key", key, _KEYS)
    if missing := [key for key in _KEYS if key not in written]:
        raise InputError(f"a range needs from, to and step; {missing[0]} is missing")
    (first, last, step), units = zip(*(_split(written[key]) for key in _KEYS), strict=True)
    if len(set(units)) > 1:
        raise InputError("from, to and step must have the same unit")
    if step == 0 or (last - first) / step < 0:
        raise InputError(f"a step of {written['step']} never reaches {written['to']}")
    if (count := int((last - first) / step) + 1) > MAX_LIST:
        raise InputError(f"the range has {count:,} values, and a list may have {MAX_LIST:,}")
    values = [first + index * step for index in range(count)]
    if units[0] == _MINUTES:
        return [f"{int(value) // 60:02}:{int(value) % 60:02}" for value in values]
    if units[0]:
        return [f"{value.normalize():f}{units[0]}" for value in values]
    is_whole = all(isinstance(written[key], int) for key in _KEYS)
    return [int(value) if is_whole else float(value) for value in values]


def _split(written: object) -> tuple[Decimal, str]:
    if time := re.fullmatch(r"([0-9]{1,2}):([0-5][0-9])", str(written)):
        return Decimal(60 * int(time[1]) + int(time[2])), _MINUTES
    match = re.fullmatch(rf"\s*({NUMBER})\s*({UNIT}|)\s*", str(written).lower())
    if match is None:
        raise InputError(
            f"{written!r} cannot bound a range; write a number, a rate or a distance, "
            'or a time like "08:30"'
        )
    return Decimal(match[1]), match[2]


def expand(written: Any) -> list[Any]:
    """One value, a range, or a list of either."""
    entries = written if isinstance(written, list) else [written]
    if not entries:
        raise InputError("the list is empty; give it at least one value")
    return [v for e in entries for v in (expand_steps(e) if isinstance(e, dict) else [e])]
