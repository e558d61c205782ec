"""A server on loopback that answers as KuCoin's API documents."""

import json
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

SECONDS = {"1min": 60, "15min": 900, "1hour": 3600, "1day": 86_400}
CANDLES, KLINES = "/api/v1/market/candles", "/api/v1/kline/query"
FUNDING = "/api/v1/contract/funding-rates"


def candle(second, symbol="BTC"):
    """Open, high, low, close and volume, different for every bar."""
    price = (30_000 if symbol in ("BTC", "XBT") else 2_000) + second // 60 % 997
    return [price, price + 7.5, price - 3.25, price + 1.125, 1 + second // 60 % 13]


def funding_rate(second):
    return (1 + second // 3600 % 17) / 100_000


class Kucoin(ThreadingHTTPServer):
    def __init__(self, now):
        super().__init__(("127.0.0.1", 0), Handler)
        self.now = now
        self.listed = 0
        self.halts = []  # seconds from and up to
        self.funding_hours, self.funding_offset = 8, 0
        self.faults = {}  # what to do with the nth request for candles
        self.requests = []  # path and arrival
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def count(self, *paths):
        return sum(path in paths for path, _ in self.requests)

    def times(self, first, last, step, offset=0):
        """Both ends are included, and so is the bar still open."""
        first = max(first, self.listed)
        seconds = range(first + (offset - first) % step, min(last, self.now) + 1, step)
        return [it for it in seconds if not any(start <= it < end for start, end in self.halts)]

    def answer(self, path, query):
        if path == CANDLES:
            # Newest first, and the newest 1,500 of a wider window.
            seconds = self.times(int(query["startAt"]), int(query["endAt"]), SECONDS[query["type"]])
            bars = [(it, candle(it, query["symbol"][:3])) for it in seconds[::-1][:1500]]
            return [list(map(str, [it, o, c, h, lo, v, v * c])) for it, (o, h, lo, c, v) in bars]
        if path == KLINES:
            first, last = -(-int(query["from"]) // 1000), int(query["to"]) // 1000
            seconds = self.times(first, last, int(query["granularity"]) * 60)
            return [[it * 1000, *candle(it)] for it in seconds[:200]]
        if path == FUNDING:
            first, last = -(-int(query["from"]) // 1000), int(query["to"]) // 1000
            seconds = self.times(first, last, self.funding_hours * 3600, self.funding_offset * 3600)
            return [
                {"symbol": "XBTUSDTM", "fundingRate": funding_rate(it), "timepoint": it * 1000}
                for it in seconds[::-1][:100]
            ]
        return MARKETS[path]


def spot_market(base):
    return {
        "symbol": f"{base}-USDT",
        "name": f"{base}-USDT",
        "baseCurrency": base,
        "quoteCurrency": "USDT",
        "baseIncrement": "0.00000001",
        "priceIncrement": "0.1",
        "enableTrading": True,
    }


MARKETS = {
    "/api/v2/symbols": [spot_market("BTC"), spot_market("ETH")],
    "/api/v1/market/allTickers": {"time": 0, "ticker": []},
    "/api/v1/contracts/active": [
        {
            "symbol": "XBTUSDTM",
            "type": "FFWCSX",
            "baseCurrency": "XBT",
            "quoteCurrency": "USDT",
            "settleCurrency": "USDT",
            "multiplier": 0.001,
            "lotSize": 1,
            "tickSize": 0.1,
            "isInverse": False,
            "status": "Open",
            "nextFundingRateTime": 3_600_000,
        }
    ],
}
FAULTS = {
    "empty": (200, {"code": "200000", "data": []}, {}),
    "limited": (429, {"code": "429000", "msg": "Too Many Requests"}, {"Retry-After": "7"}),
    "down": (503, "Service Unavailable", {}),
    "barred": (451, "Unavailable For Legal Reasons", {}),
    "forbidden": (403, "Forbidden", {}),
    "refused": (400, {"code": "400100", "msg": "Parameter error"}, {}),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        self.server.requests.append((address.path, time.monotonic()))
        is_candles = address.path in (CANDLES, KLINES)
        fault = is_candles and self.server.faults.get(self.server.count(CANDLES, KLINES))
        if fault == "hang up":
            return
        if fault:
            status, document, headers = FAULTS[fault]
        else:
            data = self.server.answer(address.path, dict(parse_qsl(address.query)))
            status, document, headers = 200, {"code": "200000", "data": data}, {}
        body = json.dumps(document).encode()
        self.send_response_only(status)
        headers = {"Date": formatdate(self.server.now, usegmt=True), **headers}
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
