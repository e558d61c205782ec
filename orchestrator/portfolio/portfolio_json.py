"""`portfolio.json`. Shares and returns are fractions; a loss at risk is a positive number."""

from typing import Any, TypedDict

from orchestrator.statistics.verdict_json import Curve, Performance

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
    bot_id: int
    rank: int  # on the leaderboard, from 1
    bot: dict[str, Any]
    search_sharpe: float | None
    holdout_sharpe: float | None


class Portfolio(TypedDict):
    text: str
    notes: list[str]
    weighting: str  # the key of `mixes` that was asked for
    confidence: float  # of the value at risk and the expected shortfall
    max_correlation: float
    candidates: int
    members: list[Member]
    correlations: list[list[float]]  # of the members' returns a bar, in the search window
    mixes: dict[str, Mix]  # "equal", "risk_parity" and "minimum_variance"
    buy_and_hold: dict[str, Performance | None]  # "search" and "holdout"
