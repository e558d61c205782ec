"""Every feature by name: the catalogue, and those that the user has added."""

import re
from collections.abc import Iterable

from orchestrator.data.bars import MAX_BARS
from orchestrator.errors import InputError, unknown_name
from orchestrator.features.catalogue.contents import CATALOGUE
from orchestrator.features.feature import Feature, Variant

_PERIOD = re.compile(r"(?<=_)(?:0|[1-9][0-9]*)(?![0-9])")
_registered: dict[str, Feature] = {}


class Registry:
    """The catalogue with `custom` features; by default, those registered in this process."""

    def __init__(self, custom: Iterable[Feature] | None = None) -> None:
        self.custom = custom_features() if custom is None else tuple(custom)
        self.features = (*CATALOGUE, *self.custom)
        self._plain = {each.name: each for each in self.features if "{n}" not in each.name}
        self._periodic = {each.template: each for each in self.features if "{n}" in each.template}

    @property
    def listed(self) -> list[Variant]:
        """The columns of the full table."""
        return [variant for feature in self.features for variant in feature.listed]

    def __contains__(self, name: str) -> bool:
        try:
            return self._match(name) is not None
        except InputError:
            return False

    def find(self, name: str, columns: Iterable[str] = ()) -> Variant:
        """The feature of this name. An error may suggest one of `columns` instead."""
        if variant := self._match(name):
            return variant
        known = [*columns, *(variant.name for variant in self.listed)]
        if period := re.search(r"[1-9][0-9]{0,6}", name):
            known += [template.format(n=period[0]) for template in self._periodic]
        raise unknown_name("feature", name, known)

    def _match(self, name: str) -> Variant | None:
        if feature := self._plain.get(name):
            return Variant(feature, feature.default_period)
        for digits in _PERIOD.finditer(name):
            template = f"{name[: digits.start()]}{{n}}{name[digits.end() :]}"
            if feature := self._periodic.get(template):
                if len(digits[0]) > 9 or not feature.shortest <= int(digits[0]) <= MAX_BARS:
                    limits = f"from {feature.shortest} to {MAX_BARS:,} bars"
                    raise InputError(f"the period of {name!r} must be {limits}")
                return Variant(feature, int(digits[0]))
        return None


def custom_features() -> tuple[Feature, ...]:
    """What `register_feature` has added here, to be sent to other processes with cloudpickle."""
    return tuple(_registered.values())


def add_custom(feature: Feature) -> None:
    """A second feature of one name replaces the first, as when a notebook's cell runs again."""
    _registered[feature.name] = feature
