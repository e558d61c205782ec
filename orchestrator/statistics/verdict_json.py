"""`verdict` in a result. Sharpe ratios are annual; shares are fractions."""

from typing import Literal, NotRequired, TypedDict, get_args

Status = Literal["edge", "no_edge", "inconclusive"]
Stress = Literal["tick", "spread", "fills"]
STRESSES: tuple[Stress, ...] = get_args(Stress)  # Each is added to those before it.
Reason = Literal[
    "confirmed",
    "contradicted",
    "nothing_qualified",
    "no_holdout",
    "few_trades",
    "lost_in_search",
    "drift",
    "within_luck",
    "seen_before",
    "searched_on",
    Stress,
]


class Curve(TypedDict):
    """Thinned to a few thousand points that keep the extremes. The lists are equally long."""

    time: list[int]  # milliseconds since 1970, UTC
    equity: list[float]  # money, from the run's starting balance
    drawdown: list[float]  # from 0 to 1, measured before thinning
    buy_and_hold: list[float]  # the same money put into the market


class Finalist(TypedDict):
    bot_id: int
    search_sharpe: float
    holdout_sharpe: float | None
    holdout_sharpe_without_drift: float | None  # never above `holdout_sharpe`
    holdout_trades: int | None
    p_value: float | None  # corrected for the number of finalists; None with too few trades
    p_value_alone: float | None  # as if it were the only finalist
    p_value_overall: float | None  # also for earlier looks; 1 if it was searched on the holdout
    tries: float | None  # the unrelated tries that those amount to; None without earlier looks
    needed_sharpe: float | None  # about what it would have had to show, without the drift
    searched_on: list[str]  # the earlier runs that chose it, or its like, on bars of this holdout
    fresh_share: float  # of the holdout: what those runs left
    p_value_stressed: float | None  # the highest under the stresses, if it passed without them
    failed_stress: Stress | None
    confirmed: bool


class Findings(TypedDict):
    edge: bool
    status: Status
    reason: Reason
    p_value: float | None  # the lowest of the finalists'
    p_value_overall: float | None  # likewise; it decides the status
    looks: int  # earlier ones at this holdout's prices
    looked_at_by: list[str]  # their names, oldest first
    bots_seen: int  # whose holdout figures they showed
    tick: float | None  # over the price, where it is larger than the costs
    spread: float | None  # that the prices reveal, likewise
    level: float
    finalists: list[Finalist]
    trials: int
    deflated_sharpe: float | None  # a probability, for the search's best
    luck_sharpe: float | None  # the best of `trials` independent bots without skill
    trial_deviation: float | None  # of Sharpe ratios without skill; both figures above use it
    smallest_confirmable_sharpe: float | None
    earlier_runs: list[str]  # in the same folder, that saw this holdout
    record_error: NotRequired[str]  # why the record of looks could not be read


class Verdict(Findings):
    text: str
    notes: list[str]  # further sentences, to print under the text
