"""What each market of a basket added to a bot's return."""

from collections.abc import Mapping
from typing import Any

# `markets` of a row: by symbol, its `metrics` and any `holdout`, each None if it took no part.
ByMarket = Mapping[str, Mapping[str, Any]]


def shares_of(markets: ByMarket) -> dict[str, float]:
    """Each market has an equal part of the money, unless it has a `share` of one account."""
    traded = {symbol: each for symbol, each in markets.items() if each["metrics"]}
    return {
        symbol: each.get("share", (each["metrics"]["total_return"] or 0.0) / len(traded))
        for symbol, each in traded.items()
    }


def ranked_markets(markets: ByMarket) -> list[str]:
    shares = shares_of(markets)
    return sorted(markets, key=lambda symbol: -shares.get(symbol, -float("inf")))


def describe_gains(markets: ByMarket) -> str:
    def gained(window: str, noun: str = "") -> str | None:
        returns = [
            each[window]["total_return"] or 0.0 for each in markets.values() if each.get(window)
        ]
        noun += "s" * (bool(noun) and len(returns) > 1)
        count = f"{sum(gain > 0 for gain in returns):,} of {len(returns):,} {noun}"
        return count.rstrip() if returns else None

    searched = gained("metrics", "market")
    if held_out := gained("holdout", "" if searched else "market"):
        in_search = f"{searched} in the search, and on " if searched else ""
        return f"It gained on {in_search}{held_out} in the holdout."
    return f"It gained on {searched}." if searched else "None of them has enough bars."
