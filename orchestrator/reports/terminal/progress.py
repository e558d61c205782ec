"""Progress on standard error: a bar on a terminal, and a plain line now and then elsewhere."""

import sys
import textwrap
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from orchestrator.cluster.progress import Progress
from orchestrator.figures import format_duration, format_rate
from orchestrator.reports.terminal.streams import WIDTH, console, plain, print_note

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

SHORTEST_BAR = 10
FIRST_LINE_SECONDS = 2.0
LONGEST_WAIT_SECONDS = 60.0
COMPILING_LINE_SECONDS = 5.0
_COMPILING = "Compiling kernels for this machine, once"


class ProgressDisplay:
    def __init__(self) -> None:
        self._live: Live | None = None
        self._wait = FIRST_LINE_SECONDS
        self._next_line_at: float | None = None
        self._compiling_line_at: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._remove_bar()

    def update(self, progress: Progress) -> None:
        if not sys.stderr.isatty():
            self._print_line(progress)
        elif progress.done >= progress.total:
            self._remove_bar()
        else:
            self._draw(lambda width: _bar(progress, width))

    def compiled(self, done: int, total: int | None) -> None:
        if not sys.stderr.isatty():
            self._print_compiling_line(done, total)
        elif done == total:
            self._remove_bar()
        else:
            self._draw(lambda width: describe_compiling(done, total))

    def note(self, text: str) -> None:
        lines = [part for line in plain(text).splitlines() for part in _wrapped(line)]
        if self._live is None:
            print_note("\n".join(lines))
        else:
            self._live.console.print("\n".join(lines), soft_wrap=True)

    def warn(self, text: str) -> None:
        self.note(f"Warning: {text}")

    def _print_line(self, progress: Progress) -> None:
        """Ever less often, so that a run of days leaves a log that can be read."""
        now = time.monotonic()
        if self._next_line_at is not None and now >= self._next_line_at:
            print_note(describe(progress, WIDTH))
            self._wait = min(2 * self._wait, LONGEST_WAIT_SECONDS)
            self._next_line_at = None
        self._next_line_at = self._next_line_at or now + self._wait

    def _print_compiling_line(self, done: int, total: int | None) -> None:
        if done == total:
            return
        now, last = time.monotonic(), self._compiling_line_at
        if last is None:
            print_note(f"{_COMPILING}; later runs reuse them.")
        elif total and now - last >= COMPILING_LINE_SECONDS:
            print_note(f"Compiled {done} of {total} kernels.")
        else:
            return
        self._compiling_line_at = now

    def _draw(self, line: "Callable[[int], RenderableType]") -> None:
        from rich.live import Live

        if self._live is None:
            self._live = Live(
                console=console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        self._live.update(line(min(WIDTH, self._live.console.width)), refresh=True)

    def _remove_bar(self) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None


def _wrapped(line: str) -> list[str]:
    """Commands, paths and links stay whole, so that they can be copied."""
    if line.startswith("orchestrator "):
        return [line]
    return textwrap.wrap(line, WIDTH, break_long_words=False, break_on_hyphens=False)


def describe_compiling(done: int, total: int | None) -> str:
    return _COMPILING + (f": {done} of {total}" if total else "")


def describe(progress: Progress, width: int) -> str:
    """As much as fits. The count goes first, since the percentage says nearly the same."""
    percent = f"{100 * progress.done // max(1, progress.total):3}%"
    count = f"{progress.done:,} of {progress.total:,}"
    rate = format_rate(progress.rate, progress.unit) if progress.rate else ""
    left = f"{format_duration(progress.seconds_left)} left" if progress.seconds_left else ""
    score = progress.score_metric
    best = (
        ""
        if progress.best_score is None
        else f"best {score.name} {score.text(progress.best_score)}"
    )
    parts = [percent, progress.stage_label, count, rate or progress.unit, left, best]
    for spare in ("", count, best, progress.stage_label):
        parts = [part for part in parts if part and part != spare]
        if len(line := plain("  ".join(parts))) <= width:
            break
    return line[:width]


def _bar(progress: Progress, width: int) -> "RenderableType":
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    bar_width = max(SHORTEST_BAR, width // 5)
    row = Table.grid(padding=(0, 1))
    row.add_row(
        ProgressBar(progress.total, progress.done, width=bar_width),
        describe(progress, width - bar_width - 1),
    )
    return row
