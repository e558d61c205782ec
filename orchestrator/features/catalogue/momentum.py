"""Oscillators of the speed of price."""

from orchestrator.features.catalogue.common import (
    channel_width,
    last_close,
    true_range,
    typical_price,
    with_atr_companion,
)
from orchestrator.features.feature import Feature, family, steps, window
from orchestrator.features.frame import Frame, Values
from orchestrator.features.interpretations import Oscillator

# Equal sums of different prices can differ in their last bit, which is no move.
_ROUNDING = 1e-14


def stochastic(frame: Frame, period: int) -> Values:
    above_low = frame.close - frame[f"donchian_lower_{period}"]
    return 100 * frame.ratio(above_low, channel_width(frame, period), 0.0)


def williams_r(frame: Frame, period: int) -> Values:
    below_high = frame.close - frame[f"donchian_upper_{period}"]
    return 100 * frame.ratio(below_high, channel_width(frame, period), 0.0)


def stochastic_rsi(frame: Frame, period: int) -> Values:
    rsi = frame[f"rsi_{period}"]
    lowest = frame.named("lowest", frame.lowest(rsi, period))
    spread = frame.named("range", frame.highest(rsi, period) - lowest)
    # Over flat prices the RSI holds still but for its rounding, which is no range.
    spread *= spread > 1e-12 * rsi
    return 100 * frame.ratio(rsi - lowest, spread, 0.0)


def money_flow_index(frame: Frame, period: int) -> Values:
    typical = typical_price(frame)
    change = frame.named("change", frame.change(typical))
    has_moved = frame.exceeds(abs(change), _ROUNDING * typical)
    flow = frame.named("flow", typical * frame.volume * has_moved)
    return 100 * frame.ratio(frame.mean(flow * (change > 0), period), frame.mean(flow, period), 0.0)


def commodity_channel_index(frame: Frame, period: int) -> Values:
    typical = typical_price(frame)
    centre = frame.named("centre", frame.mean(typical, period))
    distance = frame.named("distance", frame.mean_distance(typical, centre, period))
    distance *= distance > _ROUNDING * centre
    return frame.ratio(typical - centre, distance, 0.0) / 0.015


def ultimate_oscillator(frame: Frame) -> Values:
    pressure = frame.named("pressure", frame.close - frame.minimum(frame.low, last_close(frame)))
    short, medium, long = (
        frame.ratio(frame.mean(pressure, period), frame.mean(true_range(frame), period), 0.0)
        for period in (7, 14, 28)
    )
    return (4 * short + 2 * medium + long) * (100 / 7)


FEATURES = family(
    "Momentum",
    Feature(
        "rsi_{n}",
        "Wilder's relative strength index, 0 to 100",
        lambda frame, n: frame.relative_strength(frame.close, n),
        steps,
        Oscillator(50),
        periods=(7, 14, 21, 28),
    ),
    Feature(
        "roc_{n}",
        "Change of the close over n bars, in percent",
        lambda frame, n: 100 * frame.growth(frame.close, n),
        steps,
        Oscillator(),
        periods=(5, 10, 20),
    ),
    *with_atr_companion(
        Feature(
            "momentum_{n}",
            "The close less the close n bars ago",
            lambda frame, n: frame.change(frame.close, n),
            steps,
            None,
            periods=(10, 20),
        )
    ),
    *with_atr_companion(
        Feature(
            "acceleration_{n}",
            "`momentum_{n}` less its value n bars ago",
            lambda frame, n: frame.change(frame[f"momentum_{n}"], n),
            lambda n: 2 * n,
            None,
            periods=(10,),
        )
    ),
    Feature(
        "stochastic_k",
        "The close within the range of n bars, 0 to 100, unsmoothed",
        stochastic,
        window,
        Oscillator(50),
        default_period=14,
    ),
    Feature(
        "stochastic_d",
        "The 3-bar mean of `stochastic_k` over n bars",
        lambda frame, n: frame.mean(frame[f"stochastic_k_{n}"], 3),
        lambda n: n + 1,
        Oscillator(50),
        default_period=14,
    ),
    Feature(
        "stochastic_rsi_{n}",
        "`rsi_{n}` within its own range of n bars, 0 to 100",
        stochastic_rsi,
        lambda n: 2 * n - 1,
        Oscillator(50),
        periods=(14,),
        shortest=2,
    ),
    Feature(
        "williams_r",
        "Williams %R: the close within the range of n bars, -100 to 0",
        williams_r,
        window,
        Oscillator(-50),
        default_period=14,
    ),
    Feature(
        "mfi_{n}",
        "Money flow index, 0 to 100",
        money_flow_index,
        steps,
        Oscillator(50),
        periods=(14,),
        needs="volume",
    ),
    Feature(
        "cci_{n}",
        "Commodity channel index",
        commodity_channel_index,
        window,
        Oscillator(),
        periods=(20,),
        shortest=2,
    ),
    Feature(
        "ultimate_oscillator",
        "Williams' ultimate oscillator over 7, 14 and 28 bars, 0 to 100",
        ultimate_oscillator,
        28,
        Oscillator(50),
    ),
)
