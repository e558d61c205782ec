"""The `[space]` table: for each field of a random bot, the values that it is drawn from."""

from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PlainSerializer, create_model, model_validator

from orchestrator.bots.definition import (
    FIELDS,
    SUITED,
    FieldSpec,
    default_of,
    parse_rule_count,
    parse_sizing_rule,
    write_value,
)
from orchestrator.bots.encoding import Needs
from orchestrator.bots.open_choices import OpenChoice, placeholders_in
from orchestrator.bots.placeholders import read_parameters
from orchestrator.bots.rankings import DEFAULT
from orchestrator.bots.sides import MAX_FILTERS, SIDE_NAMES
from orchestrator.config.model import Model, Parsed, Switch, Text, one_of, whole
from orchestrator.config.stepped_lists import expand_steps, is_stepped
from orchestrator.errors import InputError, located, unknown_name
from orchestrator.kernels.trading.sizing import SIZING_RULES
from orchestrator.kernels.trading.structures import MAX_RULES
from orchestrator.units import Amount

SIDES = {"both": 0, "long": 1, "short": -1}
_RANGE_STEPS = 48
_PRIORITIES = ("none", "highest", "highest", "lowest", "lowest")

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


def _choices(parse: Callable[[object], Any], field: str | None = None) -> Parsed:
    """One value, a range, or a list of either. Each entry of a list is about as likely.

    A bot's `field` may also have entries that are left open until there is a market.
    """

    def expand(entry: object) -> list[Any]:
        if field and (open_choice := OpenChoice.read(field, entry)):
            return [open_choice]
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
    written = value.written if isinstance(value, OpenChoice) else write_value(value)
    return tuple(written) if isinstance(written, list) else written


def _parse_templates(written: Any) -> tuple[dict[str, str], ...]:
    templates = written if isinstance(written, list | tuple) else [written]
    for template in templates:
        sides = template if isinstance(template, dict) else {}
        if not sides or not all(isinstance(text, str) for text in sides.values()):
            raise InputError(
                f"{template!r} is not a rule; write one like "
                '{ long = "rsi_{n} < 30", short = "rsi_{n} > 70" }'
            )
        if unknown := [side for side in sides if side not in SIDE_NAMES]:
            raise unknown_name("key", unknown[0], SIDE_NAMES)
    return tuple(templates)


_Listed = PlainSerializer(lambda values: list(map(write_choice, values)), when_used="unless-none")
_Counts = Annotated[Choices, _choices(parse_rule_count), _Listed]


def _field_choices(name: str, spec: FieldSpec) -> Any:
    # A space lists single sizing rules, and `sizing_rules` says how many of them to blend.
    choices = _choices(parse_sizing_rule if name == "sizing" else spec.parse, name)
    if spec.searched == SUITED:
        return Annotated[Choices | None, choices, _Listed], None
    written = write_choice(default_of(name)) if spec.searched is None else spec.searched
    return Annotated[Choices, choices, _Listed], Field(written, validate_default=True)


_FieldChoices = create_model(
    "_FieldChoices",
    __base__=Model,
    **{name: _field_choices(name, spec) for name, spec in FIELDS.items()},
)


class SpaceSettings(_FieldChoices):  # type: ignore[misc,valid-type]
    """Beside these, every field of a bot has its choices."""

    indicators: tuple[Text, ...] | None = None
    ranks: tuple[Text, ...] | None = None  # expressions that rules rank a basket's markets by
    crossings: Switch = False
    templates: Annotated[
        tuple[dict[str, str], ...], Parsed(_parse_templates), PlainSerializer(list)
    ] = ()
    parameters: dict[str, Any] = Field(default_factory=dict)  # for placeholders
    filter_count: Annotated[Choices, _choices(whole(0, MAX_FILTERS)), _Listed] = (1,)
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
        if len(set(self.warm_up_bars or ())) > 1:
            raise InputError("a search has one warm_up_bars; give one number, or leave it out")
        if self.indicators == () and not (self.templates or self.ranks):
            raise InputError("indicators is empty; name at least one, or leave it out")
        if max(self.filter_count) > len(set(self.filters)):
            raise InputError("filter_count asks for more filters than filters lists")
        return self

    @model_validator(mode="after")
    def _check_placeholders(self) -> Self:
        parameters, used = read_parameters(self.parameters), set[str]()
        listed = {
            name: list(map(write_choice, dict.fromkeys(getattr(self, name))))
            for name in self.open_fields
        }
        for name, templates in (listed | {"templates": list(self.templates)}).items():
            with located(name):
                used.update(placeholders_in(templates, parameters))
        if unused := [name for name in parameters if name not in used]:
            raise InputError(
                f"parameters.{unused[0]} is used nowhere; write {{{unused[0]}}}, or drop it"
            )
        return self

    def filled_in(self, max_open: int | None, markets: int) -> Self:
        """With the defaults that depend on whether several markets share one account."""
        written, is_shared = self.written(), max_open is not None and markets > 1
        indicators = [DEFAULT] if self.chosen_indicators is None else self.chosen_indicators
        if is_shared and self.ranks is None and DEFAULT in indicators:
            written |= {"indicators": indicators, "ranks": [DEFAULT]}
        written.setdefault("exit_rules", ["none", "rank"] if written.get("ranks") else "none")
        written.setdefault("priority", _PRIORITIES if is_shared else "none")
        filled: Self = self.checked(written)
        return filled

    @property
    def open_fields(self) -> list[str]:
        """Those with a family or a template among their choices."""
        return [n for n in FIELDS if any(isinstance(c, OpenChoice) for c in getattr(self, n) or ())]

    @property
    def chosen_indicators(self) -> tuple[str, ...] | None:
        """None for the default ones. Templates and ranks replace those, unless they are listed."""
        if self.indicators is None:
            return () if self.templates or self.ranks else None
        return self.indicators

    @property
    def known_needs(self) -> Needs:
        """As far as they can be told without a market."""
        values = {name: getattr(self, name) for name in FIELDS} | {"sizing": [self.sizing]}
        for name in self.open_fields:
            closed = [value for value in values[name] if not isinstance(value, OpenChoice)]
            values[name] = closed or [default_of(name)]
        return Needs.of(values)
