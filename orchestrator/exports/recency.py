"""Whether a market's last bar is finished, and recent."""

from datetime import UTC, datetime

import numpy as np

from orchestrator.data.timeframes import format_span, format_time
from orchestrator.engine.market import Market
from orchestrator.errors import InputError
from orchestrator.features.views import TimedBars

_RECENT_BARS = 2000  # whose pauses show the market's closing hours


def now() -> np.datetime64:
    return np.datetime64(datetime.now(UTC).replace(tzinfo=None), "us")


def finished_bars(market: Market, is_closed: bool) -> tuple[Market, list[str]]:
    """With warnings. `is_closed` vouches for the last bar, as after a day's session."""
    timed, warnings = TimedBars.of(market.bars), []
    time, ends = market.bars.time, timed.known_at
    count = min(int(ends.searchsorted(now(), "right")), len(time) - market.bars.ends_partway)
    if count < len(time) and not is_closed:
        if count <= market.warm_up:
            raise InputError(f"{market.bars.symbol} has no finished bar; check --timezone")
        when = format_time(market.bars.shown_time(count))
        warnings.append(
            f"the bar of {when} is unfinished, and is left out; if its session is over, "
            "add --closed"
        )
        market, time, ends = market[:count], time[:count], ends[:count]
    pauses = (time[1:] - ends[:-1])[-_RECENT_BARS:] / np.timedelta64(1, "s")
    usual = np.sort(pauses)[-2] if len(pauses) > 1 else 0.0  # One long pause may be a fault.
    if (age := float((now() - ends[-1]) / np.timedelta64(1, "s"))) > usual + timed.seconds:
        ago = " ".join(format_span(round(age)).split()[:2])
        warnings.append(
            f"the data is stale: its last bar closed {ago} ago, so later ones are missing"
        )
    return market, warnings
