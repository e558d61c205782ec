"""Features that users write themselves."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np

from orchestrator.data.bars import Bars, Floats
from orchestrator.errors import InputError, unknown_name
from orchestrator.features.array_frame import ArrayFrame
from orchestrator.features.feature import Feature
from orchestrator.features.frame import BAR_COLUMNS
from orchestrator.features.interpretations import Filter, Oscillator, Reading, level
from orchestrator.features.needs import lacks, unmet_need
from orchestrator.features.operations import Array
from orchestrator.features.registry import Registry, add_custom

Function = TypeVar("Function", bound=Callable[..., Any])
Kind = Literal["oscillator", "filter", "level"]

_NAME = re.compile(r"[A-Za-z]\w*(_\{n\}([A-Za-z_]\w*)?)?", re.ASCII)
_PROBE_BARS = 4096


def register_feature(
    name: str,
    *,
    periods: tuple[int, ...] = (),
    kind: Kind | None = None,
    centre: float = 0.0,
    description: str = "",
) -> Callable[[Function], Function]:
    """A decorator that makes `function(market)` a feature, for rules, searches and tables.

    `market["close"]` or `market["rsi_14"]` is an array of one value a bar, and the function
    returns another. With `{n}` in the name it is `function(market, n)` and takes any period; the
    full table holds `periods`. `kind` says how random bots read it: an oscillator about `centre`,
    a filter without direction, or a price level. Left out, the values decide.
    """
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f"{name!r} cannot name a feature; write it like 'edge' or 'edge_{{n}}'")
    if periods and "{n}" not in name:
        raise InputError(f"{name!r} has periods but no place for one; name it '{name}_{{n}}'")
    if not all(isinstance(period, int) and period > 0 for period in periods):
        raise InputError(f"the periods of {name!r} must be whole numbers above zero")
    example = name.format(n=14)
    if example in (*BAR_COLUMNS, "symbol", "timestamp") or example in Registry(()):
        raise InputError(f"{name!r} is a built-in name; choose another")
    readings: dict[str, Reading] = {
        "oscillator": Oscillator(centre),
        "filter": Filter(),
        "level": level(),
    }
    if kind is not None and kind not in readings:
        raise unknown_name("kind", kind, readings)

    def register(function: Function) -> Function:
        reading = readings[kind] if kind else None
        add_custom(Feature(name, description, _Custom(name, function), 0, reading, tuple(periods)))
        return function

    return register


@dataclass(frozen=True)
class FeatureInputs:
    """What a custom feature reads: prices, volume and features, then the file's extra columns."""

    frame: ArrayFrame
    row: int

    @property
    def bars(self) -> Bars:
        return self.frame.markets[self.row]

    def __len__(self) -> int:
        return len(self.bars)

    def __getitem__(self, name: str) -> Floats:
        """A copy, so that the function may write to it."""
        registry = self.frame.registry
        if name in self.bars.extras and name not in registry:
            self.bars.refuse_look_ahead(name)
            return self.bars.extras[name].copy()
        if name in BAR_COLUMNS:
            need: Any = name
        else:
            need = registry.find(name, self.bars.columns).feature.needs
        if lacks(need, self.bars, self.frame.benchmark):
            raise unmet_need(name, need, self.bars.symbol)
        return np.array(self.frame.device.download(self.frame[name][self.row, : len(self)]))


@dataclass(frozen=True)
class _Custom:
    """Runs a user's function on the host, a market at a time."""

    template: str
    function: Callable[..., Any]

    def __call__(self, frame: ArrayFrame, *period: int) -> Array:
        markets = [FeatureInputs(frame, row) for row in range(len(frame.markets))]
        rows = [self._evaluate(market, period) for market in markets]
        if len(markets[0]) > 1:
            self._refuse_look_ahead(markets[0], period, rows[0])
        return frame.gather(rows)

    def _name(self, period: tuple[int, ...]) -> str:
        return self.template.format(n=period[0]) if period else self.template

    def _evaluate(self, market: FeatureInputs, period: tuple[int, ...]) -> Floats:
        try:
            values = np.array(self.function(market, *period), np.float64)
        except (InputError, MemoryError):
            raise
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            raise InputError(f"the feature {self._name(period)!r} failed with {problem}") from error
        if values.shape != (len(market),):
            raise InputError(
                f"the feature {self._name(period)!r} must return one value for each of the "
                f"{len(market):,} bars, not an array of shape {values.shape}"
            )
        return values

    def _refuse_look_ahead(
        self, market: FeatureInputs, period: tuple[int, ...], values: Floats
    ) -> None:
        """A spot check: the early values must not change when the later bars are cut off."""
        count = min(len(market) // 2, _PROBE_BARS)
        frame = ArrayFrame([market.bars[:count]], market.frame.registry, market.frame.benchmark)
        try:
            early = self._evaluate(FeatureInputs(frame, 0), period)
        except InputError:
            return  # The early bars lack something that it needs, such as any volume.
        scale = np.abs(early[np.isfinite(early)]).max(initial=0.0)
        # A model in float32 may round differently for another number of rows.
        same = np.isclose(early, values[:count], rtol=0, atol=1e-6 * scale, equal_nan=True)
        if not same.all():
            raise InputError(
                f"the feature {self._name(period)!r} reads the future: its value at bar "
                f"{same.argmin()} changes with the bars after {count - 1}; use only earlier bars"
            )
