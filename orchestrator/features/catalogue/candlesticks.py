"""Candlestick patterns, with TA-Lib's default tests of long, short and near."""

from orchestrator.features.catalogue.bar_shapes import body, body_bottom, body_top
from orchestrator.features.feature import Feature, family
from orchestrator.features.frame import Frame, Values, reused
from orchestrator.features.interpretations import Filter, Oscillator, Paired


@reused
def usual_body(frame: Frame) -> Values:
    return frame.shift(frame.mean(body(frame), 10))


@reused
def negligible(frame: Frame) -> Values:
    return 0.1 * frame.shift(frame.mean(frame["bar_range"], 10))


@reused
def colour(frame: Frame) -> Values:
    return 1 - 2.0 * (frame.open > frame.close)


@reused
def long_body(frame: Frame) -> Values:
    return body(frame) > usual_body(frame)


def _shadows(frame: Frame) -> tuple[Values, Values]:
    return frame.high - body_top(frame), body_bottom(frame) - frame.low


def _pin(frame: Frame, long_shadow: Values, short_shadow: Values) -> Values:
    return (
        (body(frame) < usual_body(frame))
        & (long_shadow > body(frame))
        & (short_shadow < negligible(frame))
    )


def _gaps(frame: Frame, side: int) -> Values:
    """Whether the body lies wholly above (1) or below (-1) the body before."""
    if side > 0:
        return body_bottom(frame) > frame.shift(body_top(frame))
    return body_top(frame) < frame.shift(body_bottom(frame))


def hammer(frame: Frame) -> Values:
    upper, lower = _shadows(frame)
    near = 0.2 * frame.shift(frame.mean(frame["bar_range"], 5), 2)
    low_down = body_bottom(frame) <= frame["prior_low_1"] + near
    return frame.once_warm(_pin(frame, lower, upper) & low_down, 11)


def shooting_star(frame: Frame) -> Values:
    return frame.once_warm(_pin(frame, *_shadows(frame)) & _gaps(frame, 1), 11)


def _body_changes(frame: Frame) -> tuple[Values, Values]:
    top, bottom = frame.change(body_top(frame)), frame.change(body_bottom(frame))
    return frame.named("top_change", top), frame.named("bottom_change", bottom)


def engulfing(frame: Frame) -> Values:
    top, bottom = _body_changes(frame)
    covers = (top >= 0) & (bottom <= 0) & (top > bottom)
    return frame.once_warm(frame.change(colour(frame)) / 2 * covers + 0.0, 2)


def harami(frame: Frame) -> Values:
    top, bottom = _body_changes(frame)
    inside = (top <= 0) & (bottom >= 0) & ~long_body(frame)
    return frame.once_warm(-frame.shift(colour(frame) * long_body(frame)) * inside + 0.0, 11)


def star(frame: Frame, side: int) -> Values:
    """A morning star for a side of 1, an evening star for -1."""
    long, direction = long_body(frame), side * colour(frame)
    first, second = long & (direction < 0), ~long & _gaps(frame, -side)
    goal = frame.shift(frame.close + side * 0.3 * body(frame), 2)
    third = long & (direction > 0) & (side * (frame.close - goal) > 0)
    return frame.once_warm(frame.shift(first, 2) * frame.shift(second) * third, 12)


FEATURES = family(
    "Candlesticks",
    Feature(
        "doji",
        "1 if the body is at most a tenth of the mean range of the 10 bars before",
        lambda frame: frame.once_warm(body(frame) <= negligible(frame), 10),
        10,
        Filter(),
    ),
    Feature(
        "hammer",
        "1 for a small body near the last low, with a long lower shadow and hardly any upper",
        hammer,
        11,
        Paired("shooting_star"),
    ),
    Feature(
        "shooting_star",
        "1 for a small body above the last, with a long upper shadow and hardly any lower",
        shooting_star,
        11,
        Paired("hammer"),
    ),
    Feature(
        "engulfing",
        "1 if a rising body covers the falling one before it, -1 for the reverse",
        engulfing,
        2,
        Oscillator(),
    ),
    Feature(
        "harami",
        "1 for a short body within a long falling one, -1 within a long rising one",
        harami,
        11,
        Oscillator(),
    ),
    Feature(
        "morning_star",
        "1 for a long fall, a short body below it, then a rise 30% into the first body",
        lambda frame: star(frame, 1),
        12,
        Paired("evening_star"),
    ),
    Feature(
        "evening_star",
        "1 for a long rise, a short body above it, then a fall 30% into the first body",
        lambda frame: star(frame, -1),
        12,
        Paired("morning_star"),
    ),
)
