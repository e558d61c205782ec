"""`validation.json`. Shares and returns are fractions, and times are ISO 8601 in UTC.

Each part has a `text`: its finding in a sentence or two.
"""

from typing import Any, NotRequired, TypedDict

from orchestrator.engine.metrics import Metrics
from orchestrator.engine.performance import Performance
from orchestrator.statistics.verdict_json import Curve

VALIDATION = "validation.json"


class Figures(TypedDict):
    """A figure is None where it overflowed, or is a ratio with nothing lost."""

    sharpe_ratio: float | None
    total_return: float | None
    max_drawdown: float | None
    total_trades: int
    sortino_ratio: float | None  # This and the next three are not in formats 1 and 2.
    cagr: float | None
    calmar_ratio: float | None
    exposure: float


class Stretch(TypedDict):
    first: str
    last: str
    period: NotRequired[str]  # by the bars' own dates, since 1.2
    first_bar: int
    bars: int


class Fold(TypedDict):
    search: Stretch
    test: Stretch
    bot: dict[str, Any] | None  # None where no bot qualified: the curve then stays flat
    in_sample: Figures | None
    out_of_sample: Figures | None


class WalkForward(TypedDict):
    text: str
    anchored: bool
    gap: int  # bars
    searched: int  # ids in each fold's search
    full_size: int  # ids in the run's own; where it is larger, a smaller search stood in
    seed: int
    folds: list[Fold]
    joined: Figures
    buy_and_hold: Performance
    p_value: float | None  # the verdict's test, on the joined returns
    curve: Curve


class Permutation(TypedDict):
    text: str
    objective: str
    searched: int
    full_size: int
    seed: int
    actual: float | None  # the best fitness of a search of that size on the real bars
    shuffled: list[float | None]  # the same on each shuffle; None where no bot qualified
    p_value: float | None


class Overfitting(TypedDict):
    text: str
    probability: float
    loss_share: float  # of splits in which the best bot lost money on the other half
    bots: int
    cycles: int
    possible_splits: float
    seed: int
    # One value a split, for the bot that was best on its chosen half:
    ranks: list[float]  # on the other half, from 0 (worst) to 1 (best)
    in_sample: list[float]  # the sum of its cycle returns on the chosen half
    out_of_sample: list[float]


class Range(TypedDict):
    low: float  # the 5th percentile
    median: float
    high: float  # the 95th


class Bootstrap(TypedDict):
    total_return: Range
    max_drawdown: Range
    loss_share: float  # of resamples that end below their start


class Neighbour(Figures):
    change: str  # such as "take_profit 2% to 2.4%"


class Neighbours(TypedDict):
    median_sharpe: float | None  # None, like the next two, for a bot with nothing to move
    worst_sharpe: float | None
    profitable_share: float | None
    each: list[Neighbour]


class Stresses(TypedDict):
    as_found: Figures
    doubled_costs: Figures
    late_entry: Figures
    trade_through: Figures
    neighbours: Neighbours
    bootstrap: Bootstrap
    contested_share: float | None  # of trades whose stop and target shared a bar; None without any


class OtherPeriod(TypedDict):
    name: str  # "before", "during" or "after" the search window's dates
    first: str
    last: str
    figures: Figures
    buy_and_hold: Performance


class OnOtherMarket(TypedDict):
    symbol: str
    file: str
    figures: Figures | None
    error: str | None  # why there are none, such as a column that this market lacks
    buy_and_hold: Performance
    periods: list[OtherPeriod]  # empty where no dates overlap the search's
    warnings: list[str]


class FinalistChecks(TypedDict):
    bot_id: int
    search: Stresses
    holdout: Stresses | None
    other_markets: list[OnOtherMarket]


class Parts(TypedDict, total=False):
    """The parts that run on the cluster. A stored validation has all three keys."""

    walk_forward: WalkForward | None
    permutation: Permutation | None
    overfitting: Overfitting | None


class Validation(Parts):
    release: str | None  # that computed it; None before 1.2
    finalists: list[FinalistChecks]
    missing: dict[str, str]  # for each part that is None, a sentence on why


def figures_of(metrics: Metrics) -> Figures:
    return Figures(
        sharpe_ratio=metrics["sharpe_ratio"],
        total_return=metrics["total_return"],
        max_drawdown=metrics["max_drawdown"],
        total_trades=metrics["total_trades"],
        sortino_ratio=metrics["sortino_ratio"],
        cagr=metrics["cagr"],
        calmar_ratio=metrics["calmar_ratio"],
        exposure=metrics["exposure"],
    )


def stretches_of(market: OnOtherMarket) -> list[tuple[str, Figures | None, Performance]]:
    """What tables show: the dates that overlap the search apart, if any do."""
    names = {
        "before": "before the search",
        "during": "the search's dates",
        "after": "after the search",
    }
    periods = [(names[p["name"]], p["figures"], p["buy_and_hold"]) for p in market["periods"]]
    return [*periods] or [("all", market["figures"], market["buy_and_hold"])]
