"""Longer views of the same bars, and the market against a benchmark."""

from collections.abc import Callable

import numpy as np

from orchestrator.data.bars import Bars, Floats
from orchestrator.errors import InputError
from orchestrator.features.catalogue.common import channel_width
from orchestrator.features.catalogue.trend import MACD_WARM_UP, convergence
from orchestrator.features.feature import Feature, family, steps, window
from orchestrator.features.frame import Frame
from orchestrator.features.interpretations import Filter, Oscillator, signed, size
from orchestrator.features.operations import Array

WEEK = 5
_SPANS = {"weekly": WEEK, "monthly": 20, "quarterly": 60}


def weekly(frame: Frame, compute: Callable[[Array], Array]) -> Array:
    """At each bar, an indicator of every fifth close up to it: five series, interleaved."""
    rows, bars = frame.close.shape
    weeks = -(-bars // WEEK)
    padded = frame.xp.full((rows, weeks * WEEK), np.nan)
    padded[:, :bars] = frame.close
    apart = padded.reshape(rows, weeks, WEEK).transpose(0, 2, 1).copy()
    values = compute(apart.reshape(rows * WEEK, weeks)).reshape(rows, WEEK, weeks)
    return values.transpose(0, 2, 1).reshape(rows, weeks * WEEK)[:, :bars].copy()


def weekly_macd(frame: Frame) -> Array:
    line = weekly(frame, lambda closes: convergence(frame, closes))
    line[:, : WEEK * MACD_WARM_UP] = np.nan
    return line


def liquidity(frame: Frame) -> Array:
    turnover = frame.close * frame.volume
    return frame.ratio(frame.mean(turnover, WEEK), frame.mean(turnover, 60))


def check_benchmark(bars: Bars, benchmark: Bars) -> None:
    lengths = bars.interval_seconds, benchmark.interval_seconds
    # The close of a longer bar is not yet known when the shorter bars within it close.
    if all(lengths) and not 0.9 < lengths[0] / lengths[1] < 1.1:
        raise InputError(
            f"the benchmark {benchmark.symbol} has bars of {lengths[1]:g} s and {bars.symbol} of "
            f"{lengths[0]:g} s; give both the same length with --timeframe"
        )


def benchmark_closes(bars: Bars, benchmark: Bars) -> Floats:
    """The benchmark's latest close at each bar; NaN outside its history."""
    check_benchmark(bars, benchmark)
    latest = np.searchsorted(benchmark.time, bars.time, side="right") - 1
    covered = (latest >= 0) & (bars.time <= benchmark.time[-1])
    return np.where(covered, benchmark.close[latest], np.nan)


def beta(frame: Frame, period: int) -> Array:
    assert frame.benchmark is not None
    closes = frame.gather(benchmark_closes(bars, frame.benchmark) for bars in frame.markets)
    market = frame.growth(closes)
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
