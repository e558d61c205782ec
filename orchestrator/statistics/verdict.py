"""Deciding whether a search found an edge. docs/verdict.md explains each step."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from orchestrator.data.arrays import Mask, Times
from orchestrator.data.bars import Floats
from orchestrator.engine.performance import sharpe_ratio
from orchestrator.statistics.looks import NO_PAST, Past
from orchestrator.statistics.sharpe import (
    NORMAL,
    deflated_sharpe,
    expected_maximum,
    moments_of,
    smallest_confirmable_sharpe,
)
from orchestrator.statistics.significance import (
    chance_scores,
    corrected_p_values,
    gain_scores,
    p_value,
)
from orchestrator.statistics.stresses import Friction, StressCosts
from orchestrator.statistics.tries import count_tries, counted_looks, fresh_periods, origins
from orchestrator.statistics.verdict_json import (
    STRESSES,
    Finalist,
    Findings,
    Reason,
    Status,
    Stress,
    Verdict,
)
from orchestrator.statistics.verdict_text import (
    FEWEST_TRADES,
    FINALISTS,
    LEVEL,
    OF_BOTS,
    Circumstances,
    Words,
    put_into_words,
)

__all__ = ["FINALISTS", "LEVEL", "Holdout", "Search", "TrackRecord", "judge", "weigh"]

_STATUSES: dict[Reason, Status] = {"confirmed": "edge", "contradicted": "no_edge"}


@dataclass(frozen=True)
class Search:
    trials: int
    ids: Sequence[int]  # of the finalists, best first
    sharpe_ratios: Sequence[float]  # theirs, annual
    best_returns: Floats  # of the first, one a period; empty if there is no finalist
    periods_a_year: float


class TrackRecord(NamedTuple):
    """One finalist's part of a `Holdout`."""

    returns: Floats
    risks: Floats
    passive: Floats
    entries: Times
    total_return: float
    stress_costs: StressCosts


@dataclass(frozen=True)
class Holdout:
    returns: Floats  # [period, finalist], after costs
    trades: Sequence[int]
    periods_a_year: float
    # Without these two, no drift is taken out.
    risks: Floats | None = None  # [period, finalist]: the market's return on the position held
    passive: Floats | None = None  # likewise, on the finalist's average position
    # Where returns compound, a positive mean can still end in a loss.
    total_returns: Sequence[float] | None = None
    # Without these two, earlier looks cannot be counted.
    time: Times | None = None  # of each period
    entries: Sequence[Times] = ()  # of each finalist's trades
    stress_costs: StressCosts = field(default_factory=dict)  # each [period, finalist]
    frictions: Sequence[Friction] = ()  # by market

    @classmethod
    def of(
        cls,
        records: Sequence[TrackRecord],
        time: Times,
        periods_a_year: float,
        frictions: Sequence[Friction],
    ) -> Self:
        def columns(curves: list[Floats]) -> Floats:
            return np.reshape(curves, (len(curves), len(time))).T

        return cls(
            returns=columns([each.returns for each in records]),
            trades=[len(each.entries) for each in records],
            periods_a_year=periods_a_year,
            risks=columns([each.risks for each in records]),
            passive=columns([each.passive for each in records]),
            total_returns=[each.total_return for each in records],
            time=time,
            entries=[each.entries for each in records],
            stress_costs={
                stress: columns([each.stress_costs[stress] for each in records])
                for stress in STRESSES
                if any(each.stress_costs[stress].any() for each in records)
            },
            frictions=frictions,
        )

    @property
    def years(self) -> float:
        return len(self.returns) / self.periods_a_year

    def within(self, kept: Mask) -> "Holdout":
        """`kept` is [period, finalist]."""
        risks, passive = (
            None if part is None else part * kept for part in (self.risks, self.passive)
        )
        return replace(self, returns=self.returns * kept, risks=risks, passive=passive)

    def stressed(self) -> Iterator[tuple[Stress, "Holdout"]]:
        """Under each stress that applies, and those before it: two faults can each make a gain."""
        returns = self.returns
        for stress, costs in self.stress_costs.items():
            if costs.any():
                returns = returns - costs
                yield stress, replace(self, returns=returns, total_returns=None, stress_costs={})

    def sharpe_ratios(self, returns: Floats) -> Floats:
        return np.array([sharpe_ratio(column, self.periods_a_year) for column in returns.T])


def judge(
    search: Search, holdout: Holdout | None, seed: int, past: Past = NO_PAST, words: Words = OF_BOTS
) -> Verdict:
    if holdout is not None and not holdout.periods_a_year:
        holdout = None  # A single bar spans no time.
    finalists = [
        _untested(bot_id, sharpe)
        for bot_id, sharpe in zip(search.ids, search.sharpe_ratios, strict=True)
    ]
    reason: Reason = "no_holdout" if finalists else "nothing_qualified"
    if finalists and holdout is not None:
        reason = _examine(finalists, holdout, seed, past)
    p_values = [row["p_value"] for row in finalists if row["p_value"] is not None]
    overall = [row["p_value_overall"] for row in finalists if row["p_value_overall"] is not None]
    sources = origins(past, 0) if finalists else []
    periods, trials = len(search.best_returns), max([search.trials, *(s.trials for s in sources)])
    looks = [each.look for each in counted_looks(past)]
    deflated = luck = deviation = None
    if periods > 1:
        # Not the deviation seen over the trials: bots that bleed fees inflate that one.
        deflated = deflated_sharpe(moments_of(search.best_returns), trials, periods**-0.5)
        deviation = math.sqrt(search.periods_a_year / periods)
        luck = deviation * expected_maximum(trials)
    frictions = holdout.frictions if holdout else ()
    findings = Findings(
        edge=reason == "confirmed",
        status=_STATUSES.get(reason, "inconclusive"),
        reason=reason,
        p_value=min(p_values, default=None),
        p_value_overall=min(overall, default=None),
        looks=len(looks),
        looked_at_by=[look.name for look in looks],
        bots_seen=sum(look.shown.bots for look in looks if look.shown),
        tick=max((float(each.ticks.mean()) for each in frictions), default=0) or None,
        spread=max((each.spread for each in frictions), default=0) or None,
        level=LEVEL,
        finalists=finalists,
        trials=trials,
        deflated_sharpe=deflated,
        luck_sharpe=luck,
        trial_deviation=deviation,
        smallest_confirmable_sharpe=(
            None if holdout is None else smallest_confirmable_sharpe(holdout.years, LEVEL)
        ),
        earlier_runs=list(past.neighbours),
    )
    if past.record_error:
        findings["record_error"] = past.record_error
    drift_is_out = holdout is not None and holdout.risks is not None
    source = max(sources, key=lambda look: look.trials).name if trials > search.trials else None
    return put_into_words(findings, Circumstances(words, drift_is_out, past.uncounted, source))


def _untested(bot_id: int, search_sharpe: float) -> Finalist:
    return Finalist(
        bot_id=bot_id,
        search_sharpe=search_sharpe,
        holdout_sharpe=None,
        holdout_sharpe_without_drift=None,
        holdout_trades=None,
        p_value=None,
        p_value_alone=None,
        p_value_overall=None,
        tries=None,
        needed_sharpe=None,
        searched_on=[],
        fresh_share=1.0,
        p_value_stressed=None,
        failed_stress=None,
        confirmed=False,
    )


def _examine(finalists: list[Finalist], holdout: Holdout, seed: int, past: Past) -> Reason:
    """Fill in the finalists' holdout figures, and say what they come to."""
    returns = holdout.returns
    scores, plain_scores, by_chance, hedged = weigh(holdout, seed)
    corrected = corrected_p_values(scores, by_chance)
    ratios = holdout.sharpe_ratios(returns)
    without_drift = np.minimum(ratios, holdout.sharpe_ratios(hedged))
    totals = returns.sum(axis=0) if holdout.total_returns is None else holdout.total_returns
    passing_score = float(np.quantile(by_chance.max(axis=1), 1 - LEVEL))
    for index, row in enumerate(finalists):
        row["holdout_sharpe"] = float(ratios[index])
        row["holdout_sharpe_without_drift"] = float(without_drift[index])
        row["holdout_trades"] = holdout.trades[index]
        if holdout.trades[index] >= FEWEST_TRADES:
            row["p_value"] = row["p_value_overall"] = corrected[index]
            row["p_value_alone"] = p_value(scores[index], by_chance[:, index])
            # Risk and skew lower a score, so such a bot needs a higher ratio than others.
            a_score = without_drift[index] / scores[index] if scores[index] > 1 else 0.0
            row["needed_sharpe"] = passing_score * max(float(a_score), holdout.years**-0.5)

    gained = [row for row, total in zip(finalists, totals, strict=True) if total > 0]
    alone = [row for row in gained if (row["p_value"] or 1.0) <= LEVEL]
    if past.earlier:
        _allow_for(past, finalists, holdout, seed)
    for row in gained:
        row["confirmed"] = (row["p_value_overall"] or 1.0) <= LEVEL
    last_stress = _stress(finalists, holdout, seed, past)

    searched = np.array([row["search_sharpe"] for row in finalists])
    tested = np.array(holdout.trades) >= FEWEST_TRADES
    if any(row["confirmed"] for row in finalists):
        return "confirmed"
    if last_stress:
        return last_stress
    if alone:
        return "searched_on" if all(row["searched_on"] for row in alone) else "seen_before"
    if searched.max() <= 0:
        return "lost_in_search"
    if not tested.any():
        return "few_trades"
    if _contradicts(searched, ratios, holdout):
        return "contradicted"
    with_drift = np.array(corrected_p_values(plain_scores, by_chance))
    return "drift" if (tested & (with_drift <= LEVEL)).any() else "within_luck"


def _allow_for(past: Past, finalists: list[Finalist], holdout: Holdout, seed: int) -> None:
    """Test each finalist on the bars that did not choose it, against all the bots seen there."""
    assert holdout.time is not None
    time, sources = holdout.time, [origins(past, index) for index in range(len(finalists))]
    fresh = np.column_stack([fresh_periods(time, looks) for looks in sources])
    scores, _, by_chance, _ = weigh(holdout.within(fresh), seed)
    corrected = corrected_p_values(scores, by_chance)
    for index, row in enumerate(finalists):
        row["fresh_share"] = float(fresh[:, index].mean())
        row["searched_on"] = [s.name for s in sources[index] if not fresh_periods(time, [s]).all()]
        if row["p_value"] is None:
            continue
        chance, score = corrected[index], float(scores[index])
        if fresh_periods(holdout.entries[index], sources[index]).sum() < FEWEST_TRADES:
            chance = 1.0
        elif counted_looks(past):
            tries = count_tries(past, index, score, time[fresh[:, index]])
            row["tries"], chance = tries.bots * tries.tests, max(chance, tries.chance(score))
        row["p_value_overall"] = max(row["p_value"], chance)


def _stress(finalists: list[Finalist], holdout: Holdout, seed: int, past: Past) -> Stress | None:
    """Only those stay confirmed that pass again under each stress. Returns the last one tried."""
    last = None
    for stress, stressed in holdout.stressed():
        if not any(row["confirmed"] for row in finalists):
            break
        last, retested = stress, [_untested(it["bot_id"], it["search_sharpe"]) for it in finalists]
        _examine(retested, stressed, seed, past)
        for row, again in zip(finalists, retested, strict=True):
            if row["confirmed"]:
                chances = row["p_value_stressed"] or 0.0, again["p_value_overall"] or 1.0
                row["p_value_stressed"], row["confirmed"] = max(chances), again["confirmed"]
                row["failed_stress"] = None if again["confirmed"] else stress
    return last


class Evidence(NamedTuple):
    scores: Floats
    scores_with_drift: Floats
    by_chance: Floats
    hedged_returns: Floats


def weigh(holdout: Holdout, seed: int) -> Evidence:
    """The worse of two scores counts: drift that helped is taken out, and drift that hurt stays."""
    hedged, risks, hedged_risks = _hedge(holdout)
    plain, without_drift = gain_scores(holdout.returns, risks), gain_scores(hedged, hedged_risks)
    by_chance = chance_scores(np.where(without_drift < plain, hedged, holdout.returns), seed)
    return Evidence(np.minimum(plain, without_drift), plain, by_chance, hedged)


def _hedge(holdout: Holdout) -> tuple[Floats, Floats | None, Floats | None]:
    """Returns less those of holding the average position throughout; then the risks of both."""
    risks, passive = holdout.risks, holdout.passive
    if risks is None or passive is None:
        return holdout.returns, None, None
    return holdout.returns - passive, risks, risks - passive


def _contradicts(searched: Floats, held_out: Floats, holdout: Holdout) -> bool:
    """The finalists lost on average, and fell short of the search by more than chance allows."""
    if searched.mean() <= 0 or held_out.mean() >= 0 or (held_out >= searched).any():
        return False
    deviations = holdout.returns.std(axis=0)
    blend = (holdout.returns / np.where(deviations > 0, deviations, np.inf)).mean(axis=1)
    error = float(blend.std()) / math.sqrt(holdout.years)
    return bool(searched.mean() - held_out.mean() > NORMAL.inv_cdf(1 - LEVEL) * error)
