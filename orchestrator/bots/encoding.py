"""Bots into the records that kernels read."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from orchestrator.bots.conditions import Condition
from orchestrator.bots.definition import FIELDS, Bot, default_of
from orchestrator.kernels.device import CPU
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.sizing import VOLATILITY_SIZING
from orchestrator.kernels.trading.structures import BOT, EXIT_PLAN, NEVER, TERMS


class Needs(NamedTuple):
    """What some bot of a job may use. A job builds and compiles nothing else."""

    volatility: bool
    books: bool
    many_positions: bool

    @classmethod
    def of(cls, values: Mapping[str, Sequence[Any]]) -> "Needs":
        """From each field's values."""
        masks = (_members("sizing", names)["sizing"] for names in values["sizing"])
        books = 1 in values["max_positions"] and not all(values["exit_on_opposite"])
        volatility = any(mask & VOLATILITY_SIZING for mask in masks)
        return cls(volatility, books, max(values["max_positions"]) > 1)


def number_conditions(conditions: Iterable[Condition]) -> dict[Condition, int]:
    """The row of the signal table for each distinct condition, in the table's order."""
    return {condition: row for row, condition in enumerate(dict.fromkeys(conditions), NEVER + 1)}


def _members(name: str, value: Any) -> Mapping[str, Any]:
    encode = FIELDS[name].encode
    return encode(value) if encode else {name: value or 0}


def is_in_exit_plan(name: str) -> bool:
    return _members(name, default_of(name)).keys() <= {*(EXIT_PLAN.names or ())}


def encode_field(name: str, values: Sequence[Any]) -> Array:
    """[value, word]: the bits that each value sets in a bot's terms."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    records = np.zeros(len(places), TERMS)
    for value, place in places.items():
        for member, number in _members(name, value).items():
            records[member][place] = number
    words: Array = CPU.words(records)[[places[value] for value in values]]
    return words


def encode_bots(bots: Sequence[Bot], rows: dict[Condition, int]) -> Array:
    records = np.zeros(len(bots), BOT)
    for record, bot in zip(records, bots, strict=True):
        for slot, rule in enumerate(bot.rules):
            record["long_rows"][slot] = rows[rule.long] if rule.long else NEVER
            record["short_rows"][slot] = rows[rule.short] if rule.short else NEVER
    for name in FIELDS:
        terms = encode_field(name, [getattr(bot, name) for bot in bots])
        CPU.words(records)[:, : terms.shape[1]] |= terms
    return records
