"""Quantities that several families are built on."""

from dataclasses import replace

from orchestrator.data.bars import YEAR
from orchestrator.features.feature import Feature, Variant
from orchestrator.features.frame import Frame, reused
from orchestrator.features.interpretations import Oscillator, signed
from orchestrator.features.operations import Array


@reused
def typical_price(frame: Frame) -> Array:
    return (frame.high + frame.low + frame.close) / 3


@reused
def median_price(frame: Frame) -> Array:
    return (frame.high + frame.low) / 2


@reused
def last_close(frame: Frame) -> Array:
    return frame.shift(frame.close)


@reused
def true_range(frame: Frame) -> Array:
    return frame.true_range(frame.high, frame.low, frame.close)


@reused
def channel_width(frame: Frame, period: int) -> Array:
    return frame[f"donchian_upper_{period}"] - frame[f"donchian_lower_{period}"]


@reused
def close_deviation(frame: Frame, period: int) -> Array:
    return frame.deviation(frame.close, period)


@reused
def annualiser(frame: Frame) -> Array:
    """The root of bars a year, counted over the bars so far so that it reads nothing later."""
    years = frame.gather((bars.time - bars.time[:1]) / YEAR for bars in frame.markets)
    return frame.xp.sqrt(frame.xp.arange(years.shape[1]) / years)


def close_against(frame: Frame, name: str) -> Array:
    return frame.close / frame[name] - 1


def with_atr_companion(feature: Feature, *partners: str) -> tuple[Feature, Feature]:
    """A signed feature in price units, and its twin in ATRs, which a threshold can judge."""
    stem, slot, _ = feature.name.partition("_{n}")

    def compute(frame: Frame, period: int | None = None) -> Array:
        return frame.ratio(frame[Variant(feature, period).name], frame["atr_14"], 0.0)

    companion = replace(
        feature,
        name=f"{stem}_in_atr{slot}",
        description=f"`{feature.name}` over `atr_14`",
        compute=compute,
        warm_up=lambda period: max(Variant(feature, period).warm_up, 14),
        reading=Oscillator(),
    )
    return replace(feature, reading=signed(companion.name, *partners)), companion


def exceeds(frame: Frame, higher: Array | float, lower: Array | float) -> Array:
    """1 where `higher` is above `lower`, else 0, and NaN where either is."""
    return frame.xp.maximum(frame.xp.sign(higher - lower), 0.0)


def average(*parts: Array) -> Array:
    return sum(parts[1:], parts[0]) / len(parts)


def agreed(frame: Frame, first: Array, second: Array) -> Array:
    """1 where both are above zero, -1 where both are below, else 0."""
    return frame.xp.trunc((frame.xp.sign(first) + frame.xp.sign(second)) / 2) + 0.0
