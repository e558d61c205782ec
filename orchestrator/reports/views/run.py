"""A finished run. A page adds what takes the run's data to work out: see `run_report.py`."""

from collections.abc import Sequence
from pathlib import Path

from orchestrator.figures import Metric, count_workers, format_duration, objective_metric
from orchestrator.reports.blocks import Block, Cell, Column, Only, Section, Table, Text, View
from orchestrator.reports.views.cells import words
from orchestrator.reports.views.leaderboard import leaderboard_section
from orchestrator.reports.views.next_steps import Step, next_steps, replay_step
from orchestrator.reports.views.population import population_section
from orchestrator.reports.views.ranking import leading_rows
from orchestrator.reports.views.retest import forward_section, retest_section
from orchestrator.reports.views.verdict import verdict_section
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.manifest import combines_markets
from orchestrator.runs.results import (
    BotResult,
    RowT,
    StrategyResult,
    TradeGridResult,
    WorkloadResult,
)
from orchestrator.text import counted

_NOT_STORED = " A dash marks a Sharpe ratio that it did not store."


def bots_view(run: RunFolder, result: BotResult) -> View:
    sections = []
    if rows := leading_rows(result):
        sections.append(leaderboard_section(result, objective_of(run), rows))
        if "source" in rows[0]:
            sections.append(retest_section(rows))
    sections.append(population_section(result, "bot"))
    return run_view(result, "bot", sections, steps=next_steps(result, run.manifest["settings"]))


def combinations_view(run: RunFolder, result: TradeGridResult) -> View:
    from orchestrator.reports.views.combinations import combinations_section

    leaderboard = combinations_section(result, leading_rows(result))
    sections = [leaderboard, population_section(result, "combination")]
    steps = [replay_step(result)] if result["top"] else []
    return run_view(result, "combination", sections, steps=steps)


def workload_view(run: RunFolder, result: WorkloadResult) -> View:
    def cell(value: float | None) -> Cell:
        return Cell("-" if value is None else f"{value:.6g}")

    blocks = []
    if rows := result["top"]:
        own = [Column(key, [cell(it["metrics"][key]) for it in rows]) for key in rows[0]["metrics"]]
        blocks.append(Table([words("id", (row["id"] for row in rows)), *own]))
    return View(f"{result['evaluated']:,} rows, ranked by {result['objective']}", blocks, [])


def objective_of(run: RunFolder) -> Metric:
    manifest = run.manifest
    settings = manifest["settings"]
    return objective_metric(
        settings["objective"], settings.get("weights"), combines_markets(manifest)
    )


def run_view(
    result: StrategyResult[RowT],
    noun: str,
    sections: Sequence[Section],
    data: Sequence[Block] = (),
    steps: Sequence[Step] = (),
) -> View:
    """`data` describes the prices. `steps` are what to run next."""
    workers = count_workers(result["workers"], result["device"])
    intro: list[Block] = [
        Only("terminal", [Text(f"It took {format_duration(result['seconds'])} on {workers}.")]),
        *data,
        Text(f"Costs: {result['costs']['text']}."),
        *synthetic_notice(result["market"]["synthetic"]),
    ]
    if choice := result.get("choice"):
        intro.append(Text(f"{choice['matched']:,} of the {choice['stored']:,} stored rows match."))
    if mark := result.get("earlier_release"):
        intro.append(Text(mark["text"] + _NOT_STORED * bool(choice), "caution"))
    if choice and not result["top"]:
        return View(title_of(result, noun), intro, [])
    ending = [verdict_section(result, noun), next_section(result["run"], steps)]
    if "forward_test" in result and not choice:
        ending.insert(
            0, forward_section(result["forward_test"], result["verdict"], result["evaluated"])
        )
    return View(title_of(result, noun), intro, [*sections, *ending])


def title_of(result: StrategyResult[RowT], noun: str) -> str:
    return f"{counted(result['evaluated'], noun)} on {result['market']['symbol']}"


def synthetic_notice(is_synthetic: bool) -> list[Block]:
    text = "This market is synthetic: the figures say nothing of any real one."
    return [Text(text, "caution")] * is_synthetic


def next_section(folder: str | Path, steps: Sequence[Step] = ()) -> Section:
    """A page is passed around, so it names no path."""
    blocks: list[Block] = [Text(f"Open {Path(folder, 'report.html')}", "command")]
    for command, purpose in steps:
        blocks += [Text(purpose)] * bool(purpose) + [Text(f"orchestrator {command}", "command")]
    return Section("Next", blocks, only="terminal")
