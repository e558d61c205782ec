"""Each vendor's layout, written from known bars, reads back exactly and without flags."""

import json

import pandas as pd
import pytest

from orchestrator.data.read.reader import read_source
from orchestrator.data.settings import ReadOptions
from orchestrator.errors import InputError
from tests.data.samples import DAY, HOUR, as_csv, assert_same, market, read_text

BINANCE = "open_time,open,high,low,close,volume,close_time,quote_volume,count,ignore"
MT5 = "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>"
NSE = '"Date ","series ","OPEN ","HIGH ","LOW ","PREV. CLOSE ","ltp ","close ","VOLUME ","VALUE "'
STOOQ = "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>,<OPENINT>"
YFINANCE = "Price,Close,High,Low,Open,Volume\nTicker,AAPL,AAPL,AAPL,AAPL,AAPL"

# The step, the lines above the data, and a row. Capitals are spelt with a decimal comma.
TEXT = {
    "binance with a header": (HOUR, BINANCE, "{s}000,{o},{h},{l},{c},{v},{e}999,{money},7,0"),
    "binance in microseconds": (HOUR, "", "{s}000000,{o},{h},{l},{c},{v},{e}999999,{money},7,0"),
    "nanoseconds": (
        HOUR,
        "ts_event,open,high,low,close,volume",
        "{s}000000000,{o},{h},{l},{c},{v}",
    ),
    "kraken": (HOUR, "", "{s},{o},{h},{l},{c},{v},12"),
    "kraken with a vwap": (HOUR, "", "{s},{o},{h},{l},{c},{middle},{v},12"),
    "gate": (HOUR, "", "{s},{money},{c},{h},{l},{o},{v},true"),
    "metatrader": (HOUR, MT5, "{t:%Y.%m.%d\t%H:%M:%S}\t{o}\t{h}\t{l}\t{c}\t{v}\t0\t3"),
    "yfinance, three rows": (DAY, YFINANCE + "\nDate,,,,,", "{t:%F},{c},{h},{l},{o},{v}"),
    "yfinance, two rows": (DAY, YFINANCE, "{t:%F},{c},{h},{l},{o},{v}"),
    "yfinance, reset index": (
        DAY,
        "Date,Close,High,Low,Open,Volume\n,A,A,A,A,A",
        "{t:%F},{c},{h},{l},{o},{v}",
    ),
    "yfinance by ticker": (
        DAY,
        "Ticker,A,A,A,A,A\nPrice,Open,High,Low,Close,Volume\nDate,,,,,",
        "{t:%F},{o},{h},{l},{c},{v}",
    ),
    "nasdaq": (
        DAY,
        "Date,Close/Last,Volume,Open,High,Low",
        "{t:%m/%d/%Y},${c},{v},${o},${h},${l}",
    ),
    "investing": (
        DAY,
        '"Date","Price","Open","High","Low","Vol.","Change %"',
        '"{t:%m/%d/%Y}","{c:,}","{o:,}","{h:,}","{l:,}","{millions}M","-0.5%"',
    ),
    "investing in german": (
        DAY,
        '"Datum","Zuletzt","Eröffn.","Hoch","Tief","Vol.","+/- %"',
        '"{t:%d.%m.%Y}","{C}","{O}","{H}","{L}","{MILLIONS}M","-0,5%"',
    ),
    "ninjatrader": (HOUR, "", "{east:%Y%m%d %H%M%S};{o};{h};{l};{c};{v}"),
    "dukascopy": (
        HOUR,
        "Gmt time,Open,High,Low,Close,Volume",
        "{t:%d.%m.%Y %T}.000,{o},{h},{l},{c},{v}",
    ),
    "dukascopy, local": (
        HOUR,
        "Local time,Open,High,Low,Close,Volume",
        "{east:%d.%m.%Y %T}.000 GMT+0100,{o},{h},{l},{c},{v}",
    ),
    "nse": (
        DAY,
        NSE,
        '"{t:%d-%b-%Y}","EQ","{o:,}","{h:,}","{l:,}","9","9","{c:,}","{lakhs}","{money:,}"',
    ),
    "stooq": (HOUR, STOOQ, "AAPL.US,60,{t:%Y%m%d,%H%M%S},{o},{h},{l},{c},{v},0"),
    "finam without a header": (HOUR, "", "{t:%Y%m%d;%H%M%S};{o};{h};{l};{c};{v}"),
    "tradestation": (
        HOUR,
        "Date,Time,Open,High,Low,Close,Vol",
        "{t:%Y-%m-%d,%H%M},{o},{h},{l},{c},{v}",
    ),
    "decimal commas": (DAY, "Date;Open;High;Low;Close;Volume", "{t:%d.%m.%Y};{O};{H};{L};{C};{V}"),
    "decimal commas, no header": (HOUR, "", "{t:%d.%m.%Y;%H:%M};{O};{H};{L};{C};{V}"),
    "quantmod": (
        DAY,
        '"","SPY.Open","SPY.High","SPY.Low","SPY.Close","SPY.Volume","SPY.Adjusted"',
        '"{t:%F}",{o},{h},{l},{c},{v},{c}',
    ),
    "row numbers": (HOUR, ",date,o,h,l,c,v", "{n},{t},{o},{h},{l},{c},{v}"),
    "numbered columns": (HOUR, ",0,1,2,3,4,5", "{n},{s}000,{o},{h},{l},{c},{v}"),
    "a date beside the full time": (
        HOUR,
        "day,open,high,low,close,volume,datetime",
        "{t:%F},{o},{h},{l},{c},{v},{t:%b %d %Y %I:%M %p}",
    ),
    "yahoo without a header": (DAY, "", "{t:%d-%b-%y},{o},{h},{l},{c},{half},{v}"),
    "spaces": (HOUR, "Date  Time Open High Low Close Volume", " {t}   {o} {h}  {l} {c} {v}"),
    "a rounded-off count beside a date": (
        HOUR,
        "unix,date,open,high,low,close,volume",
        "{s:.5E},{t:%Y/%m/%d %H:%M},{o},{h},{l},{c},{v}",
    ),
    "each line as one cell": (
        DAY,
        '"Date,Open,High,Low,Close,Volume"',
        '"{t:%F},{o},{h},{l},{c},""{v:,}"""',
    ),
    "titles": (
        DAY,
        "sep=,\nPrices; daily\nFrom,2021-01-04,To,2021-03-01,,\n\nDate,Open,High,Low,Close,Volume\n"
        ",USD,USD,USD,USD,shares",
        "{t:%F},{o},{h},{l},{c},{v}",
    ),
    "line breaks in names": (
        DAY,
        '"Date\n","Open\n(USD)","High\n(USD)","Low\n(USD)","Close\n(USD)",Volume',
        "{t:%F},{o},{h},{l},{c},{v}",
    ),
}


def continental(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def spell(template, bar, number):
    values = dict(zip("ohlcv", bar[1:], strict=True)) | {"millions": bar.volume / 1e6}
    digits = str(bar.volume)
    return template.format(
        **values,
        **{name.upper(): continental(value) for name, value in values.items()},
        t=bar.time,
        east=bar.time + HOUR,
        s=bar.seconds,
        e=bar.seconds + 3599,
        n=number,
        money=bar.volume * bar.close,
        middle=(bar.high + bar.low) / 2,
        half=bar.close / 2,
        lakhs=f"{digits[:2]},{digits[2:4]},{digits[4:]}",
    )


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("layout", TEXT)
def test_text_layouts(tmp_path, layout, newest_first):
    step, header, template = TEXT[layout]
    bars = market(60, step)
    rows = [spell(template, bar, number) for number, bar in enumerate(bars)]
    text = "\n".join([header] * bool(header) + rows[:: -1 if newest_first else 1])
    assert_same(read_text(tmp_path, text), bars)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_encodings(tmp_path, encoding, line_end):
    text = as_csv(market(), "Date,Ouverture,Plus haut,Plus bas,Clôture,Volume")
    found = read_text(tmp_path, text.replace("\n", line_end).encode(encoding))
    assert_same(found, market())
    assert not found.warnings


@pytest.mark.parametrize(
    ("header", "encoding", "given"),
    [
        ("Datum,Eröffnung,Hoch,Tief,Schluss,Volumen", "cp1252", None),
        ("Date,Open (€),High (€),Low (€),Close (€),Volume", "cp1252", None),
        ("日付,始値,高値,安値,終値,出来高", "cp932", None),
        ("日期,开盘,最高,最低,收盘,成交量", "gbk", None),
        ("Дата,Открытие,Максимум,Минимум,Закрытие,Объем", "cp1251", "cp1251"),
        ("Date,Open,High,Low,Close,Volume", "utf-16-be", "utf-16-be"),
        ("Date,Open,High,Low,Close,Volume", "utf-8-sig", "utf-8"),
    ],
)
def test_names_in_other_scripts(tmp_path, header, encoding, given):
    (path := tmp_path / "prices.csv").write_bytes(as_csv(market(), header).encode(encoding))
    reading = read_source(path, ReadOptions(encoding=given))
    assert_same(reading.bars, market())
    assert (list(reading.roles.values()), reading.bars.warnings) == (header.split(","), ())


def test_tradingview_without_volume_keeps_its_plots(tmp_path):
    rows = [f"{bar.seconds},{','.join(bar.cells('ohlc'))},NaN,1,2" for bar in market()]
    found = read_text(tmp_path, "\n".join(["time,open,high,low,close,Shapes,Plot,Plot", *rows]))
    assert_same(found, market(), volume=False)
    assert {name: values[0] for name, values in found.extras.items()} == {"Plot": 1, "Plot_2": 2}


def test_unknown_names_are_judged_by_their_values(tmp_path):
    found = read_text(tmp_path, as_csv(market(), "Päivä,Avaus,Ylin,Alin,Päätös,volume"))
    assert_same(found, market())
    assert "close=Päätös" in found.warnings[0]


def frame_of(bars):
    return pd.DataFrame(bars).set_index("time")


def rows_of(bars):
    return [[bar.seconds, *bar.cells()] for bar in bars]


def records_of(bars):
    return [bar._asdict() | {"time": bar.time.isoformat() + "Z"} for bar in bars]


def columns_of(bars):
    return {"t": [bar.seconds for bar in bars]} | {
        name[0]: [getattr(bar, name) for bar in bars] for name in bars[0]._fields[1:]
    }


def yahoo_chart(bars):
    quote = frame_of(bars).to_dict("list")
    result = {"meta": {"ranges": ["1d"]}, "timestamp": [bar.seconds for bar in bars]}
    return {"chart": {"result": [result | {"indicators": {"quote": [quote]}}]}}


DOCUMENTS = {
    "kraken": lambda bars: {"error": [], "result": {"XXBTZUSD": rows_of(bars), "last": 1}},
    "records": records_of,
    "columns": lambda bars: {"s": "ok", **columns_of(bars)},
    "a header row": lambda bars: [list(bars[0]._fields), *rows_of(bars)],
    "yahoo": yahoo_chart,
    "oanda": lambda bars: {
        "candles": [
            {
                "time": str(it.time),
                "volume": it.volume,
                "mid": dict(zip("ohlc", it[1:], strict=False)),
            }
            for it in bars
        ]
    },
    "alpha vantage": lambda bars: {
        "Meta Data": {"1. Information": "Daily", "2. Symbol": "IBM"},
        "Time Series (Daily)": {
            f"{bar.time:%F}": {f"{at}. {bar._fields[at]}": str(bar[at]) for at in range(1, 6)}
            for bar in bars
        },
    },
}


@pytest.mark.parametrize("layout", DOCUMENTS)
def test_json_layouts(tmp_path, layout):
    text = json.dumps(DOCUMENTS[layout](market()), indent=1)
    assert_same(read_text(tmp_path, text, "prices.json"), market())


@pytest.mark.parametrize("orient", ["split", "index", "columns", "table"])
def test_json_from_pandas(tmp_path, orient):
    text = frame_of(market()).to_json(orient=orient, date_format="iso")
    assert_same(read_text(tmp_path, text, "prices.json"), market())


def test_json_lines(tmp_path):
    text = "\n".join(map(json.dumps, records_of(market())))
    assert_same(read_text(tmp_path, text, "prices.jsonl"), market())


def side_by_side(apple, shell):
    return pd.concat(
        {"A": frame_of(apple), "AA": frame_of(shell)}, axis=1, names=["Ticker", "Price"]
    )


@pytest.mark.parametrize(
    "write",
    [
        lambda one, two: side_by_side(one, two).to_csv(),
        lambda one, two: side_by_side(one, two).swaplevel(axis=1).sort_index(axis=1).to_csv(),
        lambda one, two: side_by_side(one, two).stack(0).to_csv(),
        lambda one, two: side_by_side(one, two).stack(0).to_csv(header=False),
        lambda one, two: json.dumps({"bars": {"A": records_of(one), "AA": records_of(two)}}),
    ],
)
def test_several_symbols_need_a_choice(tmp_path, write):
    one, two = market(), market(seed=1, price=50)
    with pytest.raises(InputError, match=r"'A', 'AA'.*--symbol"):
        read_text(tmp_path, write(one, two))
    for symbol, bars in (("a", one), ("AA", two)):
        found = read_text(tmp_path, write(one, two), symbol=symbol)
        assert_same(found, bars)
        assert (found.symbol, found.extras) == (symbol.upper(), {})
    with pytest.raises(InputError, match="unknown symbol 'MSFT'"):
        read_text(tmp_path, write(one, two), symbol="MSFT")
