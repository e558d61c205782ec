from pathlib import Path
from typing import TYPE_CHECKING

import click

import orchestrator
from orchestrator.cli.options import json_flag, subcommand
from orchestrator.reports.terminal.streams import print_json, print_note, print_warning

if TYPE_CHECKING:
    from orchestrator.api.run import ListedRun

_EARLIER = (
    "* An earlier release's, whose Sharpe ratios do not compare with today's. If it is finished, "
    "`retest` gives today's figures. If not, `resume` computes it afresh."
)


@subcommand("runs", "runs", "runs experiments --json")
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@json_flag
def command(folder: Path | None, json: bool) -> None:
    """List the runs in FOLDER (runs/ by default) with their state."""
    from orchestrator.reports.terminal.draw import print_paragraph, print_table

    runs = orchestrator.list_runs(folder)
    if json:
        print_json({"runs": runs})
    elif runs:
        headers = ("Run", "Kind", "State", "Done", "Size", "Verdict")
        print_table(headers, map(_cells, runs), left=("Run", "Kind", "State", "Verdict"))
        if any(run.get("earlier_release") for run in runs):
            print_paragraph(_EARLIER)
        for run in runs:
            if run["error"]:
                print_warning(f"{run['run']}: {run['error']}")
    else:
        print_note(
            f"No runs in {folder or 'runs'}. Start one with `orchestrator submit --bots 100k`."
        )


def _cells(run: "ListedRun") -> list[str]:
    if run["state"] == "unreadable":
        return [run["run"], "", run["state"], "", "", ""]
    is_unmarked = run["synthetic"] and "synthetic" not in run["run"]
    return [
        run["run"] + (" (synthetic)" if is_unmarked else ""),
        run["kind"],
        run["state"] + "*" * bool(run["earlier_release"]),
        f"{100 * run['done'] // run['total']}%",
        f"{run['total']:,}",
        run["verdict"] or "",
    ]
