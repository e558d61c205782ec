"""For freqtrade's own Python: ccxt's Binance with its markets in memory, and no network."""

import socket
import time
from bisect import bisect_left, bisect_right

import ccxt
import ccxt.pro
from freqtrade.exchange import Binance

STEP, FEE, HOUR = 1e-8, 0.0006, 3_600_000
candles, prices = {}, {}  # by coin: rows as ccxt gives them, and the price now


def market(coin, is_perpetual):
    symbol = f"{coin}/USDT" + ":USDT" * is_perpetual
    return dict.fromkeys(("swap", "contract"), is_perpetual) | {
        "id": f"{coin}USDT", "symbol": symbol, "base": coin, "quote": "USDT", "active": True,
        "type": "swap" if is_perpetual else "spot", "spot": not is_perpetual, "future": False,
        "settle": "USDT" if is_perpetual else None, "linear": is_perpetual or None,
        "contractSize": 1 if is_perpetual else None, "taker": FEE, "maker": FEE, "info": {},
        "precision": {"price": STEP, "amount": STEP}, "limits": {"cost": {"min": 5}},
    }  # fmt: skip


def now():
    return round(1000 * time.time())


class Queries:
    def describe(self):
        offered = {"has": {"watchOHLCV": False, "fetchCurrencies": False}}
        return self.deep_extend(super().describe(), offered)

    def fetch(self, url, *arguments, **options):
        raise SystemExit(f"the exchange in memory has no answer to {url}")

    def fetch_time(self):
        return now()

    def fetch_l2_order_book(self, symbol, limit=None):
        offer = [[prices[symbol.split("/")[0]], 1e15]]
        return {"bids": offer, "asks": offer}


class Client(Queries, ccxt.binance):
    pass


class AsyncClient(Queries, ccxt.pro.binance):
    async def fetch_markets(self, params=None):
        return [market(coin, is_perpetual) for coin in candles for is_perpetual in (False, True)]

    async def fetch_ohlcv(self, symbol, timeframe, since, limit, params):
        """The candle that is still open comes too, as on Binance. Marks are the same candles."""
        rows = candles[symbol.split("/")[0]]
        end = bisect_right(rows, now(), key=lambda row: row[0])
        first = end - limit if since is None else bisect_left(rows, since, key=lambda row: row[0])
        found = rows[max(first, 0) : min(first + limit, end)]
        opening = now() - (rows[1][0] - rows[0][0])
        return [row if row[0] <= opening else [row[0], *[row[1]] * 4, 0.0] for row in found]

    async def fetch_funding_rate_history(self, symbol, since, limit):
        due = range(since + -since % (8 * HOUR), now(), 8 * HOUR)[:limit]
        return [{"timestamp": instant, "fundingRate": 0.0} for instant in due]


def install():
    def refuse(*arguments, **options):
        raise SystemExit(f"freqtrade tried to reach a network: {arguments}")

    socket.getaddrinfo = socket.socket.connect = socket.socket.connect_ex = refuse
    ccxt.binance, ccxt.pro.binance = Client, AsyncClient
    Binance._can_use_data_download_fast = False  # That is from an archive on the web.
