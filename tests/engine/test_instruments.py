"""Resolving a market's account settings, and reading a table of them."""

from dataclasses import replace

import pytest
import xlsxwriter

from orchestrator.config.loader import load_settings
from orchestrator.engine.account_settings import AccountSettings
from orchestrator.errors import InputError
from tests.markets import written_market

ROWS = {
    "ES": {"asset_class": "futures", "spread": "0.25points", "commission": 2.5, "multiplier": 50},
    "AAPL": {"fee": "0.02%", "commission": 0.005},
}


def market(asset_class="crypto", symbol="TEST", **extras):
    return replace(written_market([100, 200], **extras), asset_class=asset_class, symbol=symbol)


def resolved(bars, names, **settings):
    written = AccountSettings.checked(settings).instrument(bars).written()
    return [written[name] for name in names.split()]


@pytest.mark.parametrize(
    ("asset_class", "expected"),
    [
        ("crypto", "0.06% 0.06% 0.01% isolated 0% 0% 10%"),
        ("stocks", "0.01% 0.01% 0.05% cross 0% 0.5% 6%"),
        ("fx", "0.003% 0.003% 0.005% cross 1% 1% 0%"),
        ("futures", "0.003% 0.003% 0.01% cross 0% 0% 0%"),
    ],
)
def test_each_class_has_its_defaults(asset_class, expected):
    names = "fee maker_fee slippage margin swap_long swap_short interest"
    assert resolved(market(asset_class), names) == expected.split()
    assert resolved(market(), names, asset_class=asset_class) == expected.split()


def test_a_row_wins_over_the_settings_and_those_over_the_class():
    settings = {"fee": "1%", "swap_long": "2%", "instruments": {"aapl": {"fee": "0%"}}}
    names = "fee maker_fee swap_long slippage"
    assert resolved(market("stocks", "AAPL"), names, **settings) == ["0%", "0%", "2%", "0.05%"]
    assert resolved(market("stocks", "IBM"), names, **settings) == ["1%", "1%", "2%", "0.05%"]


def test_a_perpetual_pays_funding_in_place_of_interest():
    assert resolved(market(), "interest", funding="0.01%") == ["0%"]
    assert resolved(market(funding_rate=[0, 0]), "interest") == ["0%"]
    assert resolved(market(), "interest", funding="0.01%", interest="3%") == ["3%"]
    assert resolved(market("stocks"), "interest", funding="0.01%") == ["6%"]


@pytest.mark.parametrize(
    ("settings", "rate", "points"),
    [
        ({}, 0, [1, 3]),
        ({"cost_factor": 2}, 0, [2, 6]),
        ({"spread": "0%"}, 0, [0, 0]),
        ({"spread": "0.5%"}, 0.005, [0, 0]),
        ({"spread": "0.25points"}, 0, [0.25, 0.25]),
    ],
)
def test_the_files_spread_is_paid_unless_one_is_given(settings, rate, points):
    bars = market(spread=[1, 3])
    instrument = AccountSettings.checked(settings).instrument(bars)
    assert (instrument.spread_rate, instrument.spread_points(bars).tolist()) == (rate, points)


def test_a_cost_factor_scales_all_that_is_charged():
    settings = {"spread": "1points", "commission": 2, "min_commission": 3, "multiplier": 5}
    settings |= {"maker_fee": "-0.01%", "swap_long": "-1%", "funding": "0.01%", "cost_factor": 2}
    names = "fee slippage spread commission min_commission swap_short interest"
    doubled = ["0.02%", "0.1%", "2points", 4, 6, "1%", "12%"]
    assert resolved(market("stocks"), names, **settings) == doubled
    names = "maker_fee swap_long funding multiplier maintenance"
    assert resolved(market("stocks"), names, **settings) == ["-0.01%", "-1%", "0.01%", 5, "0.4%"]


def rows_of(source):
    return load_settings(AccountSettings, None, {"instruments": source}).written()["instruments"]


def table_file(folder, text):
    (folder / "costs.csv").write_text(text, "utf-8")
    return folder / "costs.csv"


@pytest.mark.parametrize(
    "text",
    [
        "symbol,asset_class,fee,spread,commission,multiplier\n"
        "ES,futures,,0.25points,2.5,50\nAAPL,,0.02%,,0.005,\n",
        "My broker\n\nTicker;Asset Class;Fee;Spread;Commission;Multiplier;Notes\n"
        "ES;Futures;-;0,25 points;$2,50;50;E-mini\n;;;;;;\nAAPL;;0,02 %;N/A;0,005;;\n",
        "Fee (%)\tspread (points)\tSymbol\tasset-class\tcommission\tmultiplier\n"
        "\t0.25\tES\tfutures\t2.5\t50\n0.02\t\tAAPL\t\t0.005\t\n",
    ],
    ids=["plain", "from a spreadsheet", "units in the header"],
)
def test_a_table_gives_the_rows_that_a_config_would(tmp_path, text):
    assert rows_of(table_file(tmp_path, text)) == rows_of(ROWS) == ROWS


def test_a_table_may_hold_no_number(tmp_path):
    expected = {"NA": {"asset_class": "stocks"}, "0700": {"asset_class": "fx"}}
    assert rows_of(table_file(tmp_path, "symbol,asset_class\nNA,stocks\n0700,fx\n")) == expected


def test_a_workbook_and_a_data_frame_are_tables_too(tmp_path):
    columns = {"symbol": ["ES", "AAPL"], "fee": [None, "0.02%"], "lot_size": [1, None]}
    with xlsxwriter.Workbook(tmp_path / "costs.xlsx") as book:
        sheet = book.add_worksheet()
        for at, (name, cells) in enumerate(columns.items()):
            sheet.write_column(0, at, [name, *cells])
    expected = {"ES": {"lot_size": 1}, "AAPL": {"fee": "0.02%"}}
    assert rows_of(tmp_path / "costs.xlsx") == rows_of(columns) == expected


def test_a_config_finds_its_table_in_its_own_folder(tmp_path):
    table_file(tmp_path, "symbol,fee\nA,1%\n")
    for text in ('instruments = "costs.csv"', '[instruments.A]\nfee = "1%"'):
        (tmp_path / "job.toml").write_text(text)
        settings = load_settings(AccountSettings, tmp_path / "job.toml", {})
        assert settings.written()["instruments"] == {"A": {"fee": "1%"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("symbol,comission\nA,1\n", "unknown column 'comission'; did you mean 'commission'"),
        ("symbol,fee\nA,1%\nB,0.001\n", r"row 3: fee: '0.001' is not a rate; write it with its"),
        ("symbol,spread\nA,2\n", "row 2: spread: '2' is not a spread"),
        ("symbol,commission\nA,1%\n", "row 2: commission: '1%' is not a number"),
        ("symbol,commission\nA,1\nB,free\n", "row 3: 'free' in column 'commission' is not a num"),
        ("symbol,asset_class\nA,stock\n", "row 2: asset_class: .* did you mean 'stocks'"),
        ("symbol,fee\nA/B,1%\na_b,2%\n", "row 3: 'a_b' in column 'symbol' is in row 2 too"),
        ("symbol,fee\nA,1%\n,2%\n", "row 3 has no symbol"),
        ("symbol,fee,Fee\nA,1%,2%\n", "two columns give fee"),
        ("symbol,commission\nA,#REF!\n", "row 2: '#REF!' in column 'commission' is not a num"),
        ("symbol;fee;commission;multiplier\nA;0.1%;3,5;100.000\n", "row 2: '100.000' .* thousands"),
        ("symbol,fee\nA,0,1%\n", "row 2 has more cells"),
        ("fee,slippage\n1%,2%\n", "symbol"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError, match=f"^--instruments: .*costs.csv.*{message}"):
        rows_of(table_file(tmp_path, text))
