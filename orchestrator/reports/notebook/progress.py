"""A job's notes, its dashboard's link and a progress bar, in one output that is kept up to date."""

import sys
from typing import Any, Self

from markupsafe import Markup

from orchestrator.cluster.progress import Progress
from orchestrator.jobs.observer import DASHBOARD
from orchestrator.reports.terminal.progress import describe, describe_compiling
from orchestrator.reports.terminal.streams import WIDTH, plain

_BAR = Markup('<progress max="{}" value="{}"></progress> {}')


def in_notebook() -> bool:
    """IPython in a terminal has no kernel."""
    shell = sys.modules.get("IPython") and sys.modules["IPython"].get_ipython()
    return hasattr(shell, "kernel")


class CellProgress:
    def __init__(self) -> None:
        self._notes: list[str] = []
        self._link = self._status = Markup()
        self._output: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._link = self._status = Markup()  # The dashboard has closed with its cluster.
        if self._output:
            self._draw()

    def note(self, text: str) -> None:
        if text.startswith(DASHBOARD):
            link = Markup('{0}<a href="{1}" target="_blank">{1}</a>')
            self._link = link.format(DASHBOARD, text.removeprefix(DASHBOARD))
        else:
            self._notes.append(plain(text))
        self._draw()

    def warn(self, text: str) -> None:
        self.note(f"Warning: {text}")

    def update(self, progress: Progress) -> None:
        self._status = _BAR.format(progress.total, progress.done, describe(progress, WIDTH))
        self._draw()

    def compiled(self, done: int, total: int | None) -> None:
        self._status = Markup.escape("" if done == total else describe_compiling(done, total))
        self._draw()

    def _draw(self) -> None:
        from IPython.display import display

        lines = Markup("<br>").join(filter(None, [*self._notes, self._link, self._status]))
        html = Markup('<p class="tex2jax_ignore mathjax_ignore">{}</p>').format(lines)
        forms = {"text/html": str(html), "text/plain": "\n".join(self._notes)}
        if self._output is None:
            self._output = display(forms, raw=True, display_id=True)
        else:
            self._output.update(forms, raw=True)
