from typing import Any

import click

import orchestrator
from orchestrator.cli.flags import account_flags
from orchestrator.cli.options import flag, given, json_flag, section, subcommand
from orchestrator.reports.terminal.streams import print_code, print_json, print_note


@subcommand(
    "export",
    "export runs/first --to freqtrade --out MyStrategy.py",
    "export runs/first:17 --to pine --out bot.pine",
    "export bot.json --to freqtrade --timeframe 4h --pairs BTC/USDT --out MyStrategy.py",
)
@click.argument("source")
@section(
    "Strategy",
    flag("--to PLATFORM", "freqtrade, or pine for TradingView.", required=True),
    flag("--timeframe SPAN", "The bars that it trades. [default: the run's]"),
    flag("--pairs LIST", "For freqtrade, such as BTC/USDT,ETH/USDT. [default: the run's]"),
    flag("--asset-class NAME", "For the default costs. [default: the run's, or crypto]"),
)
@account_flags
@section("Output", flag("--out FILE", "It names the strategy too. [default: standard output]"))
@json_flag
def command(json: bool, **written: Any) -> None:
    """Write a bot as a strategy that needs nothing of this program to run.

    SOURCE is a bot file, RUN:ID, or RUN for its confirmed or best bot. The comment at the top says
    where the platform differs from the search. A run's costs apply unless flags say otherwise.
    For freqtrade, --out NAME.py also writes NAME.config.json, to give after your own config.
    """
    text, out = orchestrator.export(**given(written)), written["out"]
    if json:
        print_json({"to": written["to"], "file": out, "code": text})
    elif out is None:
        print_code(text)
    else:
        config = ", and its config beside it" * (written["to"] == "freqtrade")
        print_note(f"Wrote {out}{config}. Read the comment at its top before you trade it.")
