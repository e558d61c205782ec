"""The verdict, and the figures that it rests on."""

from typing import Any

from orchestrator.figures import sentence_case
from orchestrator.reports.blocks import Block, Figure, FigureRow, Finding, Section, Text, Tone
from orchestrator.reports.views.cells import gain, number
from orchestrator.statistics.verdict_json import Verdict
from orchestrator.statistics.verdict_text import describe_p, spoken_of
from orchestrator.text import counted

_HEADLINES: dict[str, tuple[str, Tone]] = {
    "edge": ("Edge", "gain"),
    "no_edge": ("No edge", "loss"),
    "inconclusive": ("Inconclusive", "caution"),
}


def verdict_section(result: dict[str, Any], noun: str) -> Section:
    verdict: Verdict = result["verdict"]
    headline, tone = _HEADLINES[verdict["status"]]
    text = verdict["text"].removeprefix(f"{headline}: ").replace("p = ", "p\xa0=\xa0")
    blocks: list[Block] = [Finding(headline, sentence_case(text), tone)]
    if figures := _search_figures(verdict, noun) + _holdout_figures(verdict, result, noun):
        blocks.append(FigureRow(figures))
    return Section("Verdict", blocks + [Text(note, "note") for note in verdict["notes"]])


def _search_figures(verdict: Verdict, noun: str) -> list[Figure]:
    if not verdict["finalists"]:
        return []
    best = verdict["finalists"][0]
    name = f"{noun} {best['bot_id']}, ranked first"
    figures = [Figure("Sharpe in the search", number(best["search_sharpe"]), name)]
    if verdict["luck_sharpe"] is not None:
        among = f"best of {counted(verdict['trials'], noun)} without skill"
        figures.append(Figure("Sharpe by luck alone", number(verdict["luck_sharpe"]), among))
    return figures


def _holdout_figures(verdict: Verdict, result: dict[str, Any], noun: str) -> list[Figure]:
    if not verdict["finalists"] or (best := spoken_of(verdict))["holdout_sharpe"] is None:
        return []
    name = f"{noun} {best['bot_id']}, on {counted(best['holdout_trades'] or 0, 'trade')}"
    figures = [Figure("Sharpe in the holdout", number(best["holdout_sharpe"]), name)]
    if market := result.get("buy_and_hold", {}).get("holdout"):
        note = f"Sharpe in the holdout; return {gain(market['total_return']).text}"
        figures.append(Figure("Buy and hold", number(market["sharpe_ratio"]), note))
    if chance := best.get("p_value_overall") or best["p_value"]:
        title = "With earlier looks" if chance != best["p_value"] else "Strongest finalist"
        note = f"{noun} {best['bot_id']}; an edge needs p\xa0≤\xa0{verdict['level']:g}"
        figures.append(Figure(title, describe_p(chance), note))
    return figures
