"""The verdict's terms, and its sentences."""

from statistics import fmean

from orchestrator.statistics.sharpe import smallest_confirmable_sharpe
from orchestrator.statistics.verdict_json import Finalist, Findings, Verdict

FINALISTS = 5
LEVEL = 0.05
FEWEST_TRADES = 5  # Four wins in a row are a one-in-sixteen fluke, which is above the level.
_NAMED_RUNS = 3


def describe_reach(years: float) -> str:
    """What a holdout of this length can confirm, to say before the search starts."""
    if not years:
        return "Nothing is held out, so the verdict cannot confirm an edge."
    least = smallest_confirmable_sharpe(years, LEVEL)
    most = smallest_confirmable_sharpe(years, LEVEL, FINALISTS)
    return (
        f"The holdout can confirm only a Sharpe ratio of {_ratio(least)} or more "
        f"({_ratio(most)} if the {FINALISTS} finalists are unlike each other)."
    )


def describe_p(p_value: float) -> str:
    """Never rounded across the level."""
    if p_value < 0.001:
        return "p < 0.001"
    digits = 4 if abs(p_value - LEVEL) < 0.001 else 3 if p_value < 0.1 else 2
    return f"p = {round(p_value, digits):g}"


def put_into_words(findings: Findings, noun: str, drift_is_out: bool) -> Verdict:
    sentences = [_conclusion(findings, noun, drift_is_out), _earlier_looks(findings)]
    notes = [_luck(findings, noun)] if findings["luck_sharpe"] is not None else []
    return {**findings, "text": " ".join(filter(None, sentences)), "notes": notes}


def _conclusion(findings: Findings, noun: str, drift_is_out: bool) -> str:
    reason, finalists = findings["reason"], findings["finalists"]
    if reason == "nothing_qualified":
        return (
            f"Inconclusive: no {noun} qualified, so there is nothing to test. "
            "Loosen the constraints, or search more data."
        )
    if reason == "no_holdout":
        return (
            "Inconclusive: there is no holdout to test on, and a search's own figures prove "
            "nothing. Run it again with --holdout 20%."
        )
    if reason == "lost_in_search":
        return (
            "Inconclusive: no finalist had a Sharpe ratio above 0 even in the search, so the "
            f"holdout has nothing to confirm. Check the costs, or try other {noun}s."
        )
    if reason == "few_trades":
        return (
            f"Inconclusive: no finalist made {FEWEST_TRADES} trades in the holdout, the fewest "
            "that can be tested. Use a longer history, a larger --holdout or a higher --min-trades."
        )
    if reason == "contradicted":
        searched = fmean(row["search_sharpe"] for row in finalists)
        held_out = fmean(row["holdout_sharpe"] or 0.0 for row in finalists)
        return (
            "No edge: the holdout contradicts the search. The finalists' average Sharpe ratio fell "
            f"from {_ratio(searched)} to {_ratio(held_out)}, further than bad luck explains."
        )
    return _tested(findings, noun, drift_is_out)


def _tested(findings: Findings, noun: str, drift_is_out: bool) -> str:
    finalists = findings["finalists"]
    best = min(finalists, key=_strength)
    name, count = f"{noun} {best['bot_id']}", len(finalists)
    allowing = f", allowing for {count} finalists" if count > 1 else ""
    evidence = f"{describe_p(best['p_value'] or 1.0)}{allowing}"
    terms = "after costs and without the market's drift" if drift_is_out else "after costs"
    sharpe = _ratio(best["holdout_sharpe_without_drift"] or 0.0)
    if findings["reason"] == "confirmed":
        others = [str(row["bot_id"]) for row in finalists if row["confirmed"] and row is not best]
        also = f" So did {noun}{'s' * (len(others) > 1)} {_listed(others)}." if others else ""
        return (
            f"Edge: {name} did better on the holdout than luck explains, with a Sharpe ratio of "
            f"{sharpe} {terms} ({evidence}).{also} That is evidence about the holdout's period, "
            "and no promise for the next."
        )
    if findings["reason"] == "drift":
        return (
            "Inconclusive: the holdout's gains cannot be told from riding the market's drift. "
            f"Without it the strongest finalist, {name}, has a Sharpe ratio of {sharpe} "
            f"({evidence}). A holdout in which the market both rises and falls would help."
        )
    least = _ratio(findings["smallest_confirmable_sharpe"] or 0.0)
    return (
        f"Inconclusive: the holdout confirms no finalist. The strongest, {name}, has a Sharpe "
        f"ratio of {sharpe} there {terms} ({evidence}). A longer history would help: this holdout "
        f"cannot confirm less than about {least}, and one four times as long would halve that."
    )


def _strength(row: Finalist) -> tuple[bool, float]:
    return not row["confirmed"], 2.0 if row["p_value"] is None else row["p_value"]


def _luck(findings: Findings, noun: str) -> str:
    trials, best = findings["trials"], findings["finalists"][0]
    tried = f"The best of {trials:,} unrelated {noun}s" if trials > 1 else f"One {noun}"
    deflated = findings["deflated_sharpe"] or 0.0
    return (
        f"{tried} without skill would show a Sharpe ratio near "
        f"{_ratio(findings['luck_sharpe'] or 0.0)} in the search, by luck alone. "
        f"{noun.capitalize()} {best['bot_id']} shows {_ratio(best['search_sharpe'])}: its deflated "
        f"Sharpe ratio is {int(100 * deflated) / 100:.2f}, and the usual bar is {1 - LEVEL:g}."
    )


def _earlier_looks(findings: Findings) -> str:
    names = findings["earlier_runs"]
    if not names or findings["p_value"] is None:
        return ""
    count, unnamed = len(names), len(names) - _NAMED_RUNS
    shown = names[-_NAMED_RUNS:] + [f"{unnamed:,} more"] * (unnamed > 0)
    return (
        f"{count:,} earlier run{'s' * (count > 1)} in this folder already looked at this holdout "
        f"({_listed(shown)}); each look is another chance to pass by luck, which the p-value "
        "does not count."
    )


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _ratio(sharpe: float) -> str:
    return f"{sharpe:,.{2 if abs(sharpe) < 2 else 1}f}"
