"""The lists that multiply out, and the ids that count through them."""

import keyword
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from orchestrator.config.stepped_lists import MAX_LIST, expand_steps
from orchestrator.errors import InputError
from orchestrator.jobs.settings import MAX_IDS
from orchestrator.kernels.records import Array
from orchestrator.units import format_number

Digits = Mapping[str, int]  # for each axis, a place in its list


@contextmanager
def located(place: object) -> Iterator[None]:
    """Say where the bad input was written."""
    try:
        yield
    except InputError as error:
        raise (InputError(f"{place}: {error}") if place else error) from None


class Axes:
    """Named lists in file order. The last counts fastest."""

    def __init__(self, values: dict[str, list[Any]]) -> None:
        self.values = values
        self.sizes = {name: len(listed) for name, listed in values.items()}
        self.total = self.count(values)
        if self.total > MAX_IDS:
            raise InputError(
                f"the grid has {self.total:,} combinations ({self.describe()}), and the limit is "
                f"{MAX_IDS:,}; shorten some lists, or take larger steps"
            )

    @cached_property
    def strides(self) -> dict[str, int]:
        names = list(self.sizes)
        return {name: self.count(names[index + 1 :]) for index, name in enumerate(names)}

    @property
    def varying(self) -> list[str]:
        return [name for name, size in self.sizes.items() if size > 1]

    def describe(self) -> str:
        return " x ".join(f"{self.sizes[name]:,} {name}" for name in self.varying)

    def count(self, names: Iterable[str]) -> int:
        return math.prod(self.sizes[name] for name in names)

    def ordered(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(filter(set(names).__contains__, self.sizes))

    def digits(self, combination: int) -> dict[str, int]:
        return {name: combination // self.strides[name] % size for name, size in self.sizes.items()}

    def ids(self, digits: Digits, spread: Mapping[str, Sequence[int]]) -> Array:
        """The ids that have these digits, but for those in `spread`: one dimension for each."""
        fixed = sum(d * self.strides[name] for name, d in digits.items() if name not in spread)
        ids = np.array(fixed, np.int64)
        for name, places in spread.items():
            ids = np.add.outer(ids, np.array(places, np.int64) * self.strides[name])
        return ids

    def walk(self, names: Sequence[str]) -> Iterator[Digits]:
        """Every combination of these axes in order, with the others at their first values."""
        if (count := self.count(names)) > MAX_LIST:
            raise InputError(
                f"{' and '.join(names)} give {count:,} values in one place, and the limit is "
                f"{MAX_LIST:,}; shorten their lists"
            )
        digits = dict.fromkeys(self.sizes, 0)
        for places in product(*(range(self.sizes[name]) for name in names)):
            digits.update(zip(names, places, strict=True))
            yield digits


def is_listed(written: object) -> bool:
    return isinstance(written, list | dict)


def expand(written: Any) -> list[Any]:
    """One value, a range, or a list of either."""
    entries = written if isinstance(written, list) else [written]
    if not entries:
        raise InputError("the list is empty; give it at least one value")
    return [v for e in entries for v in (expand_steps(e) if isinstance(e, dict) else [e])]


def read_parameters(table: Mapping[str, Any]) -> dict[str, list[Any]]:
    parameters = {}
    for name, written in table.items():
        with located(f"parameters.{name}"):
            if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name):
                raise InputError("rename it: use letters, digits and _, and no word like 'in'")
            parameters[name] = expand(written)
            for value in parameters[name]:
                if isinstance(value, list) or (isinstance(value, str) and "{" in value):
                    raise InputError(f"{value!r} is not a plain value; list such choices in [bot]")
    return parameters


def describe_value(value: Any) -> str:
    """A blend of sizing rules and a set of rules are lists; a rule is a table."""
    if isinstance(value, list):
        return " + ".join(map(describe_value, value))
    if isinstance(value, dict):
        return ", ".join(f"{side} {condition}" for side, condition in value.items())
    if isinstance(value, bool):
        return str(value).lower()
    return format_number(value) if isinstance(value, float) else str(value)
