"""The registry as rows for people to read, in the terminal and in the manual."""

from dataclasses import dataclass

from orchestrator.features.feature import Feature
from orchestrator.features.registry import Registry


@dataclass(frozen=True)
class Entry:
    family: str
    name: str  # as `rsi_n`, or as `bb_upper` where the period may be left out
    columns: tuple[str, ...]  # of the full table
    periods: tuple[int, ...]  # of those columns
    warm_up: tuple[int, ...]
    needs: str | None
    description: str

    @property
    def usage(self) -> str:
        """`rsi_n`, `bb_upper[_n]` or `obv`."""
        return f"{self.name}[_n]" if self.periods and self.columns == (self.name,) else self.name

    @property
    def summary(self) -> str:
        return f"{self.description} (needs {self.needs})" if self.needs else self.description


def list_features(registry: Registry | None = None) -> list[Entry]:
    return [_entry(feature) for feature in (registry or Registry()).features]


def _entry(feature: Feature) -> Entry:
    return Entry(
        feature.family,
        feature.name.replace("{n}", "n"),
        tuple(variant.name for variant in feature.listed),
        tuple(variant.period for variant in feature.listed if variant.period),
        tuple(variant.warm_up for variant in feature.listed),
        feature.needs,
        feature.description.replace("{n}", "n"),
    )
