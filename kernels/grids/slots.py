"""An id is a mixed-radix number. A slot turns some of its digits into a place in a table."""

from typing import Annotated, NamedTuple

import numpy as np

from orchestrator.kernels.compiler import shared
from orchestrator.kernels.records import Array, at, record_type

Int64 = Annotated[int, np.int64]


class Digit:
    """One digit's share of a place."""

    stride: Int64  # ids from one value of the digit to the next
    radix: Int64
    width: Int64  # values that the table has room for: fewer than `radix` in a slice
    weight: Int64


DIGIT = record_type(Digit)


class Slots(NamedTuple):
    bases: Array  # each slot's first place
    term_starts: Array  # each slot's first term, then the number of terms
    terms: Array
    values: Array


@shared
def place(slots: Slots, slot: int, combination: int) -> int:
    found = at(slots.bases, slot)
    for index in range(at(slots.term_starts, slot), at(slots.term_starts, slot + 1)):
        term = at(slots.terms, index)
        found += combination // term.stride % term.radix % term.width * term.weight
    return int(found)


@shared
def value(slots: Slots, slot: int, combination: int) -> float:
    return float(at(slots.values, place(slots, slot, combination)))
