"""A run's `report.html`. What only grids need is imported late, as it brings their kernels."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.jobs.backtests.job import BotJob
from orchestrator.portfolio.portfolio_json import PORTFOLIO, Portfolio
from orchestrator.reports.blocks import Block, Columns, Page, Section, Text
from orchestrator.reports.views import population
from orchestrator.reports.views.cells import describe_period
from orchestrator.reports.views.heat_maps import heat_map_section
from orchestrator.reports.views.leaderboard import leaderboard_section
from orchestrator.reports.views.portfolio import portfolio_section
from orchestrator.reports.views.validation import validation_section
from orchestrator.reports.views.verdict import verdict_section
from orchestrator.runs.earlier import CAUTION, mark
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.migrations import is_outdated_document
from orchestrator.runs.results import SUMMARY
from orchestrator.searches.job import SearchJob
from orchestrator.text import counted, listed
from orchestrator.validation.validation_json import VALIDATION

if TYPE_CHECKING:
    from orchestrator.retests.job import RetestJob
    from orchestrator.tradelogs.job import TradeGridJob

_TODAYS = "today's, with returns on equity, unlike those that an earlier release stored in this run"


def search_page(run: RunFolder, job: SearchJob) -> Page:
    result, charts = run.result, list[Block]()
    if result["top"]:
        shortlist = run.read(SUMMARY)["shortlist"]
        charts.append(population.indicators_chart(shortlist, job.space, job.evolves))
        if job.evolves:
            charts.append(population.generations_chart(result))
    return _bots_page(run, job, [], charts)


def grid_page(run: RunFolder, job: BotJob) -> Page:
    return _bots_page(run, job, _heat_maps(run), [])


def retest_page(run: RunFolder, job: "RetestJob") -> Page:
    from orchestrator.reports.views.retest import retest_section

    section = retest_section(job)
    if run.earlier_release:
        section = _with_caution(section, f"The figures marked “here” are {_TODAYS}.")
    return _bots_page(run, job, [section], [])


def portfolio_page(portfolio: Portfolio, balance: float, synthetic: bool) -> Page:
    markets = listed(list(dict.fromkeys(each["market"] for each in portfolio["members"])))
    title = f"A portfolio of {counted(len(portfolio['members']), 'bot')}"
    return Page(title, f"On {markets}.", synthetic, [portfolio_section(portfolio, balance)])


def _bots_page(run: RunFolder, job: BotJob, maps: list[Section], more_charts: list[Block]) -> Page:
    result, bars = run.result, job.traded_bars
    charts = _population_charts(result, run.read(SUMMARY), "sharpe_ratio", "bot") + more_charts
    sections = [
        verdict_section(result, "bot"),
        *([leaderboard_section(result, job)] if result["top"] else []),
        *maps,
        _population_section(result, charts, "bot"),
    ]
    for name, section_of in ((VALIDATION, validation_section), (PORTFOLIO, portfolio_section)):
        if run.has(name):
            document = run.read(name)
            sections.append(_dated(section_of(document, job.settings.balance), document, run))
    # A page is passed around, so it names no path.
    if found := mark(run.manifest, Path("RUN")):
        text = re.sub("`(.*?)`", r"“\1”", found["text"])
        sections[0] = _with_caution(sections[0], f"{text} RUN is the run's folder.")
    return _page(result, "bot", describe_period(bars), len(bars) - job.search_bars, sections)


def _dated(section: Section, document: dict[str, Any], run: RunFolder) -> Section:
    """Where a page has figures of two releases, each section says whose it shows."""
    if is_outdated_document(document):
        return _with_caution(section, f"These figures are {CAUTION}.")
    if run.earlier_release:
        return _with_caution(section, f"These figures are {_TODAYS}.")
    return section


def _with_caution(section: Section, text: str) -> Section:
    return Section(section.title, [Text(text, "caution"), *section.blocks])


def trade_log_page(run: RunFolder, job: "TradeGridJob") -> Page:
    from orchestrator.reports.views.combinations import combinations_section
    from orchestrator.tradelogs.description import describe_log

    result, noun = run.result, "combination"
    charts = _population_charts(result, run.read(SUMMARY), "mean_return", noun)
    sections = [
        verdict_section(result, noun),
        *([combinations_section(result, job)] if result["top"] else []),
        *_heat_maps(run),
        _population_section(result, charts, noun),
    ]
    return _page(result, noun, describe_log(job.log), len(job.log) - job.searched, sections)


def _page(
    result: dict[str, Any], noun: str, data: str, held_out: int, sections: list[Section]
) -> Page:
    market = result["market"]
    title = f"{counted(result['evaluated'], noun)} on {market['symbol']}"
    split = f"the last {held_out:,} held out" if held_out else "none held out"
    warnings = "".join(f" Data warning: {text.rstrip('.')}." for text in market.get("warnings", ()))
    subtitle = f"{data}; {split}. Costs: {result['costs']}.{warnings}"
    return Page(title, subtitle, market["synthetic"], sections)


def _heat_maps(run: RunFolder) -> list[Section]:
    from orchestrator.grids.heat_maps import HEAT_MAPS

    document = run.read(HEAT_MAPS)
    return [heat_map_section(document)] if document["maps"] else []


def _population_charts(
    result: dict[str, Any], summary: dict[str, Any], metric: str, noun: str
) -> list[Block]:
    """`metric` sets the search against the holdout, so it must not grow with a window's length."""
    if not (rows := summary["shortlist"]):
        return []
    charts: list[Block] = [population.fitness_chart(result, summary, noun)]
    if rows[0]["holdout"] is not None:
        charts.append(population.holdout_chart(rows, metric, noun, "basket" in result))
    return charts


def _population_section(result: dict[str, Any], charts: list[Block], noun: str) -> Section:
    blocks = [*charts, population.outcomes_table(result, noun)]
    return Section("Population", [Columns([[block] for block in blocks])])
