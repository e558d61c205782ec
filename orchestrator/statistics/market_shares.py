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
    def gained(window: str) -> str | None:
        returns = [
            each[window]["total_return"] or 0.0 for each in markets.values() if each.get(window)
        ]
        return f"{sum(gain > 0 for gain in returns):,} of {len(returns):,}" if returns else None

    searched, held_out = gained("metrics"), gained("holdout")
    if searched and held_out:
        return f"It gained on {searched} markets in the search, and on {held_out} in the holdout."
    if held_out:
        return f"It gained on {held_out} markets in the holdout."
    return f"It gained on {searched} markets." if searched else "None of them has enough bars."
