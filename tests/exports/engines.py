"""Exported strategies on the platforms' own engines, and their trades against ours."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import pandas as pd

import orchestrator
from orchestrator.data.timeframes import format_span
from orchestrator.exports.strategy import Origin, Strategy
from orchestrator.exports.targets import TARGETS

HERE = Path(__file__).parent
SLIPPAGE = "0%"  # Neither engine has ours.


def python_of(target):
    """`make engines` installs them."""
    usual = HERE.parents[1] / f".venv-{target}" / "bin" / "python"
    return Path(os.environ.get(f"ORCHESTRATOR_{target.upper()}_PYTHON", usual))


def run_files(target, bars, files):
    table = pd.DataFrame({"date": pd.to_datetime(bars.time, utc=True), **bars.columns})
    table.to_csv(prices := files[0].with_name("bars.csv"), index=False)
    seconds = round(bars.interval_seconds)
    length = format_span(seconds) if target == "freqtrade" else str(seconds // 60)
    line = [python_of(target), HERE / f"in_{target}.py", prices, length, *files]
    finished = subprocess.run(line, capture_output=True, text=True, cwd=prices.parent)
    assert finished.returncode == 0, finished.stderr[-3000:]
    return [json.loads(file.with_suffix(".json").read_text()) for file in files]


def both_trades(target, bots, bars, folder, same_start=False):
    """For each bot: our trades and the engine's, from where the indicators have settled.

    freqtrade starts flat after its startup candles, and a bot that is nearly always in a trade can
    then stay out of step with ours for long. With `same_start`, ours starts flat there too.
    """
    files = [folder / f"Bot{number}{TARGETS[target].suffix}" for number in range(len(bots))]
    for bot, file in zip(bots, files, strict=True):
        orchestrator.export(bot, target, file, timeframe=format_span(bars.interval_seconds))
    for bot, theirs in zip(bots, run_files(target, bars, files), strict=True):
        # Neither engine charges interest, as the exports' headers say.
        replay = orchestrator.replay(bot, bars, slippage=SLIPPAGE, interest="0%", looks="off")
        origin = Origin(
            "", replay.settings, replay.settings.instrument(bars), bars.interval_seconds
        )
        settled = Strategy(replay.bot, origin).program.bars_to_settle
        ours, first = replay.trades, max(settled + 2, 31)
        if same_start and target == "freqtrade":
            ours = _trades_from(settled + 1, bot, bars)
        yield [
            [it for it in trades if it["entry_bar"] > first and it["exit_bar"] < len(bars) - 1]
            for trades in (ours, theirs["trades"])
        ]


def _trades_from(bar, bot, bars):
    start = {"start": bars.time_at(bar).isoformat(), "warm_up": True}
    trades = orchestrator.replay(bot, bars, slippage=SLIPPAGE, looks="off", **start).trades
    return [it | {name: it[name] + bar for name in ("entry_bar", "exit_bar")} for it in trades]


def key(trade):
    return trade["side"], trade["entry_bar"], trade["exit_bar"]


def causes(ours, theirs):
    """Of each of our trades, and each of theirs that we never entered."""
    found, entered = Counter(), {key(it)[:2]: it for it in theirs}
    own = {key(it)[:2] for it in ours}
    earlier = None
    for trade in ours:
        other = entered.get(key(trade)[:2])
        if other and key(other) == key(trade):
            cause = "the same"
        elif other:
            is_first = trade["entry_bar"] in (trade["exit_bar"], other["exit_bar"])
            cause = "another exit on the entry bar" if is_first else "another exit later"
        elif earlier and key(earlier)[::2] == (trade["side"], trade["entry_bar"]):
            cause = "no re-entry at the open of an exit"
        elif any(it["entry_bar"] < trade["entry_bar"] <= it["exit_bar"] for it in theirs):
            cause = "still in an earlier trade"
        else:
            cause = "another signal or fill"
        found[cause] += 1
        earlier = trade
    return found, sum(key(it)[:2] not in own for it in theirs)
