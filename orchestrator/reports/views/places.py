"""One account's places: the positions that it had open, and the signals that found none."""

from collections.abc import Mapping, Sequence

import numpy as np

from orchestrator.engine.replay import Replay
from orchestrator.reports.blocks import Block, Only, Sparkline, Text
from orchestrator.reports.charts import TIME, WHEN, Axis, Chart, Layer, Tip
from orchestrator.reports.curves import milliseconds
from orchestrator.reports.views.equity import holdout_shade
from orchestrator.statistics.curves import stretch_means, stretch_starts
from orchestrator.text import counted

_MOST_STRETCHES = 260


def places_in_brief(
    held: Sequence[Sequence[float]], places: int, crowded_out: Mapping[str, int]
) -> list[Block]:
    """For a terminal, under the equity. Both `held` and `crowded_out` are by window."""
    text = f"Open positions are drawn from 0 to {places:,}. {_crowded_out(crowded_out)}"
    line = Sparkline("Open  ", held, "holdout" * (len(held) > 1), (0, places))
    return [line, Only("terminal", [Text(text, "note")])]


def _crowded_out(counts: Mapping[str, int]) -> str:
    (name, first), *later = counts.items()
    text = f"{counted(first, 'signal')} found no place"
    if later:
        text += f" in the {name.lower()}, and {later[0][1]:,} in the holdout"
    return f"{text}."


def places_charts(replays: Mapping[str, Replay], places: int, link: str) -> list[Chart]:
    """`replays` are by window. Long ones are drawn in stretches of several bars."""
    times = np.concatenate([it.window.time for it in replays.values()])
    held = np.concatenate([it.open_positions for it in replays.values()])
    refused = np.concatenate([it.crowded_by_step for it in replays.values()])
    count = len(times) // -(-len(times) // _MOST_STRETCHES)
    starts = stretch_starts(len(times), count)
    moments = milliseconds(times)
    edges = np.append(moments[starts], moments[-1] + np.diff(moments).min(initial=864e5))
    stretches = {"x": edges[:-1] + np.diff(edges) / 2, "width": np.diff(edges), "from": edges[:-1]}
    shades = [
        holdout_shade(it.window.time, "") for name, it in replays.items() if name == "Holdout"
    ]
    since = Tip("From (UTC)", "from", WHEN.unit)
    each = f" Each column is {{}} about {len(times) / count:,.0f} bars." * (len(times) > count)

    full = float(np.mean(held >= places))
    caption = f"{held.mean():,.1f} on average, and all {places:,} at {full:.0%} of the closes."
    means = stretches | {"y": stretch_means(held, count)}
    layers = [
        Layer("columns", "accent", means, tips=[since, Tip("Open", "y")]),
        Layer("horizontal", "ink", {"y": [places]}, dashed=True),
        *shades,
    ]
    axis = Axis(unit="count", bounds=(0, 1.1 * places))
    caption += each.format("the mean of")
    charts = [Chart("Open positions", caption, TIME, axis, layers, 130, link)]
    if refused.any():
        sums = stretches | {"y": np.add.reduceat(refused, starts)}
        layers = [Layer("columns", "grey", sums, tips=[since, Tip("Signals", "y", "count")])]
        caption = _crowded_out({name: it.crowded_out for name, it in replays.items()})
        caption += " The bot's priority decides which do." + each.format("the sum over")
        title, axis = "Signals without a place", Axis(unit="count")
        charts.append(Chart(title, caption, TIME, axis, [*layers, *shades], 130, link))
    return charts
