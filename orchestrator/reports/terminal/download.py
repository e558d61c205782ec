"""A download's progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import Progress, TextColumn

from orchestrator.reports.terminal.streams import console, print_note

_SECONDS_BETWEEN_LINES = 5


@contextmanager
def download_display() -> Iterator[Callable[[str, float, int], None]]:
    if not sys.stderr.isatty():
        yield _plain_lines()
        return
    count = TextColumn("{task.fields[rows]:,} rows")
    with Progress(*Progress.get_default_columns(), count, console=console(stderr=True)) as display:
        tasks = {}

        def show(what: str, share: float, rows: int) -> None:
            if what not in tasks:
                tasks[what] = display.add_task(what, total=1, rows=0)
            display.update(tasks[what], completed=share, rows=rows)

        yield show


def _plain_lines() -> Callable[[str, float, int], None]:
    next_line: dict[str, float] = {}

    def show(what: str, share: float, rows: int) -> None:
        if time.monotonic() >= next_line.get(what, 0):
            next_line[what] = time.monotonic() + _SECONDS_BETWEEN_LINES
            print_note(f"{what}: {share:.0%}, {rows:,} rows")

    return show
