"""Views as a cell's output. Tables need no script, so they also show in a notebook at rest."""

import tempfile
import webbrowser
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from markupsafe import escape

from orchestrator.files import PathText, user_path
from orchestrator.reports.blocks import (
    Block,
    Medium,
    Only,
    Panel,
    Section,
    SideBySide,
    Text,
    View,
)
from orchestrator.reports.charts import Chart
from orchestrator.reports.page import render_page, template, write_page

_AROUND_A_CHART, _AROUND_THE_PAGE = 150, 250  # pixels, about, where a notebook runs no script
_FIT = "this.style.height = this.contentDocument.body.scrollHeight + 2 + 'px'"


def tables_html(view: View) -> str:
    """What a terminal shows, without the commands and the list of every trade."""
    sections = [
        it for it in view.sections_in("terminal") if it.title not in ("Next", "Every trade")
    ]
    blocks = [*view.intro]
    for section in sections:
        blocks += [Text(section.title, "heading")] * (len(sections) > 1) + [*section.blocks]
    shown = list(_flattened(blocks, "terminal"))
    return template("cell.html.jinja").render(title=view.title, blocks=shown)


@dataclass(frozen=True, repr=False)
class Plot:
    """The report's charts, which need no network. A notebook shows them when a cell ends in it."""

    view: View

    @classmethod
    def of(cls, title: str, blocks: Iterable[Block]) -> "Plot":
        charts = [it for it in _flattened(blocks, "page") if isinstance(it, Chart)]
        return cls(View(title, [], [Section("", charts)]))

    def save(self, path: PathText) -> None:
        """As one HTML file."""
        write_page(user_path(path), self.view)

    def show(self) -> None:
        """In a browser, for a script."""
        self.save(path := Path(tempfile.mkdtemp(prefix="orchestrator-"), "plot.html"))
        webbrowser.open(path.as_uri())

    def __repr__(self) -> str:
        return f"<Plot of {self.view.title}; show() opens it, and save(path) writes it>"

    def _repr_html_(self) -> str:
        charts = (it for it in self.view.sections[0].blocks if isinstance(it, Chart))
        height = _AROUND_THE_PAGE + sum(chart.height + _AROUND_A_CHART for chart in charts)
        # In a frame of its own, so that its styles and its Bokeh meet none of the notebook's.
        return (
            f'<iframe title="{escape(self.view.title)}" onload="{_FIT}" '
            f'style="width: 100%; height: {height}px; border: 0" '
            f'srcdoc="{escape(render_page(self.view))}"></iframe>'
        )


def _flattened(blocks: Iterable[Block], medium: Medium) -> Iterator[Block]:
    for block in blocks:
        match block:
            case SideBySide(stacks):
                yield from _flattened((each for stack in stacks for each in stack), medium)
            case Panel(chosen=True):
                yield Text(f"{block.title}, {block.subtitle}", "heading")
                yield from _flattened(block.blocks, medium)
            case Only() if block.medium == medium:
                yield from _flattened(block.blocks, medium)
            case _:
                yield block
