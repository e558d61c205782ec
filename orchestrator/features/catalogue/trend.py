"""Averages, and measures of the direction and strength of a trend."""

from orchestrator.features.catalogue.common import (
    close_against,
    median_price,
    true_range,
    with_atr_companion,
)
from orchestrator.features.feature import Feature, family, steps, window
from orchestrator.features.frame import Frame, Values, reused
from orchestrator.features.interpretations import (
    USUAL_PERIODS,
    Compared,
    Filter,
    Oscillator,
    Paired,
    level,
    signed,
    usual_periods,
)

MACD_WARM_UP = 33


def convergence(frame: Frame, closes: Values) -> Values:
    """The MACD line from bar 25. As in TA-Lib, both averages are seeded at that bar."""
    return frame.ema(closes, 12, start=14) - frame.ema(closes, 26)


@reused
def macd_line(frame: Frame) -> Values:
    return convergence(frame, frame.close)


def macd(frame: Frame) -> Values:
    return frame.once_warm(macd_line(frame), MACD_WARM_UP)


def _smoothed(frame: Frame, moves: Values, period: int) -> Values:
    """TA-Lib seeds with one move fewer than the period, and hides the seed."""
    return frame.once_warm(frame.wilder(frame.starting_with(0.0, moves), period), period)


def _movement(frame: Frame, own: Values, opposite: Values, period: int) -> Values:
    """Wilder's directional movement."""
    return _smoothed(frame, own * (own > frame.maximum(opposite, 0.0)), period)


@reused
def up_movement(frame: Frame, period: int) -> Values:
    return _movement(frame, frame.change(frame.high), -frame.change(frame.low), period)


@reused
def down_movement(frame: Frame, period: int) -> Values:
    return _movement(frame, -frame.change(frame.low), frame.change(frame.high), period)


@reused
def movement_range(frame: Frame, period: int) -> Values:
    return _smoothed(frame, true_range(frame), period)


def directional_indicator(frame: Frame, movement: Values, period: int) -> Values:
    return 100 * frame.ratio(movement, movement_range(frame, period), 0.0)


def average_directional_index(frame: Frame, period: int) -> Values:
    up, down = up_movement(frame, period), down_movement(frame, period)
    return frame.wilder(100 * frame.ratio(abs(up - down), up + down, 0.0), period)


def aroon(frame: Frame, prices: Values, period: int) -> Values:
    return (period - frame.bars_since_highest(prices, period + 1)) * 100 / period


FEATURES = family(
    "Trend",
    Feature(
        "sma_{n}",
        "Mean of the last n closes",
        lambda frame, n: frame.mean(frame.close, n),
        window,
        Compared(("close", *usual_periods("sma_{n}"))),
        periods=USUAL_PERIODS,
    ),
    Feature(
        "ema_{n}",
        "Exponential average of the close, seeded with `sma_{n}`",
        lambda frame, n: frame.ema(frame.close, n),
        window,
        Compared(("close", *usual_periods("ema_{n}"))),
        periods=USUAL_PERIODS,
    ),
    Feature(
        "price_vs_sma_{n}",
        "The close over `sma_{n}`, less 1",
        lambda frame, n: close_against(frame, f"sma_{n}"),
        window,
        Oscillator(),
        periods=USUAL_PERIODS,
    ),
    *with_atr_companion(
        Feature("macd", "12-bar less 26-bar exponential average", macd, MACD_WARM_UP, None),
        "macd_signal",
    ),
    Feature(
        "macd_signal",
        "9-bar exponential average of `macd`",
        lambda frame: frame.ema(macd_line(frame), 9),
        MACD_WARM_UP,
        signed(),
    ),
    *with_atr_companion(
        Feature(
            "macd_histogram",
            "`macd` less `macd_signal`",
            lambda frame: macd_line(frame) - frame["macd_signal"],
            MACD_WARM_UP,
            None,
        )
    ),
    Feature(
        "adx_{n}",
        "Wilder's average directional index, 0 to 100",
        average_directional_index,
        lambda n: 2 * n - 1,
        Filter(),
        periods=(14,),
        shortest=2,
    ),
    Feature(
        "plus_di",
        "Wilder's upward directional indicator",
        lambda frame, n: directional_indicator(frame, up_movement(frame, n), n),
        steps,
        Paired("minus_di_{n}"),
        default_period=14,
        shortest=2,
    ),
    Feature(
        "minus_di",
        "Wilder's downward directional indicator",
        lambda frame, n: directional_indicator(frame, down_movement(frame, n), n),
        steps,
        Paired("plus_di_{n}"),
        default_period=14,
        shortest=2,
    ),
    Feature(
        "aroon_up_{n}",
        "100 at a new high, falling to 0 when the highest high is n bars old",
        lambda frame, n: aroon(frame, frame.high, n),
        steps,
        Paired("aroon_down_{n}"),
        periods=(25,),
    ),
    Feature(
        "aroon_down_{n}",
        "100 at a new low, falling to 0 when the lowest low is n bars old",
        lambda frame, n: aroon(frame, -frame.low, n),
        steps,
        Paired("aroon_up_{n}"),
        periods=(25,),
    ),
    Feature(
        "aroon_{n}",
        "Aroon oscillator: `aroon_up_{n}` less `aroon_down_{n}`",
        lambda frame, n: frame[f"aroon_up_{n}"] - frame[f"aroon_down_{n}"],
        steps,
        Oscillator(),
        periods=(25,),
    ),
    *with_atr_companion(
        Feature(
            "dpo_{n}",
            "Detrended price, not centred: the close n // 2 + 1 bars ago less today's `sma_{n}`",
            lambda frame, n: frame.shift(frame.close, n // 2 + 1) - frame[f"sma_{n}"],
            lambda n: max(n - 1, n // 2 + 1),
            None,
            periods=(20,),
        )
    ),
    Feature(
        "parabolic_sar",
        "Wilder's stop and reverse, with a step of 0.02 up to 0.2",
        lambda frame: frame.parabolic_sar(frame.high, frame.low, 0.02, 0.2),
        1,
        level(),
    ),
    Feature(
        "price_vs_psar",
        "The close over `parabolic_sar`, less 1",
        lambda frame: close_against(frame, "parabolic_sar"),
        1,
        Oscillator(),
    ),
    Feature(
        "supertrend",
        "A trailing line 3 `atr_{n}` from the bar's midpoint, below the close in an uptrend",
        lambda frame, n: frame.supertrend(median_price(frame), 3 * frame[f"atr_{n}"], frame.close),
        steps,
        level(),
        default_period=10,
    ),
)
