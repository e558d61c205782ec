"""Making runs through the command line, and reading what their pages hold."""

import base64
import json
import re
from html import unescape

import numpy as np
import pyarrow.parquet as pq

from orchestrator.cli.main import run
from orchestrator.figures import figure
from orchestrator.runs.folder import RunFolder

# TeX, a Bokeh field, entities, markup and the end of a script.
HOSTILE_INDICATOR = '$$x$$ @y{safe} &lt;b&gt; "'
HOSTILE_COLUMN = "$$x$$ @y </script><img src=x onerror=alert(1)>"
HOSTILE_SYMBOL = "<img src=x onerror=alert(2)>&amp;"
ONE_WORKER = ("--workers", "1", "--dashboard", "off", "--device", "cpu")


def command(*words):
    return run(list(map(str, words)))


def make_run(folder, name, config, *flags, bars=None, symbol="prices"):
    (folder / "job.toml").write_text(config)
    if bars is not None:
        pq.write_table(bars.to_arrow(), folder / f"{symbol}.parquet")
        flags += ("--data", folder / f"{symbol}.parquet")
    assert command(name, folder / "job.toml", "--out", folder / "run", *ONE_WORKER, *flags) == 0
    return RunFolder.open(folder / "run")


def typeset(text):
    return "\N{EN DASH}" if text == "-" else text.replace("-", "\N{MINUS SIGN}")


def number(value):
    return typeset(figure(value))


def page_of(run):
    return (run.path / "report.html").read_text("utf-8")


def text_of(html):
    """What a reader sees without JavaScript."""
    body = html[html.index("<body>") : html.index("<script")]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", body)).split())


def charts_of(html, title):
    """The charts of this title, each as its layers by mark and colour, with columns unpacked."""
    packed = json.loads(re.search(r'id="chart-data">(.*?)</script>', html)[1])

    def unpack(column):
        if isinstance(column, list):
            return column
        size, text = packed["arrays"][column]
        return np.frombuffer(base64.b64decode(text), "u1" if size == 1 else f"<f{size}").astype(
            float
        )

    return [
        {
            (layer["mark"], layer["colour"]): {n: unpack(c) for n, c in layer["columns"].items()}
            for layer in chart["layers"]
        }
        | {"x": chart["x"], "y": chart["y"]}
        for chart in packed["charts"]
        if chart["title"] == title
    ]
