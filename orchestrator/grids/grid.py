"""A checked grid file: what each id means, on the host and as tables for the kernels."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from orchestrator.bots.conditions import Condition
from orchestrator.bots.definition import Bot
from orchestrator.bots.encoding import Needs, encode_field
from orchestrator.bots.numbering import Numbering
from orchestrator.errors import InputError, located
from orchestrator.features.series import Series
from orchestrator.grids.axes import Axes
from orchestrator.grids.constraints import Compiler, Constraint, Variable, all_of
from orchestrator.grids.settings import GridSettings
from orchestrator.grids.slot_tables import Column, value_slots
from orchestrator.grids.template import Template, read_axes
from orchestrator.kernels.device import CPU
from orchestrator.kernels.grids.constraints import AT_MOST, mark_allowed
from orchestrator.kernels.records import Array

_MOST_COUNTED = 2**22  # combinations of the lists that constraints tie together


class Grid:
    def __init__(self, settings: GridSettings, axes: Axes | None = None) -> None:
        """`axes` are a stored run's, which outrank what the settings would expand to today."""
        self.axes = axes or read_axes(settings)
        self.template = template = Template(settings, self.axes)
        fields = {
            name: Variable(slot.axes, slot.values()) for name, slot in template.fields.items()
        }
        self.most_leverage: float = max(fields["leverage"].values)
        self.needs = Needs.of({name: field.values for name, field in fields.items()})
        if len(set(fields["timezone"].values)) > 1:
            raise InputError("bot.timezone: a grid has one timezone; give one name, not a list")
        self.numbering, self.timezone = Numbering(), fields["timezone"].values[0]
        terms = [
            Column(field.axes, encode_field(name, field.values, self.numbering, self.timezone))
            for name, field in fields.items()
        ]
        self.field_slots = value_slots(self.axes, terms, np.uint64)

        columns: list[Column] = []
        parameters = {name: Variable((name,), v) for name, v in template.parameters.items()}
        compiler = Compiler(fields | parameters, columns)
        self._constraints = []
        for text in settings.constraints:
            with located(f"constraints: {text!r}"):
                self._constraints.append(compiler.compile(text))
        counts = Variable(template.rule_count.axes, template.rule_count.values())
        if "min_votes" in settings.bot and max(fields["min_votes"].values) > min(counts.values):
            if min(fields["min_votes"].values) > max(counts.values):
                raise InputError(f"bot.min_votes: there are only {max(counts.values)} rules")
            steps = [
                *compiler.load(fields["min_votes"]).steps,
                *compiler.load(counts).steps,
                AT_MOST,
            ]
            self._constraints.append(compiler.constraint(steps))
        self.slots = value_slots(self.axes, columns, np.float64)
        self.program = _program(self._constraints)
        self._refuse_idle_parameters()

    def _refuse_idle_parameters(self) -> None:
        """Each would multiply the work and change nothing."""
        placed = self.template.placeholders
        compared = set().union(*(constraint.names for constraint in self._constraints))
        for name, values in self.template.parameters.items():
            if name not in placed and not (name in compared and len(values) == 1):
                cure = f"write {{{name}}} in [bot], or remove it"
                if name in GridSettings.model_fields:
                    cure = "if it is a setting, move it above every [table]"
                raise InputError(f"parameters.{name} is never used; {cure}")

    def check_names(self, series: Series) -> list[str]:
        """The columns and features that conditions read, all of which this market must have."""
        names: dict[str, None] = {}

        def check(condition: Condition | None) -> None:
            if condition:
                condition.check(series)
                names.update(dict.fromkeys(condition.inputs(series)))

        for side in self.template.sides:
            side.check_words(check)
        return list(names)

    @property
    def is_constrained(self) -> bool:
        return bool(self._constraints)

    @cached_property
    def allowed(self) -> int | None:
        """How many combinations are bots, or None if counting them would take long."""
        count, is_known = self.axes.total, True
        for names, constraints in _tied_together(self._constraints):
            if (size := self.axes.count(names)) > _MOST_COUNTED:
                is_known = False
                continue
            ids = self.axes.ids({}, {name: range(self.axes.sizes[name]) for name in names})
            count = count // size * int(self._allows(ids.ravel(), _program(constraints)).sum())
        return count if is_known or not count else None

    def bot(self, combination: int) -> Bot:
        if self._constraints and not self._allows(np.array([combination]), self.program)[0]:
            given = ", ".join(f"{n} = {v}" for n, v in self.parameters(combination).items())
            raise InputError(f"combination {combination} breaks a constraint ({given}): no bot")
        return self.template.bot(self.axes.digits(combination))

    def parameters(self, combination: int) -> dict[str, Any]:
        """The placeholders, and the fields that vary."""
        shown = {*self.template.parameters, *self.axes.varying}
        digits = self.axes.digits(combination).items()
        return {name: self.axes.values[name][digit] for name, digit in digits if name in shown}

    def _allows(self, ids: Array, program: Array) -> Array:
        allowed = np.empty(len(ids), bool)
        CPU.launch(mark_allowed, len(ids), ids, program, self.slots, allowed)
        return allowed


def _program(constraints: Iterable[Constraint]) -> Array:
    return np.array(all_of(constraint.steps for constraint in constraints), np.int64)


def _tied_together(constraints: list[Constraint]) -> list[tuple[set[str], list[Constraint]]]:
    """Groups that share no axis, and so can be counted apart."""
    groups: list[tuple[set[str], list[Constraint]]] = []
    for constraint in constraints:
        names, members = set(constraint.axes), [constraint]
        for group in [group for group in groups if group[0] & constraint.axes]:
            groups.remove(group)
            names, members = names | group[0], members + group[1]
        groups.append((names, members))
    return groups
