"""Every command counts and names a market's days as its exchange does."""

import json
from pathlib import Path

import pandas as pd
import pytest

from tests.commands import command, document
from tests.data.test_vendor_files import frame

HOLD = {"rules": [{"long": "close > 0"}], "size": "100%"}
DAYS = pd.bdate_range("2024-01-01", periods=250)
LOCAL = ("--workers", "1", "--dashboard", "off")


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame(DAYS.tz_localize("Asia/Tokyo")).to_csv("tokyo.csv")
    (tmp_path / "hold.json").write_text(json.dumps(HOLD))


def test_folds_and_looks_in_tokyo(files):
    search = "--data tokyo.csv --bots 100 --min-trades 1 --looks looks.db --out run"
    document("submit", *search.split(), *LOCAL)
    listing = " ".join(command("looks", "--looks", "looks.db").out.split())
    assert f"2024-01-01 {DAYS[200].date()} to {DAYS[-1].date()}" in listing

    checks = ("--folds", "2", "--skip", "permutation,overfitting")
    printed = command("validate", "run", *checks, *LOCAL).out
    folds = json.loads(Path("run/validation.json").read_text())["walk_forward"]["folds"]
    assert len(folds) == 2
    for fold in folds:
        days = DAYS[fold["test"]["first_bar"] :][: fold["test"]["bars"]]
        assert f"{days[0].date()} to {days[-1].date()}" in printed


def test_signal_in_tokyo(files):
    printed = command("signal", "hold.json", "--data", "tokyo.csv").out
    assert f"after the bar of {DAYS[-1].date()}\n" in printed
    assert "2024-01-02" in printed


def test_a_portfolios_days_of_fx_are_sessions(files):
    hours = pd.date_range("2024-01-07 22:00", periods=10 * 168, freq="h")
    frame(hours[(hours + pd.Timedelta(hours=2)).day_of_week < 5]).to_csv("EURUSD.csv")
    line = "portfolio hold.json --data EURUSD.csv --holdout 20% --looks off"
    found = document(*line.split())
    assert found["mixes"]["equal"]["search"]["day_risk"]["periods"] == 40
