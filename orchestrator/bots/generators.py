"""How ids become bots: which genes a genome has, and which of them a group of ids shares.

A run stores its generator, so its ids keep their meaning when bots gain more fields.
"""

import math
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

from orchestrator.bots.definition import FIELDS
from orchestrator.bots.encoding import is_in_exit_plan
from orchestrator.errors import InputError
from orchestrator.kernels.breeding.genomes import LEADING_GENES

NEWEST_GENERATOR = 3
WARMS_UP_SINCE = 3  # From this generator on, a search sets its bots' `warm_up_bars`.
_FIRST_GENES = (
    *LEADING_GENES,
    *("take_profit", "stop_loss", "trailing", "max_bars", "exit_on_opposite"),
    *("leverage", "size", "sizing", "max_positions"),
)
_SHARED_SINCE_THIRD = ("size", "sizing")
GROUP_LAG = 6
_SECOND_GROUP_LAG = 7
_LARGEST_GROUP = 2**14
_MOST_COPIES = 0.1  # of a group's bots
_NAMED_DRAWS = 2**30  # far past any draw that is counted


@dataclass(frozen=True)
class Generator:
    version: int
    genes: tuple[str, ...]
    shared: tuple[str, ...] = ()
    group_lag: int = 0
    largest_group: int = 1

    @classmethod
    def of(cls, version: int, choices: Mapping[str, Sequence[Any]], rules: int) -> Self:
        """For a space with these choices for each field, and this many rules in its vocabulary."""
        if version == 1:
            return cls(1, _FIRST_GENES)
        # A field with one choice is no gene, so a field that is added later moves no draw.
        fields = [name for name in FIELDS if name not in LEADING_GENES]
        varying = [name for name in fields if any(c != choices[name][0] for c in choices[name])]
        largest = _LARGEST_GROUP
        while largest > 1 and _share_of_copies(largest, choices, rules) > _MOST_COPIES:
            largest //= 2
        shared = tuple(filter(is_in_exit_plan, varying))
        lag = GROUP_LAG
        if version == 2:
            shared = tuple(name for name in shared if name not in _SHARED_SINCE_THIRD)
            lag = _SECOND_GROUP_LAG
        return cls(version, (*LEADING_GENES, *varying), shared, lag, largest)

    def to_json(self) -> dict[str, Any]:
        groups = {"shared": self.shared, "lag": self.group_lag, "largest": self.largest_group}
        return {"generator": self.version, "genes": self.genes, "groups": groups}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        if stored["generator"] == 1:
            return cls(1, _FIRST_GENES)
        is_known = {*stored["choices"]} <= {*FIELDS, *LEADING_GENES}
        if stored["generator"] > NEWEST_GENERATOR or not is_known:
            raise InputError("this run's bots were made by a newer release; upgrade to open it")
        genes, groups = tuple(stored["genes"]), stored["groups"]
        shared = tuple(groups["shared"])
        return cls(stored["generator"], genes, shared, groups["lag"], groups["largest"])

    @property
    def draws(self) -> list[int]:
        """From generator 2 on, a gene's name gives its draw, so none depends on the others."""
        if self.version == 1:
            return list(range(1, len(self.genes) + 1))
        return [_NAMED_DRAWS + zlib.crc32(name.encode()) % _NAMED_DRAWS for name in self.genes]

    @property
    def strides(self) -> list[int]:
        """The fractions of the roots of primes, whose multiples never fall into step."""
        primes = (n for n in count(2) if all(n % divisor for divisor in range(2, n)))
        strides = {name: math.isqrt(next(primes) << 128) % 2**64 for name in self.shared}
        return [strides.get(name, 0) for name in self.genes]


def _share_of_copies(size: int, choices: Mapping[str, Sequence[Any]], rules: int) -> float:
    """The bots of a group that can be expected to repeat another's rules, and so its trades."""
    distinct = 0.0
    for taken, times in Counter(choices["rules"]).items():
        votes = {least for least in choices["min_votes"] if least <= taken}
        sets = math.comb(rules, min(taken, rules)) * len(votes) * len(set(choices["sides"]))
        drawn = size * times / len(choices["rules"])
        distinct -= sets * math.expm1(-drawn / sets)
    return 1 - distinct / size
