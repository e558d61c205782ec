"""The state of the market: trending or ranging, and which way."""

from itertools import pairwise

from orchestrator.features.catalogue.common import average
from orchestrator.features.feature import Feature, family, steps
from orchestrator.features.frame import Frame, Values
from orchestrator.features.interpretations import Filter, Oscillator, Paired, usual_periods

_YEAR = 252


def efficiency(frame: Frame, period: int) -> Values:
    path = period * frame.mean(abs(frame["momentum_1"]), period)
    return frame.ratio(abs(frame[f"momentum_{period}"]), path, 0.0)


def momentum_score(frame: Frame) -> Values:
    signs = average(*(frame.sign(frame[f"momentum_{period}"]) for period in (5, 10, 20)))
    return average(frame["rsi_14"] / 50 - 1, 2 * frame["range_position_20"] - 1, signs)


def volume_strength(frame: Frame, period: int) -> Values:
    net = frame.mean(frame.sign(frame["momentum_1"]) * frame.volume, period)
    return frame.ratio(net, frame[f"volume_{period}d_avg"], 0.0)


def swings_advance(frame: Frame, period: int, side: int) -> Values:
    highs, lows = (
        frame.exceeds(side * frame.change(frame[f"donchian_{edge}_{period}"], period), 0.0)
        for edge in ("upper", "lower")
    )
    return highs * lows


def streak(frame: Frame, side: int) -> Values:
    move = side * frame["momentum_1"]
    return frame.running_total(frame.exceeds(move, 0.0), restarts=move <= 0)


def alignment(frame: Frame) -> Values:
    pairs = pairwise(frame[name] for name in usual_periods("sma_{n}"))
    return average(*(frame.sign(quick - slow) for quick, slow in pairs))


FEATURES = family(
    "Structure",
    Feature(
        "trend_strength",
        "Kaufman's efficiency: the net move of n bars over the sum of their moves, 0 to 1",
        efficiency,
        steps,
        Filter(),
        default_period=20,
        shortest=2,
    ),
    Feature(
        "is_trending",
        "1 if `adx_14` is above 25",
        lambda frame: frame.exceeds(frame["adx_14"], 25.0),
        27,
        Filter(),
    ),
    Feature(
        "is_ranging",
        "1 if `adx_14` is below 20",
        lambda frame: frame.exceeds(20.0, frame["adx_14"]),
        27,
        Filter(),
    ),
    Feature(
        "momentum_score",
        "Mean of `rsi_14`, `range_position_20` and the mean sign of the 5, 10 and 20-bar moves, "
        "each scaled from -1 to 1",
        momentum_score,
        20,
        Oscillator(),
    ),
    Feature(
        "volume_strength",
        "Volume of rising closes less that of falling ones, as a share of n bars' volume",
        volume_strength,
        steps,
        Oscillator(),
        default_period=20,
        needs="volume",
    ),
    Feature(
        "bullish_structure",
        "1 if the highest high and lowest low of n bars are both above those of the n before",
        lambda frame, n: swings_advance(frame, n, 1),
        lambda n: 2 * n - 1,
        Paired("bearish_structure_{n}"),
        default_period=10,
    ),
    Feature(
        "bearish_structure",
        "1 if the highest high and lowest low of n bars are both below those of the n before",
        lambda frame, n: swings_advance(frame, n, -1),
        lambda n: 2 * n - 1,
        Paired("bullish_structure_{n}"),
        default_period=10,
    ),
    Feature(
        "consecutive_up_days",
        "Rising closes in a row",
        lambda frame: streak(frame, 1),
        1,
        Paired("consecutive_down_days"),
    ),
    Feature(
        "consecutive_down_days",
        "Falling closes in a row",
        lambda frame: streak(frame, -1),
        1,
        Paired("consecutive_up_days"),
    ),
    Feature(
        "near_52w_high",
        f"1 if the close is in the top tenth of the range of {_YEAR} bars",
        lambda frame: frame.exceeds(frame[f"range_position_{_YEAR}"], 0.9),
        _YEAR - 1,
        Paired("near_52w_low"),
    ),
    Feature(
        "near_52w_low",
        f"1 if the close is in the bottom tenth of the range of {_YEAR} bars",
        lambda frame: frame.exceeds(0.1, frame[f"range_position_{_YEAR}"]),
        _YEAR - 1,
        Paired("near_52w_high"),
    ),
    Feature(
        "ma_alignment_score",
        "Mean sign of each SMA less the next slower, over 5, 10, 20, 50, 100 and 200 bars",
        alignment,
        199,
        Oscillator(),
    ),
)
