"""Costs from the flags to the result, and on into stored runs, retests and signals."""

import json
import shutil
from pathlib import Path

import pytest
from pyarrow import csv

import orchestrator
from orchestrator.data.demo import synthetic_market
from orchestrator.engine import account_settings
from orchestrator.engine.instrument import CLASS_DEFAULTS
from tests.commands import command, document, refusal, submit, write_prices
from tests.data.test_cases import CASES
from tests.format.stored import FOLDER, QUIET, assert_same_trades

HOLD = {"rules": [{"long": "close > 0"}], "size": "50%"}
SMALL = ("--bots", 40, "--min-trades", 1, "--workers", 1, "--top", 2)


@pytest.fixture(autouse=True)
def markets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("markets").mkdir()
    for seed, symbol in enumerate(("BTCUSDT", "EURUSD", "ESM4")):
        write_prices(Path(f"markets/{symbol}.csv"), synthetic_market(seed, 300))
    Path("hold.json").write_text(json.dumps(HOLD))


def picked(costs, names):
    return [costs[name] for name in names.split()]


def test_the_files_own_spread_is_paid():
    """The bars are bids, and buying 0.5% higher turns 14 small gains into losses."""
    flags = (CASES / "rebound.json", "--data", CASES / "USDTRY_H1.csv")
    found = document("replay", *flags)
    assert found["metrics"]["total_trades"] == 14
    assert -0.06 < found["metrics"]["total_return"] <= -0.0269
    assert found["costs"]["asset_class"] == "fx" and "the file's spread" in found["costs"]["text"]
    assert document("replay", *flags, "--spread", "0%")["metrics"]["total_return"] > 0.02


def test_a_short_stock_loses_all_of_a_gap():
    flags = (CASES / "gapped.json", "--data", CASES / "gap.csv", "--fee", "0%", "--slippage", "0%")
    (trade,) = document("replay", *flags, "--swap-short", "0%")["trades"]
    assert (trade["exit_price"], trade["reason"], trade["pnl"]) == (70, "stop", -2500)
    borrowing = 0.005 * 50 * (20 * 10 + 70 * 3) / 365
    assert document("replay", *flags)["trades"][0]["pnl"] == pytest.approx(-2500 - borrowing)


def test_the_class_is_printed_with_its_reason():
    costs = (
        "Costs: stocks (closed at weekends), fee 0.01% each way, slippage 0.05%, borrowing fee "
        "0.5% a year, margin interest 6% a year, cross margin."
    )
    assert costs in " ".join(
        command("replay", "hold.json", "--data", CASES / "gap.csv").out.split()
    )
    assert "stocks (closed at weekends)" in command("data", CASES / "gap.csv").out
    assert document("data", CASES / "gap.csv", "--asset-class", "fx")["asset_class"] == "fx"


def test_every_flag_reaches_the_instrument():
    given = {"asset_class": "futures", "fee": "0.1%", "maker_fee": "0%", "slippage": "0.2%"}
    given |= {"spread": "0.5points", "commission": 2, "min_commission": 3, "multiplier": 5}
    given |= {"lot_size": 2, "margin": "isolated", "swap_long": "1%", "swap_short": "-2%"}
    given |= {"interest": "3%", "funding": "0.01%", "funding_interval": "4h", "maintenance": "1%"}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
    costs = document("replay", "hold.json", "--data", "markets/BTCUSDT.csv", *flags)["costs"]
    assert {name: costs[name] for name in given} == given
    assert costs["text"] == (
        "futures (as given), fee 0.1% each way, 0% at targets, slippage 0.2%, spread 0.5points, "
        "commission 2 a contract, commission at least 3 a fill, contracts of 5, lots of 2, "
        "long swap 1% a year, short swap -2% a year, margin interest 3% a year, "
        "funding 0.01% each 4 hours, isolated margin"
    )


def test_each_market_of_a_basket_pays_its_own_costs():
    Path("costs.csv").write_text("symbol,commission,multiplier,lot_size\nesm4,2,5,1\n")
    result = submit("run", "--data", "markets", "--instruments", "costs.csv", *SMALL)
    Path("costs.csv").unlink()
    costs, best = result["costs"], result["top"][0]
    assert picked(costs, "asset_class fee maintenance") == ["mixed", None, "0.4%"]
    classes = {symbol: each["asset_class"] for symbol, each in costs["markets"].items()}
    assert classes == {"BTCUSDT": "crypto", "ESM4": "futures", "EURUSD": "fx"}
    contract = {"commission": 2, "multiplier": 5, "lot_size": 1}
    for symbol, own in (("BTCUSDT", {}), ("EURUSD", {}), ("ESM4", contract)):
        alone = orchestrator.replay(best["bot"], f"markets/{symbol}.csv", holdout="20%", **own)
        assert_same_trades(best["markets"][symbol]["metrics"], alone.metrics)
    again = document("replay", "run/best.json", "--config", "run/job.toml")
    assert again["costs"] == document("replay", "run")["costs"] == costs
    assert_same_trades(again["metrics"], best["metrics"])


def test_a_symbol_that_is_no_market_is_refused():
    Path("costs.csv").write_text("symbol,fee\nEURUSX,1%\nBTCUSDT,2%\n")
    table, nearest = ("--instruments", "costs.csv"), "symbol 'EURUSX'; did you mean 'EURUSD'?"
    assert nearest in refusal("submit", "--data", "markets", *table)
    assert nearest in refusal("data", "markets", *table)
    assert nearest in refusal("replay", "hold.json", "--data", "markets/EURUSD.csv", *table)
    assert nearest in refusal("retest", "hold.json", "--data", "markets", *table)
    chosen = document("replay", "hold.json", "--data", "markets/BTCUSDT.csv", *table)
    assert chosen["costs"]["fee"] == "2%"


def test_a_lot_beyond_the_balance_is_explained():
    flags = ("--data", "markets/ESM4.csv", "--lot-size", 1, "--multiplier", 1000)
    said = command("replay", "hold.json", *flags)
    assert "one lot of 'ESM4' is now worth more than the balance" in said.err
    assert "see that its size comes to one lot" in " ".join((said.out + said.err).split())


def test_validation_tries_another_market_at_its_own_costs():
    submit("run", "--data", "markets/BTCUSDT.csv", "--asset-class", "crypto", *SMALL)
    checks = ("--skip", "walk-forward,permutation,overfitting", "--also", "markets/EURUSD.csv")
    finalist = document("validate", "run", *checks, "--asset-class", "fx", *QUIET)["finalists"][0]
    alone = orchestrator.replay("run/best.json", "markets/EURUSD.csv").metrics["total_return"]
    assert finalist["other_markets"][0]["figures"]["total_return"] == pytest.approx(alone) != 0


def test_no_output_replaces_the_table():
    Path("costs.csv").write_text("symbol,fee\nEURUSD,1%\n")
    flags = ("--data", "markets/EURUSD.csv", "--instruments", "costs.csv", "--csv", "costs.csv")
    assert "choose another name" in refusal("replay", "hold.json", *flags)


def test_a_later_releases_defaults_do_not_change_a_run(monkeypatch):
    result = submit("run", "--data", "markets/EURUSD.csv", *SMALL)
    later = account_settings.InstrumentSettings.checked(CLASS_DEFAULTS["fx"] | {"fee": "1%"})
    monkeypatch.setattr(account_settings, "defaults_of", lambda asset_class: later)
    assert orchestrator.replay(HOLD, "markets/EURUSD.csv").assumed_costs["fee"] == "1%"
    for target in (["run"], ["run/best.json", "--config", "run/job.toml"]):
        assert_same_trades(document("replay", *target)["metrics"], result["top"][0]["metrics"])


def test_a_retest_keeps_what_was_given_and_takes_the_rest_from_its_markets():
    Path("costs.csv").write_text("symbol,fee,commission\nBTCUSDT,0.2%,0.1\n")
    given = ("--slippage", "0.03%", "--instruments", "costs.csv")
    submit("run", "--data", "markets/BTCUSDT.csv", *given, *SMALL)

    def costs(*flags):
        found = document("retest", "run", *flags, *QUIET)["costs"]
        return picked(found, "asset_class fee slippage commission")

    assert costs("--data", "markets/EURUSD.csv") == ["fx", "0.003%", "0.03%", 0]
    assert costs() == ["crypto", "0.2%", "0.03%", 0.1]
    assert costs("--fee", "0.5%") == ["crypto", "0.5%", "0.03%", 0.1]


def test_a_signal_is_in_the_runs_lots_whatever_its_file_is_called():
    Path("costs.csv").write_text("symbol,multiplier,lot_size\nESM4,5,2\n")
    grid = {"bot": HOLD, "min_trades": 1, "instruments": "costs.csv"}
    orchestrator.grid(grid, "markets/ESM4.csv", out="run", workers=1, dashboard="off")
    latest = write_prices(Path("latest.csv"), synthetic_market(2, 300))
    (held,) = document("signal", "run", "--data", latest)["markets"][0]["positions"]
    contracts = 2 * (5000 / held["entry_price"] // 10)
    assert contracts > 0 and (held["quantity"], held["contracts"]) == (5 * contracts, contracts)
    assert held["liquidation"] is None


@pytest.mark.parametrize("name", ["1/grid", "2/evolution"])
def test_an_earlier_run_keeps_its_costs_but_not_on_other_markets(name):
    run = shutil.copytree(FOLDER / name, Path("run"))
    table = orchestrator.read_bars(run / "bars.parquet")
    csv.write_csv(table.append_column("spread", [[0.01] * len(table)]), "EURUSD.csv")
    names, as_it_was = "asset_class fee margin interest spread", "crypto 0.06% isolated 0% 0%"
    config = ("run/best.json", "--config", "run/job.toml")
    for flags in (["run"], config, [*config, "--data", "EURUSD.csv"]):
        assert picked(document("replay", *flags)["costs"], names) == as_it_was.split()
    assert picked(document("retest", "run", *QUIET)["costs"], names) == as_it_was.split()
    elsewhere = document("retest", "run", "--data", "EURUSD.csv", *QUIET)["costs"]
    assert picked(elsewhere, "asset_class fee margin spread_column") == ["fx", "0.003%", "cross", 1]


def test_a_search_needs_nothing_but_its_prices():
    assert "Search: 1,000,000 random bots" in command("estimate", "--data", "markets").err
