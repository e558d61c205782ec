"""The verdict, and the figures that it rests on."""

from orchestrator.figures import figure, percent
from orchestrator.reports.blocks import Block, Figure, FigureRow, Finding, Section, Text, Tone
from orchestrator.runs.results import RowT, StrategyResult
from orchestrator.statistics.verdict_json import Verdict
from orchestrator.statistics.verdict_text import UNDER_STRESS, describe_p, featured_finalist
from orchestrator.text import counted

_HEADLINES: dict[str, tuple[str, Tone]] = {
    "edge": ("Edge", "gain"),
    "no_edge": ("No edge", "loss"),
    "inconclusive": ("Inconclusive", "caution"),
}
_NOT_OF_THESE = (
    "The run's verdict is on its own finalists, not on these rows. Their holdout figures have now "
    "been seen, which later verdicts on these prices allow for."
)


def verdict_section(result: StrategyResult[RowT], noun: str) -> Section:
    if "choice" in result:
        return Section("Verdict", [Text(_NOT_OF_THESE)], is_conclusion=True)
    verdict = result["verdict"]
    headline, tone = _HEADLINES[verdict["status"]]
    blocks: list[Block] = [Finding(headline, verdict["text"].removeprefix(f"{headline}: "), tone)]
    searched = [] if "forward_test" in result else _search_figures(verdict, noun)
    if figures := searched + _holdout_figures(verdict, result, noun):
        blocks.append(FigureRow(figures))
    blocks += [Text(note, "note") for note in verdict["notes"]]
    return Section("Verdict", blocks, is_conclusion=True)


def _search_figures(verdict: Verdict, noun: str) -> list[Figure]:
    if not verdict["finalists"]:
        return []
    best = verdict["finalists"][0]
    name = f"{noun} {best['bot_id']}, ranked first"
    figures = [Figure("Sharpe in the search", figure(best["search_sharpe"]), name)]
    if verdict["luck_sharpe"] is not None:
        among = f"best of {counted(verdict['trials'], noun)} without skill"
        figures.append(Figure("Sharpe by luck alone", figure(verdict["luck_sharpe"]), among))
    return figures


def _holdout_figures(verdict: Verdict, result: StrategyResult[RowT], noun: str) -> list[Figure]:
    if not verdict["finalists"] or (best := featured_finalist(verdict))["holdout_sharpe"] is None:
        return []
    name = f"{noun} {best['bot_id']}, on {counted(best['holdout_trades'] or 0, 'trade')}"
    ratio = "Sharpe in the holdout"
    market = result["buy_and_hold"]["holdout"] if "buy_and_hold" in result else None
    if "forward_test" in result:
        ratio, market = "Sharpe in the forward test", result["forward_test"]["buy_and_hold"]
    figures = [Figure(ratio, figure(best["holdout_sharpe"]), name)]
    if market:
        note = f"{ratio}; return {percent(market['total_return'], signed=True)}"
        figures.append(Figure("Buy and hold", figure(market["sharpe_ratio"]), note))
    if chance := best["p_value_overall"] or best["p_value"]:
        title = "With earlier looks" if chance != best["p_value"] else "Strongest finalist"
        note = f"{noun} {best['bot_id']}; an edge needs p\xa0≤\xa0{verdict['level']:g}"
        figures.append(Figure(title, describe_p(chance), note))
    if stress := best["failed_stress"]:
        stressed = describe_p(best["p_value_stressed"] or 1.0)
        figures.append(Figure("Under stress", stressed, UNDER_STRESS[stress]))
    return figures
