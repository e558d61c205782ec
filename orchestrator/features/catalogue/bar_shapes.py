"""The last bar: its shape, and how it stands to the one before."""

from orchestrator.features.catalogue.common import last_close
from orchestrator.features.feature import Feature, family
from orchestrator.features.frame import Frame, Values, reused
from orchestrator.features.interpretations import (
    Compared,
    Filter,
    Oscillator,
    Paired,
    size,
    usual_periods,
)


@reused
def body(frame: Frame) -> Values:
    return abs(frame.close - frame.open)


@reused
def body_top(frame: Frame) -> Values:
    return frame.maximum(frame.open, frame.close)


@reused
def body_bottom(frame: Frame) -> Values:
    return frame.minimum(frame.open, frame.close)


LAST_BAR = family(
    "Last bar",
    Feature(
        "last_price", "The close", lambda frame: frame.close, 0, Compared(usual_periods("sma_{n}"))
    ),
    Feature(
        "last_volume",
        "The volume",
        lambda frame: frame.volume,
        0,
        size("volume_{n}d_avg"),
        needs="volume",
    ),
)

FEATURES = family(
    "Patterns",
    Feature(
        "bar_range",
        "The high less the low",
        lambda frame: frame.high - frame.low,
        0,
        size("atr_{n}", companion="bar_range_pct"),
    ),
    Feature(
        "bar_range_pct",
        "`bar_range` in percent of the close",
        lambda frame: frame["bar_range"] / frame.close * 100,
        0,
        Filter(),
    ),
    Feature(
        "close_position",
        "The close within the bar: 0 at the low, 1 at the high",
        lambda frame: frame.ratio(frame.close - frame.low, frame["bar_range"], 0.5),
        0,
        Oscillator(0.5),
    ),
    Feature(
        "body_size",
        "Distance between open and close, as a fraction of the close",
        lambda frame: body(frame) / frame.close,
        0,
        Filter(),
    ),
    Feature(
        "upper_shadow",
        "From the top of the body to the high, as a fraction of the close",
        lambda frame: (frame.high - body_top(frame)) / frame.close,
        0,
        Paired("lower_shadow"),
    ),
    Feature(
        "lower_shadow",
        "From the bottom of the body to the low, as a fraction of the close",
        lambda frame: (body_bottom(frame) - frame.low) / frame.close,
        0,
        Paired("upper_shadow"),
    ),
    Feature(
        "is_bullish_candle",
        "1 if the close is above the open",
        lambda frame: frame.exceeds(frame.close, frame.open),
        0,
        Oscillator(0.5),
    ),
    Feature(
        "gap_pct",
        "From the last close to the open, in percent",
        lambda frame: (frame.open - last_close(frame)) / last_close(frame) * 100,
        1,
        Oscillator(),
    ),
    Feature(
        "has_gap_up",
        "1 if the open is above the high of the bar before",
        lambda frame: frame.exceeds(frame.open, frame["prior_high_1"]),
        1,
        Paired("has_gap_down"),
    ),
    Feature(
        "has_gap_down",
        "1 if the open is below the low of the bar before",
        lambda frame: frame.exceeds(frame["prior_low_1"], frame.open),
        1,
        Paired("has_gap_up"),
    ),
    Feature(
        "higher_high",
        "1 if the high is above that of the bar before",
        lambda frame: frame.exceeds(frame.high, frame["prior_high_1"]),
        1,
        Paired("lower_low"),
    ),
    Feature(
        "lower_low",
        "1 if the low is below that of the bar before",
        lambda frame: frame.exceeds(frame["prior_low_1"], frame.low),
        1,
        Paired("higher_high"),
    ),
)
