"""`portfolio.json`. Shares and returns are fractions; a loss at risk is a positive number."""

from pathlib import PurePath
from typing import Any, TypedDict

from orchestrator.engine.performance import Performance
from orchestrator.statistics.verdict_json import Curve

PORTFOLIO = "portfolio.json"


class Risk(TypedDict):
    periods: int
    value_at_risk: float | None  # None where the periods are too few to reach the tail
    expected_shortfall: float | None


class Outcome(Performance):
    bar_risk: Risk
    day_risk: Risk
    curve: Curve


class Mix(TypedDict):
    weights: list[float]  # of the starting balance, in the order of `members`
    search: Outcome
    holdout: Outcome | None


class Member(TypedDict):
    bot_id: int | None  # None for a bot file
    source: str  # This and `market` are blank in format 1.
    market: str
    run: str | None  # the folder of the run whose costs and timeframe it traded with
    rank: int  # on the leaderboard, from 1
    bot: dict[str, Any]
    search_sharpe: float | None
    holdout_sharpe: float | None


class Portfolio(TypedDict):
    release: str | None  # that computed it; None before 1.2
    text: str
    notes: list[str]
    weighting: str  # the key of `mixes` that was asked for
    confidence: float  # of the value at risk and the expected shortfall
    max_correlation: float
    candidates: int
    settings: dict[str, Any]  # those that were given in place of the runs' own, for `signal`
    needs_data: bool  # Its bots traded other bars than their runs'.
    members: list[Member]
    correlations: list[list[float]]  # of the members' returns a bar, in the search window
    mixes: dict[str, Mix]  # "equal", "risk_parity" and "minimum_variance"
    buy_and_hold: dict[str, Performance | None]  # "search" and "holdout"


def member_names(portfolio: Portfolio) -> list[str]:
    """Ids alone, where they are all of one run."""
    members = portfolio["members"]
    runs = {each["source"].removesuffix(f":{each['bot_id']}") for each in members}
    is_one_run = len(runs) == 1 and members[0]["bot_id"] is not None
    return [
        str(each["bot_id"]) if is_one_run else PurePath(each["source"]).name for each in members
    ]
