"""The page's words and figures as HTML. Whatever a workload supplies is escaped."""

from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orchestrator.cluster.tally import Tally
from orchestrator.cluster.workload import Plan
from orchestrator.figures import count_workers, format_duration, format_rate

MOST_ROWS = 10
MOST_COLUMNS = 8

STYLE = """
.bk-clearfix { display: block !important; width: 100%; }
h1 { font-size: 19px; margin: 4px 0 10px; }
h1 small { font-size: 14px; font-weight: normal; color: #666; margin-left: 10px; }
.bar { height: 10px; border-radius: 5px; background: #e4e7eb; overflow: hidden; }
.bar div { height: 100%; background: #2f6fb3; }
.figures { display: flex; flex-wrap: wrap; gap: 8px 44px; margin: 12px 0 4px; color: #666; }
.figures b { display: block; font-size: 20px; color: #222; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 3px 10px; text-align: right; border-bottom: 1px solid #e4e7eb; }
td, .figures { font-variant-numeric: tabular-nums; }
"""

NO_JOB = "<h1>No job yet<small>This page follows the next one that starts.</small></h1>"


def spoken(name: str) -> str:
    return name.replace("_", " ")


def summary(tally: Tally) -> str:
    progress, plan = tally.progress(), tally.plan
    share = progress.done / max(1, progress.total)
    if tally.ended_at is None:
        state = tally.stage_label or "running"
    else:
        state = "finished" if share >= 1 else "stopped"
    left, best = progress.seconds_left, progress.best_score
    figures = {
        f"of {progress.total:,} {plan.unit} ({int(100 * share)}%)": f"{progress.done:,}",
        f"on {count_workers(len(tally.workers), tally.device)}": format_rate(
            progress.rate, plan.unit
        ),
        "elapsed": format_duration(tally.seconds),
        "left": "-" if left is None or tally.ended_at else format_duration(left),
        f"best {spoken(plan.score_name)}": "-" if best is None else _number(best),
    }
    cells = "".join(
        f"<span><b>{escape(value)}</b> {escape(label)}</span>" for label, value in figures.items()
    )
    return (
        f"<h1>{escape(plan.title or plan.name)} <small>{escape(state)}</small></h1>"
        f'<div class="bar"><div style="width: {share:.2%}"></div></div>'
        f'<div class="figures">{cells}</div>'
    )


def leaderboard(plan: Plan, top: NDArray[Any]) -> str:
    if not len(top):
        return "<p>Nothing has qualified yet.</p>"
    fields = dict(_fields(top[:MOST_ROWS]))
    others = [name for name in fields if name not in ("id", "score", "key", plan.score_name)]
    chosen = [name for name in plan.columns if name in others] or others[:MOST_COLUMNS]
    head = ["rank", "id", spoken(plan.score_name), *map(spoken, chosen)]
    rows = [
        [str(place + 1), str(id_), *(_number(fields[name][place]) for name in ("score", *chosen))]
        for place, id_ in enumerate(fields["id"])
    ]
    return f"<table>{_row('th', head)}{''.join(_row('td', row) for row in rows)}</table>"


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


def _number(value: Any) -> str:
    if not isinstance(value, float | np.floating):
        return f"{int(value):,}"
    if np.isnan(value):
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(float(value)) < 1e12 else f"{value:#.4g}"
