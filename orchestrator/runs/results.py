"""`result.json`, `summary.json`, `sample.json` and `heat_maps.json`.

Shares and returns are fractions, and what is undefined is None.
"""

from typing import Any, Generic, Literal, NotRequired, TypedDict, TypeVar

from orchestrator.bots.idle_rules import LeftOut
from orchestrator.engine.assumed_costs import Costs
from orchestrator.engine.metrics import MarketMetrics, Metrics
from orchestrator.engine.performance import Performance
from orchestrator.runs.manifest import MarketEntry, Release
from orchestrator.statistics.verdict_json import Verdict

RESULT = "result.json"
SUMMARY = "summary.json"
SAMPLE = "sample.json"


class Windows(TypedDict):
    """Figures in the search window and in the holdout. None where there are no bars."""

    metrics: Metrics | None
    holdout: Metrics | None


class Account(TypedDict):
    """Figures of a bot that has some in the search window."""

    metrics: Metrics
    holdout: Metrics | None


class Unseen(Windows):
    """On the markets that a basket keeps from the search."""

    account: NotRequired[Windows]  # not in format 2
    markets: dict[str, MarketMetrics]


class SourceMetrics(TypedDict):
    sharpe_ratio: float | None
    total_return: float | None
    max_drawdown: float | None
    total_trades: int


class RowDetails(TypedDict, total=False):
    """What one kind of job adds to a bot's row."""

    parameters: dict[str, Any]  # of a grid, by the user's names
    source: str  # This and the next two are a retest's.
    source_metrics: SourceMetrics | None  # None for a bot file
    source_is_earlier: bool


class BotRow(Account, RowDetails):
    bot_id: int
    bot: dict[str, Any]  # as in a bot file
    expected_sharpe: NotRequired[float]  # of its one curve, in a search's or grid's shown rows
    # Without any one of these it makes the same trades in the search. In the first 100 rows shown.
    idle_rules: NotRequired[list[LeftOut]]
    # On a basket, in the rows that are shown:
    account: NotRequired[Account]  # of its one curve; not in format 2
    markets: NotRequired[dict[str, MarketMetrics]]
    unseen: NotRequired[Unseen]


class TradeMetrics(TypedDict):
    """Of some trades of a log."""

    fitness_score: float | None
    sum_return: float | None
    mean_return: float | None
    win_rate: float | None
    profit_factor: float | None
    t_statistic: float | None
    total_trades: int
    winning_trades: int
    losing_trades: int


class CombinationMetrics(TradeMetrics):
    targets: int
    stops: int
    neither: int
    trades_hash: str


class Levels(TypedDict):
    target: str
    stop: str


class Combination(TypedDict):
    filters: dict[str, dict[str, Any]]  # the user's values, by column and kind of filter
    stages: list[Levels]


class CombinationRow(TypedDict):
    bot_id: int
    parameters: Combination
    metrics: CombinationMetrics
    holdout: CombinationMetrics | None
    band: NotRequired[dict[str, Any]]  # with `top_per`: that column, and the user's value


class WorkloadRow(TypedDict):
    id: int
    metrics: dict[str, float | None]  # by the user's names


Row = BotRow | CombinationRow
RowT = TypeVar("RowT", bound=Row, covariant=True)


class Population(TypedDict):
    qualified: int
    removed_by: dict[str, int]  # by constraint
    traded: NotRequired[int]  # This and the last three are of bots alone.
    profitable: int
    trades: NotRequired[int]
    sharpe_mean: NotRequired[float | None]  # over those that traded
    sharpe_deviation: NotRequired[float | None]


class BuyAndHold(TypedDict):
    search: Performance
    holdout: Performance | None


class BasketSummary(TypedDict):
    """Curves are the best bot's in brief, by window."""

    combine: str | None  # None with one account, which has the last three
    growth: dict[str, list[float]]
    max_open: NotRequired[int]
    open_positions: NotRequired[dict[str, list[float]]]  # the mean of each stretch
    crowded_out: NotRequired[dict[str, int]]


class Generation(TypedDict):
    generation: int
    best: float | None  # so far
    best_child: float | None
    median: float | None
    qualified: int


class Baseline(TypedDict):
    """Every trade of a log, left as the log has it."""

    exits: Literal["logged", "last_price"]
    metrics: TradeMetrics
    holdout: TradeMetrics | None


class ForwardRow(TypedDict):
    bot_id: int
    source: str
    metrics: Metrics  # on a basket, of its one curve


class ForwardFigures(TypedDict):
    """On the bars that no run behind a retest's bots saw. The verdict is on these."""

    first: str
    last: str
    bars: int
    rows: list[ForwardRow]  # in the order of the verdict's finalists
    buy_and_hold: Performance


class EarlierRelease(Release):
    text: str


class ChoiceMade(TypedDict):
    """The flags of `top`, and how many rows they found."""

    where: str | None
    sort: str | None
    distinct: float | None
    limit: int | None
    matched: int
    stored: int


class ResultHeading(TypedDict):
    """What the runner adds to the findings of any job."""

    kind: str
    evaluated: int
    seconds: float
    device: str
    workers: int
    # These are added on opening.
    run: NotRequired[str]
    earlier_release: NotRequired[EarlierRelease]
    begun_by: NotRequired[Release]


class ResultDetails(TypedDict, total=False):
    """What one kind of job adds to its result."""

    buy_and_hold: BuyAndHold  # of bots
    basket: BasketSummary
    generations: list[Generation]  # of a search
    baseline: Baseline  # of a trade log
    forward_test: ForwardFigures  # of a retest


class StrategyFindings(ResultDetails, Generic[RowT]):
    evaluated: int
    objective: str
    costs: Costs
    population: Population
    top: list[RowT]
    verdict: Verdict
    confirmed: NotRequired[list[RowT]]  # confirmed finalists that `top` leaves out


class WorkloadFindings(TypedDict):
    evaluated: int
    objective: str
    top: list[WorkloadRow]


Findings = StrategyFindings[Any] | WorkloadFindings


class StrategyResult(ResultHeading, StrategyFindings[RowT]):
    market: MarketEntry
    choice: NotRequired[ChoiceMade]


class WorkloadResult(ResultHeading, WorkloadFindings):
    market: None


BotResult = StrategyResult[BotRow]
TradeGridResult = StrategyResult[CombinationRow]


class Histogram(TypedDict):
    edges: list[float]
    counts: list[int]


class Summary(TypedDict, Generic[RowT]):
    histogram: Histogram  # of the fitness
    shortlist: list[RowT]


class PartEffect(TypedDict):
    """Differences in Sharpe ratio between the bots with a part and those without it."""

    kind: str
    name: str
    reading: str | None  # of an indicator: the half of its rules that this is about
    bots: int  # of the sample
    effect: float  # before costs, and without the markets' drift
    from_costs: float
    from_drift: float
    p_value: float  # allowing for the number of parts
    beyond_luck: bool


class Explanation(TypedDict):
    sampled: int  # bots that traded
    parts: list[PartEffect]  # the highest effect first


class RunExplanation(Explanation):
    """What `explain` gives."""

    run: str
    market: MarketEntry
    config: NotRequired[str]  # With --out: that file, and the keys of its space that are narrowed.
    narrowed: NotRequired[list[str]]


class SampleFindings(TypedDict):
    period_weights: list[float]
    explanation: Explanation


class FitnessMap(TypedDict):
    """Over one or two of a grid's lists."""

    x: str
    y: str | None
    x_values: list[str]
    y_values: list[str]
    z: list[list[float | None]]  # [y][x]
    fixed: dict[str, Any]  # the user's values of the other lists


class FitnessMaps(TypedDict):
    score: str
    maps: list[FitnessMap]
