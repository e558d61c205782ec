"""The `[bot]` table as slots: the places of a bot, each filled from a few of an id's digits."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from orchestrator.bots.conditions import parse_condition
from orchestrator.bots.definition import FIELDS, Bot, default_of
from orchestrator.bots.placeholders import (
    Digits,
    Parameters,
    Pattern,
    describe_value,
    read_parameters,
)
from orchestrator.bots.space_settings import write_choice
from orchestrator.config.model import optional
from orchestrator.config.stepped_lists import expand
from orchestrator.errors import InputError, located, unknown_name
from orchestrator.grids.axes import Axes, is_listed
from orchestrator.grids.settings import GridSettings
from orchestrator.kernels.trading.structures import MAX_RULES

SIDES = ("long", "short")


_parse_side = optional(parse_condition)


class Slot:
    """One field, or one side of a rule. The axis `chooser`, if any, picks among `choices`."""

    def __init__(
        self,
        name: str,
        choices: list[Any],
        chooser: str | None,
        parse: Callable[[Any], Any],
        axes: Axes,
        parameters: Parameters,
    ) -> None:
        self.name, self._chooser, self._axes = name, chooser, axes
        self._parameters = parameters
        with located(f"bot.{name}"):
            self._patterns = [Pattern(choice, parameters) for choice in choices]
        self.placeholders = set().union(*(pattern.names for pattern in self._patterns))
        self.axes = axes.ordered(self.placeholders | ({chooser} if chooser else set()))
        self._parse = parse

    def written(self, digits: Digits) -> Any:
        return self._patterns[digits[self._chooser] if self._chooser else 0].fill(digits)

    def value(self, digits: Digits) -> Any:
        return self._parse(self.written(digits))

    def values(self) -> list[Any]:
        """For every combination of the slot's own axes, the last fastest."""
        return list(self._walk(self.axes, self.value))

    def check_words(self, check: Callable[[Any], None]) -> None:
        """Try every value that each word can take. Words are valid or not by themselves."""
        shaping = {name for name in self.placeholders if _spans_words(self._parameters[name])}
        shaping |= {self._chooser} if self._chooser else set()
        words = [word for pattern in self._patterns for word in pattern.words] or [set()]
        for names in dict.fromkeys(self._axes.ordered(word | shaping) for word in words):
            for _ in self._walk(names, lambda digits: check(self.value(digits))):
                pass

    def _walk(self, names: tuple[str, ...], visit: Callable[[Digits], Any]) -> Iterator[Any]:
        with located(f"bot.{self.name}"):
            for digits in self._axes.walk(names):
                try:
                    yield visit(digits)
                except InputError as error:
                    raise InputError(f"{error}{self._blame(digits)}") from None

    def _blame(self, digits: Digits) -> str:
        names = self._axes.ordered(self.placeholders)
        given = ", ".join(f"{n} = {describe_value(self._parameters[n][digits[n]])}" for n in names)
        return given and f" (with {given})"


def _spans_words(values: list[Any]) -> bool:
    return any(isinstance(value, str) and re.search(r"[\s<>`]", value) for value in values)


def read_axes(settings: GridSettings) -> Axes:
    lists: dict[str, list[Any]] = {}
    for table, written in settings.tables.items():
        for key in written:
            _check_key(table, key)
        found = read_parameters(written) if table == "parameters" else _bot_lists(written)
        if clash := next(filter(lists.__contains__, found), None):
            raise InputError(f"{clash} is listed in both [parameters] and [bot]; keep one")
        lists |= found
    return Axes(lists)


def _check_key(table: str, key: str) -> None:
    is_setting = key in GridSettings.model_fields
    if key == "constraints" or (table == "bot" and is_setting):
        raise InputError(f"{table}.{key}: move it to the top of the file, above every [table]")
    if table == "bot" and key not in Bot.model_fields:
        raise InputError(f"bot: {unknown_name('key', key, Bot.model_fields)}")


def _bot_lists(bot: Mapping[str, Any]) -> dict[str, list[Any]]:
    rule_sets, lists = _rule_sets(bot), {}
    for key, written in bot.items():
        if key != "rules":
            candidates = {key: written}
        elif len(rule_sets) > 1:
            candidates, lists[key] = {}, rule_sets
        else:
            rules = enumerate(rule_sets[0])
            candidates = {_side_name(i, side): rule[side] for i, rule in rules for side in rule}
        for name, candidate in candidates.items():
            if is_listed(candidate):
                with located(f"bot.{name}"):
                    lists[name] = expand(candidate)
    return lists


def _side_name(rule: int, side: str) -> str:
    return f"rules[{rule}].{side}"


def _rule_sets(bot: Mapping[str, Any]) -> list[list[dict[str, Any]]]:
    """A list of rules is one bot's rules; a list of such lists is a choice among them."""
    written = bot.get("rules")
    is_choice = isinstance(written, list) and written and isinstance(written[0], list)
    rule_sets: Any = written if is_choice else [written]
    with located("bot.rules"):
        for rules in rule_sets:
            if not (isinstance(rules, list) and all(isinstance(rule, dict) for rule in rules)):
                raise InputError('write a list of rules, like [{ long = "rsi_{period} < 30" }]')
            if not 1 <= len(rules) <= MAX_RULES:
                raise InputError(f"a bot has 1 to {MAX_RULES} rules, not {len(rules)}")
            if unknown := [key for rule in rules for key in rule if key not in SIDES]:
                raise unknown_name("key", unknown[0], SIDES)
    return list(rule_sets)


class Template:
    def __init__(self, settings: GridSettings, axes: Axes) -> None:
        self._axes = axes
        self.parameters = {name: axes.values[name] for name in settings.parameters}
        bot, rule_sets = settings.bot, _rule_sets(settings.bot)
        self._rules_chooser = "rules" if len(rule_sets) > 1 else None
        counts = list(map(len, rule_sets))
        self.rule_count = self._slot("rules", counts, self._rules_chooser, int)
        # The long and the short side of each rule in turn.
        self.sides = [self._side(rule_sets, r, side) for r in range(max(counts)) for side in SIDES]
        self.fields = {
            name: self._field(name, bot.get(name, write_choice(default_of(name))))
            for name in FIELDS
        }
        if "min_votes" not in bot:
            self.fields["min_votes"] = self.rule_count
        for rules in rule_sets:
            for index, rule in enumerate(rules):
                if all(self._may_be_none(rule.get(side, "none")) for side in SIDES):
                    raise InputError(
                        f'bot.rules[{index}]: a rule needs a "long" or a "short" condition '
                        "in every combination"
                    )

    @property
    def placeholders(self) -> set[str]:
        return set().union(*(slot.placeholders for slot in (*self.sides, *self.fields.values())))

    def bot(self, digits: Digits) -> Bot:
        texts = [slot.written(digits) for slot in self.sides[: 2 * self.rule_count.value(digits)]]
        rules = [dict(zip(SIDES, texts[i : i + 2], strict=True)) for i in range(0, len(texts), 2)]
        fields = {name: slot.written(digits) for name, slot in self.fields.items()}
        return Bot.checked({"rules": rules, **fields})

    def _slot(
        self, name: str, choices: list[Any], chooser: str | None, parse: Callable[[Any], Any]
    ) -> Slot:
        return Slot(name, choices, chooser, parse, self._axes, self.parameters)

    def _field(self, name: str, written: Any) -> Slot:
        parse = FIELDS[name].parse if name in FIELDS else _parse_side
        if is_listed(written):
            return self._slot(name, self._axes.values[name], name, parse)
        return self._slot(name, [written], None, parse)

    def _side(self, rule_sets: list[list[dict[str, Any]]], rule: int, side: str) -> Slot:
        texts = [rules[rule].get(side, "none") if rules[rule:] else "none" for rules in rule_sets]
        if self._rules_chooser:
            return self._slot(_side_name(rule, side), texts, self._rules_chooser, _parse_side)
        return self._field(_side_name(rule, side), texts[0])

    def _may_be_none(self, written: Any) -> bool:
        if isinstance(written, list):
            return any(map(self._may_be_none, written))
        whole = re.fullmatch(r"\{\s*(\w+)\s*\}", str(written))
        return "none" in (self.parameters.get(whole[1], []) if whole else [written])
