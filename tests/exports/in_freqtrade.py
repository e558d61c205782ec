"""Run by freqtrade's own Python: BARS.csv TIMEFRAME STRATEGY.py... Each gets its trades as JSON.

The exchange is a stand-in without a client, so nothing is asked of any network.
"""

import json
import logging
import sys
import tempfile
from pathlib import Path
from unittest.mock import MagicMock

import pandas as pd
from freqtrade.configuration import Configuration
from freqtrade.enums import MarginMode, RunMode, TradingMode
from freqtrade.exchange import Exchange
from freqtrade.optimize.backtesting import Backtesting

PAIR, STEP = "COIN/USDT:USDT", 1e-8
MARKET = dict.fromkeys(("active", "swap", "linear", "contract"), True) | {
    "symbol": PAIR, "base": "COIN", "quote": "USDT", "settle": "USDT", "type": "swap",
    "spot": False, "inverse": False, "contractSize": 1, "taker": 0.0006,
    "precision": {"price": STEP, "amount": STEP},
    "limits": dict.fromkeys(("amount", "cost", "price", "leverage"), {"min": None, "max": None}),  # noqa: RUF024
}  # fmt: skip
TIER = {
    "minNotional": 0,
    "maxNotional": 1e15,
    "maintenanceMarginRate": 0.004,
    "maxLeverage": 125,
    "maintAmt": 0,
}


class StandIn(Exchange):
    _supported_trading_mode_margin_pairs = ((TradingMode.FUTURES, MarginMode.ISOLATED),)

    def _init_ccxt(self, *arguments, **options):
        empty = {"has": {}, "options": {}, "features": {}, "close": None, "session": None}
        client = MagicMock(id="none", precisionMode=4, timeframes={timeframe: timeframe}, **empty)
        client.name = "None"
        return client

    def reload_markets(self, *arguments, **options):
        self._markets, self._leverage_tiers = {PAIR: MARKET}, {PAIR: [TIER]}


class Complaints(logging.Handler):
    """freqtrade logs what a callback raises, and carries on."""

    def emit(self, record):
        if record.exc_info or "Strategy caused" in record.getMessage():
            raise SystemExit(self.format(record))


def store(home):
    (futures := home / "data" / "futures").mkdir(parents=True)
    unfunded = bars.assign(open=0.0, high=0.0, low=0.0, close=0.0)
    for kind, frame in {
        f"{timeframe}-futures": bars,
        "1h-mark": bars,
        "1h-funding_rate": unfunded,
    }.items():
        frame.to_feather(futures / f"COIN_USDT_USDT-{kind}.feather")
    pricing = {"price_side": "other", "use_order_book": True, "order_book_top": 1}
    settings = {
        "exchange": {"name": "binance", "pair_whitelist": [PAIR]},
        "pairlists": [{"method": "StaticPairList"}],
        "trading_mode": "futures", "margin_mode": "isolated", "timeframe": timeframe,
        "stake_currency": "USDT", "stake_amount": "unlimited", "tradable_balance_ratio": 1,
        "max_open_trades": 1, "dry_run": True, "dry_run_wallet": 10_000, "fee": 0.0006,
        "entry_pricing": pricing, "exit_pricing": pricing,
    }  # fmt: skip
    (home / "config.json").write_text(json.dumps(settings))


def backtest(home, file):
    places = {
        "config": [str(home / "config.json")],
        "user_data_dir": str(home),
        "datadir": str(home / "data"),
    }
    chosen = {"strategy": file.stem, "strategy_path": str(file.parent), "export": "none"}
    config = Configuration(places | chosen, RunMode.BACKTEST).get_config()
    logging.getLogger("freqtrade.strategy").addHandler(Complaints())
    exchange = StandIn(config, validate=False)
    exchange.reload_markets()
    engine = Backtesting(config, exchange=exchange)
    engine.get_pair_precision = lambda *arguments: (STEP, 4)
    engine.backtest_one_strategy(engine.strategylist[0], *engine.load_bt_data())
    place = {date: bar for bar, date in enumerate(bars["date"])}
    return [
        {
            "side": "short" if trade.is_short else "long",
            "entry_bar": place[trade.open_date],
            "exit_bar": place[trade.close_date],
            "entry_price": trade.open_rate,
            "exit_price": trade.close_rate,
            "quantity": trade.amount,
        }
        for trade in engine.all_bt_content[file.stem]["results"].itertuples()
    ]


bars, timeframe = pd.read_csv(sys.argv[1], parse_dates=["date"]), sys.argv[2]
with tempfile.TemporaryDirectory() as folder:
    store(Path(folder))
    for name in map(Path, sys.argv[3:]):
        name.with_suffix(".json").write_text(json.dumps({"trades": backtest(Path(folder), name)}))
