import re
import sys
from dataclasses import replace

import pytest

from orchestrator.cluster.progress import Progress, RateMeter
from orchestrator.figures import metric
from orchestrator.reports.terminal import progress as display

HALF = Progress(
    5_000_000, 10_000_000, "bots", 251_000.0, 19.9, 21.52, score_metric=metric("total_return")
)
LONG = Progress(
    10**11, 10**12, "combinations", 1.2e8, 7500.0, -1e-7, "[red]generation 10 of 200\x1b"
)


def test_off_a_terminal_lines_come_ever_less_often(monkeypatch, capsys):
    with display.ProgressDisplay() as shown:
        for second in range(1, 100):
            monkeypatch.setattr(display.time, "monotonic", lambda now=second: now)
            shown.update(HALF)
    out, err = capsys.readouterr()
    line = " 50%  5,000,000 of 10,000,000  251k bots/s  20s left  best return +2,152%\n"
    assert (out, err) == ("", line * 5)


@pytest.mark.parametrize("columns", [80, 200])
def test_the_bar_fits_and_text_stays_text(monkeypatch, capsys, columns):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", str(columns))
    with display.ProgressDisplay() as shown:
        shown.update(LONG)
        shown.warn("[b]many words " * 20)
        shown.update(replace(LONG, done=LONG.total))
    out, err = capsys.readouterr()
    lines = re.split(r"[\r\n]", re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", err))
    assert out == ""
    assert max(map(len, lines)) <= 100
    assert re.search(r"━.* 10% .*120M combinations/s  2h 05m left", lines[0])
    assert len(lines[0]) <= columns
    assert "Warning: [b]many words" in err


def test_the_rate_follows_recent_batches_and_falls_when_they_stop():
    meter = RateMeter(0.0)
    for second in range(1, 61):
        meter.add(100 if second <= 30 else 500, second)
    assert meter.rate(60.9) == 500
    assert meter.rate(100) < 150
