"""A bot file."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PlainSerializer, model_validator

from orchestrator.bots.conditions import Condition, parse_condition
from orchestrator.errors import InputError
from orchestrator.kernels.trading.layout import MAX_POSITIONS, MAX_RULES
from orchestrator.kernels.trading.sizing import SIZING_RULES
from orchestrator.settings.files import read_json
from orchestrator.settings.model import (
    AsText,
    Distance,
    Model,
    Parsed,
    Switch,
    number,
    one_of,
    optional,
    rate,
    whole,
)
from orchestrator.units import Amount

parse_leverage = number(1, 125)
parse_size = rate(0.01, 100)
parse_max_bars = optional(whole(1, 10**9))
parse_max_positions = whole(1, MAX_POSITIONS)
parse_rule_count = whole(1, MAX_RULES)
parse_sizing_rule = one_of("sizing rule", SIZING_RULES)

OptionalCondition = Annotated[Condition | None, Parsed(optional(parse_condition)), AsText]
Sizing = Annotated[
    tuple[Annotated[str, Parsed(parse_sizing_rule)], ...],
    BeforeValidator(lambda names: [names] if isinstance(names, str) else names),
]
Leverage = Annotated[
    float, Parsed(parse_leverage), PlainSerializer(lambda x: int(x) if x == int(x) else x)
]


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
    min_votes: Annotated[int, Parsed(parse_rule_count)] = 1
    take_profit: Distance = None
    stop_loss: Distance = None
    trailing: Switch = False
    max_bars: Annotated[int | None, Parsed(parse_max_bars)] = None
    exit_on_opposite: Switch = False
    leverage: Leverage = 1.0
    size: Annotated[Amount, Parsed(parse_size), AsText] = Amount("%", 10)
    sizing: Sizing = ("fixed_percent",)
    max_positions: Annotated[int, Parsed(parse_max_positions)] = 1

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
        if not self.sizing or len(set(self.sizing)) < len(self.sizing):
            raise InputError("sizing: list one or more sizing rules, each once")
        return self

    @property
    def conditions(self) -> list[Condition]:
        return [side for rule in self.rules for side in (rule.long, rule.short) if side]


def read_bot(path: Path) -> Bot:
    return Bot.checked(read_json(path), lambda field: f"{path}: {field}".removesuffix(": "))
