"""Run by freqtrade's own Python, in a user's folder: PLAN.json. It writes results.json.

Each command line of the plan goes through freqtrade's own `main`, in a process of its own. Only
the exchange and the clock are stand-ins.
"""

import json
import logging
import multiprocessing
import os
import shlex
import shutil
import sys
from pathlib import Path

import freqtrade.main
import freqtrade.optimize.backtesting
import memory_exchange
import time_machine
from freqtrade.data.btanalysis import load_backtest_data
from freqtrade.persistence import Trade
from freqtrade.worker import Worker
from prompt_toolkit.application import create_app_session
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

# Enter takes each default of `new-config`. Ctrl-U clears the currency to show profits in, as its
# rate would come from the web.
ANSWERS = "\r" * 5 + "\x15\r" + "\r" * 4
FOUND = Path("found.json")


def fail_on_complaints():
    """freqtrade logs what a callback raises, and exits with 0 after a bad config."""
    make_record = logging.getLogRecordFactory()

    def checked(*arguments, **options):
        record = make_record(*arguments, **options)
        if record.levelno >= logging.ERROR or "Strategy caused" in str(record.msg):
            print(logging.Formatter().format(record), file=sys.stderr, flush=True)
            os._exit(1)
        return record

    logging.setLogRecordFactory(checked)


def described(trade, entered, left):
    return {
        "coin": trade.pair.split("/")[0],
        "side": "short" if trade.is_short else "long",
        "entered": entered.timestamp(),
        "left": left and left.timestamp(),
        "entry_price": trade.open_rate,
        "exit_price": trade.close_rate,
        "quantity": trade.amount,
        "reason": trade.exit_reason,
    }


def follow(ticks, clock, columns):
    """In place of the bot's sleep, the clock and the prices move to the next tick."""
    coming = iter(ticks)

    def move(worker=None, seconds=None):
        if tick := next(coming, None):
            clock.move_to(tick[0])
            memory_exchange.prices.update(tick[1])
            return
        bot, filled = worker.freqtrade, filter(lambda it: it.amount, Trade.get_trades_proxy())
        tables = {
            pair.split("/")[0]: bot.dataprovider.get_analyzed_dataframe(
                pair, bot.strategy.timeframe
            )[0]
            for pair in bot.active_pair_whitelist
        }
        found = {
            "trades": [described(it, it.date_entry_fill_utc, it.close_date_utc) for it in filled],
            "columns": {coin: table[columns].to_dict("list") for coin, table in tables.items()},
        }
        FOUND.write_text(json.dumps(found))
        raise KeyboardInterrupt

    move()
    Worker._sleep = move


def run(line, now, ticks=None, columns=()):
    program, *arguments = shlex.split(line)
    if program == "cp":
        shutil.copy(*arguments)
        return
    fail_on_complaints()
    clock = time_machine.travel(now, tick=False).start()
    if ticks:
        follow(ticks, clock, list(columns))
    with create_pipe_input() as keys, create_app_session(keys, DummyOutput()):
        keys.send_text(ANSWERS)
        try:
            freqtrade.main.main(arguments)
        except SystemExit as ending:
            if ending.code not in (None, 0, 130):
                raise
    if arguments[0] == "backtesting":
        trades = load_backtest_data(Path("user_data/backtest_results")).itertuples()
        found = [
            described(it, it.open_date, it.close_date)
            for it in trades
            if it.exit_reason != "force_exit"
        ]
        FOUND.write_text(json.dumps({"trades": found}))


def main():
    plan, results = json.loads(Path(sys.argv[1]).read_text()), []
    memory_exchange.install()
    memory_exchange.candles.update(plan["candles"])
    for step in plan["steps"]:
        process = multiprocessing.get_context("fork").Process(target=run, kwargs=step)
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"failed: {step['line']}")
        if FOUND.exists():
            results.append(json.loads(FOUND.read_text()))
            FOUND.unlink()
    Path("results.json").write_text(json.dumps(results))


main()
