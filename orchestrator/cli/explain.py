from pathlib import Path

import click

import orchestrator
from orchestrator.cli.options import flag, json_flag, section, subcommand
from orchestrator.reports.terminal.streams import print_json


@subcommand("explain", "explain runs/first", "explain runs/first --out next.toml")
@click.argument("run", type=click.Path(path_type=Path))
@section("Sample", flag("--bots N", "How many to look at. [default: a few seconds' worth]"))
@section("Output", flag("--out FILE", "Write a config for the next search, from what helped."))
@json_flag
def command(run: Path, bots: str | None, out: str | None, json: bool) -> None:
    """Say which indicators, rules, exits, filters and hours helped, and which beyond luck.

    It looks at a random sample of the run's bots, good and bad, in the search window alone.
    """
    from orchestrator.reports.terminal.draw import print_view
    from orchestrator.reports.views.explanation import explanation_view

    explained = orchestrator.open_run(run).explain(bots=bots, out=out, progress=True)
    if json:
        print_json(explained)
    else:
        print_view(explanation_view(explained))
