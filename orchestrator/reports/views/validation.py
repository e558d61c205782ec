"""What `orchestrator validate` found about the search as a whole."""

import numpy as np

from orchestrator.reports.blocks import Block, Cell, Columns, Section, Table, Text
from orchestrator.reports.charts import Axis, Chart, Layer, Tip
from orchestrator.reports.views.cells import FIGURES, figure_cells
from orchestrator.reports.views.equity import STORED_THINNED, WindowCurves, growth_charts
from orchestrator.reports.views.population import score_axis
from orchestrator.reports.views.stresses import stress_blocks
from orchestrator.text import counted
from orchestrator.validation.validation_json import (
    Overfitting,
    Permutation,
    Validation,
    WalkForward,
)

_BINS = 20


def validation_section(validation: Validation, balance: float) -> Section:
    def part(name: str, title: str, blocks: list[Block] | None) -> list[Block]:
        return [Text(title, "heading"), *(blocks or [Text(validation["missing"][name], "note")])]

    walk, shuffles = validation["walk_forward"], validation["permutation"]
    splits = validation["overfitting"]
    chance = [
        part("permutation", "Shuffled bars", _permutation(shuffles) if shuffles else None),
        part("overfitting", "Overfitting", _overfitting(splits) if splits else None),
    ]
    blocks = [
        *part("walk_forward", "Walk-forward", _walk_forward(walk, balance) if walk else None),
        Columns(chance),
        *stress_blocks(validation["finalists"]),
    ]
    return Section("Validation", blocks)


def _walk_forward(walk: WalkForward, balance: float) -> list[Block]:
    caption = (
        "In each fold the search runs again, and its winner trades the bars that come next. "
        "This joins those stretches, so no point of it was seen by the search that chose its bot."
        f" {STORED_THINNED}"
    )
    stretches = [WindowCurves.stored(walk["curve"], balance)]
    blank: list[str | Cell] = [""] * len(FIGURES)
    rows: list[list[str | Cell]] = [
        [
            str(number),
            f"{fold['test']['first'][:10]} to {fold['test']['last'][:10]}",
            *figure_cells(fold["in_sample"]),
            *figure_cells(fold["out_of_sample"]),
        ]
        for number, fold in enumerate(walk["folds"], 1)
    ]
    rows.append(["", "Joined", *blank, *figure_cells(walk["joined"])])
    start = "all start at the first bar" if walk["anchored"] else "roll forward"
    table = Table(
        ["Fold", "Tested on", *FIGURES, *FIGURES],
        rows,
        caption=f"The search windows {start}, and end {counted(walk['gap'], 'bar')} before "
        "their tests."
        + " Dashes mark a fold in which no bot qualified."
        * any(not f["bot"] for f in walk["folds"]),
        words=2,
        groups={2: "In its search", 2 + len(FIGURES): "Out of sample"},
        footer=["", "Buy and hold", *blank, *figure_cells(walk["buy_and_hold"])],
    )
    charts = growth_charts(stretches, "Each fold's winner", balance, caption, "walk")
    return [Text(walk["text"]), *charts, table]


def _permutation(test: Permutation) -> list[Block]:
    scores = np.array([score for score in test["shuffled"] if score is not None])
    if not len(scores):
        return [Text(test["text"])]
    layers = [_histogram(scores, None, "Shuffles")]
    if test["actual"] is not None:
        layers.append(Layer("vertical", "accent", {"x": [test["actual"]]}, "On the real bars"))
    caption = (
        f"The winner of the same search on {counted(len(scores), 'shuffle')} of the bars, which "
        "hold no pattern to find. A real pattern puts the line to the right of nearly all of them."
    )
    x = score_axis(test["objective"], "of the search's winner")
    return [Text(test["text"]), Chart("", caption, x, Axis("Shuffles", "count"), layers, 200)]


def _overfitting(test: Overfitting) -> list[Block]:
    layers = [
        _histogram(np.array(test["ranks"]), (0, 1), "Splits"),
        Layer("vertical", "ink", {"x": [0.5]}, "The median bot", dashed=True),
    ]
    caption = (
        f"The cycles are split into halves in {counted(len(test['ranks']), 'way')}. The best bot "
        "on one half is ranked among all on the other. The share left of the dashed line is the "
        "probability of overfitting."
    )
    x = Axis("Rank on the other half, from worst to best", "percent", bounds=(0, 1))
    return [Text(test["text"]), Chart("", caption, x, Axis("Splits", "count"), layers, 200)]


def _histogram(values: np.ndarray, span: tuple[float, float] | None, name: str) -> Layer:
    counts, edges = np.histogram(values, _BINS, span)
    columns = {"x": (edges[:-1] + edges[1:]) / 2, "y": counts, "width": 0.92 * np.diff(edges)}
    return Layer("columns", "grey", columns, tips=[Tip(name, "y", "count")])
