"""The `[space]` table: for each field of a random bot, the values that it is drawn from."""

from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PlainSerializer, create_model, model_validator

from orchestrator.bots.definition import (
    FIELDS,
    SUITED,
    Term,
    default_of,
    parse_rule_count,
    parse_sizing_rule,
    write_value,
)
from orchestrator.config.model import Model, Parsed, Switch, Text, one_of, whole
from orchestrator.config.stepped_lists import expand_steps, is_stepped
from orchestrator.errors import InputError, unknown_name
from orchestrator.kernels.trading.sizing import SIZING_RULES
from orchestrator.kernels.trading.structures import MAX_RULES
from orchestrator.units import Amount

SIDES = {"both": 0, "long": 1, "short": -1}
_RANGE_STEPS = 48

Choices = tuple[Any, ...]


def spread(low: float, high: float) -> list[float]:
    """Values in equal ratios from `low` to `high`, as short as a person would write them."""
    digits = 2 if high > 2 * low else 4
    inner = (float(f"{value:.{digits}g}") for value in np.geomspace(low, high, _RANGE_STEPS))
    return sorted({low, high, *(value for value in inner if low < value < high)})


def _between(written: dict[str, Any], parse: Callable[[object], Any]) -> list[Any]:
    for key in written:
        if key not in ("min", "max"):
            raise unknown_name("key", key, ("min", "max", "from", "to", "step"))
    if len(written) < 2:
        raise InputError("a range needs both min and max")
    low, high = parse(written["min"]), parse(written["max"])
    if any(isinstance(end, bool | str) or end is None for end in (low, high)):
        raise InputError("min and max must be numbers; write other choices as a list")
    if isinstance(low, Amount) and low.unit != high.unit:
        raise InputError("min and max must have the same unit; for both units, list two ranges")
    if low > high:
        raise InputError(f"min ({written['min']}) is above max ({written['max']})")
    if isinstance(low, Amount):
        return [Amount(low.unit, value) for value in spread(low.number, high.number)]
    if not all(isinstance(end, int) for end in written.values()) and isinstance(low, float):
        return spread(low, high)
    if high - low < 128:
        return [parse(value) for value in range(int(low), int(high) + 1)]
    return [parse(value) for value in sorted({round(value) for value in spread(low, high)})]


def _choices(parse: Callable[[object], Any]) -> Parsed:
    """One value, a range, or a list of either. Each entry of a list is about as likely."""

    def expand(entry: object) -> list[Any]:
        if not isinstance(entry, dict) or entry.keys() & {"long", "short", "order"}:
            return [parse(entry)]
        return (
            list(map(parse, expand_steps(entry))) if is_stepped(entry) else _between(entry, parse)
        )

    def parse_all(written: object) -> Choices:
        entries = [expand(e) for e in (written if isinstance(written, list | tuple) else [written])]
        if not entries:
            raise InputError("the list is empty; give it at least one value")
        longest = max(map(len, entries))
        return tuple(v for entry in entries for v in entry for _ in range(longest // len(entry)))

    return Parsed(parse_all)


def write_choice(value: Any) -> Any:
    """A field's several parts come as a tuple, where a list would be a choice among them."""
    written = write_value(value)
    return tuple(written) if isinstance(written, list) else written


_Listed = PlainSerializer(lambda values: list(map(write_choice, values)), when_used="unless-none")
_Counts = Annotated[Choices, _choices(parse_rule_count), _Listed]


def _field_choices(name: str, term: Term) -> Any:
    # A space lists single sizing rules, and `sizing_rules` says how many of them to blend.
    choices = _choices(parse_sizing_rule if name == "sizing" else term.parse)
    if term.searched == SUITED:
        return Annotated[Choices | None, choices, _Listed], None
    written = write_choice(default_of(name)) if term.searched is None else term.searched
    return Annotated[Choices, choices, _Listed], Field(written, validate_default=True)


_FieldChoices = create_model(
    "_FieldChoices",
    __base__=Model,
    **{name: _field_choices(name, term) for name, term in FIELDS.items()},
)


class SpaceSettings(_FieldChoices):  # type: ignore[misc,valid-type]
    """Beside these, every field of a bot has its choices."""

    indicators: tuple[Text, ...] | None = None
    crossings: Switch = False
    rules: _Counts = tuple(range(1, MAX_RULES + 1))
    sides: Annotated[Choices, _choices(one_of("side", tuple(SIDES))), _Listed] = ("both",)
    sizing_rules: Annotated[Choices, _choices(whole(1, len(SIZING_RULES))), _Listed] = (1,)

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if min(self.min_votes) > max(self.rules):
            raise InputError("no bot can meet min_votes with so few rules; lower it or raise rules")
        if max(self.sizing_rules) > len(set(self.sizing)):
            raise InputError("sizing_rules asks for more sizing rules than sizing lists")
        if len(set(self.timezone)) > 1:
            raise InputError("a search has one timezone; give one name, not a list")
        if self.indicators == ():
            raise InputError("indicators is empty; name at least one, or leave it out")
        return self
