"""Statistics of returns and closes."""

from orchestrator.features.catalogue.common import annualiser, close_deviation, with_atr_companion
from orchestrator.features.feature import Feature, family, steps, window
from orchestrator.features.frame import Frame, Values, reused
from orchestrator.features.interpretations import Filter, Oscillator


@reused
def return_moments(frame: Frame, period: int) -> Values:
    return frame.moments(frame["return_1d"], period)


def skew(frame: Frame, n: int) -> Values:
    variance, third, _ = return_moments(frame, n)
    return frame.ratio(third, variance * frame.sqrt(variance)) * ((n * (n - 1)) ** 0.5 / (n - 2))


def kurtosis(frame: Frame, n: int) -> Values:
    variance, _, fourth = return_moments(frame, n)
    raw = frame.ratio(fourth, variance * variance)
    return (raw * (n + 1) - 3 * (n - 1)) * ((n - 1) / ((n - 2) * (n - 3)))


def sharpe_ratio(frame: Frame, period: int) -> Values:
    mean, deviation = frame[f"mean_return_{period}"], frame[f"std_return_{period}"]
    return frame.ratio(mean, deviation, 0.0) * annualiser(frame)


FEATURES = family(
    "Statistical",
    Feature(
        "return_{n}d",
        "Change of the close over n bars, as a fraction",
        lambda frame, n: frame.growth(frame.close, n),
        steps,
        Oscillator(),
        periods=(1, 5, 10, 20),
    ),
    Feature(
        "z_score_{n}",
        "The close less `sma_{n}`, in population deviations of n closes",
        lambda frame, n: frame.ratio(
            frame.close - frame[f"sma_{n}"], close_deviation(frame, n), 0.0
        ),
        window,
        Oscillator(),
        periods=(20, 50),
        shortest=2,
    ),
    Feature(
        "mean_return_{n}",
        "Mean of n one-bar returns",
        lambda frame, n: frame.mean(frame["return_1d"], n),
        steps,
        Oscillator(),
        periods=(10, 20, 50),
    ),
    Feature(
        "std_return_{n}",
        "Sample deviation of n one-bar returns",
        lambda frame, n: frame.deviation(frame["return_1d"], n, sample=True),
        steps,
        Filter(),
        periods=(10, 20, 50),
        shortest=2,
    ),
    Feature(
        "skew_{n}",
        "Sample skewness of n one-bar returns",
        skew,
        steps,
        Oscillator(),
        periods=(10, 20, 50),
        shortest=3,
    ),
    Feature(
        "kurtosis_{n}",
        "Sample excess kurtosis of n one-bar returns: 0 for a normal",
        kurtosis,
        steps,
        Filter(),
        periods=(10, 20, 50),
        shortest=4,
    ),
    Feature(
        "sharpe_ratio_{n}",
        "`mean_return_{n}` over `std_return_{n}`, annualised",
        sharpe_ratio,
        steps,
        Oscillator(),
        periods=(20,),
        shortest=2,
    ),
    *with_atr_companion(
        Feature(
            "lr_slope_{n}",
            "Regression slope of n closes, in price a bar",
            lambda frame, n: frame.slope(frame.close, n),
            window,
            None,
            periods=(10, 20, 50, 100),
            shortest=2,
        )
    ),
)
