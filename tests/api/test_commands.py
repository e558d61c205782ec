"""Whatever a command can do, a script can, with the same answer."""

import pyarrow.parquet as pq
import pytest

import orchestrator
from tests.commands import command, document, write_prices

QUIET = {"device": "cpu", "dashboard": "off"}


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    return write_prices(tmp_path_factory.mktemp("market") / "prices.csv")


def test_bars_and_features(prices, tmp_path, capsys):
    assert orchestrator.describe_bars(prices, out=tmp_path / "a.parquet") == document(
        "data", prices
    )
    assert orchestrator.read_bars(tmp_path / "a.parquet").equals(orchestrator.read_bars(prices))
    with pytest.raises(orchestrator.InputError, match="also being read"):
        orchestrator.describe_bars(prices, out=prices)
    written = orchestrator.write_features(prices, tmp_path / "f.parquet", "rsi_9")
    assert written["rows"] == 3000
    expected = orchestrator.feature_table(prices, "rsi_9")["rsi_9"][20:]
    assert pq.read_table(written["path"])["rsi_9"][20:].equals(expected)
    listed = document("features", "--list")["features"]
    assert [each["name"] for each in orchestrator.list_features()] == [e["name"] for e in listed]
    with pytest.raises(orchestrator.InputError, match="did you mean 'days'"):
        orchestrator.fetch_bars("BTC/USDT", "kucoin", day=3)
    assert capsys.readouterr() == ("", "")


def test_runs_and_their_files(prices, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seen = []
    run = orchestrator.search(
        prices, bots=200, on_finish=lambda run, link: seen.append((run.state, link)), **QUIET
    )
    assert seen == [("finished", None)]
    assert orchestrator.list_runs() == document("runs")["runs"] != []
    run.replay(csv="ours.csv", signals="bars.csv", html="bot.html")
    assert command("replay", run.path, "--csv", "theirs.csv").code == 0
    assert (tmp_path / "ours.csv").read_text() == (tmp_path / "theirs.csv").read_text()
    assert all((tmp_path / name).stat().st_size for name in ("bars.csv", "bot.html"))
    monkeypatch.chdir(run.path)
    assert run.result["top"] == document("top", ".")["top"]


def test_estimates_and_dry_runs(prices):
    estimate = orchestrator.estimate(prices, bots="1M", keep="all", **QUIET)
    assert (estimate["bots"], estimate["disk_bytes"]) == (10**6, 80 * 10**6)
    cloud = orchestrator.Cloud("L4:1", approve=pytest.fail, dry_run=True, max_hours=2)
    assert cloud.search(prices, bots=100).startswith("# Would rent")
