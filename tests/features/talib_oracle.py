"""The features that TA-Lib has too, as calls that return one array for each name."""

import talib

LADDER = (5, 10, 20, 50, 100, 200)


def calls(bars):
    """At the periods of the full table."""
    ohlc = bars.open, bars.high, bars.low, bars.close
    high, low, close, volume = bars.high, bars.low, bars.close, bars.volume
    shared = {}
    for name, periods in {
        "sma": LADDER,
        "ema": LADDER,
        "rsi": (7, 14, 21, 28),
        "roc": (5, 10, 20),
        "momentum": (10, 20),
        "atr": (7, 14, 20, 21),
        "atr_pct": (7, 14, 21),
        "lr_slope": (10, 20, 50, 100),
        "stochastic_k": (14,),
        "stochastic_d": (14,),
        "stochastic_rsi": (14,),
        "williams_r": (14,),
        "mfi": (14,),
        "cci": (20,),
        "adx": (14,),
        "plus_di": (14,),
        "minus_di": (14,),
        "aroon_down": (25,),
        "dpo": (20,),
        "supertrend": (10,),
        "cmf": (20,),
        "ease_of_movement": (14,),
        "force_index": (13,),
        "bb_upper": (20,),
        "bb_width": (20,),
        "bb_position": (20,),
        "keltner_upper": (20,),
        "donchian_upper": (20,),
    }.items():
        for period in periods:
            shared |= {
                k: v for k, v in at_period(bars, period).items() if k[0] == f"{name}_{period}"
            }
    return shared | {
        ("ultimate_oscillator",): lambda: [talib.ULTOSC(high, low, close, 7, 14, 28)],
        ("macd", "macd_signal", "macd_histogram"): lambda: talib.MACD(close, 12, 26, 9),
        ("parabolic_sar",): lambda: [talib.SAR(high, low, 0.02, 0.2)],
        ("obv",): lambda: [talib.OBV(close, volume)],
        ("ad_line",): lambda: [talib.AD(high, low, close, volume)],
        ("nvi",): lambda: [talib.NVI(close, volume)],
        ("pvi",): lambda: [talib.PVI(close, volume)],
        ("vpt",): lambda: [talib.PVT(close, volume)],
        ("close_position",): lambda: [talib.IBS(high, low, close)],
        ("doji",): lambda: [talib.CDLDOJI(*ohlc)],
        ("hammer",): lambda: [talib.CDLHAMMER(*ohlc)],
        ("shooting_star",): lambda: [talib.CDLSHOOTINGSTAR(*ohlc)],
        ("engulfing",): lambda: [talib.CDLENGULFING(*ohlc)],
        ("harami",): lambda: [talib.CDLHARAMI(*ohlc)],
        ("morning_star",): lambda: [talib.CDLMORNINGSTAR(*ohlc, 0.3)],
        ("evening_star",): lambda: [talib.CDLEVENINGSTAR(*ohlc, 0.3)],
    }


def at_period(bars, n):
    high, low, close, volume = bars.high, bars.low, bars.close, bars.volume
    hlc = high, low, close
    by_stem = {
        "sma": lambda: [talib.SMA(close, n)],
        "ema": lambda: [talib.EMA(close, n)],
        "rsi": lambda: [talib.RSI(close, n)],
        "roc": lambda: [talib.ROC(close, n)],
        "momentum": lambda: [talib.MOM(close, n)],
        "atr": lambda: [talib.ATR(*hlc, n)],
        "atr_pct": lambda: [talib.NATR(*hlc, n)],
        "lr_slope": lambda: [talib.LINEARREG_SLOPE(close, n)],
        "stochastic_k": lambda: talib.STOCHF(*hlc, n, 1)[:1],
        "stochastic_d": lambda: talib.STOCHF(*hlc, n, 3)[1:],
        "stochastic_rsi": lambda: talib.STOCHRSI(close, n, n, 1)[:1],
        "williams_r": lambda: [talib.WILLR(*hlc, n)],
        "mfi": lambda: [talib.MFI(*hlc, volume, n)],
        "cci": lambda: [talib.CCI(*hlc, n)],
        "adx": lambda: [talib.ADX(*hlc, n)],
        "plus_di": lambda: [talib.PLUS_DI(*hlc, n)],
        "minus_di": lambda: [talib.MINUS_DI(*hlc, n)],
        "aroon_down aroon_up": lambda: talib.AROON(high, low, n),
        "dpo": lambda: [talib.DPO(close, n)],
        "supertrend": lambda: talib.SUPERTREND(*hlc, n, 3)[:1],
        "cmf": lambda: [talib.CMF(*hlc, volume, n)],
        "ease_of_movement": lambda: [talib.EMV(high, low, volume, n)],
        "force_index": lambda: [talib.EFI(close, volume, n)],
        "bb_upper bb_middle bb_lower": lambda: talib.BBANDS(close, n, 2, 2),
        "bb_width": lambda: [talib.BBW(close, n, 2, 2)],
        "bb_position": lambda: [talib.PERCENTB(close, n, 2, 2)],
        "keltner_upper keltner_middle keltner_lower": lambda: talib.KC(*hlc, n, 10, 2),
        "donchian_upper donchian_middle donchian_lower": lambda: talib.DONCHIAN(high, low, n),
    }
    return {tuple(f"{stem}_{n}" for stem in key.split()): call for key, call in by_stem.items()}
