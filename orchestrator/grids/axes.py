"""The lists that multiply out, and the ids that count through them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from orchestrator.bots.placeholders import Digits
from orchestrator.config.stepped_lists import MAX_LIST
from orchestrator.errors import InputError
from orchestrator.jobs.settings import MAX_IDS
from orchestrator.kernels.records import Array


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

    def walk(self, names: Sequence[str], others: Digits | None = None) -> Iterator[Digits]:
        """Every combination of these axes in order, with the others as given, or at their first."""
        if (count := self.count(names)) > MAX_LIST:
            raise InputError(
                f"{' and '.join(names)} give {count:,} values in one place, and the limit is "
                f"{MAX_LIST:,}; shorten their lists"
            )
        digits = dict(others or dict.fromkeys(self.sizes, 0))
        for places in product(*(range(self.sizes[name]) for name in names)):
            digits.update(zip(names, places, strict=True))
            yield digits


def is_listed(written: object) -> bool:
    return isinstance(written, list | dict)
