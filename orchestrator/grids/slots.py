"""Slots: the places of a bot, each filled from a few of an id's digits."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from orchestrator.bots.placeholders import Digits, Parameters, Pattern, describe_value
from orchestrator.errors import InputError, located
from orchestrator.grids.axes import Axes

_TRIED_IN_FULL = 256  # values of one slot


class Slot(ABC):
    def __init__(
        self,
        name: str,
        parse: Callable[[Any], Any],
        axes: Axes,
        placeholders: set[str],
        choosers: Iterable[str],
    ) -> None:
        self.name, self._parse, self._axes = name, parse, axes
        self.placeholders = placeholders
        self.axes = axes.ordered({*placeholders, *choosers})

    @abstractmethod
    def written(self, digits: Digits) -> Any: ...

    def value(self, digits: Digits) -> Any:
        return self._parse(self.written(digits))

    def values(self, names: Sequence[str] | None = None) -> list[Any]:
        """For every combination of the slot's own axes, or of these, the last fastest."""
        return list(self._walk(self.axes if names is None else names, self.value))

    def _walk(
        self, names: Sequence[str], visit: Callable[[Digits], Any], others: Digits | None = None
    ) -> Iterator[Any]:
        with located(f"bot.{self.name}"):
            for digits in self._axes.walk(names, others):
                try:
                    yield visit(digits)
                except InputError as error:
                    raise InputError(f"{error}{self._blame(digits)}") from None

    def _blame(self, digits: Digits) -> str:
        names, values = self._axes.ordered(self.placeholders), self._axes.values
        given = ", ".join(f"{n} = {describe_value(values[n][digits[n]])}" for n in names)
        return given and f" (with {given})"


class PlainSlot(Slot):
    """A field, a condition or a level. The axis `chooser`, if any, picks among `choices`."""

    def __init__(
        self,
        name: str,
        choices: list[Any],
        chooser: str | None,
        parse: Callable[[Any], Any],
        axes: Axes,
        parameters: Parameters,
    ) -> None:
        self._chooser = chooser
        with located(f"bot.{name}"):
            self._patterns = [Pattern(choice, parameters) for choice in choices]
        placeholders = set().union(*(pattern.names for pattern in self._patterns))
        super().__init__(name, parse, axes, placeholders, [chooser] if chooser else [])
        self.is_unused = all(choice == "none" for choice in choices)

    def written(self, digits: Digits) -> Any:
        return self._patterns[digits[self._chooser] if self._chooser else 0].fill(digits)

    def check_words(
        self,
        check: Callable[[Any], None],
        example: Digits,
        is_ruled_out: Callable[[Sequence[str], Digits], bool],
    ) -> None:
        """Try every value that each word can take, with the others as in the example.

        Words are valid or not by themselves. One may be invalid where constraints rule it out.
        """
        shaping = {name for name in self.placeholders if _spans_words(self._axes.values[name])}
        shaping |= {self._chooser} if self._chooser else set()
        words = [word for pattern in self._patterns for word in pattern.words] or [set()]
        if self._axes.count(self.axes) <= _TRIED_IN_FULL:
            words = [set(self.axes)]

        def visit(digits: Digits) -> None:
            try:
                check(self.value(digits))
            except InputError:
                if not is_ruled_out(names, digits):
                    raise

        for names in dict.fromkeys(self._axes.ordered(word | shaping) for word in words):
            for _ in self._walk(names, visit, example):
                pass


def _spans_words(values: list[Any]) -> bool:
    return any(isinstance(value, str) and re.search(r"[\s<>`]", value) for value in values)


class RuleListSlot(Slot):
    """Filters or exit rules. One that is "none" on both sides is left out."""

    def __init__(
        self, name: str, parse: Callable[[Any], Any], axes: Axes, rules: list[dict[str, PlainSlot]]
    ) -> None:
        self.rules = rules
        self.parts = list(dict.fromkeys(part for rule in rules for part in rule.values()))
        super().__init__(name, parse, axes, *_read_by(self.parts))

    def written(self, digits: Digits) -> list[dict[str, Any]]:
        rules = ({side: part.written(digits) for side, part in each.items()} for each in self.rules)
        return [rule for rule in rules if any(text != "none" for text in rule.values())]


class LevelsSlot(Slot):
    """A field of which some choices are tables with a level for each side, and the rest `plain`."""

    def __init__(
        self,
        name: str,
        parse: Callable[[Any], Any],
        axes: Axes,
        plain: PlainSlot,
        members: dict[str, PlainSlot],
        keys: list[list[str]],
    ) -> None:
        """`keys` are those of each choice's table, or none. The axis `name` picks among them."""
        self.plain, self.members, self._keys = plain, members, keys
        super().__init__(name, parse, axes, *_read_by([plain, *members.values()]))

    def written(self, digits: Digits) -> Any:
        keys = self._keys[digits[self.name] if len(self._keys) > 1 else 0]
        table = {key: self.members[key].written(digits) for key in keys}
        return table or self.plain.written(digits)

    def check_tables(self) -> None:
        """Their keys and kinds of order. Levels are checked word by word."""
        order = self.members["order"].axes if "order" in self.members else ()
        self.values(self._axes.ordered({self.name, *order}))


def _read_by(parts: Sequence[Slot]) -> tuple[set[str], set[str]]:
    placeholders = {name for part in parts for name in part.placeholders}
    return placeholders, {name for part in parts for name in part.axes}
