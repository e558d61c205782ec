import re
import sys
from dataclasses import replace

import pytest

from orchestrator.cluster.progress import Progress, RateMeter, format_duration, format_rate
from orchestrator.reports.terminal import progress as display

HALF = Progress(5_000_000, 10_000_000, "bots", 251_000.0, 19.9, 3.14159)
LONG = Progress(
    10**11, 10**12, "combinations", 1.2e8, 7500.0, -1e-7, "[red]generation 10 of 200\x1b"
)


def test_off_a_terminal_lines_come_ever_less_often(monkeypatch, capsys):
    with display.ProgressDisplay() as shown:
        for second in range(1, 100):
            monkeypatch.setattr(display.time, "monotonic", lambda now=second: now)
            shown.update(HALF)
    out, err = capsys.readouterr()
    line = " 50%  5,000,000 of 10,000,000  251k bots/s  20s left  best 3.142\n"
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


def test_figures_read_well():
    assert [format_duration(s) for s in (59.6, 3600, 200_000)] == ["1m 00s", "1h 00m", "2d 7h"]
    assert [format_rate(rate, "x") for rate in (12.34, 999_900)] == ["12.3 x/s", "1M x/s"]
