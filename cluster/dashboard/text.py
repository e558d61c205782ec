"""The page's words and figures as HTML. Whatever a workload supplies is escaped."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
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
_EM_A_CHARACTER = 0.64  # a digit of the widest usual font

STYLE = """
.bk-clearfix { display: block !important; width: 100%; }
h1 { font-size: 19px; margin: 4px 0 10px; }
h1 small { font-size: 14px; font-weight: normal; color: #666; margin-left: 10px; }
.bar { height: 10px; border-radius: 5px; background: #e4e7eb; overflow: hidden; }
.bar div { height: 100%; background: #2f6fb3; }
.figures { display: flex; flex-wrap: wrap; gap: 8px 36px; margin: 12px 0 4px; color: #666; }
.figures b { display: block; font-size: 20px; color: #222; }
.stopped .bar div { background: #b5443a; }
.stopped h1 small { color: #b5443a; font-weight: bold; }
.finished .bar div { background: #1b7a62; }
.live { display: var(--unless-lost, revert); }
.notice { padding: 8px 12px; border-left: 4px solid #b5443a; background: #fbecea; color: #222; }
p { margin: 8px 0 0; color: #666; }
h1, p { overflow-wrap: anywhere; }
h2 { font-size: 13px; margin: 14px 0 6px; }
code { color: #222; user-select: all; }
.workers { display: grid; grid-template-columns: repeat(auto-fill, minmax(160px, 1fr)); }
.workers { gap: 10px 20px; }
.workers > div { color: #666; font-size: 12px; overflow-wrap: anywhere; }
.workers b { color: #222; }
.workers .bar { height: 5px; margin: 2px 0; }
table, thead, tbody { display: block; }
tr { display: flex; flex-wrap: wrap; padding: 2px 0; border-bottom: 1px solid #d5d9de; }
th, td { flex: 1 0 auto; box-sizing: content-box; padding: 1px 3px; text-align: right; }
th { overflow-wrap: anywhere; }
td { white-space: nowrap; }
.scrolls { max-height: 280px; overflow-y: auto; }
.scrolls thead { position: sticky; top: 0; background: #fafafa; }
td, .figures, .workers { font-variant-numeric: tabular-nums; }
"""

NO_JOB = "<h1>No job yet<small class=live>idle: this page follows the next one</small></h1>"


def label(job: JobState) -> str:
    """For the menu, where two searches of one file must differ."""
    kind = "validation" if job.plan.is_validation else job.plan.name
    return f"{PurePath(job.run.folder).name or job.plan.title}: {kind}, {job.state}"


def summary(job: JobState) -> str:
    """What holds only while news keeps coming has the class `live`."""
    names = PurePath(job.run.folder).name, job.plan.title or job.plan.name
    title, said = ": ".join(filter(None, names)), ", ".join(filter(None, [job.state, _stage(job)]))
    return (
        f'<div class="{job.outcome or ""}"><h1>{escape(title)} '
        f'<small class="{"" if job.outcome else "live"}">{escape(said)}</small></h1>'
        f'<div class="bar"><div style="width: {job.share_done:.2%}"></div></div>'
        f'<div class="figures">{"".join(_figures(job))}</div>{_pointers(job)}</div>'
    )


def _stage(job: JobState) -> str:
    if not job.plan.is_validation:
        return job.stage_label if job.ended_at is None else ""
    if job.outcome == "finished":
        return "all parts of the validation"
    return f"part {job.run.part + 1} of {len(job.run.part_sizes)}: {job.plan.name}"


def _figures(job: JobState) -> Iterator[str]:
    progress, plan = job.progress(), job.plan
    here = " in this part" * (len(job.run.part_sizes) > 1)
    if here:
        yield _figure(f"{int(100 * job.share_done)}%", "of the expected work")
    percent = 100 * progress.done // max(1, progress.total)
    yield _figure(f"{progress.done:,}", f"of {progress.total:,} {plan.unit} ({percent}%){here}")
    yield _figure(format_duration(job.seconds), "elapsed")
    if job.is_working:
        workers, left = count_workers(len(job.workers), job.device), progress.seconds_left
        yield _figure(format_rate(progress.rate, plan.unit), f"on {workers}", "live")
        yield _figure(MISSING if left is None else format_duration(left), f"left{here}", "live")
    if job.concluded_at is not None:
        ended = datetime.now(UTC) - timedelta(seconds=time.monotonic() - job.concluded_at)
        yield _figure(f"{ended:%H:%M} UTC", f"{job.outcome}, {ended:%Y-%m-%d}")
    if not plan.is_validation:
        score = progress.score_metric
        yield _figure(score.text(progress.best_score), f"best {score.name}")


def _figure(value: str, caption: str, style: str = "") -> str:
    return f'<span class="{style}"><b>{escape(value)}</b> {escape(caption)}</span>'


def _pointers(job: JobState) -> str:
    if not (folder := job.run.folder):
        return ""
    lines = {"Run folder": folder}
    if job.report:
        lines["Report"] = job.report
    elif job.state == "stopped" and not (job.plan.has_own_figures or job.plan.is_validation):
        lines["Carry on with"] = f"orchestrator resume {quote_argument(folder)}"
    return "".join(f"<p>{name}: <code>{escape(text)}</code></p>" for name, text in lines.items())


def workers(job: JobState) -> str:
    """Only a job that is at work has speeds."""
    listed = sorted(job.workers.values(), key=lambda worker: (len(worker.name), worker.name))
    rates = [worker.meter.rate(job.now) for worker in listed]
    cards = []
    for worker, rate in zip(listed[:MOST_WORKERS], rates, strict=False):
        bar = f'<div class="bar"><div style="width: {rate / (max(rates) or 1):.0%}"></div></div>'
        speed = f'<div class="live">{bar}{escape(format_rate(rate, job.plan.unit))}</div>'
        held = f"{format_bytes(worker.resident_bytes)}, buffers {format_bytes(worker.buffer_bytes)}"
        name = f"<b>Worker {escape(worker.name)}</b> {escape(worker.device)}"
        cards.append(f"<div>{name}{speed if job.is_working else '<br>'}{held}</div>")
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
    return (
        f"<h2>The best so far, before any holdout</h2>{_table(head, rows)}"
        + f"<p>{EXPECTED_SHARPE}</p>" * bool(plan.forecast_totals)
    )


def detail_view_heading(view: DetailView, top: NDArray[Any]) -> str:
    is_best = len(top) and top["id"][0] == view.id
    which = "The best" if is_best else "An earlier best"
    return f"<h2>{which} in detail, in the search window</h2><p>{escape(view.remark)}</p>"


def part_table(part: Component) -> str:
    rows = list(zip(*part.table.values(), strict=True))
    table = f'<div class="scrolls" tabindex="0">{_table(list(part.table), rows)}</div>'
    return f"<p>{escape(part.caption)}</p>{table * bool(rows)}"


def _fields(records: NDArray[Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    """Every field that holds one number a row, those of nested records too."""
    for name in records.dtype.names or ():
        values = records[name]
        if values.dtype.names:
            yield from _fields(values)
        elif values.ndim == 1 and values.dtype.kind in "biuf":
            yield name, values


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A row that is too wide goes on in further lines, so no figure is cut. Each column has one
    width, which makes all rows break alike."""
    widths = [
        max(max(map(len, cells), default=0), *(1.1 * len(word) for word in heading.split(" ")))
        for heading, *cells in zip(head, *rows, strict=True)
    ]

    def line(tag: str, cells: Sequence[str]) -> str:
        sized = (
            f'<{tag} style="width:{_EM_A_CHARACTER * width:.1f}em">{escape(cell)}</{tag}>'
            for cell, width in zip(cells, widths, strict=True)
        )
        return f"<tr>{''.join(sized)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<table><thead>{line('th', head)}</thead><tbody>{body}</tbody></table>"
