"""Whatever the file, the reader gives the right bars or an InputError."""

import csv
import gzip
import io
import json
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.data.read.reader import read_bars
from orchestrator.data.settings import ReadOptions
from orchestrator.errors import InputError
from tests.data.samples import DAY, HOUR, as_csv, assert_same, market, read_text

pytestmark = pytest.mark.filterwarnings("error")

TIMES = ["%F %T", "%FT%TZ", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %T", "%Y.%m.%d %H:%M"]
TIMES += ["%b %d, %Y %T", "%Y%m%d %H%M%S", "%Y%m%d%H%M", "{}", "{}000", "{}000000", "{}.0"]
NUMBERS = [
    str,
    "{:,}".format,
    "${:,.2f}".format,
    "{:.8e}".format,
    lambda value: f"{value:.2f}".replace(".", ","),
    lambda value: f"{value:,}".translate(str.maketrans(",.", ".,")),
    lambda value: f"{value:,}".translate(str.maketrans(",.", "\xa0,")),
]
NAMES = dict(zip("ohlcv", ["Open", "High", "Low", "Close", "Volume"], strict=True))
JUNK = ["", '"', ",", ";", "\n", "\0", "-", "0", "1e999", "1e-999", "9" * 25, "nan", "é", "[", "{}"]
JUNK += ["2021-13-45", "12:00", "²", "\u0663", " ", "\t", "%", "null", "[]", ":", ".", "Z", "\\"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def pick(random, choices):
    return choices[random.integers(len(choices))]


def export(random, bars):
    time_format, spell = pick(random, TIMES), pick(random, NUMBERS)
    header = random.random() < 0.6
    order = "".join(random.permutation(list("ohlcv" if header else "ohlc"))) + "v" * (not header)
    rows = [
        [bar.time.strftime(time_format).format(bar.seconds), *bar.cells(order, spell)]
        for bar in bars[:: pick(random, [1, -1])]
    ]
    titles = pick(random, [[], [["Prices, daily"], []], [["Exported", "2024-01-31"]]])
    names = [
        [
            pick(random, [str.upper, str.lower, "<{}>".format])(it)
            for it in ["Date", *map(NAMES.get, order)]
        ]
    ]
    text = io.StringIO()
    quoting, line_end = (
        pick(random, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        pick(random, ["\n", "\r\n"]),
    )
    writer = csv.writer(
        text, delimiter=pick(random, ",;\t|"), quoting=quoting, lineterminator=line_end
    )
    writer.writerows(titles + names * header + rows)
    return text.getvalue().encode(pick(random, ["utf-8", "utf-8-sig", "utf-16"]))


def test_any_mix_of_spellings_is_read_exactly(folder):
    refused = 0
    for seed in range(150):
        random = np.random.default_rng(seed)
        start = datetime(1995, 1, 1) + timedelta(days=int(random.integers(10_000)))
        step = pick(random, [timedelta(minutes=5), HOUR, DAY])
        bars = market(pick(random, [12, 40]), step, seed, pick(random, [25, 990, 65_000]), start)
        try:
            # One of these mixes is NinjaTrader's, whose times would be closing times.
            found = read_text(folder, export(random, bars), stamps="open")
        except InputError as error:
            assert "--date-format %d/%m" in str(error) or "no header" in str(error), seed
            refused += 1
        else:
            assert_same(found, bars)
    assert refused < 15


def assert_sound_or_refused(read):
    try:
        bars = read()
    except InputError as error:
        assert len(str(error)) < 700
        return
    assert len(bars) and (np.diff(bars.time) > np.timedelta64(0, "us")).all()
    assert np.isfinite(bars.high).all() and (bars.low > 0).all()
    assert (bars.high >= np.maximum(bars.open, bars.close)).all()
    assert (bars.low <= np.minimum(bars.open, bars.close)).all()
    assert bars.volume is None or (bars.volume >= 0).all()
    assert bars.time_at(0) <= bars.time_at(-1)


def originals():
    bars = market(6, HOUR)
    frame = pd.DataFrame(bars)
    feather = io.BytesIO()
    frame.to_feather(feather)
    texts = [
        as_csv(bars),
        frame.set_index("time").to_json(orient="split", date_format="iso"),
        json.dumps({"data": [[bar.seconds, *bar[1:]] for bar in bars]}),
        json.dumps([bar._asdict() for bar in bars], default=str),
        "\n".join(f"{bar.time:%d.%m.%Y;%H:%M};{';'.join(bar.cells())}" for bar in bars),
    ]
    encoded = [text.encode() for text in texts]
    return [*encoded, gzip.compress(encoded[0], mtime=0), frame.to_parquet(), feather.getvalue()]


def test_damaged_files(folder):
    contents = originals()
    for seed in range(700):
        random = np.random.default_rng(seed)
        content = pick(random, [*contents, export(random, market(4))])
        for _ in range(random.integers(1, 4)):
            at = random.integers(len(content) + 1)
            junk, lost = pick(random, JUNK).encode(), pick(random, [0, 1, 5, 30, 9999, None])
            content = content[:at] + junk + content[at + (len(junk) if lost is None else lost) :]
        assert_sound_or_refused(lambda content=content: read_text(folder, content))


CELLS = st.sampled_from([*JUNK, "1", "2.5", "2024-01-31", "1706711400", "open", "time", "close"])


@settings(max_examples=100)
@given(st.recursive(CELLS | st.none(), lambda it: st.lists(it) | st.dictionaries(CELLS, it)))
def test_any_json(folder, document):
    assert_sound_or_refused(lambda: read_text(folder, json.dumps(document), "prices.json"))


FLAGS = {
    "start": ["2021", "2021-01-04 02:00", "0001-01-01T00:00+14:00", "9999-12-31 23:59", "20210104"],
    "end": ["2021-01-04", "2021-02-30", "2999"],
    "timeframe": ["1h", "2h", "99999w", "1M", "1s"],
    "columns": [
        "time,o,h,l,c",
        "_,o,h,l,c",
        "time=open",
        "date=time",
        "open=_",
        "time=_",
        "=",
        ",",
    ],
    "date_format": ["%Y", "%H", "%d%d", "%Q", "ms", "excel", "%s"],
    "timezone": ["Asia/Tokyo", "+25", "../x", "America", "EST"],
    "symbol": ["A"],
}


def test_any_flags_and_cells():
    odd = [None, float("inf"), -1, 2**63 - 1, b"x", [1], {"a": 1}, datetime.max, HOUR, True, *JUNK]
    for seed in range(400):
        random = np.random.default_rng(seed)
        columns = pd.DataFrame(market(6, HOUR)).to_dict("list")
        if seed % 2:
            columns[pick(random, [*columns, "date", "symbol", "funding_rate"])] = [
                pick(random, odd)
            ] * 6
        flags = {
            name: pick(random, pick(random, [values, values, JUNK]))
            for name, values in FLAGS.items()
            if random.random() < 0.2
        }
        assert_sound_or_refused(lambda it=columns, flags=flags: read_bars(it, ReadOptions(**flags)))
