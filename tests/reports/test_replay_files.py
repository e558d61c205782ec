import json

import numpy as np
import pandas as pd
import pytest

from tests.reports.pages import charts_of, command, text_of

CLOSES = [10, 10, 9, 9, 12, 12, 12, 12]
FLAGS = [0, 1, 0, 0, -1, 2, 0, 0]
BOT = {
    "rules": [{"long": "signal > 0", "short": "signal < 0"}, {"short": "`=x` > 1"}],
    "min_votes": 1,
    "max_bars": 2,
}
FREE = ("--fee", "0%", "--slippage", "0%")


@pytest.fixture
def replay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prices = dict.fromkeys(("open", "high", "low", "close"), CLOSES)
    times = pd.date_range("2024-01-01", periods=len(CLOSES), freq="h")
    table = pd.DataFrame({"timestamp": times, **prices, "signal": FLAGS, "=x": FLAGS})
    table.to_csv("prices.csv", index=False)
    (tmp_path / "bot.json").write_text(json.dumps(BOT))
    return lambda *flags: command("replay", "bot.json", "--data", "prices.csv", *FREE, *flags)


def test_signals_show_each_step_from_inputs_to_equity(replay):
    assert replay("--signals", "signals.csv") == 0
    signals = pd.read_csv("signals.csv")
    assert signals["time"][1] == "2024-01-01T01:00:00+00:00"
    assert signals["close"].tolist() == CLOSES
    assert signals["signal (input)"].tolist() == signals["'=x"].tolist() == FLAGS
    assert signals["rule 2 short: `=x` > 1"].tolist() == [0, 0, 0, 0, 0, 1, 0, 0]
    assert signals["long_votes"].tolist() == [0, 1, 0, 0, 0, 1, 0, 0]
    assert signals["short_votes"].tolist() == [0, 0, 0, 0, 1, 1, 0, 0]
    assert " ".join(signals["signal"]) == "none long none none short none none none"
    won = 10_000 + 3 * 1000 / 9
    assert signals["position"].tolist() == pytest.approx(
        [0, 0, 1000 / 9, 1000 / 9, 0, -won / 120, -won / 120, 0]
    )
    assert signals["equity"].tolist() == pytest.approx([10_000] * 4 + [won] * 4)


def test_the_files_hold_the_trades_that_json_prints(replay, capsys, tmp_path):
    assert replay("--csv", "trades.csv", "--html", "bot.html", "--json") == 0
    printed = json.loads(capsys.readouterr().out)
    written = pd.read_csv("trades.csv")
    assert written.to_dict("records") == [pytest.approx(trade) for trade in printed["trades"]]
    assert list(written) == list(printed["trades"][0])
    html = (tmp_path / "bot.html").read_text("utf-8")
    (equity,), (trades,) = charts_of(html, "Equity"), charts_of(html, "Trades")
    np.testing.assert_allclose(equity["line", "accent"]["y"], printed["equity"], rtol=1e-6)
    assert trades["trades", "sign"]["y"].tolist() == [9, 12]
    assert "long 2024-01-01 02:00 2024-01-01 04:00" in text_of(html)


def test_each_kind_of_cost_is_shown_with_the_asset_class(replay, capsys, tmp_path):
    """One long of 1,000, bought at 9 and sold two hours later at 12."""
    bot = {"rules": [{"long": "signal > 0 and close < 11"}], "max_bars": 2}
    (tmp_path / "bot.json").write_text(json.dumps(bot))
    costs = ("--fee", "1%", "--commission", 0.09, "--spread", "0.2%", "--swap-long", "87.6%")
    assert replay("--asset-class", "fx", *costs, "--html", "bot.html") == 0
    paid = "Fees 23.33 Spread 2.33 Commission 20.00 Slippage 0.00 Funding 0.00 Swaps 0.23"
    printed = " ".join(capsys.readouterr().out.split())
    for text in (printed, text_of((tmp_path / "bot.html").read_text("utf-8"))):
        assert f"{paid} Interest 0.00 In all 45.90" in text
        assert "Costs: fx (as given), fee 1% each way" in text


def test_a_bot_that_never_trades_still_gets_its_files(replay, tmp_path):
    (tmp_path / "bot.json").write_text(json.dumps({"rules": [{"long": "close < 0"}]}))
    assert replay("--csv", "trades.csv", "--html", "bot.html") == 0
    assert pd.read_csv("trades.csv")["pnl"].empty
    assert "Trades 0" in text_of((tmp_path / "bot.html").read_text("utf-8"))


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--csv", "prices.csv"), "would overwrite an input"),
        (("--signals", "link.csv"), "would overwrite an input"),
        (("--html", "./bot.json"), "would overwrite an input"),
        (("--csv", "a.csv", "--signals", "./a.csv"), "--csv and --signals both name"),
        (("--html", "."), "is a folder"),
        (("--csv", "a.csv", "--html", "missing/a.html"), "is in missing, which is not a folder"),
    ],
)
def test_a_bad_destination_is_refused_before_anything_is_written(
    replay, tmp_path, capsys, flags, complaint
):
    (tmp_path / "link.csv").symlink_to("prices.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert replay(*flags) == 2
    assert complaint in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_filters_exit_rules_and_levels_are_shown(replay, tmp_path):
    bot = {
        "rules": [{"long": "close > 0", "short": "close > 0"}],
        "filters": [{"short": "hour > 8"}],
        "exit_rules": [{"long": "close - close[1] > 2"}],
        "entry": {"order": "limit", "long": "close - 1", "short": "close + 1"},
        "stop_loss": {"long": "lowest(low, 2) - 3"},
        "timezone": "Europe/Moscow",
    }
    (tmp_path / "bot.json").write_text(json.dumps(bot))
    assert replay("--signals", "signals.csv", "--html", "bot.html") == 0
    signals = pd.read_csv("signals.csv")
    assert signals["hour"].tolist() == list(range(3, 11))
    assert signals["close - close[1]"].tolist()[1:] == [0, -1, 0, 3, 0, 0, 0]
    assert signals["filter 1 short: hour > 8"].tolist() == [0] * 6 + [1, 1]
    assert signals["exit rule 1 long: close - close[1] > 2"].tolist() == [0, 0, 0, 0, 1, 0, 0, 0]
    assert set(signals["signal"]) == {"both"}
    assert " ".join(signals["filtered_signal"]) == "long long long long none long both both"
    assert signals["entry short: close + 1"].tolist() == [close + 1 for close in CLOSES]
    assert signals["stop_loss long: lowest(low, 2) - 3"].tolist()[1:4] == [7, 6, 6]
    html = (tmp_path / "bot.html").read_text("utf-8")
    (chart,) = charts_of(html, "Trades")
    assert (chart["trades", "sign"]["y"].tolist(), chart["levels", "loss"]["y"].tolist()) == (
        [9],
        [7],
    )
    assert "Exit rule 1 100%" in text_of(html)


def test_a_pages_warnings_name_the_file_but_not_its_folders(replay, tmp_path):
    table = pd.read_csv("prices.csv")
    table.loc[3, "high"] = 8
    (folder := tmp_path / "private client").mkdir()
    table.to_csv(folder / "odd.csv", index=False)
    command("replay", "bot.json", "--data", folder / "odd.csv", "--html", "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "odd.csv, row 5" in page and "private client" not in page
