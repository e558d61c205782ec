"""Features of traded volume."""

from dataclasses import replace

from orchestrator.features.catalogue.common import close_against, median_price, typical_price
from orchestrator.features.feature import Feature, family, steps, window
from orchestrator.features.frame import Frame, Values, reused
from orchestrator.features.interpretations import (
    Compared,
    Filter,
    Oscillator,
    level,
    signed,
    usual_periods,
)

_VWAP_BARS = 20


def on_balance_volume(frame: Frame) -> Values:
    direction = frame.starting_with(1.0, frame.sign(frame["momentum_1"]))
    return frame.running_total(direction * frame.volume)


@reused
def money_flow_volume(frame: Frame) -> Values:
    location = (frame.close - frame.low) - (frame.high - frame.close)
    return frame.ratio(location, frame["bar_range"], 0.0) * frame.volume


def volume_price_trend(frame: Frame) -> Values:
    return frame.running_total(frame.starting_with(0.0, frame["return_1d"] * frame.volume))


def volume_index(frame: Frame, side: int) -> Values:
    counts = side * frame.change(frame.volume) > 0
    return 1000 * frame.running_product(frame.where(counts, 1 + frame["return_1d"], 1.0))


def daily_vwap(frame: Frame) -> Values:
    traded, new_day = typical_price(frame) * frame.volume, frame.new_day
    return frame.ratio(*(frame.running_total(each, new_day) for each in (traded, frame.volume)))


def rolling_vwap(frame: Frame) -> Values:
    traded = typical_price(frame) * frame.volume
    return frame.ratio(frame.mean(traded, _VWAP_BARS), frame[f"volume_{_VWAP_BARS}d_avg"])


def ease_of_movement(frame: Frame, period: int) -> Values:
    moved = frame.change(median_price(frame)) * frame["bar_range"]
    return 10_000 * frame.mean(frame.ratio(moved, frame.volume, 0.0), period)


def with_average(total: Feature) -> tuple[Feature, Feature]:
    """A cumulative series means something only against its own average."""
    average = Feature(
        f"{total.name}_sma_{{n}}",
        f"Mean of `{total.name}` over n bars",
        lambda frame, n: frame.mean(frame[total.name], n),
        window,
        Compared((total.name, *usual_periods(f"{total.name}_sma_{{n}}"))),
        periods=(20,),
        is_cumulative=True,
    )
    return replace(
        total, reading=Compared(usual_periods(average.name)), is_cumulative=True
    ), average


_FEATURES = family(
    "Volume",
    *with_average(Feature("obv", "On-balance volume", on_balance_volume, 0, None)),
    *with_average(
        Feature(
            "ad_line",
            "Chaikin's accumulation/distribution line",
            lambda frame: frame.running_total(money_flow_volume(frame)),
            0,
            None,
        )
    ),
    Feature(
        "cmf_{n}",
        "Chaikin money flow, -1 to 1",
        lambda frame, n: frame.ratio(
            frame.mean(money_flow_volume(frame), n), frame[f"volume_{n}d_avg"], 0.0
        ),
        window,
        Oscillator(),
        periods=(20,),
    ),
    Feature(
        "vwap",
        "Typical price weighted by volume: over the day so far on intraday bars, else over 20 bars",
        lambda frame: frame.by_bar_length(intraday=daily_vwap, longer=rolling_vwap),
        0,
        level(),
    ),
    Feature(
        "price_vs_vwap",
        "The close over `vwap`, less 1",
        lambda frame: close_against(frame, "vwap"),
        0,
        Oscillator(),
    ),
    Feature(
        "volume_ratio_{n}",
        "Volume over its mean of n bars, this one included",
        lambda frame, n: frame.ratio(frame.volume, frame[f"volume_{n}d_avg"]),
        window,
        Filter(),
        periods=(20, 50),
    ),
    Feature(
        "volume_roc_{n}",
        "Change of volume over n bars, in percent",
        lambda frame, n: (
            100 * frame.ratio(frame.change(frame.volume, n), frame.shift(frame.volume, n), 0.0)
        ),
        steps,
        Filter(),
        periods=(10,),
    ),
    Feature(
        "volume_trend",
        "Regression slope of volume over n bars, as a fraction of its mean",
        lambda frame, n: frame.ratio(frame.slope(frame.volume, n), frame[f"volume_{n}d_avg"]),
        window,
        Filter(),
        default_period=20,
        shortest=2,
    ),
    Feature(
        "ease_of_movement",
        "Arms' ease of movement, averaged over n bars, with volume in units of 10,000",
        ease_of_movement,
        steps,
        signed(),
        default_period=14,
    ),
    Feature(
        "force_index",
        "Elder's force index: exponential average of volume times the change of the close",
        lambda frame, n: frame.ema(frame["momentum_1"] * frame.volume, n),
        steps,
        signed(),
        default_period=13,
    ),
    *with_average(
        Feature(
            "nvi",
            "Negative volume index: 1000 compounded by the returns of bars on falling volume",
            lambda frame: volume_index(frame, -1),
            0,
            None,
        )
    ),
    *with_average(
        Feature(
            "pvi",
            "Positive volume index: 1000 compounded by the returns of bars on rising volume",
            lambda frame: volume_index(frame, 1),
            0,
            None,
        )
    ),
    *with_average(
        Feature("vpt", "Running total of volume times return", volume_price_trend, 0, None)
    ),
)
FEATURES = tuple(replace(feature, needs="volume") for feature in _FEATURES)
