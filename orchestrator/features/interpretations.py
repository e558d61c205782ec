"""How a feature is read: which conditions on it make sense on unseen prices.

In the names that a reading holds, `{n}` stands for the feature's own period.
"""

from dataclasses import dataclass

USUAL_PERIODS = (5, 10, 20, 50, 100, 200)


@dataclass(frozen=True)
class Oscillator:
    """Free of scale, and bullish on one side of its centre as it is bearish on the other."""

    centre: float = 0.0


@dataclass(frozen=True)
class Filter:
    """Free of scale and of direction, so both sides get the same condition."""


@dataclass(frozen=True)
class Paired:
    """Free of scale; says of one direction what `mirror` says of the other."""

    mirror: str


@dataclass(frozen=True)
class Compared:
    """In units of price or volume, so it is held against `partners` and never a fixed number."""

    partners: tuple[str, ...]  # "0" is one, for a signed quantity
    mirror: str | None = None  # the opposite band, for the short side
    directional: bool = True
    companion: str | None = None  # the same idea free of scale, which does take thresholds


Reading = Oscillator | Filter | Paired | Compared


def usual_periods(template: str) -> tuple[str, ...]:
    return tuple(template.format(n=period) for period in USUAL_PERIODS)


def level(mirror: str | None = None) -> Compared:
    """A price level, held against the close and its quickest averages."""
    return Compared(("close", "ema_5", "ema_10", "ema_20"), mirror)


def size(template: str, companion: str | None = None) -> Compared:
    """An amount without direction, held against its like over other periods."""
    return Compared(usual_periods(template), directional=False, companion=companion)


def signed(companion: str | None = None, *partners: str) -> Compared:
    return Compared((*partners, "0"), companion=companion)
