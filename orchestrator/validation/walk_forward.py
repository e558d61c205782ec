"""Walk-forward: search one stretch, trade its best bot on the next, and join the results."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.data.arrays import Mask
from orchestrator.data.bars import Bars, Floats
from orchestrator.engine.performance import (
    buy_and_hold,
    continued,
    market_growth,
    performance,
    returns_of,
)
from orchestrator.engine.replay import Replay
from orchestrator.engine.replayer import replay_each, score_accounts
from orchestrator.engine.window import UniverseWindow, bars_a_year
from orchestrator.errors import InputError
from orchestrator.figures import percent
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.statistics.bot_verdict import net_exposure
from orchestrator.statistics.curves import thinned_curve
from orchestrator.statistics.significance import p_value
from orchestrator.statistics.stresses import StressCosts, friction_in, stress_costs
from orchestrator.statistics.verdict import Holdout, weigh
from orchestrator.statistics.verdict_json import STRESSES, Stress
from orchestrator.statistics.verdict_text import FEWEST_TRADES, LEVEL, UNDER_STRESS, describe_p
from orchestrator.validation.proxy_search import ProxySearch, Repeat
from orchestrator.validation.repeats import Found
from orchestrator.validation.settings import ValidationSettings
from orchestrator.validation.validation_json import Figures, Fold, Stretch, WalkForward, figures_of

_FEWEST_TO_SEARCH = 50  # bars
_FEWEST_TO_TEST = 5


class Cut(NamedTuple):
    search: Repeat
    test: range


class _Traded(NamedTuple):
    fold: Fold
    growth: Floats
    returns: Floats
    is_exposed: Mask
    stress_costs: StressCosts
    replay: Replay | None


def plan_folds(bars: int, cycles: int, settings: ValidationSettings, start: int = 0) -> list[Cut]:
    """The test stretches follow each other to the end of the search window, whose first bar is
    `start`."""
    length = int(bars * settings.train.number / 100)
    gap = max(1, bars // 100) if settings.gap is None else settings.gap
    left, folds = bars - length - gap, settings.folds
    if length < (fewest := max(_FEWEST_TO_SEARCH, cycles)):
        raise InputError(
            f"--train {settings.train} of {bars:,} bars leaves a fold {length:,} bars to search, "
            f"and it needs {fewest:,}; raise --train, or search more bars"
        )
    if left < _FEWEST_TO_TEST * folds:
        raise InputError(
            f"{max(left, 0):,} bars are left to test, too few for {folds:,} folds; "
            "lower --folds, --train or --gap"
        )
    edges = [start + length + gap + index * left // folds for index in range(folds + 1)]
    return [
        Cut(
            Repeat(start if settings.anchored else first - gap - length, first - gap),
            range(first, stop),
        )
        for first, stop in pairwise(edges)
    ]


def conclude_folds(
    proxy: ProxySearch, cuts: Sequence[Cut], found: Sequence[Found], settings: ValidationSettings
) -> WalkForward:
    job = proxy.job
    traded = [_trade(job, cut, each) for cut, each in zip(cuts, found, strict=True)]
    window = job.universe.traded_from(cuts[0].test.start)
    pace = bars_a_year(window, job.settings)
    growth = np.concatenate(continued([each.growth for each in traded]))
    returns = np.concatenate([each.returns for each in traded])
    is_exposed = np.concatenate([each.is_exposed for each in traded])
    folds = [each.fold for each in traded]
    trades = sum(fold["out_of_sample"]["total_trades"] for fold in folds if fold["out_of_sample"])
    joined = Figures(**performance(growth, is_exposed, pace), total_trades=trades)
    chances: list[tuple[Stress | None, float]] = []
    if trades >= FEWEST_TRADES:
        accounts = 1 if job.settings.max_open else len(window.members)
        risks, passive = _joined_market_parts(window, [each.replay for each in traded], accounts)
        costs = {it: np.concatenate([each.stress_costs[it] for each in traded]) for it in STRESSES}
        held = Holdout(returns[:, None], [trades], pace, risks[:, None], passive[:, None])
        held = replace(held, stress_costs={it: own[:, None] for it, own in costs.items()})
        chances = _chances(held, settings.seed)
    return WalkForward(
        text=f"{_describe(folds, joined, chances)} {proxy.describe()}".strip(),
        anchored=settings.anchored,
        gap=cuts[0].test.start - cuts[0].search.stop,
        searched=proxy.searched,
        full_size=proxy.full_size,
        seed=settings.seed,
        folds=folds,
        joined=joined,
        buy_and_hold=buy_and_hold(window.bars, pace),
        p_value=max((chance for _, chance in chances), default=None),
        curve=thinned_curve(window.bars, growth, job.settings.balance),
    )


def _chances(held: Holdout, seed: int) -> list[tuple[Stress | None, float]]:
    """The p-value as booked, and then under each stress for as long as it passes."""
    chances = []
    for stress, each in chain([(None, held)], held.stressed()):
        evidence = weigh(each, seed)
        chances.append((stress, p_value(evidence.scores[0], evidence.by_chance[:, 0])))
        if chances[-1][1] > LEVEL:
            break
    return chances


def _trade(job: BotJob, cut: Cut, found: Found) -> _Traded:
    """As in the holdout, features see all earlier bars and trading starts afresh."""
    searched, settings = range(cut.search.first, cut.search.stop), job.settings
    fold = Fold(
        search=_stretch(job.universe.bars, searched),
        test=_stretch(job.universe.bars, cut.test),
        bot=found["bot"],
        in_sample=None,
        out_of_sample=None,
    )
    if found["bot"] is None:
        nothing = np.zeros(len(cut.test))
        return _Traded(
            fold, nothing + 1, nothing, nothing > 0, dict.fromkeys(STRESSES, nothing), None
        )
    bots = [Bot.checked(found["bot"])]
    seen = cut.search.of(job.universe).searched(settings)
    unseen = job.universe.until(cut.test.stop).traded_from(cut.test.start)
    replay = next(replay_each(bots, unseen, settings))
    fold["in_sample"] = figures_of(score_accounts(bots, seen, settings)[0])
    fold["out_of_sample"] = figures_of(replay.account)
    growth = replay.equity / settings.balance
    costs = stress_costs(replay, [friction_in(member, settings) for member in unseen.members])
    return _Traded(fold, growth, replay.returns, replay.is_exposed, costs, replay)


def _joined_market_parts(
    window: UniverseWindow, replays: Sequence[Replay | None], accounts: int
) -> tuple[Floats, Floats]:
    """As `market_parts`, with each market's average position taken over all the folds."""
    exposures = {member.bars.symbol: np.zeros(len(member)) for member in window.members}
    weights = {symbol: np.full(len(it), 1 / accounts) for symbol, it in exposures.items()}
    times = {member.bars.symbol: member.bars.time for member in window.members}
    for replay in filter(None, replays):
        for each in replay.weighted_markets():
            if (symbol := each.replay.window.bars.symbol) in times:
                rows = times[symbol].searchsorted(each.replay.window.time)
                exposures[symbol][rows], weights[symbol][rows] = net_exposure(each), each.weight
    markets = [
        weights[it.bars.symbol] * returns_of(market_growth(it.bars)) for it in window.members
    ]
    pairs = list(zip(exposures.values(), markets, strict=True))
    risks = window.total(held * market for held, market in pairs)
    return risks, window.total(held.mean() * market for held, market in pairs)


def _stretch(bars: Bars, rows: range) -> Stretch:
    first, last = bars.time_at(rows[0]).isoformat(), bars.time_at(rows[-1]).isoformat()
    period = bars[rows.start : rows.stop].period
    return Stretch(first=first, last=last, period=period, first_bar=rows.start, bars=len(rows))


def _describe(
    folds: Sequence[Fold], joined: Figures, chances: Sequence[tuple[Stress | None, float]]
) -> str:
    searched = [fold["in_sample"]["sharpe_ratio"] or 0.0 for fold in folds if fold["in_sample"]]
    if not searched:
        return "No bot qualified in any fold."
    tested = [fold["out_of_sample"] for fold in folds if fold["out_of_sample"]]
    gains = sum((figures["total_return"] or 0.0) > 0 for figures in tested)
    total = joined["total_return"] or 0.0
    text = (
        f"Trading each fold's best bot on the bars that followed made "
        f"{percent(total, signed=True)}, with a gain in {gains} of {len(folds)} folds. "
        f"The Sharpe ratio was {joined['sharpe_ratio']:.2f}, "
        f"against {fmean(searched):.2f} in the searches."
    )
    if not chances:
        return f"{text} The trades are too few to test."
    stress, chance = max(chances, key=lambda pair: pair[1])
    finding = (
        "is more than luck explains"
        if chance <= LEVEL and total > 0
        else "is within what luck gives"
    )
    if stress and chance > LEVEL:
        finding += f" {UNDER_STRESS[stress]}"
    return f"{text} Without the market's drift, that {finding} ({describe_p(chance)})."
