"""Each feature and sizing rule as a formula, over primitives that every target translates.

A formula is Python's syntax. It may name the prices, other formulas and these primitives:

    lag change mean highest lowest deviation slope mean_distance since_highest ema wilder
    total held running_highest parabolic_stop trailing_band pick
    abs min max sign sqrt log exp ratio above

`ratio(a, b, c)` is `c` where `b` is 0, and `above(a, b)` is 1, 0 or missing. Averages may start
otherwise than the kernels' do, so the two agree once they have settled.
"""

from itertools import pairwise

from orchestrator.features.interpretations import LADDER

# No features, but parts of several.
PARTS = {
    "typical_price": "(high + low + close) / 3",
    "median_price": "(high + low) / 2",
    "true_range": "max(high, lag(close, 1)) - min(low, lag(close, 1))",
    "channel_width_{n}": "donchian_upper_{n} - donchian_lower_{n}",
    "close_deviation_{n}": "deviation(close, {n})",
    "keltner_reach": "2 * atr_10",
    "rise": "change(high, 1)",
    "fall": "-change(low, 1)",
    "up_movement_{n}": "wilder(rise * above(rise, max(fall, 0)), {n})",
    "down_movement_{n}": "wilder(fall * above(fall, max(rise, 0)), {n})",
    "rsi_floor_{n}": "lowest(rsi_{n}, {n})",
    "typical_change": "change(typical_price, 1)",
    "moved_money": "typical_price * volume * above(abs(typical_change), 1e-14 * typical_price)",
    "buying_pressure": "close - min(low, lag(close, 1))",
    "pressure_share_{n}": "ratio(mean(buying_pressure, {n}), mean(true_range, {n}), 0)",
    "money_flow_volume": "ratio(close - low - (high - close), bar_range, 0) * volume",
    "new_utc_day": "utc_day != lag(utc_day, 1)",
    "daily_vwap": "total(typical_price * volume, new_utc_day) / total(volume, new_utc_day)",
    "rolling_vwap": "mean(typical_price * volume, 20) / volume_20d_avg",
    "return_variance_{n}": "mean(return_1d * return_1d, {n}) - mean_return_{n} * mean_return_{n}",
    "return_cubes_{n}": "mean(return_1d * return_1d * return_1d, {n})",
    "third_moment_{n}": "return_cubes_{n} - mean_return_{n} * "
    "(3 * return_variance_{n} + mean_return_{n} * mean_return_{n})",
    "fourth_moment_{n}": "mean(return_1d * return_1d * return_1d * return_1d, {n}) - "
    "mean_return_{n} * (4 * third_moment_{n} + mean_return_{n} * "
    "(6 * return_variance_{n} + mean_return_{n} * mean_return_{n}))",
    "pair_high": "highest(high, 2)",
    "pair_low": "lowest(low, 2)",
    "body": "abs(close - open)",
    "body_top": "max(open, close)",
    "body_bottom": "min(open, close)",
    "long_body": "above(body, lag(mean(body, 10), 1))",
    "short_body": "above(lag(mean(body, 10), 1), body)",
    "negligible": "0.1 * lag(mean(bar_range, 10), 1)",
    "colour": "1 - 2 * above(open, close)",
    "body_gaps_up": "above(body_bottom, lag(body_top, 1))",
    "body_gaps_down": "above(lag(body_bottom, 1), body_top)",
    "top_change": "change(body_top, 1)",
    "bottom_change": "change(body_bottom, 1)",
}


def _agreed(first: str, second: str) -> str:
    return f"above({first}, 0) * above({second}, 0) - above(0, {first}) * above(0, {second})"


def _in_order(*periods: int) -> str:
    return " * ".join(f"above(ema_{a}, ema_{b})" for a, b in pairwise(periods))


def _star(side: str, against: str, gap: str, beyond: str) -> str:
    first = f"lag(long_body * above({against}, 0), 2)"
    return f"{first} * lag((1 - long_body) * {gap}, 1) * long_body * above({side}, 0) * {beyond}"


_MOMENTUM = {
    "rsi_{n}": "100 * ratio(wilder(max(momentum_1, 0), {n}), wilder(abs(momentum_1), {n}), 0.5)",
    "roc_{n}": "100 * return_{n}d",
    "momentum_{n}": "change(close, {n})",
    "acceleration_{n}": "change(momentum_{n}, {n})",
    "stochastic_k": "100 * ratio(close - donchian_lower_{n}, channel_width_{n}, 0)",
    "stochastic_d": "mean(stochastic_k_{n}, 3)",
    "stochastic_rsi_{n}": "100 * ratio(rsi_{n} - rsi_floor_{n}, "
    "highest(rsi_{n}, {n}) - rsi_floor_{n}, 0)",
    "williams_r": "100 * ratio(close - donchian_upper_{n}, channel_width_{n}, 0)",
    "mfi_{n}": "100 * ratio(mean(moved_money * above(typical_change, 0), {n}), "
    "mean(moved_money, {n}), 0)",
    "cci_{n}": "ratio(typical_price - mean(typical_price, {n}), "
    "mean_distance(typical_price, {n}), 0) / 0.015",
    "ultimate_oscillator": "(4 * pressure_share_7 + 2 * pressure_share_14 + pressure_share_28) "
    "* 100 / 7",
}
_TREND = {
    "sma_{n}": "mean(close, {n})",
    "ema_{n}": "ema(close, {n})",
    "price_vs_sma_{n}": "close / sma_{n} - 1",
    "macd": "ema_12 - ema_26",
    "macd_signal": "ema(macd, 9)",
    "macd_histogram": "macd - macd_signal",
    "adx_{n}": "wilder(100 * ratio(abs(up_movement_{n} - down_movement_{n}), "
    "up_movement_{n} + down_movement_{n}, 0), {n})",
    "plus_di": "100 * ratio(up_movement_{n}, atr_{n}, 0)",
    "minus_di": "100 * ratio(down_movement_{n}, atr_{n}, 0)",
    "aroon_up_{n}": "({n} - since_highest(high, {n} + 1)) * 100 / {n}",
    "aroon_down_{n}": "({n} - since_highest(-low, {n} + 1)) * 100 / {n}",
    "aroon_{n}": "aroon_up_{n} - aroon_down_{n}",
    "dpo_{n}": "lag(close, {n} // 2 + 1) - sma_{n}",
    "parabolic_sar": "parabolic_stop(high, low)",
    "price_vs_psar": "close / parabolic_sar - 1",
    "supertrend": "trailing_band(median_price, 3 * atr_{n}, close)",
}
_VOLUME = {
    "obv": "total(sign(momentum_1) * volume, never)",
    "ad_line": "total(money_flow_volume, never)",
    "nvi": "1000 * exp(total(above(0, change(volume, 1)) * log(1 + return_1d), never))",
    "pvi": "1000 * exp(total(above(change(volume, 1), 0) * log(1 + return_1d), never))",
    "vpt": "total(return_1d * volume, never)",
}
# Their level depends on where the history starts.
RUNNING_TOTALS = tuple(_VOLUME)
_VOLUME |= {f"{name}_sma_{{n}}": f"mean({name}, {{n}})" for name in RUNNING_TOTALS} | {
    "cmf_{n}": "ratio(mean(money_flow_volume, {n}), volume_{n}d_avg, 0)",
    "vwap": "pick(is_intraday, daily_vwap, rolling_vwap)",
    "price_vs_vwap": "close / vwap - 1",
    "volume_ratio_{n}": "volume / volume_{n}d_avg",
    "volume_roc_{n}": "100 * ratio(change(volume, {n}), lag(volume, {n}), 0)",
    "volume_trend": "slope(volume, {n}) / volume_{n}d_avg",
    "ease_of_movement": "10000 * mean(ratio(change(median_price, 1) * bar_range, volume, 0), {n})",
    "force_index": "ema(momentum_1 * volume, {n})",
    "volume_{n}d_avg": "mean(volume, {n})",
    "last_volume": "volume",
    "liquidity_score": "mean(close * volume, 5) / mean(close * volume, 60)",
}
_VOLATILITY = {
    "atr_{n}": "wilder(true_range, {n})",
    "atr_pct_{n}": "atr_{n} / close * 100",
    "bb_upper": "sma_{n} + 2 * close_deviation_{n}",
    "bb_middle": "sma_{n}",
    "bb_lower": "sma_{n} - 2 * close_deviation_{n}",
    "bb_width": "400 * close_deviation_{n} / sma_{n}",
    "bb_position": "z_score_{n} / 4 + 0.5",
    "keltner_upper": "keltner_middle_{n} + keltner_reach",
    "keltner_middle": "ema(typical_price, {n})",
    "keltner_lower": "keltner_middle_{n} - keltner_reach",
    "donchian_upper": "highest(high, {n})",
    "donchian_lower": "lowest(low, {n})",
    "donchian_middle": "(donchian_upper_{n} + donchian_lower_{n}) / 2",
    "historical_vol_{n}": "deviation(log(1 + return_1d), {n}) * "
    "sqrt(bars_a_year * {n} / ({n} - 1))",
    "historical_volatility_{n}d": "historical_vol_{n}",
    "volatility_{n}d": "std_return_{n}",
}
_LEVELS = {
    "pivot_point": "lag(typical_price, 1)",
    "resistance_1": "2 * pivot_point - lag(low, 1)",
    "resistance_2": "pivot_point + lag(bar_range, 1)",
    "support_1": "2 * pivot_point - lag(high, 1)",
    "support_2": "pivot_point - lag(bar_range, 1)",
    "price_vs_pivot": "close / pivot_point - 1",
    "prior_high_{n}": "lag(donchian_upper_{n}, 1)",
    "prior_low_{n}": "lag(donchian_lower_{n}, 1)",
    "fractal_high": "held(lag(high, 2), lag(high, 2) > max(pair_high, lag(pair_high, 3)))",
    "fractal_low": "held(lag(low, 2), lag(low, 2) < min(pair_low, lag(pair_low, 3)))",
    "range_position_{n}": "ratio(close - donchian_lower_{n}, channel_width_{n}, 0.5)",
    "distance_to_swing_high": "(donchian_upper_{n} - close) / close",
    "distance_to_swing_low": "(close - donchian_lower_{n}) / close",
} | {
    f"fib_0_{share}": f"donchian_upper_{{n}} - 0.{share} * channel_width_{{n}}"
    for share in (236, 382, 500, 618)
}
_BAR_SHAPES = {
    "last_price": "close",
    "bar_range": "high - low",
    "bar_range_pct": "bar_range / close * 100",
    "close_position": "ratio(close - low, bar_range, 0.5)",
    "body_size": "body / close",
    "upper_shadow": "(high - body_top) / close",
    "lower_shadow": "(body_bottom - low) / close",
    "is_bullish_candle": "above(close, open)",
    "gap_pct": "(open - lag(close, 1)) / lag(close, 1) * 100",
    "has_gap_up": "above(open, lag(high, 1))",
    "has_gap_down": "above(lag(low, 1), open)",
    "higher_high": "above(high, lag(high, 1))",
    "lower_low": "above(lag(low, 1), low)",
    "doji": "1 - above(body, negligible)",
    "hammer": "short_body * above(body_bottom - low, body) * above(negligible, high - body_top) * "
    "(1 - above(body_bottom, lag(low, 1) + 0.2 * lag(mean(bar_range, 5), 2)))",
    "shooting_star": "short_body * above(high - body_top, body) * "
    "above(negligible, body_bottom - low) * body_gaps_up",
    "engulfing": "change(colour, 1) / 2 * (1 - above(0, top_change)) * "
    "(1 - above(bottom_change, 0)) * above(top_change, bottom_change)",
    "harami": "-lag(colour * long_body, 1) * (1 - long_body) * (1 - above(top_change, 0)) * "
    "(1 - above(0, bottom_change))",
    "morning_star": _star(
        "colour", "-colour", "body_gaps_down", "above(close, lag(close + 0.3 * body, 2))"
    ),
    "evening_star": _star(
        "-colour", "colour", "body_gaps_up", "above(lag(close - 0.3 * body, 2), close)"
    ),
}
_STATISTICS = {
    "return_{n}d": "momentum_{n} / lag(close, {n})",
    "z_score_{n}": "ratio(close - sma_{n}, close_deviation_{n}, 0)",
    "mean_return_{n}": "mean(return_1d, {n})",
    "std_return_{n}": "deviation(return_1d, {n}) * sqrt({n} / ({n} - 1))",
    "skew_{n}": "third_moment_{n} / (return_variance_{n} * sqrt(return_variance_{n})) * "
    "sqrt({n} * ({n} - 1)) / ({n} - 2)",
    "kurtosis_{n}": "(fourth_moment_{n} / (return_variance_{n} * return_variance_{n}) * ({n} + 1) "
    "- 3 * ({n} - 1)) * ({n} - 1) / (({n} - 2) * ({n} - 3))",
    "sharpe_ratio_{n}": "ratio(mean_return_{n}, std_return_{n}, 0) * sqrt(bars_a_year)",
    "lr_slope_{n}": "slope(close, {n})",
}
_STRUCTURE = {
    "trend_strength": "ratio(abs(momentum_{n}), {n} * mean(abs(momentum_1), {n}), 0)",
    "is_trending": "above(adx_14, 25)",
    "is_ranging": "above(20, adx_14)",
    "momentum_score": "(rsi_14 / 50 + 2 * range_position_20 - 2 + "
    "(sign(momentum_5) + sign(momentum_10) + sign(momentum_20)) / 3) / 3",
    "volume_strength": "ratio(mean(sign(momentum_1) * volume, {n}), volume_{n}d_avg, 0)",
    "bullish_structure": "above(change(donchian_upper_{n}, {n}), 0) * "
    "above(change(donchian_lower_{n}, {n}), 0)",
    "bearish_structure": "above(0, change(donchian_upper_{n}, {n})) * "
    "above(0, change(donchian_lower_{n}, {n}))",
    "consecutive_up_days": "total(above(momentum_1, 0), momentum_1 <= 0)",
    "consecutive_down_days": "total(above(0, momentum_1), momentum_1 >= 0)",
    "near_52w_high": "above(range_position_252, 0.9)",
    "near_52w_low": "above(0.1, range_position_252)",
    "ma_alignment_score": "({}) / 5".format(
        " + ".join(f"sign(sma_{quick} - sma_{slow})" for quick, slow in pairwise(LADDER))
    ),
}
_SPANS = {
    f"{span}_{name}": formula.format(bars)
    for span, bars in (("weekly", 5), ("monthly", 20), ("quarterly", 60))
    for name, formula in (
        ("range", "channel_width_{} / close"),
        ("return", "return_{}d"),
        ("position", "range_position_{}"),
    )
}
_DERIVED = {
    "volume_confirmed_move": "sign(momentum_1) * above(abs(momentum_1), lag(atr_14, 1) / 2) * "
    "above(volume, 1.5 * volume_20d_avg)",
    "low_volatility_regime": "above(0.8 * std_return_100, std_return_20)",
    "medium_volatility_regime": "1 - low_volatility_regime - high_volatility_regime",
    "high_volatility_regime": "above(std_return_20, 1.2 * std_return_100)",
    "momentum_acceleration": "change(roc_{n}, {n})",
    "volatility_expansion": "ratio(atr_7, atr_21, 1) - 1",
    "momentum_quality": "mean(sign(momentum_1), {n})",
    "composite_price_position": "(range_position_20 + min(max(bb_position, 0), 1) + rsi_14 / 100) "
    "/ 3",
    "oversold_composite": "(above(30, rsi_14) + above(0.2, range_position_14) + "
    "above(-100, cci_20) + above(-2, z_score_20)) / 4",
    "overbought_composite": "(above(rsi_14, 70) + above(range_position_14, 0.8) + "
    "above(cci_20, 100) + above(z_score_20, 2)) / 4",
    "rsi_price_divergence": _agreed("change(rsi_{n}, {n})", "-momentum_{n}"),
    "price_volume_divergence": _agreed("change(obv, {n})", "-momentum_{n}"),
    "macd_rsi_agreement": _agreed("macd_histogram", "rsi_14 - 50"),
    "bb_squeeze": "above(keltner_upper, bb_upper) * above(bb_lower, keltner_lower)",
    "ema_bullish_alignment": _in_order(5, 10, 20, 50),
    "ema_bearish_alignment": _in_order(50, 20, 10, 5),
    "trend_agreement": "(sign(close - sma_50) + sign(close - parabolic_sar) + "
    "sign(close - supertrend) + sign(macd) + sign(plus_di - minus_di)) / 5",
    "near_resistance": "above(atr_14 / 2, abs(close - prior_high_{n}))",
    "near_support": "above(atr_14 / 2, abs(close - prior_low_{n}))",
    "trend_strength_composite": "(adx_14 / 100 + trend_strength + abs(ma_alignment_score)) / 3",
    "gap_significance": "ratio(open - lag(close, 1), lag(atr_14, 1), 0)",
    "breakout_potential": "(1 - ratio(bb_width, highest(bb_width, 100), 1)) * "
    "abs(2 * range_position_20 - 1)",
    "mean_reversion_signal": "(above(-2, z_score_20) - above(z_score_20, 2)) * (1 - is_trending)",
}
_IN_ATRS = {
    f"{stem}_in_atr{slot}": f"ratio({stem}{slot}, atr_14, 0)"
    for stems, slot in (
        (("momentum", "acceleration", "dpo", "lr_slope"), "_{n}"),
        (("macd", "macd_histogram"), ""),
    )
    for stem in stems
}
# By `Feature.name`.
FORMULAS = {
    **_MOMENTUM, **_TREND, **_VOLUME, **_VOLATILITY, **_LEVELS, **_BAR_SHAPES, **_STATISTICS,
    **_STRUCTURE, **_SPANS, **_DERIVED, **_IN_ATRS,
}  # fmt: skip

# The readings of the market that sizing rules take at the signal bar.
PARTS |= {
    "atr_inverse_volatility": "pick(atr_100 >= 0, min(max(ratio(atr_100, atr_14, 4), 0.25), 4), 1)",
    "stdev_inverse_volatility": "pick(std_return_100 >= 0, "
    "min(max(ratio(std_return_100, std_return_20, 4), 0.25), 4), 1)",
}
_KELLY = (
    "size if trades < 10 else "
    "max(size / 10, (wins / trades * (1 - lost / won) if wins > 0 else 0) / {})"
)
# The share of the balance, from `size`, those readings and the account's closed trades.
SIZING = {
    "fixed_percent": "size",
    "fixed_amount": "size * start / balance",
    "fixed_risk": "size / min(1, leverage * stop_rate)",
    "kelly": _KELLY.format(1),
    "half_kelly": _KELLY.format(2),
    "quarter_kelly": _KELLY.format(4),
    "atr_volatility": "size * atr_inverse_volatility",
    "stdev_volatility": "size * stdev_inverse_volatility",
    "martingale": "size * pow(2, min(loss_streak, 60))",
    "anti_martingale": "size * pow(2, min(win_streak, 60))",
    "win_streak": "size * (1 + win_streak / 2)",
    "loss_streak": "size / (1 + loss_streak / 2)",
    "equity_curve": "size / 2 if balance < average_balance else size",
    "drawdown_scaled": "size * max(0.1, 1 - 2 * (1 - balance / best_balance))",
    "progressive": "size * balance / start",
}
