"""Every feature by name: the catalogue, and those that the user has added."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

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
        self._custom = _by_name(self.custom)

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
            templates = (each.template for each in self.features if "{n}" in each.template)
            known += [template.format(n=period[0]) for template in templates]
        raise unknown_name("feature", name, known)

    def _match(self, name: str) -> Variant | None:
        if name in self._custom:
            return _match(name, self._custom)
        return _built_in(name) or _match(name, self._custom)


def _by_name(features: Iterable[Feature]) -> dict[str, Feature]:
    return {name: each for each in features for name in (each.name, each.template)}


def _match(name: str, features: Mapping[str, Feature]) -> Variant | None:
    if "{n}" not in name and (feature := features.get(name)):
        return Variant(feature, feature.default_period)
    for digits in _PERIOD.finditer(name):
        if feature := features.get(f"{name[: digits.start()]}{{n}}{name[digits.end() :]}"):
            if len(digits[0]) > 9 or not feature.shortest <= int(digits[0]) <= MAX_BARS:
                limits = f"from {feature.shortest} to {MAX_BARS:,} bars"
                raise InputError(f"the period of {name!r} must be {limits}")
            return Variant(feature, int(digits[0]))
    return None


_BUILT_IN = _by_name(CATALOGUE)


@lru_cache(maxsize=4096)
def _built_in(name: str) -> Variant | None:
    """Every market of a basket asks for the same names."""
    return _match(name, _BUILT_IN)


def custom_features() -> tuple[Feature, ...]:
    """What `register_feature` has added here, to be sent to other processes with cloudpickle."""
    return tuple(_registered.values())


def add_custom(feature: Feature) -> None:
    """A second feature of one name replaces the first, as when a notebook's cell runs again."""
    _registered[feature.name] = feature
