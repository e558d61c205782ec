"""The catalogue, in the order of the table's columns."""

from orchestrator.features.catalogue import (
    bar_shapes,
    candlesticks,
    derived,
    levels,
    momentum,
    statistical,
    structure,
    timeframes,
    trend,
    volatility,
    volume,
)

CATALOGUE = (
    *bar_shapes.LAST_BAR,
    *momentum.FEATURES,
    *trend.FEATURES,
    *volume.FEATURES,
    *volatility.FEATURES,
    *levels.FEATURES,
    *bar_shapes.FEATURES,
    *candlesticks.FEATURES,
    *statistical.FEATURES,
    *structure.FEATURES,
    *timeframes.FEATURES,
    *derived.FEATURES,
)
