"""Candlestick patterns, with TA-Lib's default tests of long, short and near."""

from orchestrator.features.catalogue.bar_shapes import body, body_bottom, body_top
from orchestrator.features.catalogue.common import last_close
from orchestrator.features.feature import Feature, family
from orchestrator.features.frame import Frame, reused
from orchestrator.features.interpretations import Filter, Oscillator, Paired
from orchestrator.features.operations import Array


@reused
def usual_body(frame: Frame) -> Array:
    return frame.shift(frame.mean(body(frame), 10))


@reused
def negligible(frame: Frame) -> Array:
    return 0.1 * frame.shift(frame.mean(frame["bar_range"], 10))


@reused
def colour(frame: Frame) -> Array:
    return 2.0 * (frame.close >= frame.open) - 1


def before(frame: Frame, holds: Array, bars: int = 1) -> Array:
    """Whether a condition held some bars ago."""
    earlier = frame.xp.zeros_like(holds)
    earlier[:, bars:] = holds[:, :-bars]
    return earlier


def once_warm(frame: Frame, pattern: Array, warm_up: int) -> Array:
    out = frame.blank(pattern, warm_up)
    out[:, warm_up:] = pattern[:, warm_up:]
    return out


def _shadows(frame: Frame) -> tuple[Array, Array]:
    return frame.high - body_top(frame), body_bottom(frame) - frame.low


def _pin(frame: Frame, tail: Array, nose: Array) -> Array:
    return (body(frame) < usual_body(frame)) & (tail > body(frame)) & (nose < negligible(frame))


def _gaps(frame: Frame, side: int) -> Array:
    """Whether the body lies wholly above (1) or below (-1) the body before."""
    if side > 0:
        return body_bottom(frame) > frame.shift(body_top(frame))
    return body_top(frame) < frame.shift(body_bottom(frame))


def hammer(frame: Frame) -> Array:
    upper, lower = _shadows(frame)
    near = 0.2 * frame.shift(frame.mean(frame["bar_range"], 5), 2)
    low_down = body_bottom(frame) <= frame["prior_low_1"] + near
    return once_warm(frame, _pin(frame, lower, upper) & low_down, 11)


def shooting_star(frame: Frame) -> Array:
    return once_warm(frame, _pin(frame, *_shadows(frame)) & _gaps(frame, 1), 11)


def engulfing(frame: Frame) -> Array:
    top, bottom = frame.change(body_top(frame)), frame.change(body_bottom(frame))
    turns = frame.change(colour(frame)) != 0
    covers = (top >= 0) & (bottom <= 0) & (top != bottom)
    return once_warm(frame, frame.xp.where(turns & covers, colour(frame), 0.0), 2)


def harami(frame: Frame) -> Array:
    inside = (frame.change(body_top(frame)) <= 0) & (frame.change(body_bottom(frame)) >= 0)
    long = body(frame) > usual_body(frame)
    found = inside & before(frame, long) & ~long
    return once_warm(frame, frame.xp.where(found, -frame.shift(colour(frame)), 0.0), 11)


def star(frame: Frame, side: int) -> Array:
    """A morning star for a side of 1, an evening star for -1."""
    long, along = body(frame) > usual_body(frame), colour(frame) == side
    first, second = before(frame, long & ~along, 2), before(frame, ~long & _gaps(frame, -side))
    goal = frame.shift(last_close(frame)) + side * 0.3 * frame.shift(body(frame), 2)
    return once_warm(frame, first & second & long & along & (side * (frame.close - goal) > 0), 12)


FEATURES = family(
    "Candlesticks",
    Feature(
        "doji",
        "1 if the body is at most a tenth of the mean range of the 10 bars before",
        lambda frame: once_warm(frame, body(frame) <= negligible(frame), 10),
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
