"""Price levels: pivots, swings, fractals and retracements."""

from orchestrator.features.catalogue.common import channel_width, close_against, typical_price
from orchestrator.features.feature import Feature, family, steps, window
from orchestrator.features.frame import Frame, Values
from orchestrator.features.interpretations import Oscillator, Paired, level

_RETRACEMENTS = {236: None, 382: "fib_0_618_{n}", 500: None, 618: "fib_0_382_{n}"}


def fractal_high(frame: Frame) -> Values:
    candidate, pair = frame.shift(frame.high, 2), frame.named("pair", frame.highest(frame.high, 2))
    return frame.latest(candidate, candidate > frame.maximum(pair, frame.shift(pair, 3)))


def fractal_low(frame: Frame) -> Values:
    candidate, pair = frame.shift(frame.low, 2), frame.named("pair", frame.lowest(frame.low, 2))
    return frame.latest(candidate, candidate < frame.minimum(pair, frame.shift(pair, 3)))


def range_position(frame: Frame, period: int) -> Values:
    above_low = frame.close - frame[f"donchian_lower_{period}"]
    return frame.ratio(above_low, channel_width(frame, period), 0.5)


def retracement(thousandths: int) -> Feature:
    share = thousandths / 1000
    return Feature(
        f"fib_0_{thousandths}",
        f"The highest high of n bars less {share:.1%} of their range",
        lambda frame, n: frame[f"donchian_upper_{n}"] - share * channel_width(frame, n),
        window,
        level(_RETRACEMENTS[thousandths]),
        default_period=50,
    )


FEATURES = family(
    "Patterns",
    Feature(
        "pivot_point",
        "(high + low + close) / 3 of the bar before",
        lambda frame: frame.shift(typical_price(frame)),
        1,
        level(),
    ),
    Feature(
        "resistance_1",
        "Twice `pivot_point` less the low of the bar before",
        lambda frame: 2 * frame["pivot_point"] - frame["prior_low_1"],
        1,
        level("support_1"),
    ),
    Feature(
        "resistance_2",
        "`pivot_point` plus the range of the bar before",
        lambda frame: frame["pivot_point"] + frame.shift(frame["bar_range"]),
        1,
        level("support_2"),
    ),
    Feature(
        "support_1",
        "Twice `pivot_point` less the high of the bar before",
        lambda frame: 2 * frame["pivot_point"] - frame["prior_high_1"],
        1,
        level("resistance_1"),
    ),
    Feature(
        "support_2",
        "`pivot_point` less the range of the bar before",
        lambda frame: frame["pivot_point"] - frame.shift(frame["bar_range"]),
        1,
        level("resistance_2"),
    ),
    Feature(
        "price_vs_pivot",
        "The close over `pivot_point`, less 1",
        lambda frame: close_against(frame, "pivot_point"),
        1,
        Oscillator(),
    ),
    Feature(
        "prior_high_{n}",
        "Highest high of the n bars before this one",
        lambda frame, n: frame.shift(frame[f"donchian_upper_{n}"] if n > 1 else frame.high),
        steps,
        level("prior_low_{n}"),
        periods=(20,),
    ),
    Feature(
        "prior_low_{n}",
        "Lowest low of the n bars before this one",
        lambda frame, n: frame.shift(frame[f"donchian_lower_{n}"] if n > 1 else frame.low),
        steps,
        level("prior_high_{n}"),
        periods=(20,),
    ),
    Feature(
        "fractal_high",
        "The last high above the two highs on each side of it, known two bars late",
        fractal_high,
        4,
        level("fractal_low"),
    ),
    Feature(
        "fractal_low",
        "The last low below the two lows on each side of it, known two bars late",
        fractal_low,
        4,
        level("fractal_high"),
    ),
    Feature(
        "range_position_{n}",
        "The close within the range of n bars, 0 to 1",
        range_position,
        window,
        Oscillator(0.5),
        periods=(5, 10, 20),
    ),
    Feature(
        "distance_to_swing_high",
        "From the close up to the highest high of n bars, as a fraction of the close",
        lambda frame, n: (frame[f"donchian_upper_{n}"] - frame.close) / frame.close,
        window,
        Paired("distance_to_swing_low_{n}"),
        default_period=20,
    ),
    Feature(
        "distance_to_swing_low",
        "From the close down to the lowest low of n bars, as a fraction of the close",
        lambda frame, n: (frame.close - frame[f"donchian_lower_{n}"]) / frame.close,
        window,
        Paired("distance_to_swing_high_{n}"),
        default_period=20,
    ),
    *map(retracement, _RETRACEMENTS),
)
