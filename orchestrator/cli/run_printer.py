"""Printing a run's result, for the commands that end in one."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from orchestrator.errors import InputError
from orchestrator.reports.terminal.streams import print_json, print_note

if TYPE_CHECKING:
    from orchestrator.api.run import OnFinish, Run


def print_run(run: "Run", as_json: bool, result: dict[str, Any] | None = None) -> None:
    """`result` stands in for the run's own."""
    from orchestrator.reports.terminal.draw import print_view

    result = result or run.folder.result
    print_json(result) if as_json else print_view(run.kind.view_of(run.folder, result))


def result_printer(as_json: bool, keep_dashboard: bool, flags: Mapping[str, Any]) -> "OnFinish":
    """Prints as soon as there is a result, while the dashboard is still up."""
    if keep_dashboard and flags["dashboard"] == "off":
        raise InputError("--keep-dashboard needs a dashboard; drop --dashboard off")

    def show(run: "Run", link: str | None) -> None:
        print_run(run, as_json)
        if keep_dashboard and link:
            print_note(f"The dashboard stays at {link} until you press Ctrl-C.")
            with suppress(KeyboardInterrupt):
                while True:
                    time.sleep(60)  # On Windows, Ctrl-C ends a sleep, but no wait for an event.
        elif keep_dashboard:
            print_note("This run had no dashboard to keep.")

    return show
