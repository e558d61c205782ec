"""Entries of `[space]` that stand for several values: a family's name, or a template."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, Self

from orchestrator.bots.field_families import FAMILIES, members_of
from orchestrator.bots.placeholders import Parameters, Pattern
from orchestrator.bots.search_bars import SearchBars
from orchestrator.bots.sides import MAX_FILTERS
from orchestrator.errors import InputError, unknown_name

MOST_FILLINGS = 4096  # of one template
_MOST_BLENDS = 64  # of one set of filter entries, since each blend takes a row of the signal table


@dataclass(frozen=True)
class OpenChoice:
    text: str  # the entry as JSON, so that it can be hashed

    @classmethod
    def read(cls, field: str, written: Any) -> Self | None:
        """None for an entry that is one value as it stands."""
        families = FAMILIES.get(field, {})
        is_word = isinstance(written, str) and written.isalpha() and written != "none"
        if is_word and written in families:
            return cls(json.dumps(written))
        if is_word and families and field != "priority":  # which may be a name, such as volume
            raise unknown_name("family", written, [*families, "none"])
        has_placeholders = any("{" in text or "}" in text for text in _texts(written))
        return cls(json.dumps(written)) if has_placeholders else None

    @property
    def written(self) -> Any:
        return json.loads(self.text)

    @property
    def is_family(self) -> bool:
        return isinstance(self.written, str) and self.written.isalpha()

    def values(self, field: str, parameters: Parameters, bars: SearchBars) -> list[Any]:
        if self.is_family:
            return members_of(field, self.written, bars)
        return fillings(self.written, parameters)


def placeholders_in(template: Any, parameters: Parameters) -> list[str]:
    """In the order of the parameters."""
    used = set().union(*(Pattern(text, parameters).names for text in _texts(template)))
    return [name for name in parameters if name in used]


def fillings(template: Any, parameters: Parameters) -> list[Any]:
    """The template with each combination of its parameters, the last fastest."""
    names = placeholders_in(template, parameters)
    if (count := math.prod(len(parameters[name]) for name in names)) > MOST_FILLINGS:
        raise InputError(
            f"{template!r} has {count:,} forms, and the limit is {MOST_FILLINGS:,}; "
            "shorten its lists, or use `orchestrator grid`"
        )
    patterns = {text: Pattern(text, parameters) for text in _texts(template)}

    def fill(part: Any, digits: dict[str, int]) -> Any:
        if isinstance(part, dict):
            return {key: fill(value, digits) for key, value in part.items()}
        if isinstance(part, list):
            return [fill(member, digits) for member in part]
        return patterns[part].fill(digits) if isinstance(part, str) else part

    places = product(*(range(len(parameters[name])) for name in names))
    return [fill(template, dict(zip(names, each, strict=True))) for each in places]


def _texts(written: Any) -> Iterator[str]:
    if isinstance(written, str):
        yield written
    elif isinstance(written, dict | list | tuple):
        for part in written.values() if isinstance(written, dict) else written:
            yield from _texts(part)


def even_out(entries: Sequence[tuple[list[Any], int]]) -> list[Any]:
    """One list in which each entry's values, together, have a share in proportion to its weight."""
    scale = max(math.ceil(len(values) / weight) for values, weight in entries)
    return [
        values[place * len(values) // (scale * weight)]
        for values, weight in entries
        for place in range(scale * weight)
    ]


def blend_filters(entries: Sequence[list[Any]], counts: Sequence[int]) -> list[Any]:
    """A bot's filters, each from another entry. Each count is as likely as any other."""
    by_count = []
    for count, times in sorted(Counter(counts).items()):
        blends = [(_blends(chosen), 1) for chosen in combinations(entries, count)]
        by_count.append((even_out(blends), times))
    return even_out(by_count)


def _blends(entries: Sequence[list[Any]]) -> list[Any]:
    sizes = [len(entry) for entry in entries]
    total = math.prod(sizes)
    taken = total if len(entries) < 2 else min(total, _MOST_BLENDS)
    # A step that shares no factor with the total comes to all members about as often.
    step = next(n for n in range(max(1, total // taken), total + 2) if math.gcd(n, total) == 1)
    blends = []
    for index in sorted(place * step % total for place in range(taken)):
        filters = []
        for place, entry in enumerate(entries):
            member = entry[index // math.prod(sizes[place + 1 :]) % len(entry)]
            filters += member if isinstance(member, list) else [] if member == "none" else [member]
        if len(filters) > MAX_FILTERS:
            raise InputError(f"a bot would have {len(filters)} filters, and may have {MAX_FILTERS}")
        blends.append(filters or "none")
    return blends
