"""The features that TA-Lib lacks, each as a short expression over pandas and TA-Lib."""

import numpy as np
import pandas as pd
import talib


def flag(holds, *inputs):
    known = pd.concat(inputs, axis=1).notna().all(axis=1)
    return holds.astype(float).where(known)


def above(a, b):
    return flag(a > b, a - b)


def three_way(up, down, *inputs):
    return flag(up, *inputs) - flag(down, *inputs)


def streak(holds):
    return holds.groupby((~holds).cumsum()).cumsum().astype(float).where(holds.index > 0)


def every_fifth(close, indicator):
    return pd.concat([indicator(close[phase::5]) for phase in range(5)]).sort_index()


class Expressions:
    def __init__(self, bars, benchmark):
        frame = pd.DataFrame(bars.columns)
        self.o, self.h, self.l, self.c, self.v = (frame[name] for name in bars.columns)
        self.time = pd.Series(bars.time)
        self.market = pd.Series(benchmark.close).pct_change()
        self.returns = self.c.pct_change()
        self.atr = self.wilder_range(14)
        self.rsi = talib.RSI(self.c, 14)
        self.adx = talib.ADX(self.h, self.l, self.c, 14)
        self.macd, _, self.histogram = talib.MACD(self.c)
        self.sar = talib.SAR(self.h, self.l, 0.02, 0.2)
        self.root_year = (pd.Timedelta(days=365) / self.time.diff().median()) ** 0.5

    def wilder_range(self, n):
        return talib.ATR(self.h, self.l, self.c, n)

    def top(self, n):
        return self.h.rolling(n).max()

    def bottom(self, n):
        return self.l.rolling(n).min()

    def position(self, n):
        return (self.c - self.bottom(n)) / (self.top(n) - self.bottom(n))

    def z(self, n):
        return (self.c - self.c.rolling(n).mean()) / self.c.rolling(n).std(ddof=0)

    def everything(self):
        parts = self.trend, self.volume, self.levels, self.shapes, self.statistics, self.structure
        found = {name: values for part in parts for name, values in part().items()}
        return found | self.timeframes() | self.derived(found)

    def trend(self):
        c = self.c
        in_price = {f"momentum_in_atr_{n}": c.diff(n) for n in (10, 20)} | {
            "acceleration_in_atr_10": c.diff(10).diff(10),
            "macd_in_atr": self.macd,
            "macd_histogram_in_atr": self.histogram,
            "dpo_in_atr_20": talib.DPO(c, 20),
            **{f"lr_slope_in_atr_{n}": talib.LINEARREG_SLOPE(c, n) for n in (10, 20, 50, 100)},
        }
        return {
            **{name: values / self.atr for name, values in in_price.items()},
            **{f"price_vs_sma_{n}": c / c.rolling(n).mean() - 1 for n in (5, 10, 20, 50, 100, 200)},
            "last_price": c,
            "acceleration_10": c - 2 * c.shift(10) + c.shift(20),
            "aroon_25": talib.AROONOSC(self.h, self.l, 25),
            "price_vs_psar": c / self.sar - 1,
        }

    def volume(self):
        c, v, day = self.c, self.v, self.time.dt.date
        vwap = ((self.h + self.l + c) / 3 * v).groupby(day).cumsum() / v.groupby(day).cumsum()
        totals = {"obv": talib.OBV, "nvi": talib.NVI, "pvi": talib.PVI, "vpt": talib.PVT}
        return {
            **{f"{name}_sma_20": total(c, v).rolling(20).mean() for name, total in totals.items()},
            **{f"volume_ratio_{n}": v / v.rolling(n).mean() for n in (20, 50)},
            "ad_line_sma_20": talib.AD(self.h, self.l, c, v).rolling(20).mean(),
            "last_volume": v,
            "vwap": vwap,
            "price_vs_vwap": c / vwap - 1,
            "volume_roc_10": talib.ROC(v, 10),
            "volume_trend": talib.LINEARREG_SLOPE(v, 20) / v.rolling(20).mean(),
        }

    def levels(self):
        c, high, low = self.c, self.h.shift(), self.l.shift()
        pivot, top, bottom = (high + low + c.shift()) / 3, self.top(50), self.bottom(50)
        peaks, troughs = talib.FRACTAL(self.h, self.l, 2, 2)
        return {
            **{f"range_position_{n}": self.position(n) for n in (5, 10, 20)},
            **{f"fib_0_{k}": top - k / 1000 * (top - bottom) for k in (236, 382, 500, 618)},
            "pivot_point": pivot,
            "resistance_1": 2 * pivot - low,
            "resistance_2": pivot + high - low,
            "support_1": 2 * pivot - high,
            "support_2": pivot - high + low,
            "price_vs_pivot": c / pivot - 1,
            "prior_high_20": self.top(20).shift(),
            "prior_low_20": self.bottom(20).shift(),
            "fractal_high": self.h.shift(2).where(peaks != 0).ffill(),
            "fractal_low": self.l.shift(2).where(troughs != 0).ffill(),
            "distance_to_swing_high": self.top(20) / c - 1,
            "distance_to_swing_low": 1 - self.bottom(20) / c,
        }

    def shapes(self):
        o, high, low, c = self.o, self.h, self.l, self.c
        return {
            "bar_range": high - low,
            "bar_range_pct": 100 * (high - low) / c,
            "body_size": (c - o).abs() / c,
            "upper_shadow": (high - np.maximum(o, c)) / c,
            "lower_shadow": (np.minimum(o, c) - low) / c,
            "is_bullish_candle": above(c, o),
            "gap_pct": 100 * (o / c.shift() - 1),
            "has_gap_up": above(o, high.shift()),
            "has_gap_down": above(low.shift(), o),
            "higher_high": above(high, high.shift()),
            "lower_low": above(low.shift(), low),
        }

    def statistics(self):
        windows = {n: self.returns.rolling(n) for n in (10, 20, 50)}
        logs = np.log(self.c).diff()
        return {
            **{f"return_{n}d": self.c.pct_change(n) for n in (1, 5, 10, 20)},
            **{f"z_score_{n}": self.z(n) for n in (20, 50)},
            **{f"mean_return_{n}": window.mean() for n, window in windows.items()},
            **{f"std_return_{n}": window.std() for n, window in windows.items()},
            **{f"skew_{n}": window.skew() for n, window in windows.items()},
            **{f"kurtosis_{n}": talib.KURTOSIS(self.returns, n) for n in windows},
            **{f"historical_vol_{n}": logs.rolling(n).std() * self.root_year for n in (10, 20, 30)},
            "historical_volatility_60d": logs.rolling(60).std() * self.root_year,
            "sharpe_ratio_20": windows[20].mean() / windows[20].std() * self.root_year,
        }

    def structure(self):
        c, v = self.c, self.v
        tops, bottoms = self.top(10).diff(10), self.bottom(10).diff(10)
        signs = sum(np.sign(c.diff(n)) for n in (5, 10, 20)) / 3
        steps = zip((5, 10, 20, 50, 100), (10, 20, 50, 100, 200), strict=True)
        order = [np.sign(c.rolling(a).mean() - c.rolling(b).mean()) for a, b in steps]
        return {
            "trend_strength": talib.ER(c, 20),
            "is_trending": above(self.adx, 25),
            "is_ranging": above(20, self.adx),
            "momentum_score": ((self.rsi - 50) / 50 + 2 * self.position(20) - 1 + signs) / 3,
            "volume_strength": talib.OBV(c, v).diff(20) / v.rolling(20).sum(),
            "bullish_structure": flag((tops > 0) & (bottoms > 0), tops),
            "bearish_structure": flag((tops < 0) & (bottoms < 0), tops),
            "consecutive_up_days": streak(c.diff() > 0),
            "consecutive_down_days": streak(c.diff() < 0),
            "near_52w_high": above(self.position(252), 0.9),
            "near_52w_low": above(0.1, self.position(252)),
            "ma_alignment_score": sum(order) / 5,
        }

    def timeframes(self):
        c, turnover = self.c, self.c * self.v
        spans = {"weekly": 5, "monthly": 20, "quarterly": 60}.items()
        return {
            **{f"{span}_range": (self.top(n) - self.bottom(n)) / c for span, n in spans},
            **{f"{span}_return": c.pct_change(n) for span, n in spans},
            **{f"{span}_position": self.position(n) for span, n in spans},
            **{f"volume_{n}d_avg": self.v.rolling(n).mean() for _, n in spans},
            **{f"volatility_{n}d": self.returns.rolling(n).std() for _, n in spans},
            "weekly_rsi": every_fifth(c, lambda closes: talib.RSI(closes, 14)),
            "weekly_macd": every_fifth(c, lambda closes: talib.MACD(closes)[0]),
            "weekly_macd_signal": every_fifth(c, lambda closes: talib.MACD(closes)[1]),
            "liquidity_score": turnover.rolling(5).mean() / turnover.rolling(60).mean(),
            "beta": self.returns.rolling(60).cov(self.market) / self.market.rolling(60).var(),
        }

    def derived(self, found):
        c, rsi, z, move = self.c, self.rsi, self.z(20), self.c.diff()
        hlc, stochastic = (self.h, self.l, c), self.position(14)
        usual, cci, width = self.v.rolling(20).mean(), talib.CCI(*hlc, 20), talib.BBW(c, 20)
        confirmed = (move.abs() > self.atr.shift() / 2) & (self.v > 1.5 * usual)
        regime = self.returns.rolling(20).std() / self.returns.rolling(100).std()
        bands, channel = talib.BBANDS(c, 20), talib.KC(*hlc)
        a, b, d, e = (talib.EMA(c, n) for n in (5, 10, 20, 50))
        leads = [c - c.rolling(50).mean(), c - self.sar, c - talib.SUPERTREND(*hlc)[0], self.macd]
        leads.append(talib.PLUS_DI(*hlc) - talib.MINUS_DI(*hlc))
        low = above(30, rsi), above(0.2, stochastic), above(-100, cci), above(-2, z)
        high = above(rsi, 70), above(stochastic, 0.8), above(cci, 100), above(z, 2)
        place = self.position(20), talib.PERCENTB(c, 20).clip(0, 1), rsi / 100
        strength = self.adx / 100, talib.ER(c, 20), found["ma_alignment_score"].abs()
        quiet, rising = self.adx <= 25, self.histogram > 0

        def diverges(other, n):
            price, other = c.diff(n), other.diff(n)
            return three_way((price < 0) & (other > 0), (price > 0) & (other < 0), other)

        return {
            "volume_confirmed_move": np.sign(move) * flag(confirmed, usual),
            "low_volatility_regime": above(0.8, regime),
            "medium_volatility_regime": flag(regime.between(0.8, 1.2), regime),
            "high_volatility_regime": above(regime, 1.2),
            "momentum_acceleration": talib.ROC(c, 10).diff(10),
            "volatility_expansion": self.wilder_range(7) / self.wilder_range(21) - 1,
            "momentum_quality": np.sign(move).rolling(20).mean(),
            "composite_price_position": sum(place) / 3,
            "oversold_composite": sum(low) / 4,
            "overbought_composite": sum(high) / 4,
            "rsi_price_divergence": diverges(rsi, 14),
            "macd_rsi_agreement": three_way(rising & (rsi > 50), ~rising & (rsi < 50), self.macd),
            "bb_squeeze": flag((bands[0] < channel[0]) & (bands[2] > channel[2]), z),
            "ema_bullish_alignment": flag((a > b) & (b > d) & (d > e), e),
            "ema_bearish_alignment": flag((a < b) & (b < d) & (d < e), e),
            "trend_agreement": sum(map(np.sign, leads)) / 5,
            "near_resistance": above(self.atr / 2, (c - self.top(20).shift()).abs()),
            "near_support": above(self.atr / 2, (c - self.bottom(20).shift()).abs()),
            "price_volume_divergence": diverges(talib.OBV(c, self.v), 20),
            "trend_strength_composite": sum(strength) / 3,
            "gap_significance": (self.o - c.shift()) / self.atr.shift(),
            "breakout_potential": (1 - width / width.rolling(100).max()) * (2 * place[0] - 1).abs(),
            "mean_reversion_signal": three_way(quiet & (z < -2), quiet & (z > 2), self.adx),
        }
