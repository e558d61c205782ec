"""A bot file, and the one table of a bot's fields."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import PlainSerializer, model_validator

from orchestrator.bots.conditions import Condition, parse_condition
from orchestrator.config.loader import read_json
from orchestrator.config.model import (
    AsText,
    Model,
    Parsed,
    number,
    one_of,
    optional,
    rate,
    switch,
    whole,
)
from orchestrator.errors import InputError
from orchestrator.kernels.trading.sizing import SIZING_RULES
from orchestrator.kernels.trading.structures import MAX_POSITIONS, MAX_RULES
from orchestrator.units import Amount, parse_distance

parse_rule_count = whole(1, MAX_RULES)
parse_sizing_rule = one_of("sizing rule", SIZING_RULES)

OptionalCondition = Annotated[Condition | None, Parsed(optional(parse_condition)), AsText]
_AsList = PlainSerializer(list)
_Short = PlainSerializer(lambda x: int(x) if x == int(x) else x)


@dataclass(frozen=True)
class Term:
    """Declares a field of `Bot`, for bot files, grids, search spaces and kernels alike."""

    parse: Callable[[Any], Any]
    # What a value sets in the kernels' `Terms`. Without this, the member of the field's name.
    encode: Callable[[Any], Mapping[str, Any]] | None = None
    # What a search draws from unless told, as `[space]` would say it. Without this, the default.
    searched: Any = None

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return Parsed(self.parse).__get_pydantic_core_schema__(source, handler)


SUITED = "suited to the market"  # as `Term.searched`


def _distance(member: str, in_atr: str) -> Term:
    def encode(distance: Amount | None) -> dict[str, Any]:
        if distance is None:
            return {member: math.inf}
        return {member: distance.value, in_atr: distance.unit == "atr"}

    return Term(optional(parse_distance), encode, SUITED)


def _parse_sizing(written: Any) -> tuple[str, ...]:
    names = [written] if isinstance(written, str) else written
    if not isinstance(names, list | tuple | set | frozenset):
        raise InputError("must be a sizing rule, or a list of them")
    rules = tuple(map(parse_sizing_rule, names))
    if not rules or len(set(rules)) < len(rules):
        raise InputError("a blend lists one or more sizing rules, each once")
    return rules


def _encode_sizing(names: tuple[str, ...]) -> dict[str, int]:
    return {"sizing": sum(1 << SIZING_RULES.index(name) for name in names)}


def _encode_size(size: Amount) -> dict[str, float]:
    return {"base_share": size.value}


_SIZES = [f"{percent}%" for percent in range(5, 55, 5)]


class Rule(Model):
    long: OptionalCondition = None
    short: OptionalCondition = None

    @model_validator(mode="after")
    def _check_sides(self) -> Self:
        if self.long is None and self.short is None:
            raise InputError('a rule needs a "long" condition, a "short" condition, or both')
        return self


class Bot(Model):
    """A trading bot. docs/bots.md describes each field."""

    rules: tuple[Rule, ...]
    min_votes: Annotated[int, Term(parse_rule_count, searched={"min": 1, "max": MAX_RULES})] = 1
    take_profit: Annotated[Amount | None, _distance("take_profit", "target_in_atr"), AsText] = None
    stop_loss: Annotated[Amount | None, _distance("stop_loss", "stop_in_atr"), AsText] = None
    trailing: Annotated[bool, Term(switch)] = False
    max_bars: Annotated[int | None, Term(optional(whole(1, 10**9)))] = None
    exit_on_opposite: Annotated[bool, Term(switch)] = False
    leverage: Annotated[float, Term(number(1, 125), searched=[1, 2, 3]), _Short] = 1.0
    size: Annotated[Amount, Term(rate(0.01, 100), _encode_size, _SIZES), AsText] = Amount("%", 10)
    sizing: Annotated[tuple[str, ...], Term(_parse_sizing, _encode_sizing), _AsList] = (
        "fixed_percent",
    )
    max_positions: Annotated[int, Term(whole(1, MAX_POSITIONS))] = 1

    @model_validator(mode="before")
    @classmethod
    def _count_rules(cls, values: Any) -> Any:
        if not (isinstance(values, dict) and isinstance(values.get("rules"), list | tuple)):
            return values
        count = len(values["rules"])
        if not 1 <= count <= MAX_RULES:
            raise InputError(f"rules: a bot has 1 to {MAX_RULES} rules, not {count}")
        return {"min_votes": count, **values}

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if self.min_votes > len(self.rules):
            raise InputError(
                f"min_votes is {self.min_votes}, but there are {len(self.rules)} rules"
            )
        return self

    @property
    def conditions(self) -> list[Condition]:
        return [side for rule in self.rules for side in (rule.long, rule.short) if side]


FIELDS = {
    name: term
    for name, field in Bot.model_fields.items()
    for term in field.metadata
    if isinstance(term, Term)
}


def default_of(name: str) -> Any:
    return Bot.model_fields[name].default


def read_bot(path: Path) -> Bot:
    return Bot.checked(read_json(path), lambda field: f"{path}: {field}".removesuffix(": "))
