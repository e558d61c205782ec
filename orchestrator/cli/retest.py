from typing import Any

import click

import orchestrator
from orchestrator.cli import flags
from orchestrator.cli.options import given, subcommand
from orchestrator.cli.run_printer import result_printer


@subcommand(
    "retest",
    "retest runs/first --data eth.csv",
    "retest runs/first --fee 0.1% --slippage 0.05%",
    'retest runs/first --where "win_rate > 50%" --limit 100k --data coins',
    "retest runs/first:17 runs/second:4 bot.json --data eth.csv",
)
@click.argument("sources", nargs=-1, required=True)
@flags.choice_flags
@flags.market_flags("the first run's")
@flags.config_flag
@flags.backtest_flags
@flags.verdict_seed_flag
@flags.run_flags
def command(json: bool, keep_dashboard: bool, **written: Any) -> None:
    """Backtest chosen bots on other bars or costs, as a new run.

    A source is a bot file, RUN:ID, or RUN for its leaderboard. The bars, costs, objective and
    holdout are the first run's unless flags say otherwise. Here --min-trades defaults to 1, and
    --keep to all.
    """
    show = result_printer(json, keep_dashboard, written)
    orchestrator.retest(progress=True, on_finish=show, **given(written))
