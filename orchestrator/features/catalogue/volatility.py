"""Ranges, bands and channels."""

from collections.abc import Callable

from orchestrator.features.catalogue.common import (
    annualiser,
    close_deviation,
    true_range,
    typical_price,
)
from orchestrator.features.feature import Feature, family, steps, window
from orchestrator.features.frame import Frame, Values, reused
from orchestrator.features.interpretations import Compared, Filter, Oscillator, level, size

_MOST_SCALE = 4.0


@reused
def log_return(frame: Frame) -> Values:
    return frame.log1p(frame["return_1d"])


@reused
def keltner_offset(frame: Frame, period: int) -> Values:
    """As in TA-Lib, the ATR and the middle line are seeded at the same bar."""
    return 2 * frame.wilder(true_range(frame), 10, start=period - 10)


def bollinger_position(frame: Frame, period: int) -> Values:
    return frame[f"z_score_{period}"] / 4 + 0.5


def _inverse_volatility(frame: Frame, usual: Values, current: Values) -> Values:
    scale = frame.clip(frame.ratio(usual, current, _MOST_SCALE), 1 / _MOST_SCALE, _MOST_SCALE)
    return frame.where(usual > 0, scale, 1.0)


@reused
def inverse_atr(frame: Frame) -> Values:
    """The factor on a trade's size under the sizing rule `atr_volatility`."""
    return _inverse_volatility(frame, frame["atr_100"], frame["atr_14"])


@reused
def inverse_deviation(frame: Frame) -> Values:
    """Likewise, under `stdev_volatility`."""
    return _inverse_volatility(frame, frame["std_return_100"], frame["std_return_20"])


def band(
    name: str,
    mirror: str | None,
    description: str,
    compute: Callable[[Frame, int], Values],
    warm_up: Callable[[int], int] = window,
) -> Feature:
    reading = level(mirror and f"{mirror}_{{n}}")
    return Feature(name, description, compute, warm_up, reading, default_period=20)


FEATURES = family(
    "Volatility",
    Feature(
        "atr_{n}",
        "Wilder's average true range",
        lambda frame, n: frame.wilder(true_range(frame), n),
        steps,
        size("atr_{n}"),
        periods=(7, 14, 20, 21),
    ),
    Feature(
        "atr_pct_{n}",
        "`atr_{n}` in percent of the close",
        lambda frame, n: frame[f"atr_{n}"] / frame.close * 100,
        steps,
        Filter(),
        periods=(7, 14, 21),
    ),
    band(
        "bb_upper",
        "bb_lower",
        "Upper Bollinger band: `sma_{n}` plus 2 population deviations",
        lambda frame, n: frame[f"sma_{n}"] + 2 * close_deviation(frame, n),
    ),
    band("bb_middle", None, "Middle Bollinger band: `sma_{n}`", lambda frame, n: frame[f"sma_{n}"]),
    band(
        "bb_lower",
        "bb_upper",
        "Lower Bollinger band: `sma_{n}` less 2 population deviations",
        lambda frame, n: frame[f"sma_{n}"] - 2 * close_deviation(frame, n),
    ),
    Feature(
        "bb_width",
        "Distance between the Bollinger bands, in percent of the middle one",
        lambda frame, n: 400 * close_deviation(frame, n) / frame[f"sma_{n}"],
        window,
        Filter(),
        default_period=20,
        shortest=2,
    ),
    Feature(
        "bb_position",
        "The close between the Bollinger bands: 0 at the lower, 1 at the upper",
        bollinger_position,
        window,
        Oscillator(0.5),
        default_period=20,
        shortest=2,
    ),
    band(
        "keltner_upper",
        "keltner_lower",
        "`keltner_middle` plus twice the 10-bar ATR",
        lambda frame, n: frame[f"keltner_middle_{n}"] + keltner_offset(frame, n),
        lambda n: max(n - 1, 10),
    ),
    band(
        "keltner_middle",
        None,
        "Exponential average of the typical price, (high + low + close) / 3",
        lambda frame, n: frame.ema(typical_price(frame), n, start=11 - n),
        lambda n: max(n - 1, 10),
    ),
    band(
        "keltner_lower",
        "keltner_upper",
        "`keltner_middle` less twice the 10-bar ATR",
        lambda frame, n: frame[f"keltner_middle_{n}"] - keltner_offset(frame, n),
        lambda n: max(n - 1, 10),
    ),
    *(
        Feature(
            f"donchian_{edge}",
            f"{description} of n bars, this one included",
            compute,
            window,
            # No close can pass this bar's own extreme, so rules judge its place within.
            Compared((), companion="range_position_{n}"),
            default_period=20,
        )
        for edge, description, compute in (
            ("upper", "Highest high", lambda frame, n: frame.highest(frame.high, n)),
            ("lower", "Lowest low", lambda frame, n: frame.lowest(frame.low, n)),
        )
    ),
    band(
        "donchian_middle",
        None,
        "Midpoint of the range of n bars",
        lambda frame, n: (frame[f"donchian_upper_{n}"] + frame[f"donchian_lower_{n}"]) / 2,
    ),
    Feature(
        "historical_vol_{n}",
        "Sample deviation of n log returns, annualised",
        lambda frame, n: frame.deviation(log_return(frame), n, sample=True) * annualiser(frame),
        steps,
        Filter(),
        periods=(10, 20, 30),
        shortest=2,
    ),
)
