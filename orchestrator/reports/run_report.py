"""A run's `report.html`."""

from pathlib import Path
from typing import Any

from orchestrator.jobs.bot_job import SUMMARY, BotJob
from orchestrator.jobs.job import Job, load_job
from orchestrator.jobs.search import SearchJob
from orchestrator.portfolio.shapes import PORTFOLIO
from orchestrator.reports.blocks import Block, Columns, Page, Section
from orchestrator.reports.outputs import REPORT
from orchestrator.reports.page import write_page
from orchestrator.reports.sections import population
from orchestrator.reports.sections.heat_maps import heat_map_section
from orchestrator.reports.sections.leaderboard import leaderboard_section
from orchestrator.reports.sections.portfolio import portfolio_section
from orchestrator.reports.sections.validation import validation_section
from orchestrator.reports.sections.verdict import verdict_section
from orchestrator.reports.wording import counted, describe_period
from orchestrator.runs.folder import RunFolder
from orchestrator.validation.shapes import VALIDATION

_HEAT_MAPS = "heat_maps.json"


def write_report(run: RunFolder, job: Job | None = None) -> Path:
    """Pass the run's `job` if it is at hand: its features need not be computed again."""
    write_page(run.path / REPORT, run_page(run, job))
    return run.path / REPORT


def run_page(run: RunFolder, job: Job | None = None) -> Page:
    result = run.result
    job = job or load_job(run)
    assert isinstance(job, BotJob)
    sections = [verdict_section(result, "bot")]
    if result["top"]:
        sections.append(leaderboard_section(result, job))
    if run.has(_HEAT_MAPS) and (maps := run.read(_HEAT_MAPS))["maps"]:
        sections.append(heat_map_section(maps))
    sections.append(_population_section(result, run.read(SUMMARY), job))
    if run.has(VALIDATION):
        sections.append(validation_section(run.read(VALIDATION), job.settings.balance))
    if run.has(PORTFOLIO):
        sections.append(portfolio_section(run.read(PORTFOLIO), job.settings.balance))
    market = result["market"]
    title = f"{counted(result['evaluated'], 'bot')} on {market['symbol']}"
    return Page(title, _subtitle(result, job), market["synthetic"], sections)


def _subtitle(result: dict[str, Any], job: BotJob) -> str:
    bars = job.market.bars
    held_out = len(bars) - job.search_bars
    split = f"the last {held_out:,} held out" if held_out else "none held out"
    return f"{describe_period(bars)}; {split}. Costs: {result['costs']}."


def _population_section(result: dict[str, Any], summary: dict[str, Any], job: BotJob) -> Section:
    blocks: list[Block] = []
    if rows := summary["shortlist"]:
        blocks.append(population.fitness_chart(result, summary["histogram"], "bot"))
        if job.has_holdout:
            blocks.append(population.holdout_chart(rows, "sharpe_ratio", "bot"))
        if isinstance(job, SearchJob):
            blocks.append(population.indicators_chart(rows, job.space, job.evolves))
        if result.get("generations"):
            blocks.append(population.generations_chart(result))
    blocks.append(population.outcomes_table(result, "bot"))
    return Section("Population", [Columns([[block] for block in blocks])])
