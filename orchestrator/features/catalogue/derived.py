"""Features that combine others."""

from itertools import pairwise
from math import prod

from orchestrator.features.catalogue.common import agreed, average, last_close
from orchestrator.features.feature import Feature, family, steps
from orchestrator.features.frame import Frame, Values, reused
from orchestrator.features.interpretations import Filter, Oscillator, Paired


@reused
def last_atr(frame: Frame) -> Values:
    return frame.shift(frame["atr_14"])


def volume_confirmed_move(frame: Frame) -> Values:
    move = frame["momentum_1"]
    large = frame.exceeds(abs(move), last_atr(frame) / 2)
    heavy = frame.exceeds(frame.volume, 1.5 * frame["volume_20d_avg"])
    return frame.sign(move) * large * heavy + 0.0


def low_volatility(frame: Frame) -> Values:
    return frame.exceeds(0.8 * frame["std_return_100"], frame["std_return_20"])


def high_volatility(frame: Frame) -> Values:
    return frame.exceeds(frame["std_return_20"], 1.2 * frame["std_return_100"])


def composite_position(frame: Frame) -> Values:
    in_bands = frame.clip(frame["bb_position"], 0.0, 1.0)
    return average(frame["range_position_20"], in_bands, frame["rsi_14"] / 100)


def share_at_extremes(frame: Frame, side: int) -> Values:
    tests = (("rsi_14", 50, 20), ("range_position_14", 0.5, 0.3), ("cci_20", 0, 100))
    votes = (
        frame.exceeds(side * (frame[name] - centre), distance)
        for name, centre, distance in (*tests, ("z_score_20", 0, 2))
    )
    return average(*votes)


def squeeze(frame: Frame) -> Values:
    under_upper = frame.exceeds(frame["keltner_upper"], frame["bb_upper"])
    return under_upper * frame.exceeds(frame["bb_lower"], frame["keltner_lower"])


def in_order(frame: Frame, *periods: int) -> Values:
    pairs = pairwise(frame[f"ema_{period}"] for period in periods)
    return prod(frame.exceeds(higher, lower) for higher, lower in pairs)


def trend_agreement(frame: Frame) -> Values:
    leads = [frame.close - frame[name] for name in ("sma_50", "parabolic_sar", "supertrend")]
    leads += [frame["macd"], frame["plus_di"] - frame["minus_di"]]
    return average(*map(frame.sign, leads))


def near(frame: Frame, name: str) -> Values:
    return frame.exceeds(frame["atr_14"] / 2, abs(frame.close - frame[name]))


def divergence(frame: Frame, name: str, period: int) -> Values:
    change = frame.named("change", frame.change(frame[name], period))
    return agreed(frame, change, -frame[f"momentum_{period}"])


def trend_composite(frame: Frame) -> Values:
    aligned = abs(frame["ma_alignment_score"])
    return average(frame["adx_14"] / 100, frame["trend_strength"], aligned)


def breakout_potential(frame: Frame) -> Values:
    width = frame["bb_width"]
    tightness = 1 - frame.ratio(width, frame.highest(width, 100), 1.0)
    return tightness * abs(2 * frame["range_position_20"] - 1)


def mean_reversion(frame: Frame) -> Values:
    score = frame["z_score_20"]
    fade = frame.exceeds(-2.0, score) - frame.exceeds(score, 2.0)
    return fade * (1 - frame["is_trending"]) + 0.0


FEATURES = family(
    "Derived",
    Feature(
        "volume_confirmed_move",
        "Sign of a move above half the last `atr_14` on over 1.5 times `volume_20d_avg`, else 0",
        volume_confirmed_move,
        19,
        Oscillator(),
        needs="volume",
    ),
    Feature(
        "low_volatility_regime",
        "1 if `std_return_20` is below 0.8 times `std_return_100`",
        low_volatility,
        100,
        Filter(),
    ),
    Feature(
        "medium_volatility_regime",
        "1 if the regime is neither low nor high",
        lambda frame: 1 - frame["low_volatility_regime"] - frame["high_volatility_regime"],
        100,
        Filter(),
    ),
    Feature(
        "high_volatility_regime",
        "1 if `std_return_20` is above 1.2 times `std_return_100`",
        high_volatility,
        100,
        Filter(),
    ),
    Feature(
        "momentum_acceleration",
        "`roc_{n}` less its value n bars ago",
        lambda frame, n: frame.change(frame[f"roc_{n}"], n),
        lambda n: 2 * n,
        Oscillator(),
        default_period=10,
    ),
    Feature(
        "volatility_expansion",
        "`atr_7` over `atr_21`, less 1",
        lambda frame: frame.ratio(frame["atr_7"], frame["atr_21"], 1.0) - 1,
        21,
        Filter(),
    ),
    Feature(
        "momentum_quality",
        "Rising closes less falling ones, as a share of n bars",
        lambda frame, n: frame.mean(frame.sign(frame["momentum_1"]), n),
        steps,
        Oscillator(),
        default_period=20,
    ),
    Feature(
        "composite_price_position",
        "Mean of `range_position_20`, `bb_position` clipped to 0 and 1, and `rsi_14` / 100",
        composite_position,
        19,
        Oscillator(0.5),
    ),
    Feature(
        "oversold_composite",
        "Share that hold of `rsi_14` < 30, `range_position_14` < 0.2, `cci_20` < -100 and "
        "`z_score_20` < -2",
        lambda frame: share_at_extremes(frame, -1),
        19,
        Paired("overbought_composite"),
    ),
    Feature(
        "overbought_composite",
        "Share that hold of `rsi_14` > 70, `range_position_14` > 0.8, `cci_20` > 100 and "
        "`z_score_20` > 2",
        lambda frame: share_at_extremes(frame, 1),
        19,
        Paired("oversold_composite"),
    ),
    Feature(
        "rsi_price_divergence",
        "1 if over n bars the close fell and `rsi_{n}` rose, -1 for the reverse",
        lambda frame, n: divergence(frame, f"rsi_{n}", n),
        lambda n: 2 * n,
        Oscillator(),
        default_period=14,
    ),
    Feature(
        "macd_rsi_agreement",
        "1 if `macd_histogram` is above 0 and `rsi_14` above 50, -1 if both are below",
        lambda frame: agreed(frame, frame["macd_histogram"], frame["rsi_14"] - 50),
        33,
        Oscillator(),
    ),
    Feature(
        "bb_squeeze", "1 if the Bollinger bands lie within the Keltner ones", squeeze, 19, Filter()
    ),
    Feature(
        "ema_bullish_alignment",
        "1 if `ema_5` > `ema_10` > `ema_20` > `ema_50`",
        lambda frame: in_order(frame, 5, 10, 20, 50),
        49,
        Paired("ema_bearish_alignment"),
    ),
    Feature(
        "ema_bearish_alignment",
        "1 if `ema_5` < `ema_10` < `ema_20` < `ema_50`",
        lambda frame: in_order(frame, 50, 20, 10, 5),
        49,
        Paired("ema_bullish_alignment"),
    ),
    Feature(
        "trend_agreement",
        "Mean sign of `macd`, `plus_di` less `minus_di`, and the close less each of `sma_50`, "
        "`parabolic_sar` and `supertrend`",
        trend_agreement,
        49,
        Oscillator(),
    ),
    Feature(
        "near_resistance",
        "1 if the close is within half `atr_14` of `prior_high_{n}`",
        lambda frame, n: near(frame, f"prior_high_{n}"),
        lambda n: max(n, 14),
        Paired("near_support_{n}"),
        default_period=20,
    ),
    Feature(
        "near_support",
        "1 if the close is within half `atr_14` of `prior_low_{n}`",
        lambda frame, n: near(frame, f"prior_low_{n}"),
        lambda n: max(n, 14),
        Paired("near_resistance_{n}"),
        default_period=20,
    ),
    Feature(
        "price_volume_divergence",
        "1 if over n bars the close fell and `obv` rose, -1 for the reverse",
        lambda frame, n: divergence(frame, "obv", n),
        steps,
        Oscillator(),
        default_period=20,
        needs="volume",
    ),
    Feature(
        "trend_strength_composite",
        "Mean of `adx_14` / 100, `trend_strength` and the size of `ma_alignment_score`",
        trend_composite,
        199,
        Filter(),
    ),
    Feature(
        "gap_significance",
        "The open less the last close, over the last `atr_14`",
        lambda frame: frame.ratio(frame.open - last_close(frame), last_atr(frame), 0.0),
        15,
        Oscillator(),
    ),
    Feature(
        "breakout_potential",
        "(1 - `bb_width` over its 100-bar high) times the size of (2 `range_position_20` - 1)",
        breakout_potential,
        118,
        Filter(),
    ),
    Feature(
        "mean_reversion_signal",
        "1 if `z_score_20` is below -2, -1 if above 2, and 0 otherwise or when `is_trending`",
        mean_reversion,
        27,
        Oscillator(),
    ),
)
