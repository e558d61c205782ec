from pathlib import Path
from typing import Any

import click

import orchestrator
from orchestrator.cli import flags
from orchestrator.cli.options import flag, given, json_flag, section, subcommand
from orchestrator.cli.run_printer import print_run
from orchestrator.reports.terminal.streams import print_json, print_line


@subcommand(
    "top",
    "top runs/first",
    'top runs/first --where "total_trades >= 50" --sort sortino_ratio --distinct 0.7',
    'top runs/first --where "max_drawdown < 20%" --out survivors.csv',
)
@click.argument("run", type=click.Path(path_type=Path))
@flags.choice_flags
@flags.looks_flag
@section("Output", flag("--out FILE", "Write all chosen rows, with rules, as .csv or .parquet."))
@json_flag
def command(run: Path, out: str | None, looks: str | None, json: bool, **choice: Any) -> None:
    """Print a finished run's leaderboard and verdict, or choose among all its stored rows."""
    opened = orchestrator.open_run(run)
    if out is None:
        print_run(opened, json, opened.top(looks=looks, progress=True, **given(choice)))
        return
    count = len(opened.rows(out=out, progress=True, **given(choice)))
    mark = opened.earlier_release
    if json:
        marked = {"earlier_release": mark} if mark else {}
        print_json({"run": str(run), "file": out, "rows": count} | marked)
    else:
        print_line(f"Wrote {count:,} row{'s' * (count != 1)} to {out}.")
        if mark:
            print_line(mark["text"])
