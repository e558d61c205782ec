"""What `orchestrator validate` found about the search as a whole."""

import numpy as np

from orchestrator.figures import BOT_FIGURES, Metric
from orchestrator.reports.blocks import Block, Section, SideBySide, Table, Text, View
from orchestrator.reports.charts import Axis, Chart, Layer, Tip
from orchestrator.reports.views.cells import HOLDING, metric_columns, words
from orchestrator.reports.views.equity import STORED_THINNED, WindowCurves, growth_charts
from orchestrator.reports.views.population import score_axis
from orchestrator.reports.views.run import next_section, objective_of, synthetic_notice, title_of
from orchestrator.reports.views.stresses import stress_blocks
from orchestrator.runs.folder import RunFolder
from orchestrator.text import counted
from orchestrator.validation.validation_json import (
    Overfitting,
    Permutation,
    Validation,
    WalkForward,
)

_BINS = 20


def validation_view(validation: Validation, run: RunFolder) -> View:
    result = run.bot_result
    sections = [validation_section(validation, run), next_section(run.path)]
    return View(title_of(result, "bot"), synthetic_notice(result["market"]["synthetic"]), sections)


def validation_section(validation: Validation, run: RunFolder) -> Section:
    def part(name: str, title: str, blocks: list[Block] | None) -> list[Block]:
        return [Text(title, "heading"), *(blocks or [Text(validation["missing"][name], "note")])]

    walk, shuffles = validation["walk_forward"], validation["permutation"]
    splits, balance = validation["overfitting"], run.manifest["settings"]["balance"]
    chance = [
        part(
            "permutation",
            "Permutation test",
            _permutation(shuffles, objective_of(run)) if shuffles else None,
        ),
        part("overfitting", "Overfitting", _overfitting(splits) if splits else None),
    ]
    blocks = [
        *part("walk_forward", "Walk-forward", _walk_forward(walk, balance) if walk else None),
        SideBySide(chance),
        *stress_blocks(validation["finalists"]),
    ]
    return Section("Validation", blocks)


def _walk_forward(walk: WalkForward, balance: float) -> list[Block]:
    caption = (
        "In each fold the search runs again, and its winner trades the bars that come next. "
        "This joins those windows, so no point of it was seen by the search that chose its bot."
        f" {STORED_THINNED}"
    )
    curves = [WindowCurves.stored(walk["curve"], balance)]
    charts = growth_charts(curves, "Each fold's winner", balance, caption, "walk")
    return [Text(walk["text"]), *charts, _folds_table(walk)]


def _folds_table(walk: WalkForward) -> Table:
    folds = walk["folds"]
    tests = [fold["test"] for fold in folds]
    dates = (it.get("period", f"{it['first'][:10]} to {it['last'][:10]}") for it in tests)
    searched = [*(fold["in_sample"] for fold in folds), dict[str, float]()]
    tested = [*(fold["out_of_sample"] for fold in folds), walk["joined"]]
    columns = [
        words("Fold", [*range(1, len(folds) + 1), ""]),
        words("Tested on", [*dates, "Joined"], HOLDING),
        *metric_columns(searched, BOT_FIGURES[:2], "In its search"),
        *metric_columns(searched, BOT_FIGURES[2:], "In its search", spare=1),
        *metric_columns(tested, BOT_FIGURES, "Out of sample", walk["buy_and_hold"]),
    ]
    start = "all start at the first bar" if walk["anchored"] else "roll forward"
    caption = (
        f"The search windows {start}, and end {counted(walk['gap'], 'bar')} before their tests."
    )
    caption += " Dashes mark a fold in which no bot qualified." * any(not f["bot"] for f in folds)
    return Table(columns, caption=caption, names=2)


def _permutation(test: Permutation, objective: Metric) -> list[Block]:
    scores = np.array([it for it in map(objective.bounded, test["shuffled"]) if it is not None])
    if not len(scores):
        return [Text(test["text"])]
    layers = [_histogram(scores, None, "Shuffles")]
    if objective.bounded(test["actual"]) is not None:
        layers.append(Layer("vertical", "accent", {"x": [test["actual"]]}, "On the real bars"))
    caption = (
        f"The winner of the same search on {counted(len(scores), 'shuffle')} of the bars, which "
        "hold no pattern to find. A real pattern puts the line to the right of nearly all of them."
    )
    x = score_axis(objective, "of the search's winner")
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
