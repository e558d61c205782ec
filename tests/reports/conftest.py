import json
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from orchestrator.data.demo import demo_market
from orchestrator.tradelogs.demo import write_demo
from tests.reports.pages import (
    HOSTILE_COLUMN,
    HOSTILE_INDICATOR,
    HOSTILE_SYMBOL,
    ONE_WORKER,
    command,
    make_run,
)


def hostile_bars():
    bars = demo_market()[:3000]
    return replace(bars, extras={HOSTILE_INDICATOR: bars.close - bars.open})


@pytest.fixture(scope="session")
def evolved(tmp_path_factory):
    """With hostile names, more rows than a page lists, validation and a portfolio."""
    folder = tmp_path_factory.mktemp("evolved")
    config = f"[space]\nindicators = {json.dumps([HOSTILE_INDICATOR, 'rsi_14', 'sma_20', 'macd'])}"
    flags = ("--bots", 600, "--generations", 3, "--top", 10_000, "--min-trades", 10)
    run = make_run(folder, "submit", config, *flags, bars=hostile_bars(), symbol=HOSTILE_SYMBOL)
    also = ("--also", folder / f"{HOSTILE_SYMBOL}.parquet")
    sizes = ("--bots", 100, "--permutations", 20, "--folds", 2)
    assert command("validate", run.path, *also, *sizes, *ONE_WORKER) == 0
    assert command("portfolio", run.path) == 0
    return run


@pytest.fixture(scope="session")
def grid(tmp_path_factory):
    """On the demo market, with nothing held out."""
    config = """
        holdout = "0%"
        objective = "profit_factor"
        parameters.level = [2, 30, 40, 45]
        bot.rules = [{ long = "rsi_14 < {level}" }]
        bot.take_profit = ["0.5%", "1%", "2%"]
        bot.stop_loss = "1%"
    """
    return make_run(tmp_path_factory.mktemp("grid"), "grid", config)


@pytest.fixture(scope="session")
def trade_log(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trade_log")
    trades, prices = write_demo(folder, trades=400, prices_a_trade=120)
    renamed = pq.read_table(trades).rename_columns({"Entry Volatility Percent": HOSTILE_COLUMN})
    pq.write_table(renamed, trades)
    config = f"""
        fee = "0.01%"
        top_per = "Entry Adx28"
        top = 3
        filters."Entry Adx28".bands = [0, 20, 100]
        filters."{HOSTILE_COLUMN}".min = [0, 0.3, 0.5]
        stages = [{{ target = ["0.2%", "0.3%", "0.4%"], stop = "-0.4%" }}]
    """
    return make_run(folder, "grid", config, "--data", prices, "--trades", trades)
