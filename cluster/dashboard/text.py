"""The page's words and figures as HTML. Whatever a workload supplies is escaped."""

import math
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from html import escape
from pathlib import PurePath
from typing import Any

from numpy.typing import NDArray

from orchestrator.cluster.detail_view import Component, DetailView
from orchestrator.cluster.job_state import SHOWN_ROWS, JobState
from orchestrator.cluster.workload import Plan
from orchestrator.figures import (
    EXPECTED_SHARPE,
    MISSING,
    count_workers,
    format_bytes,
    format_duration,
    format_rate,
    metric,
)
from orchestrator.shell import quote_argument

MOST_COLUMNS = 8
MOST_WORKERS = 128

STYLE = """
.bk-clearfix { display: block !important; width: 100%; }
h1 { font-size: 19px; margin: 4px 0 10px; }
h1 small { font-size: 14px; font-weight: normal; color: #666; margin-left: 10px; }
.bar { height: 10px; border-radius: 5px; background: #e4e7eb; overflow: hidden; }
.bar div { height: 100%; background: #2f6fb3; }
.figures { display: flex; flex-wrap: wrap; gap: 8px 36px; margin: 12px 0 4px; color: #666; }
.figures b { display: block; font-size: 20px; color: #222; }
.stopped .bar div, .lost .bar div { background: #b5443a; }
.stopped h1 small, .lost h1 small { color: #b5443a; font-weight: bold; }
.finished .bar div { background: #1b7a62; }
.lost .live { display: none; }
p { margin: 8px 0 0; color: #666; }
h1, p { overflow-wrap: anywhere; }
h2 { font-size: 13px; margin: 14px 0 6px; }
code { color: #222; user-select: all; }
.workers { display: grid; grid-template-columns: repeat(auto-fill, minmax(160px, 1fr)); }
.workers { gap: 10px 20px; }
.workers > div { color: #666; font-size: 12px; overflow-wrap: anywhere; }
.workers b { color: #222; }
.workers .bar { height: 5px; margin: 2px 0; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 3px 4px; text-align: right; border-bottom: 1px solid #e4e7eb; }
.scrolls { max-height: 220px; overflow: auto; white-space: nowrap; }
.scrolls th { position: sticky; top: 0; background: white; }
td, .figures, .workers { font-variant-numeric: tabular-nums; }
"""

NO_JOB = "<h1>No job yet<small>idle: this page follows the next one that starts</small></h1>"


def label(job: JobState) -> str:
    """For the menu, where two searches of one file must differ."""
    name = PurePath(job.folder).name or job.plan.title
    return f"{name}: {job.plan.name}, {job.state}"


def summary(job: JobState) -> str:
    progress, plan, state = job.progress(), job.plan, job.state
    share, left = progress.done / max(1, progress.total), progress.seconds_left
    figures = [
        _figure(f"{progress.done:,}", f"of {progress.total:,} {plan.unit} ({int(100 * share)}%)")
    ]
    figures.append(_figure(format_duration(job.seconds), "elapsed"))
    if job.ended_at is None and job.workers:
        workers = count_workers(len(job.workers), job.device)
        figures.append(_figure(format_rate(progress.rate, plan.unit), f"on {workers}", "live"))
        figures.append(_figure(MISSING if left is None else format_duration(left), "left", "live"))
    elif job.ended_at is not None:
        ended = datetime.now(UTC) - timedelta(seconds=time.monotonic() - job.ended_at)
        figures.append(_figure(f"{ended:%H:%M} UTC", f"{state}, {ended:%Y-%m-%d}"))
    if not plan.is_validation:
        score = progress.score_metric
        figures.append(_figure(score.text(progress.best_score), f"best {score.name}"))
    stage = f"{plan.name} of a validation" if plan.is_validation else job.stage_label
    said = ", ".join(filter(None, [state, stage if plan.is_validation or not job.ended_at else ""]))
    return (
        f'<div class="{state}"><h1>{escape(plan.title or plan.name)} '
        f"<small>{escape(said)}</small></h1>"
        f'<div class="bar"><div style="width: {share:.2%}"></div></div>'
        f'<div class="figures">{"".join(figures)}</div>{_pointers(job)}</div>'
    )


def _figure(value: str, caption: str, style: str = "") -> str:
    return f'<span class="{style}"><b>{escape(value)}</b> {escape(caption)}</span>'


def _pointers(job: JobState) -> str:
    if not (folder := job.folder):
        return ""
    lines = {"Run folder": folder}
    if job.state == "finished" and not job.plan.has_own_figures:
        lines["Report, once the command has ended"] = str(PurePath(folder, "report.html"))
    elif job.state == "stopped" and not (job.plan.has_own_figures or job.plan.is_validation):
        lines["Carry on with"] = f"orchestrator resume {quote_argument(folder)}"
    return "".join(f"<p>{name}: <code>{escape(text)}</code></p>" for name, text in lines.items())


def workers(job: JobState) -> str:
    """A job that has ended has no speeds."""
    listed = sorted(job.workers.values(), key=lambda worker: (len(worker.name), worker.name))
    rates = [worker.meter.rate(job.now) for worker in listed]
    cards = []
    for worker, rate in zip(listed[:MOST_WORKERS], rates, strict=False):
        bar = f'<div class="bar"><div style="width: {rate / (max(rates) or 1):.0%}"></div></div>'
        speed = f'<div class="live">{bar}{escape(format_rate(rate, job.plan.unit))}</div>'
        held = f"{format_bytes(worker.resident_bytes)}, buffers {format_bytes(worker.buffer_bytes)}"
        name = f"<b>Worker {escape(worker.name)}</b> {escape(worker.device)}"
        cards.append(f"<div>{name}{speed if job.ended_at is None else '<br>'}{held}</div>")
    more = f"<p>And {len(listed) - MOST_WORKERS:,} more.</p>" * (len(listed) > MOST_WORKERS)
    return f'<div><h2>Workers</h2><div class="workers">{"".join(cards)}</div>{more}</div>' * bool(
        cards
    )


def leaderboard(plan: Plan, top: NDArray[Any], expected_sharpes: Mapping[int, float]) -> str:
    if plan.is_validation:
        return ""
    if not len(top):
        return "<p>Nothing has qualified so far.</p>"
    fields: dict[str, Any] = dict(_fields(top[:SHOWN_ROWS]))
    others = [
        name for name in fields if name not in ("id", "score", "key", "group", plan.score_name)
    ]
    chosen = [name for name in plan.columns if name in others] or others[:MOST_COLUMNS]
    metrics = {"score": plan.score_metric}
    if plan.forecast_totals:
        metrics["expected_sharpe"] = metric("expected_sharpe")
        fields["expected_sharpe"] = [expected_sharpes.get(it, math.nan) for it in fields["id"]]
    metrics |= {name: plan.metric(name) for name in chosen}
    head = ["#", "Id", *(it.heading for it in metrics.values())]
    rows = [
        [
            str(place + 1),
            str(id_),
            *(it.text(float(fields[name][place])) for name, it in metrics.items()),
        ]
        for place, id_ in enumerate(fields["id"])
    ]
    table = f"<table>{_row('th', head)}{''.join(_row('td', row) for row in rows)}</table>"
    return (
        f'<h2>The best so far, before any holdout</h2><div style="overflow-x: auto">{table}</div>'
        + f"<p>{EXPECTED_SHARPE}</p>" * bool(plan.forecast_totals)
    )


def detail_view_heading(view: DetailView, top: NDArray[Any]) -> str:
    is_best = len(top) and top["id"][0] == view.id
    which = "The best" if is_best else "An earlier best"
    return f"<h2>{which} in detail, in the search window</h2><p>{escape(view.remark)}</p>"


def part_table(part: Component) -> str:
    cells = [map(column.text, column.values) for column in part.table]
    rows = "".join(_row("td", list(row)) for row in zip(*cells, strict=True))
    head = _row("th", [column.heading for column in part.table])
    table = f'<div class="scrolls"><table>{head}{rows}</table></div>' * bool(rows)
    return f"<p>{escape(part.caption)}</p>{table}"


def _fields(records: NDArray[Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    """Every field that holds one number a row, those of nested records too."""
    for name in records.dtype.names or ():
        values = records[name]
        if values.dtype.names:
            yield from _fields(values)
        elif values.ndim == 1 and values.dtype.kind in "biuf":
            yield name, values


def _row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
