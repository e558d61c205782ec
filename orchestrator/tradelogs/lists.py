"""The lists of a trade-log grid file, checked and with their ranges written out."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

from orchestrator.config.model import number, switch
from orchestrator.config.stepped_lists import expand_steps, is_stepped
from orchestrator.errors import InputError, located, unknown_name
from orchestrator.units import parse_rate

OFF = "off"
THRESHOLDS = ("min", "max")
KNOWN_AT_ENTRY = "known_at_entry"
MOST_STAGES = 3

Lists = dict[str, Any]  # by key, in file order

_CLOCK = r"\s*(\d\d?):([0-5]\d)(?::([0-5]\d))?\s*"
_DAY_SECONDS = 86_400


def parse_filters(written: object) -> dict[str, Lists]:
    if not isinstance(written, Mapping):
        raise InputError('must be a table of columns, like "Entry Adx14" = { min = [0, 20] }')
    return {str(column): _parse_filter(str(column), keys) for column, keys in written.items()}


def _parse_filter(column: str, keys: object) -> Lists:
    place = json.dumps(column, ensure_ascii=False)
    kinds = [key for key in keys if key != KNOWN_AT_ENTRY] if isinstance(keys, Mapping) else []
    if not isinstance(keys, Mapping) or not kinds or is_stepped(keys):
        raise InputError(
            f"{place} must name its kind ({', '.join(_KINDS)}), like {{ min = [0, 20] }}"
        )
    parsed: Lists = {}
    for key, values in keys.items():
        if key not in (*_KINDS, KNOWN_AT_ENTRY):
            raise InputError(f"{place}: {unknown_name('key', key, (*_KINDS, KNOWN_AT_ENTRY))}")
        with located(f"{place}.{key}"):
            parsed[key] = switch(values) if key == KNOWN_AT_ENTRY else _filter_list(key, values)
    if len(kinds) > 1 and set(kinds) != set(THRESHOLDS):
        raise InputError(f"{place} has {' and '.join(kinds)}; only min and max go together")
    return parsed


def _filter_list(kind: str, written: object) -> list[Any]:
    values = _listed(written)
    if kind == "bands" and not any(isinstance(value, list | tuple) for value in values):
        edges = [value for value in values if not _is_off(value)]
        if len(edges) == 1:
            raise InputError("give two or more edges, like [0, 20, 30], or pairs, like [[0, 20]]")
        values = [*pairwise(edges), *filter(_is_off, values)]
    return _distinct(values, _KINDS[kind])


def parse_stages(written: object) -> list[Lists]:
    if not isinstance(written, list | tuple) or not all(isinstance(s, Mapping) for s in written):
        raise InputError("write each stage under its own [[stages]], with two brackets")
    if not 1 <= len(written) <= MOST_STAGES:
        raise InputError(f"a ladder has 1 to {MOST_STAGES} stages, not {len(written)}")
    return [_parse_stage(place, stage) for place, stage in enumerate(written, 1)]


def _parse_stage(place: int, stage: Mapping[str, Any]) -> Lists:
    parsed = {}
    for key, written in stage.items():
        if key not in ("target", "stop"):
            raise InputError(f"stage {place}: {unknown_name('key', key, ('target', 'stop'))}")
        with located(f"the {key} of stage {place}"):
            parsed[key] = _distinct(_listed(written), _level)
            if place == 1:
                _check_first_levels(key, parsed[key])
    for key in ("target", "stop"):
        if key not in parsed:
            raise InputError(f'stage {place} has no {key}; to go without, write {key} = "{OFF}"')
    return parsed


def _check_first_levels(key: str, levels: list[str]) -> None:
    for level in levels:
        if key == "stop" and level_value(key, level) >= 0:
            raise InputError(f'{level} must be negative, since stops are signed, like "-0.5%"')
        if key == "target" and level_value(key, level) <= 0:
            raise InputError(f'{level} must be positive, for short trades too, like "0.5%"')


def level_value(key: str, written: str) -> float:
    if written == OFF:
        return math.inf if key == "target" else -math.inf
    return parse_rate(written).value


def clock_span(written: object) -> tuple[int, int]:
    """The seconds after midnight at which "09:30-11:00" starts and ends."""
    match = re.fullmatch(f"{_CLOCK}-{_CLOCK}", str(written))
    parts = [int(part or 0) for part in match.groups()] if match else [0] * 6
    start, end = (3600 * hour + 60 * minute + s for hour, minute, s in (parts[:3], parts[3:]))
    if start == end or start >= _DAY_SECONDS or end > _DAY_SECONDS:
        raise InputError(f'{written!r} is not a span of the day; write it like "09:30-11:00"')
    return start, end


def _listed(written: Any) -> list[Any]:
    if isinstance(written, dict):
        return expand_steps(written)
    values = list(written) if isinstance(written, list | tuple | range) else [written]
    if not values:
        raise InputError("the list is empty; give it a value")
    return values


def _distinct(values: list[Any], parse: Callable[[Any], Any]) -> list[Any]:
    parsed = [OFF if _is_off(value) else parse(value) for value in values]
    counts = Counter(tuple(value) if isinstance(value, list) else value for value in parsed)
    if len(counts) < len(parsed):
        raise InputError(f"{counts.most_common(1)[0][0]} is listed twice; keep one")
    return parsed


def _is_off(value: object) -> bool:
    return isinstance(value, str) and value.lower() == OFF


def _level(written: object) -> str:
    return str(parse_rate(written))


def _threshold(written: object) -> float:
    value = number(-1e300, 1e300)(written)
    return written if isinstance(written, int) else value


def _band(written: Any) -> list[float | str]:
    if not isinstance(written, list | tuple) or len(written) != 2:
        raise InputError(f"{written!r} is not a band; write pairs, like [[0, 20], [20, inf]]")
    low, high = map(number(-math.inf, math.inf), written)
    if low >= high:
        raise InputError(f"the band {list(written)} is empty; put its lower edge first")
    # As text, since JSON has no infinity.
    return [str(float(edge)) if math.isinf(float(edge)) else _threshold(edge) for edge in written]


def _label(written: object) -> object:
    return written if isinstance(written, str | bool) else _threshold(written)


def _clock(written: object) -> str:
    clock_span(written)
    return str(written)


_KINDS: dict[str, Callable[[Any], Any]] = {
    "min": _threshold,
    "max": _threshold,
    "bands": _band,
    "equals": _label,
    "time_of_day": _clock,
}
