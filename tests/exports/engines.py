"""Exported strategies on the platforms' own engines, and their trades against ours."""

import json
import math
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pandas as pd

import orchestrator
from orchestrator.data.timeframes import format_span
from orchestrator.exports.strategy import Origin, Strategy
from orchestrator.exports.targets import TARGETS

HERE = Path(__file__).parent
SLIPPAGE = "0%"  # Neither engine moves a price by it.
TRADABLE = 0.99  # of the wallet, in freqtrade's own config


def python_of(target):
    """`make engines` installs them."""
    usual = HERE.parents[1] / f".venv-{target}" / "bin" / "python"
    return Path(os.environ.get(f"ORCHESTRATOR_{target.upper()}_PYTHON", usual))


def run_engine(target, script, folder, *arguments):
    line = [python_of(target), HERE / script, *arguments]
    finished = subprocess.run(line, capture_output=True, text=True, cwd=folder)
    assert finished.returncode == 0, finished.stderr[-3000:]
    return finished.stdout


def run_pine(bars, files):
    table = pd.DataFrame({"date": pd.to_datetime(bars.time, utc=True), **bars.columns})
    table.to_csv(prices := files[0].with_name("bars.csv"), index=False)
    minutes = str(round(bars.interval_seconds) // 60)
    run_engine("pine", "in_pine.py", prices.parent, prices, minutes, *files)
    return [json.loads(file.with_suffix(".json").read_text()) for file in files]


def manual_commands(name):
    """The lines that the manual prints, by command, for a strategy of this name."""
    page = (HERE.parents[1] / "docs" / "trading.md").read_text("utf-8")
    block = re.search(r"(?s)```text\n(freqtrade .*?)```", page)[1].replace("MyStrategy", name)
    return {line.removeprefix("freqtrade ").split()[0]: line for line in block.splitlines()}


def seconds_of(bars):
    return bars.time.astype("datetime64[s]").astype(int)


def run_freqtrade(markets, steps, folder):
    """From an empty folder, on bars by coin. Gives the result of each backtest or session."""
    first = next(iter(markets.values()))
    now, commands = int(seconds_of(first)[-1] + first.interval_seconds + 60), manual_commands("")
    setup = [{"line": commands[name]} for name in ("create-userdir", "new-config")]
    candles = {
        coin: [
            [1000 * int(time), *row]
            for time, *row in zip(seconds_of(it), *it.columns.values(), strict=True)
        ]
        for coin, it in markets.items()
    }
    plan = {"candles": candles, "steps": [{"now": now} | step for step in setup + steps]}
    (folder / "plan.json").write_text(json.dumps(plan))
    run_engine("freqtrade", "in_freqtrade.py", folder, "plan.json")
    results = json.loads((folder / "results.json").read_text())
    for trade in (trade for result in results for trade in result["trades"]):
        opened = seconds_of(markets[trade["coin"]])
        for bar, time in (("entry_bar", trade["entered"]), ("exit_bar", trade["left"] or math.inf)):
            trade[bar] = int(opened.searchsorted(time, "right")) - 1
    return results


def backtest(target, bars, files):
    if target == "pine":
        return run_pine(bars, files)
    steps, downloaded = [], set()
    for file in files:
        commands = manual_commands(file.stem)
        mode = json.loads(file.with_suffix(".config.json").read_text())["trading_mode"]
        names = ["cp", *["download-data"] * (mode not in downloaded), "backtesting"]
        steps += [{"line": commands[name]} for name in names]
        downloaded.add(mode)
    return run_freqtrade({"BTC": bars}, steps, files[0].parent)


def export_for(target, bot, file, bars, **settings):
    settings |= {"pairs": "BTC/USDT"} if target == "freqtrade" else {}
    orchestrator.export(bot, target, file, timeframe=format_span(bars.interval_seconds), **settings)


def both_trades(target, bots, bars, folder, same_start=False):
    """For each bot: our trades and the engine's, from where the indicators have settled.

    freqtrade starts flat after its startup candles, and a bot that is nearly always in a trade can
    then stay out of step with ours for long. With `same_start`, ours starts flat there too.
    """
    files = [folder / f"Bot{number}{TARGETS[target].suffix}" for number in range(len(bots))]
    for bot, file in zip(bots, files, strict=True):
        export_for(target, bot, file, bars, slippage=SLIPPAGE)
    for bot, file, theirs in zip(bots, files, backtest(target, bars, files), strict=True):
        # Neither engine charges interest, as the exports' headers say.
        replay = orchestrator.replay(bot, bars, slippage=SLIPPAGE, interest="0%", looks="off")
        origin = Origin(
            "", replay.settings, replay.settings.instrument(bars), bars.interval_seconds
        )
        settled = Strategy(replay.bot, origin).program.bars_to_settle()
        ours, first = replay.trades, max(settled + 2, 31)
        if same_start and target == "freqtrade":
            startup = re.search(r"startup_candle_count = (\d+)", file.read_text())[1]
            ours = trades_from(int(startup), bot, bars)
        yield [
            [it for it in trades if it["entry_bar"] > first and it["exit_bar"] < len(bars) - 2]
            for trades in (ours, theirs["trades"])
        ]


def trades_from(bar, bot, bars):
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
