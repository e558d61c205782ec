"""The real ccxt clients against servers on loopback that keep each exchange's own limits."""

import json
import math
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest

from orchestrator.data.fetch import exchange
from orchestrator.data.fetch.download import Request, fetch_bars
from orchestrator.data.funding import payments, schedule
from orchestrator.data.read.reader import read_bars
from orchestrator.errors import RunError
from tests.data.fetch.kucoin import candle, funding_rate

ccxt = pytest.importorskip("ccxt")

HOUR, DAY = 3600, 86_400
SYMBOL = "BTC/USDT:USDT"
MARKET = {
    "id": "BTCUSDT", "symbol": SYMBOL, "base": "BTC", "baseName": "BTC", "quote": "USDT",
    "settle": "USDT", "settleId": "usdt", "type": "swap", "spot": False, "swap": True,
    "future": False, "option": False, "contract": True, "linear": True, "inverse": False,
    "contractSize": 0.5, "stock": False,
}  # fmt: skip


class RefusalError(Exception):
    pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.listed, self.slept, self.weights, self.funding_pages = 0, 0.0, [], 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def sleep(self, seconds):
        self.slept += seconds

    def times(self, first, last, step):
        first = max(math.ceil(first), self.listed)
        return range(first + -first % step, int(min(last, time.time())) + 1, step)

    def gate(self, path, query):
        first, last = int(query["from"]), int(query["to"])
        if path.endswith("funding_rate"):
            if first < time.time() - 180 * DAY:
                raise RefusalError(400, {"label": "INVALID_PARAM_VALUE", "message": "180 days"})
            due = self.times(first, last, 8 * HOUR)[::-1][: int(query["limit"])]
            return [{"t": it, "r": funding_rate(it)} for it in due]
        if first < time.time() - 10_000 * HOUR:
            raise RefusalError(400, {"label": "INVALID_PARAM_VALUE", "message": "too long ago"})
        return [
            dict(zip("tohlcv", [it, *candle(it)], strict=True))
            for it in self.times(first, last, HOUR)
        ]

    def bitget(self, path, query):
        if path.endswith("history-fund-rate"):
            size, due = int(query["pageSize"]), self.times(0, math.inf, 4 * HOUR)[::-1]
            page = due[(int(query.get("pageNo", 1)) - 1) * size :][: min(size, 100)]
            data = [
                {"symbol": "BTCUSDT", "fundingTime": 1000 * it, "fundingRate": funding_rate(it)}
                for it in page
            ]
        else:
            first, last = (int(query[end]) / 1000 for end in ("startTime", "endTime"))
            if last - first > 90 * DAY:
                raise RefusalError(400, {"code": "40017", "msg": "Parameter verification failed"})
            step = {"1H": HOUR, "1Dutc": DAY}[query["granularity"]]
            data = [[1000 * it, *candle(it)] for it in self.times(first, last, step)]
            data = data[-int(query["limit"]) :]
        return {"code": "00000", "data": data}

    def hyperliquid(self, path, query):
        if query["type"] == "fundingHistory":
            due = self.times(query["startTime"] / 1000, query["endTime"] / 1000, HOUR)[:500]
            rows = [
                {"coin": "BTC", "time": 1000 * it, "fundingRate": funding_rate(it)} for it in due
            ]
            self.funding_pages += 1
        else:
            first = max(query["req"]["startTime"] / 1000, time.time() - 5000 * HOUR)
            opened = self.times(first, query["req"]["endTime"] / 1000, HOUR)
            rows = [dict(zip("tohlcv", [1000 * it, *candle(it)], strict=True)) for it in opened]
        self.weights.append((self.slept, 20 + len(rows) // (60 if "req" in query else 20)))
        if sum(weight for at, weight in self.weights if at > self.slept - 60) > 1200:
            raise RefusalError(429, None)
        return rows

    def mexc(self, path, query):
        if path.endswith("funding_rate/history"):
            size, due = int(query["page_size"]), self.times(0, math.inf, 8 * HOUR)[::-1]
            page = due[(int(query.get("page_num", 1)) - 1) * size :][: min(size, 1000)]
            rows = [
                {"symbol": "BTCUSDT", "settleTime": 1000 * it, "fundingRate": funding_rate(it)}
                for it in page
            ]
            return {"success": True, "code": 0, "data": {"resultList": rows}}
        if path.endswith("klines"):
            first, last = (int(query[end]) / 1000 for end in ("startTime", "endTime"))
            return [[1000 * it, *candle(it)] for it in self.times(first, last, DAY)[:500]]
        # Its manual doesn't say which 2,000 of a wider window it sends.
        opened = self.times(int(query["start"]), float(query.get("end", "inf")), HOUR)[-2000:]
        columns = ("time", "open", "high", "low", "close", "vol")
        rows = [[it, *candle(it)] for it in opened]
        data = {name: [row[place] for row in rows] for place, name in enumerate(columns)}
        return {"success": True, "code": 0, "data": data}

    def kraken(self, path, query):
        opened = self.times(max(int(query["since"]), time.time() - 720 * HOUR), math.inf, HOUR)
        rows = [[it, *candle(it)[:4], 0, candle(it)[4], 1] for it in opened]
        return {"error": [], "result": {"BTCUSDT": rows}}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, sent = (
            urlsplit(self.path),
            self.rfile.read(int(self.headers["Content-Length"] or 0)),
        )
        query = json.loads(sent) if sent else dict(parse_qsl(address.query))
        try:
            status, document = 200, self.server.answer(address.path, query)
        except RefusalError as refusal:
            status, document = refusal.args
        body = json.dumps(document).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET  # noqa: N815


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def fetch(name, timeframe="1h", is_spot=False, **settings):
        client = getattr(ccxt, name)
        spot = {"type": "spot", "spot": True, "swap": False, "contract": False, "linear": None}
        market = MARKET | (spot if is_spot or name == "kraken" else {})
        monkeypatch.setattr(client, "fetch_markets", lambda self, params=None: [dict(market)])
        monkeypatch.setattr(client, "throttle", lambda self, cost=None: None)
        server.answer, url = getattr(server, name), f"http://127.0.0.1:{server.server_address[1]}"
        return fetch_bars(Request(SYMBOL, name, timeframe, api_url=url, **settings))

    with Server() as server:
        monkeypatch.setattr(exchange, "time", SimpleNamespace(sleep=server.sleep))
        server.fetch = fetch
        yield server
        server.shutdown()


def seconds_of(times):
    return times.astype("datetime64[s]").astype(int)


def assert_paid_every(hours, bars, days):
    instants, rates = payments(bars)
    assert schedule(bars)[0] == hours and set(np.diff(seconds_of(instants))) == {hours * HOUR}
    assert len(rates) == pytest.approx(days * 24 / hours, abs=4)
    assert rates.tolist() == pytest.approx(list(map(funding_rate, seconds_of(instants))))


def test_gate_is_asked_no_extended_back_than_it_allows(server):
    bars = server.fetch("gate", days=500).bars
    assert 9990 < len(bars) <= 10_000 and set(np.diff(seconds_of(bars.time))) == {HOUR}
    assert_paid_every(8, bars, 179)
    assert any("no bars before" in warning for warning in bars.warnings)
    assert any("funding" in warning for warning in bars.warnings)
    assert bars.volume[0] == 0.5 * candle(seconds_of(bars.time)[0])[4]


def test_bitgets_funding_is_paged_by_number(server):
    assert_paid_every(4, server.fetch("bitget", days=100).bars, 100)


@pytest.mark.parametrize("age", [30, 150, 250])
def test_a_young_market_on_bitget_has_all_its_days(server, age):
    server.listed = int(time.time()) // DAY * DAY - age * DAY
    assert len(server.fetch("bitget", "1d").bars) == age


def test_a_perpetual_on_mexc_has_all_its_bars_and_funding_and_counts_coins(server):
    bars = server.fetch("mexc", days=400).bars
    assert len(bars) == pytest.approx(400 * 24, abs=2)
    assert_paid_every(8, bars, 400)
    assert bars.volume[0] == 0.5 * candle(seconds_of(bars.time)[0])[4]


def test_a_young_market_on_mexc_has_all_its_days(server):
    server.listed = int(time.time()) // DAY * DAY - 300 * DAY
    assert len(server.fetch("mexc", "1d", is_spot=True, days=900).bars) == 300


def test_hyperliquid_is_asked_for_whole_pages_within_its_weight(server):
    bars = server.fetch("hyperliquid", days=200).bars
    assert_paid_every(1, bars, 200)
    assert server.funding_pages <= 200 * 24 // 500 + 2
    assert server.slept >= sum(weight for _, weight in server.weights) * 60 / 1200


@pytest.mark.parametrize(("name", "kept"), [("kraken", 720), ("hyperliquid", 5000)])
def test_a_stale_file_gets_no_gap_and_the_new_bars_are_kept(server, monkeypatch, name, kept):
    now = time.time()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now - (kept + 100) * HOUR)
        patch.setattr(getattr(ccxt, name), "milliseconds", lambda self: int(1000 * time.time()))
        before = server.fetch(name, days=5, out="old.parquet").path.read_bytes()
    with pytest.raises(RunError, match="unchanged rather than given a gap"):
        server.fetch(name, out="old.parquet")
    assert Path("old.parquet").read_bytes() == before
    (apart,) = Path().glob("old-from-*.parquet")
    assert len(read_bars(apart)) == pytest.approx(kept, abs=2)
