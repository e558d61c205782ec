"""A run's `report.html`: its view, with all that takes the run's data and files to work out.

What only grids need is imported late, as it brings their kernels.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from orchestrator.jobs.backtests.job import BotJob
from orchestrator.jobs.strategy_job import StrategyJob
from orchestrator.portfolio.portfolio_json import PORTFOLIO, Portfolio
from orchestrator.reports.blocks import Block, Section, Text, View
from orchestrator.reports.views import population
from orchestrator.reports.views.bot_panels import CHARTED, bot_panels
from orchestrator.reports.views.explanation import explanation_section
from orchestrator.reports.views.heat_maps import heat_map_section
from orchestrator.reports.views.leaderboard import leaderboard_section
from orchestrator.reports.views.portfolio import portfolio_section
from orchestrator.reports.views.ranking import leading_rows, named_ids, ranks_of
from orchestrator.reports.views.replay import data_notes, describe_period
from orchestrator.reports.views.retest import old_against_new, retest_section
from orchestrator.reports.views.run import objective_of, run_view
from orchestrator.reports.views.validation import validation_section
from orchestrator.runs.earlier_figures import CAUTION, mark
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.leaderboard import combine_of
from orchestrator.runs.migrations import is_outdated_document, upgrade_portfolio, upgrade_validation
from orchestrator.runs.results import SAMPLE, BotResult, FitnessMaps, RowT, StrategyResult
from orchestrator.searches.job import SearchJob
from orchestrator.validation.validation_json import VALIDATION, Validation

if TYPE_CHECKING:
    from orchestrator.retests.job import RetestJob
    from orchestrator.tradelogs.job import TradeGridJob

_LISTED = 100
_RETESTS_DRAWN = 1000
_TODAYS = "today's, with returns on equity, unlike those that an earlier release stored in this run"


def search_page(run: RunFolder, job: SearchJob) -> View:
    result, charts = run.bot_result, list[Block]()
    if result["top"]:
        shortlist = run.bot_summary["shortlist"]
        charts.append(population.indicators_chart(shortlist, job.space, job.evolves))
        if job.evolves:
            charts.append(population.generations_chart(result, objective_of(run)))
    return _bots_page(run, result, job, [_explanation(run)], charts)


def grid_page(run: RunFolder, job: BotJob) -> View:
    return _bots_page(run, run.bot_result, job, [*_heat_maps(run), _explanation(run)], [])


def retest_page(run: RunFolder, job: "RetestJob") -> View:
    """After the leaders come the other bots in their sources' order, so failures are there too."""
    # An earlier release's leaders have its figures, and the others would have today's.
    leaders = [] if run.earlier_release else leading_rows(run.bot_result, _LISTED)
    others = sorted({*range(min(job.total, _LISTED))} - {row["bot_id"] for row in leaders})
    rows = [*leaders, *job.rows(others, None, 0)]
    drawn = max(_LISTED, _RETESTS_DRAWN // len(job.universe.markets))
    ids = np.unique(np.linspace(0, job.total - 1, drawn).astype(int)).tolist()
    more = old_against_new(job.rows(ids, None, 0), len(ids) < job.total)
    if job.total > len(rows):
        note = f"These are {len(rows):,} of the {job.total:,} bots. With the run's folder as RUN:"
        more = [Text(note, "note"), Text("orchestrator top RUN --out all.csv", "command"), *more]
    section = retest_section(rows, more)
    if run.earlier_release:
        section = _with_caution(section, f"The figures marked “here” are {_TODAYS}.")
    return _bots_page(run, run.bot_result, job, [section], [])


def trade_log_page(run: RunFolder, job: "TradeGridJob") -> View:
    from orchestrator.reports.views.combination_replay import baseline_line, combination_charts
    from orchestrator.reports.views.combinations import combinations_section, rows_by_merit
    from orchestrator.tradelogs.description import describe_log

    result, noun, baseline = run.trade_grid_result, "combination", baseline_line(job)
    by_merit = _with_named(rows_by_merit(result)[:_LISTED], result, job)
    named = named_ids(result) if by_merit else ()
    charts = {
        id_: combination_charts(id_, baseline, job) if place < CHARTED or id_ in named else []
        for place, id_ in enumerate(row["bot_id"] for row in by_merit)
    }
    by_band = {row["bot_id"]: row for row in (*result["top"], *by_merit) if row["bot_id"] in charts}
    sections = [
        combinations_section(result, list(by_band.values()), charts),
        *_heat_maps(run),
        _population(run, result, "mean_return", noun),
    ]
    return _page(run, result, noun, describe_log(job.log), len(job.log) - job.searched, sections)


def _bots_page(
    run: RunFolder, result: BotResult, job: BotJob, more: list[Section], charts: list[Block]
) -> View:
    bars = job.traded_bars
    sections = [*more, _population(run, result, "sharpe_ratio", "bot", charts)]
    if rows := _with_named(result["top"][:_LISTED], result, job):
        panels = bot_panels(rows, result, job)
        sections.insert(0, leaderboard_section(result, objective_of(run), rows, panels))
    if run.has(VALIDATION):
        validation: Validation = run.read(VALIDATION, upgrade_validation)
        sections.append(_dated(validation_section(validation, run), validation, run))
    if run.has(PORTFOLIO):
        portfolio: Portfolio = run.read(PORTFOLIO, upgrade_portfolio)
        sections.append(_dated(portfolio_section(portfolio, job.settings.balance), portfolio, run))
    return _page(run, result, "bot", describe_period(bars), len(bars) - job.search_bars, sections)


def _with_named(
    rows: Sequence[RowT], result: StrategyResult[RowT], job: StrategyJob[RowT]
) -> list[RowT]:
    """With those that the verdict names, however few the leaderboard keeps."""
    if not rows:
        return []
    wanted = {*named_ids(result)} - {row["bot_id"] for row in rows}
    further = [row for row in leading_rows(result) if row["bot_id"] in wanted]
    # An earlier release's rows have its figures, and these would have today's.
    if "earlier_release" not in result:
        unstored = wanted - {row["bot_id"] for row in further}
        further += job.shown_rows(sorted(unstored)) if unstored else []
    ranks = ranks_of(result)
    return [*rows, *sorted(further, key=lambda row: ranks.get(row["bot_id"], 0))]


def _page(
    run: RunFolder,
    result: StrategyResult[RowT],
    noun: str,
    period: str,
    held_out: int,
    sections: list[Section],
) -> View:
    # A page is passed around, so it names no path.
    if found := mark(run.manifest, Path("RUN")):
        text = re.sub("`(.*?)`", r"“\1”", found["text"])
        result["earlier_release"] = found | {"text": f"{text} RUN is the run's folder."}
    split = f"the last {held_out:,} held out" if held_out else "none held out"
    warnings, source = result["market"].get("warnings", ()), run.manifest["settings"].get("data")
    data = data_notes(f"{period}; {split}.", warnings, source)
    return run_view(result, noun, sections, data)


def _dated(section: Section, document: Mapping[str, object], run: RunFolder) -> Section:
    """Where a page has figures of two releases, each section says whose it shows."""
    if is_outdated_document(document):
        return _with_caution(section, f"These figures are {CAUTION}.")
    if run.earlier_release:
        return _with_caution(section, f"These figures are {_TODAYS}.")
    return section


def _with_caution(section: Section, text: str) -> Section:
    return replace(section, blocks=[Text(text, "caution"), *section.blocks])


def _explanation(run: RunFolder) -> Section:
    return explanation_section(run.sample_findings["explanation"] if run.has(SAMPLE) else None)


def _heat_maps(run: RunFolder) -> list[Section]:
    from orchestrator.grids.heat_maps import HEAT_MAPS

    document: FitnessMaps = run.read(HEAT_MAPS)
    return [heat_map_section(document, objective_of(run))] if document["maps"] else []


def _population(
    run: RunFolder, result: StrategyResult[RowT], key: str, noun: str, more: Sequence[Block] = ()
) -> Section:
    """`key` sets the search against the holdout, so it must not grow with a window's length."""
    summary, charts = run.summary, list[Block]()
    if rows := summary["shortlist"]:
        charts.append(population.fitness_chart(result, summary, objective_of(run), noun))
        if rows[0]["holdout"] is not None:
            charts.append(population.holdout_chart(rows, key, noun, bool(combine_of(result))))
    return population.population_section(result, noun, [*charts, *more])
