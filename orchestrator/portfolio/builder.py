"""`portfolio`: members and weights from the search window, and how they fared in the holdout."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.data.bars import Floats
from orchestrator.engine.basket_replay import replay_on
from orchestrator.engine.window import bars_a_year
from orchestrator.errors import InputError
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.jobs.strategy_job import Row, read_shortlist
from orchestrator.portfolio.description import describe_outcome, list_caveats
from orchestrator.portfolio.portfolio_json import PORTFOLIO, Member, Mix, Outcome, Portfolio
from orchestrator.portfolio.risk import at_day_ends, tail_risk
from orchestrator.portfolio.settings import PortfolioSettings
from orchestrator.portfolio.weights import WEIGHTINGS
from orchestrator.runs.folder import RunFolder
from orchestrator.statistics.curves import performance, returns_of, thinned_curve


def build_portfolio(run: RunFolder, job: BotJob, settings: PortfolioSettings) -> Portfolio:
    shortlist = read_shortlist(run, "portfolio")
    with run.locked():
        portfolio = _combine(job, shortlist, run.result, settings)
        run.write(PORTFOLIO, portfolio)
    return portfolio


def _combine(
    job: BotJob, shortlist: Sequence[Row], result: Row, settings: PortfolioSettings
) -> Portfolio:
    candidates = [
        row | {"rank": rank}
        for rank, row in enumerate(shortlist, 1)
        if (row["metrics"]["total_return"] or 0.0) > 0
    ]
    all_returns = map(returns_of, _growths(job, candidates, "search"))
    chosen = choose_unlike(all_returns, settings.size, settings.max_correlation)
    rows = [candidates[place] for place in chosen]
    if not rows:
        raise InputError(
            f"none of the best {len(shortlist):,} bots in {result['run']} made money in the "
            "search window, so there is nothing to combine; try another search"
        )
    searched = np.array(list(_growths(job, rows, "search")))
    held_out = np.array(list(_growths(job, rows, "holdout"))) if job.has_holdout else None
    covariance = np.atleast_2d(np.cov([returns_of(growth) for growth in searched]))
    deviations, confidence = np.sqrt(np.diag(covariance)), settings.confidence.value

    def mix(weights: Floats) -> Mix:
        def outcome(window: str, growths: Floats) -> Outcome:
            # Each bot trades its share as an account of its own, and nothing is rebalanced.
            return _outcome(job, window, 1 + weights @ (growths - 1), confidence)

        return Mix(
            weights=weights.tolist(),
            search=outcome("search", searched),
            holdout=None if held_out is None else outcome("holdout", held_out),
        )

    mixes = {name: mix(weigh(covariance)) for name, weigh in WEIGHTINGS.items()}
    asked = mixes[settings.weights]
    return Portfolio(
        text=describe_outcome(asked, settings, result["buy_and_hold"]["holdout"]),
        notes=list_caveats(asked, settings, len(candidates), result["verdict"]["status"]),
        weighting=settings.weights,
        confidence=confidence,
        max_correlation=settings.max_correlation,
        candidates=len(candidates),
        members=list(map(_member, rows)),
        correlations=np.clip(covariance / np.outer(deviations, deviations), -1, 1).tolist(),
        mixes=mixes,
        buy_and_hold=result["buy_and_hold"],
    )


def _growths(job: BotJob, rows: Sequence[Row], window: str) -> Iterator[Floats]:
    """One at a time, since a hundred curves of a long history would not fit in memory."""
    bots = [Bot.checked(row["bot"]) for row in rows]
    for replay in replay_on(bots, job.window(window), job.settings):
        yield replay.equity / job.settings.balance


def _outcome(job: BotJob, name: str, growth: Floats, confidence: float) -> Outcome:
    window, returns = job.window(name), returns_of(growth)
    return {
        **performance(growth, returns, bars_a_year(window, job.settings)),
        "bar_risk": tail_risk(returns, confidence),
        "day_risk": tail_risk(returns_of(at_day_ends(window.bars, growth)), confidence),
        "curve": thinned_curve(window.bars, growth, job.settings.balance),
    }


def _member(row: Row) -> Member:
    return Member(
        bot_id=row["bot_id"],
        rank=row["rank"],
        bot=row["bot"],
        search_sharpe=row["metrics"]["sharpe_ratio"],
        holdout_sharpe=row["holdout"] and row["holdout"]["sharpe_ratio"],
    )


def choose_unlike(candidates: Iterable[Floats], size: int, max_correlation: float) -> list[int]:
    """Down the list, each series of returns that is not too like any taken before it."""
    taken: dict[int, Floats] = {}
    for place, returns in enumerate(candidates):
        if returns.min() == returns.max():
            continue
        scores = (returns - returns.mean()) / returns.std()
        # Rounding can carry a copy's correlation just past 1.
        if all(min(np.mean(scores * other), 1) <= max_correlation for other in taken.values()):
            taken[place] = scores
        if len(taken) == size:
            break
    return list(taken)
