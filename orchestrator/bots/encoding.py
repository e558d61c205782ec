"""Bots into the records that kernels read."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from orchestrator.bots.definition import FIELDS, Bot, as_vote, default_of, in_zone
from orchestrator.bots.numbering import UTC, Numbering
from orchestrator.bots.table import BotTable
from orchestrator.kernels.device import CPU
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.sizing import PLAIN_SIZING, VOLATILITY_SIZING
from orchestrator.kernels.trading.structures import BOT, EXIT_PLAN, PLAIN_LIMITS, TERMS


class Needs(NamedTuple):
    """What some bot of a job may use. A job builds and compiles nothing else."""

    volatility: bool
    caches: bool
    many_positions: bool
    extended: bool = False  # the market arrays' `Extended` tables, which have about this many rows:
    levels: int = 0
    orders: int = 0
    zones: int = 0
    only_caches: bool = False  # A trade cache can give every bot all of its summaries.

    @classmethod
    def of(cls, values: Mapping[str, Sequence[Any] | None]) -> "Needs":
        """From each field's values. None stands for plain ones that are yet to be chosen."""
        listed = {name: list(dict.fromkeys(values[name] or ())) for name in FIELDS}
        rows = Numbering()
        terms = {
            name: _records(name, each, rows, timezone)
            for timezone in listed["timezone"]
            for name, each in listed.items()
        }
        positions = terms["max_positions"]["max_positions"]
        return cls(
            volatility=bool(np.any(terms["sizing"]["sizing"] & VOLATILITY_SIZING)),
            caches=1 in positions and not all(listed["exit_on_opposite"]),
            many_positions=bool(positions.max() > 1),
            extended=rows.is_extended,
            levels=len(rows.levels),
            orders=len(rows.orders),
            zones=(len(rows.zones) + 1) * rows.counts_days,
            only_caches=bool(
                positions.max() == 1
                and not any(listed["exit_on_opposite"])
                and np.all(terms["sizing"]["sizing"] == PLAIN_SIZING)
            ),
        )


def _members(name: str, value: Any, numbering: Numbering) -> Mapping[str, Any]:
    encode = FIELDS[name].encode
    return encode(value, numbering) if encode else {name: value or 0}


def is_in_exit_plan(name: str) -> bool:
    return _members(name, default_of(name), Numbering()).keys() <= {*(EXIT_PLAN.names or ())}


def _records(name: str, values: Sequence[Any], numbering: Numbering, timezone: str) -> Array:
    records = np.zeros(len(values), TERMS)
    for place, value in enumerate(values):
        for member, number in _members(name, in_zone(value, timezone), numbering).items():
            records[member][place] = number
    extended = any(np.any(records[member] > most) for member, most in PLAIN_LIMITS.items())
    numbering.require(extended, days=bool(records["max_entries_a_day"].any()))
    return records


def encode_field(
    name: str, values: Sequence[Any], numbering: Numbering | None = None, timezone: str = UTC
) -> Array:
    """[value, word]: the bits that each value sets in the terms of a bot of this timezone.

    They can be traded only on market arrays that are built from `numbering` afterwards.
    """
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    records = _records(
        name, list(places), Numbering() if numbering is None else numbering, timezone
    )
    words: Array = CPU.words(records)[[places[value] for value in values]]
    return words


def encode_bots(bots: Sequence[Bot], numbering: Numbering) -> Array:
    records = np.zeros(len(bots), BOT)
    for record, bot in zip(records, bots, strict=True):
        for slot, rule in enumerate(bot.rules):
            for member, side in (("long_rows", rule.long), ("short_rows", rule.short)):
                vote = as_vote(side, bot.timezone, bot.warm_up_bars)
                record[member][slot] = numbering.condition(vote)
    for timezone in dict.fromkeys(bot.timezone for bot in bots):
        places = [place for place, bot in enumerate(bots) if bot.timezone == timezone]
        for name in FIELDS:
            values = [getattr(bots[place], name) for place in places]
            terms = encode_field(name, values, numbering, timezone)
            CPU.words(records)[places, : terms.shape[1]] |= terms
    return records


def encode_table(table: BotTable, numbering: Numbering) -> Array:
    """As `encode_bots`, with work for each different value and not for each bot."""
    records = np.zeros(len(table), BOT)
    zones, warm_ups = table.fields["timezone"], table.fields["warm_up_bars"]
    pairs = zones.codes.astype(np.int64) * len(warm_ups.values) + warm_ups.codes
    for pair in np.unique(pairs):
        part = table.take(places := np.flatnonzero(pairs == pair))
        (timezone,), (warm_up,) = part.fields["timezone"].values, part.fields["warm_up_bars"].values
        votes = (as_vote(each, timezone, warm_up) for each in part.sides.values)
        rows = np.array(list(map(numbering.condition, votes)))[part.sides.codes]
        records["long_rows"][places], records["short_rows"][places] = rows[:, ::2], rows[:, 1::2]
        for name, column in part.fields.items():
            terms = encode_field(name, column.values, numbering, timezone)
            CPU.words(records)[places, : terms.shape[1]] |= terms[column.codes]
    return records
