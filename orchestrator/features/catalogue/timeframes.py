"""Longer views of the same bars, and the market against a benchmark."""

from collections.abc import Callable

from orchestrator.features.catalogue.common import channel_width
from orchestrator.features.catalogue.trend import MACD_WARM_UP, convergence
from orchestrator.features.feature import Feature, family, steps, window
from orchestrator.features.frame import Frame, Values
from orchestrator.features.interpretations import Filter, Oscillator, signed, size

WEEK = 5
_SPANS = {"weekly": WEEK, "monthly": 20, "quarterly": 60}


def weekly(frame: Frame, define: Callable[[Values], Values]) -> Values:
    return frame.every_nth(frame.close, WEEK, define)


def weekly_macd(frame: Frame) -> Values:
    line = weekly(frame, lambda closes: convergence(frame, closes))
    return frame.once_warm(line, WEEK * MACD_WARM_UP)


def liquidity(frame: Frame) -> Values:
    turnover = frame.close * frame.volume
    return frame.ratio(frame.mean(turnover, WEEK), frame.mean(turnover, 60))


def beta(frame: Frame, period: int) -> Values:
    market = frame.growth(frame.benchmark_close)
    together = frame.mean(market * frame["return_1d"], period)
    covariance = together - frame.mean(market, period) * frame[f"mean_return_{period}"]
    deviation = frame.deviation(market, period)
    return frame.ratio(covariance, deviation * deviation, 0.0)


def span(title: str, bars: int) -> tuple[Feature, ...]:
    return (
        Feature(
            f"{title}_range",
            f"The range of {bars} bars, as a fraction of the close",
            lambda frame: channel_width(frame, bars) / frame.close,
            bars - 1,
            Filter(),
        ),
        Feature(
            f"{title}_return",
            f"`return_{bars}d`",
            lambda frame: frame[f"return_{bars}d"],
            bars,
            Oscillator(),
        ),
        Feature(
            f"{title}_position",
            f"`range_position_{bars}`",
            lambda frame: frame[f"range_position_{bars}"],
            bars - 1,
            Oscillator(0.5),
        ),
    )


FEATURES = family(
    "Multi-timeframe",
    *(feature for title, bars in _SPANS.items() for feature in span(title, bars)),
    Feature(
        "weekly_rsi",
        "`rsi_{n}` of every fifth close, counted back from this bar",
        lambda frame, n: weekly(frame, lambda closes: frame.relative_strength(closes, n)),
        lambda n: WEEK * n,
        Oscillator(50),
        default_period=14,
    ),
    Feature(
        "weekly_macd",
        "`macd` of every fifth close, counted back from this bar",
        weekly_macd,
        WEEK * MACD_WARM_UP,
        signed(None, "weekly_macd_signal"),
    ),
    Feature(
        "weekly_macd_signal",
        "`macd_signal` of every fifth close, counted back from this bar",
        lambda frame: weekly(frame, lambda closes: frame.ema(convergence(frame, closes), 9)),
        WEEK * MACD_WARM_UP,
        signed(),
    ),
    Feature(
        "volume_{n}d_avg",
        "Mean volume of n bars",
        lambda frame, n: frame.mean(frame.volume, n),
        window,
        size("volume_{n}d_avg"),
        periods=(5, 20, 60),
        needs="volume",
    ),
    Feature(
        "volatility_{n}d",
        "`std_return_{n}`",
        lambda frame, n: frame[f"std_return_{n}"],
        steps,
        Filter(),
        periods=(5, 20, 60),
        shortest=2,
    ),
    Feature(
        "historical_volatility_{n}d",
        "`historical_vol_{n}`",
        lambda frame, n: frame[f"historical_vol_{n}"],
        steps,
        Filter(),
        periods=(60,),
        shortest=2,
    ),
    Feature(
        "liquidity_score",
        "Mean turnover (close times volume) of 5 bars over that of 60",
        liquidity,
        59,
        Filter(),
        needs="volume",
    ),
    Feature(
        "beta",
        "Regression slope of n one-bar returns on those of the benchmark",
        beta,
        steps,
        Filter(),
        default_period=60,
        shortest=2,
        needs="benchmark",
    ),
)
