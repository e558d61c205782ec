"""A portfolio's outcome in words."""

from orchestrator.figures import figure_cells, percent
from orchestrator.portfolio.portfolio_json import Mix
from orchestrator.portfolio.settings import PortfolioSettings
from orchestrator.statistics.verdict_json import Performance

_FEW_IN_THE_TAIL = 10


def describe_outcome(mix: Mix, settings: PortfolioSettings, market: Performance | None) -> str:
    count, outcome = len(mix["weights"]), mix["holdout"]
    bots = f"{count} bots with {settings.weights.replace('_', '-')} weights"
    bots = bots if count > 1 else "One bot"
    if outcome is None or market is None:
        return (
            f"{bots} made {percent(mix['search']['total_return'], True)} in the search window. "
            "There is no holdout, and figures from the bars that chose the bots prove nothing."
        )
    sharpe, made, drawdown, _ = figure_cells(outcome)
    return (
        f"{bots}, chosen from the search window alone, made {made} in the holdout, with a Sharpe "
        f"ratio of {sharpe} and a largest drawdown of {drawdown}. Holding the market made "
        f"{percent(market['total_return'], True)}."
    )


def list_caveats(mix: Mix, settings: PortfolioSettings, candidates: int, status: str) -> list[str]:
    notes, count = [], len(mix["weights"])
    if status != "edge":
        notes.append("The run's verdict confirmed no finalist, and combining bots proves no edge.")
    if count < min(settings.size, candidates):
        notes.append(
            f"Only {count} of the {candidates} candidates could be taken with no correlation "
            f"above {settings.max_correlation:g}; raise --max-correlation for more."
        )
    elif count < settings.size:
        notes.append(f"Only {count} of the run's best bots made money in the search window.")
    risk = (mix["holdout"] or mix["search"])["day_risk"]
    tail = round(risk["periods"] * (1 - settings.confidence.value), 9)
    if 0 < tail < _FEW_IN_THE_TAIL:
        days = f"{risk['periods']:,} day{'s' * (risk['periods'] > 1)}"
        if risk["value_at_risk"] is None:
            notes.append(f"A daily value at risk at {settings.confidence} needs more than {days}.")
        else:
            notes.append(
                f"The daily value at risk and expected shortfall rest on only {days}, so expect "
                "worse days than they show."
            )
    return notes
