"""Quantities that several families are built on."""

from dataclasses import replace

from orchestrator.features.feature import Feature, Variant
from orchestrator.features.frame import Frame, Values, reused
from orchestrator.features.interpretations import Oscillator, signed


@reused
def typical_price(frame: Frame) -> Values:
    return (frame.high + frame.low + frame.close) / 3


@reused
def median_price(frame: Frame) -> Values:
    return (frame.high + frame.low) / 2


@reused
def last_close(frame: Frame) -> Values:
    return frame.shift(frame.close)


@reused
def true_range(frame: Frame) -> Values:
    return frame.true_range(frame.high, frame.low, frame.close)


@reused
def channel_width(frame: Frame, period: int) -> Values:
    return frame[f"donchian_upper_{period}"] - frame[f"donchian_lower_{period}"]


@reused
def close_deviation(frame: Frame, period: int) -> Values:
    return frame.deviation(frame.close, period)


@reused
def annualiser(frame: Frame) -> Values:
    return frame.sqrt(frame.bars_a_year)


def close_against(frame: Frame, name: str) -> Values:
    return frame.close / frame[name] - 1


def with_atr_companion(feature: Feature, *partners: str) -> tuple[Feature, Feature]:
    """A signed feature in price units, and the same in ATRs, which a threshold can judge."""
    stem, slot, _ = feature.name.partition("_{n}")

    def compute(frame: Frame, period: int | None = None) -> Values:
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


def average(*parts: Values) -> Values:
    return sum(parts[1:], parts[0]) / len(parts)


def agreed(frame: Frame, first: Values, second: Values) -> Values:
    """1 where both are above zero, -1 where both are below, else 0."""
    above = frame.exceeds(first, 0.0) * frame.exceeds(second, 0.0)
    return above - frame.exceeds(0.0, first) * frame.exceeds(0.0, second)
