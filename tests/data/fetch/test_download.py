"""The real ccxt client against a KuCoin on loopback."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from orchestrator.cli.main import run
from orchestrator.data.fetch import exchange
from orchestrator.data.fetch.download import Request, fetch_bars
from orchestrator.data.funding import schedule
from orchestrator.data.read.reader import read_bars
from orchestrator.errors import InputError, RunError
from tests.commands import document, refusal
from tests.data.fetch.kucoin import CANDLES, Kucoin, candle, funding_rate

pytest.importorskip("ccxt")

DAY = 86_400
MIDNIGHT = 19_800 * DAY  # 2024-03-18
NOW = MIDNIGHT + 100


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Kucoin(NOW) as server:
        yield server
        server.shutdown()


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(exchange, "time", SimpleNamespace(sleep=seconds.append))
    return seconds


def fetch(server, symbol="BTC/USDT", timeframe="15m", **settings):
    return fetch_bars(Request(symbol, "kucoin", timeframe, api_url=server.url, **settings))


def seconds_of(bars):
    return bars.time.astype("datetime64[s]").astype(int).tolist()


def assert_holds(path, seconds, contract_size=1):
    bars = read_bars(path)
    assert seconds_of(bars) == list(seconds)
    values = np.column_stack([bars.open, bars.high, bars.low, bars.close, bars.volume])
    expected = np.array([candle(second) for second in seconds]) * [1, 1, 1, 1, contract_size]
    assert values.tolist() == expected.tolist()


def test_pages_and_drops_the_unfinished_candle(server, capsys):
    command = "fetch BTC/USDT --exchange kucoin --timeframe 15m --days 50 --json --api-url"
    assert run([*command.split(), server.url]) == 0
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    assert (result["file"], result["warnings"]) == ("kucoin-BTC_USDT-15m.parquet", [])
    assert "Bars: " in printed.err
    assert_holds(result["file"], range(MIDNIGHT - 50 * DAY + 900, MIDNIGHT, 900))
    assert read_bars(result["file"]).symbol == "BTC/USDT"
    assert server.count(CANDLES) <= 8


def test_keeps_to_the_rate_limit(server, monkeypatch):
    import ccxt

    costs = []
    monkeypatch.setattr(ccxt.kucoin, "throttle", lambda self, cost=None: costs.append(cost))
    fetch(server, days=40)
    assert len(costs) == len(server.requests) > 3


def test_gets_past_a_late_listing_and_a_long_halt(server):
    server.listed = MIDNIGHT - 60 * DAY
    server.halts = [(MIDNIGHT - 55 * DAY, MIDNIGHT - 10 * DAY)]
    download = fetch(server, days=100)
    assert_holds(download.path, server.times(0, MIDNIGHT - 1, 900))
    assert "no bars before 2024-01-18" in download.bars.warnings[0]
    assert "1 gap" in download.bars.warnings[1]


@pytest.mark.parametrize(
    ("fault", "request_number"),
    [("empty", 1), ("empty", 2), ("empty", 3), ("limited", 2), ("down", 1), ("hang up", 3)],
)
def test_a_passing_fault_loses_nothing(server, waits, fault, request_number):
    server.faults = {request_number: fault}
    assert_holds(fetch(server, days=40).path, range(MIDNIGHT - 40 * DAY + 900, MIDNIGHT, 900))
    assert waits == {"empty": [], "limited": [7]}.get(fault, [1])


@pytest.mark.parametrize("out", ["bars.parquet", "bars.feather", "deep/bars.csv"])
def test_extends_at_both_ends_without_a_hole(server, out):
    fetch(server, start="2024-03-05", end="2024-03-06", out=out)
    download = fetch(server, days=1, out=out)
    assert download.added == 11 * 96
    assert_holds(out, range(MIDNIGHT - 13 * DAY, MIDNIGHT, 900))
    fetch(server, start="2024-03-01", out=out)
    assert_holds(out, range(MIDNIGHT - 17 * DAY, MIDNIGHT, 900))
    written = download.path.stat().st_mtime_ns
    assert fetch(server, out=out).added == 0
    assert download.path.stat().st_mtime_ns == written


def test_another_tools_file_keeps_its_layout(server):
    seconds = range(MIDNIGHT - DAY, MIDNIGHT - DAY + 9000, 900)
    rows = [[second * 1000, *candle(second), 0.5] for second in seconds]
    rows[-1][4] -= 1  # caught unfinished
    names = ["Date", "Open", "High", "Low", "Close", "Volume", "signal"]
    pd.DataFrame(rows, columns=names).to_csv("own.csv", index=False)
    fetch(server, out="own.csv")
    assert_holds("own.csv", range(MIDNIGHT - DAY, MIDNIGHT, 900))
    frame = pd.read_csv("own.csv")
    assert (list(frame), frame.Date[0], frame.signal.sum()) == (names, rows[0][0], 5)


@pytest.mark.parametrize(
    ("out", "settings", "error", "message"),
    [
        ("old.parquet", {"symbol": "ETH/USDT"}, InputError, "holds BTC/USDT, not ETH/USDT"),
        ("old.csv", {"symbol": "ETH/USDT"}, InputError, "not those of ETH/USDT"),
        ("old.parquet", {"timeframe": "1h"}, InputError, "holds 15m bars, not 1h"),
        ("old.csv", {"timeframe": "1h"}, InputError, "holds 15m bars, not 1h"),
        ("old.parquet", {"fault": "down"}, RunError, "keeps failing"),
        ("old.parquet", {"fault": "refused"}, RunError, "refused the request"),
    ],
)
def test_a_download_that_brings_nothing_leaves_the_file_as_it_was(
    server, waits, out, settings, error, message
):
    path = fetch(server, start="2024-02-01", end="2024-02-02", out=out).path
    before = path.read_bytes()
    settings = dict(settings)
    later = range(server.count(CANDLES) + 1, 99) if "fault" in settings else ()
    server.faults = dict.fromkeys(later, settings.pop("fault", None))
    with pytest.raises(error, match=message):
        fetch(server, out=out, **settings)
    assert path.read_bytes() == before
    assert [file.name for file in path.parent.iterdir()] == [out]


@pytest.mark.parametrize(
    "text", ["my notes", "time,open,high,low,close,note\n2024-03-17,1,2,1,2,keep this\n"]
)
def test_a_file_that_would_lose_something_is_refused(server, tmp_path, text):
    (tmp_path / "own.csv").write_text(text)
    with pytest.raises(InputError, match="unchanged"):
        fetch(server, out="own.csv")
    assert (tmp_path / "own.csv").read_text() == text


@pytest.mark.parametrize(
    ("timeframe", "hours", "offset"), [("1h", 8, 0), ("1h", 8, 4), ("1h", 1, 0), ("1d", 4, 0)]
)
def test_a_perpetual_is_charged_every_payment_and_none_early(server, timeframe, hours, offset):
    server.funding_hours, server.funding_offset = hours, offset
    settings = {"symbol": "BTC/USDT:USDT", "timeframe": timeframe}
    fetch(server, start="2024-02-10", end="2024-02-20", **settings)
    path = fetch(server, start="2024-01-20", **settings).path
    step = {"1h": 3600, "1d": DAY}[timeframe]
    assert_holds(path, range(MIDNIGHT - 58 * DAY, MIDNIGHT, step), 0.001)
    bars = read_bars(path)
    charged = np.nan_to_num(bars.extras["funding_rate"]) * schedule(bars)[1]
    for second, charge in list(zip(seconds_of(bars), charged, strict=True))[1:]:
        paid = server.times(second - step + 1, second, hours * 3600, offset * 3600)
        assert charge == pytest.approx(sum(map(funding_rate, paid)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("BTC/USDT --exchange kucoim", "did you mean 'kucoin'"),
        ("BTC/USD --exchange kucoin", "did you mean 'BTC/USDT'"),
        ("BTC/USDT --exchange kucoin --timeframe 7m", "has no 7m bars"),
        ("BTC/USDT --exchange kucoin --days 0", "--days must be above 0"),
        ("BTC/USDT --exchange kucoin --days 3 --start 2024-01-01", "cannot go with --start"),
        ("BTC/USDT --exchange kucoin --start 2200-01-01", "in the future"),
        ("BTC/USDT --exchange kucoin --out bars.xlsx", "must end in .parquet"),
    ],
)
def test_bad_requests(server, capsys, arguments, message):
    assert run(["fetch", *arguments.split(), "--api-url", server.url]) == 2
    assert message in capsys.readouterr().err
    assert server.count(CANDLES) == 0


def test_without_ccxt_the_extra_is_named(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "ccxt", None)
    with pytest.raises(InputError, match=r"\[fetch\]"):
        fetch(server)


@pytest.mark.parametrize("old", [None, ("2024-01-01", "2024-01-02"), ("2024-03-16", None)])
def test_what_came_before_a_failure_is_kept_without_a_hole(server, waits, old):
    had = len(fetch(server, start=old[0], end=old[1], out="b.parquet").bars) if old else 0
    server.faults = dict.fromkeys(range(server.count(CANDLES) + 3, 99), "down")
    with pytest.raises(RunError, match="keeps failing"):
        fetch(server, start="2024-01-01", out="b.parquet")
    assert sum(waits) > 60
    kept = seconds_of(read_bars("b.parquet"))
    assert len(kept) > had + 1000 and set(np.diff(kept)) == {900}
    server.faults = {}
    fetch(server, start="2024-01-01", out="b.parquet")
    assert_holds("b.parquet", range(MIDNIGHT - 77 * DAY, MIDNIGHT, 900))


def test_funding_that_failed_is_fetched_by_the_next_call(server, waits, monkeypatch):
    settings = {"symbol": "BTC/USDT:USDT", "timeframe": "1h", "days": 90}
    whole = fetch(server, out="whole.parquet", **settings).bars

    def interrupted(self, *arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(exchange.Exchange, "funding", interrupted)
        fetch(server, out="b.parquet", **settings)
    kept = read_bars("b.parquet")
    assert len(kept) == len(whole) and "funding" in kept.warnings[0]
    assert fetch(server, out="b.parquet", **settings).bars.checksum() == whole.checksum()


@pytest.mark.parametrize("fault", ["barred", "forbidden"])
def test_a_barred_country_is_told_at_once(server, waits, fault):
    server.faults = {1: fault}
    with pytest.raises(RunError, match="does not serve this address or country"):
        fetch(server)
    assert waits == []


def test_a_file_that_counts_contracts_goes_on_doing_so(server):
    seconds = range(MIDNIGHT - DAY, MIDNIGHT - DAY + 9000, 900)
    names = ["time", "open", "high", "low", "close", "volume"]
    pd.DataFrame([[s, *candle(s)] for s in seconds], columns=names).to_csv("own.csv", index=False)
    fetch(server, "BTC/USDT:USDT", out="own.csv")
    assert_holds("own.csv", range(MIDNIGHT - DAY, MIDNIGHT, 900))


def test_several_symbols_make_a_folder_that_is_a_basket(server):
    line = ["fetch", "BTC/USDT", "ETH/USDT", "--exchange", "kucoin", "--api-url", server.url]
    markets = document(*line, "--days", 2, "--out", "coins")["markets"]
    assert [market["added"] for market in markets] == [191, 191]
    read = document("data", "coins", "--symbols", "all")["markets"]
    assert [market["symbol"] for market in read] == ["BTC/USDT", "ETH/USDT"]
    assert "names a folder" in refusal(*line, "--out", "coins.csv")
