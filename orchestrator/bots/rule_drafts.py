"""The rules that make sense for an indicator, by the way that it is read."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from orchestrator.bots.thresholds import (
    mirrored_thresholds,
    natural_centre,
    ranked,
    spread_thresholds,
)
from orchestrator.data.bars import PRICE_COLUMNS
from orchestrator.features.interpretations import (
    Compared,
    Filter,
    Oscillator,
    Paired,
    Reading,
    level,
)
from orchestrator.features.series import Series


class DraftCondition(NamedTuple):
    left: str
    above: bool
    right: str | float


Rule = tuple[DraftCondition, DraftCondition]  # long, short


class Drafter:
    """Lists rules so that neighbours are alike. Some may never hold: the caller drops them."""

    def __init__(self, series: Series, chosen: Collection[str]) -> None:
        self.series = series
        self.chosen = chosen

    def declared(self, name: str) -> list[Rule]:
        """By the registry's reading; none if it has none."""
        known = {"volume": "last_volume"} | dict.fromkeys(PRICE_COLUMNS, "last_price")
        if (feature_name := known.get(name, name)) not in self.series.registry:
            return []
        variant = self.series.registry.find(feature_name)
        if variant.feature.reading is None:
            return []

        def spell(template: str) -> str:
            other = template.format(n=variant.period)
            return self.series.registry.find(other).name if other != template else other

        return self.rules(name, variant.feature.reading, spell)

    def infer_reading(self, name: str) -> Oscillator | Compared:
        """A series that stays by the close and moves with it is a price level."""
        values, close = self.series[name], self.series["close"]
        known = np.isfinite(values)
        values, close = values[known], close[known]
        together = (values - values.mean()) @ (close - close.mean())
        follows = together > 0.5 * len(values) * values.std() * close.std()
        if follows and np.median(np.abs(values / close - 1)) < 0.25:
            return level()
        return Oscillator(natural_centre(ranked(self.series[name])))

    def rules(self, name: str, reading: Reading, spell: Callable[[str], str] = str) -> list[Rule]:
        match reading:
            case Oscillator(centre):
                return self._mirrored(name, centre)
            case Filter():
                return _thresholded(name, name, spread_thresholds(ranked(self.series[name])))
            case Paired(mirror):
                return self._paired(name, spell(mirror))
            case Compared():
                own = self._compared(name, reading, spell)
                others = self.declared(spell(reading.companion)) if reading.companion else []
                if "0" not in reading.partners:
                    return own + others
                # The companion has the same sign, so these take the place of its middle rules.
                others = [rule for rule in others if rule[0].right != 0]
                return others[: len(others) // 2] + own + others[len(others) // 2 :]

    def _mirrored(self, name: str, centre: float) -> list[Rule]:
        following = [
            (DraftCondition(name, True, upper), DraftCondition(name, False, lower))
            for lower, upper in mirrored_thresholds(ranked(self.series[name]), centre)
        ]
        return _with_contrarian(following)

    def _paired(self, name: str, mirror: str) -> list[Rule]:
        cuts = spread_thresholds(ranked(np.concatenate([self.series[name], self.series[mirror]])))
        compared = (DraftCondition(name, True, mirror), DraftCondition(name, False, mirror))
        # Two flags say nothing against each other that each doesn't say alone.
        return _with_contrarian([compared] * (len(cuts) > 1) + _thresholded(name, mirror, cuts))

    def _compared(self, name: str, reading: Compared, spell: Callable[[str], str]) -> list[Rule]:
        partners = [other for other in map(spell, reading.partners) if other != name]
        if reading.mirror is None:
            pairs = [self._quicker_first(name, partner) for partner in partners]
            rules = [(DraftCondition(a, True, b), DraftCondition(a, False, b)) for a, b in pairs]
            if reading.directional:
                return _with_contrarian(rules)
            return [(side, side) for sides in zip(*rules, strict=True) for side in sides]
        mirror = spell(reading.mirror)
        # Where the opposite band is an indicator too, its own family holds the other half.
        bands = [(name, mirror)] if mirror in self.chosen else [(name, mirror), (mirror, name)]
        return [
            (DraftCondition(partner, above, own), DraftCondition(partner, not above, opposite))
            for own, opposite in bands
            for above in (True, False)
            for partner in partners
        ]

    def _quicker_first(self, name: str, partner: str) -> tuple[str, str | float]:
        """So that `>` follows the trend, and two families spell a shared condition alike."""
        if partner == "0":
            return name, 0.0
        if partner == "close" or self._warm_up(partner) < self._warm_up(name):
            return partner, name
        return name, partner

    def _warm_up(self, name: str) -> int:
        return self.series.registry.find(name).warm_up if name in self.series.registry else 0


def _thresholded(long: str, short: str, cuts: list[float]) -> list[Rule]:
    """From the rarest `<` through the commonest conditions to the rarest `>`."""
    return [
        (DraftCondition(long, above, cut), DraftCondition(short, above, cut))
        for above in (False, True)
        for cut in cuts
    ]


def _with_contrarian(following: list[Rule]) -> list[Rule]:
    return [(short, long) for long, short in reversed(following)] + following
