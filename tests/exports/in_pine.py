"""Run by PyneCore's own Python: BARS.csv MINUTES SCRIPT.pine... Each gets its results as JSON."""

import csv
import json
import os
import subprocess
import sys
from datetime import datetime, time
from pathlib import Path

from pynecore.core.script_runner import ScriptRunner
from pynecore.core.syminfo import SymInfo, SymInfoInterval, SymInfoSession
from pynecore.types.ohlcv import OHLCV


def round_the_clock(minutes):
    start, end, week = time.min, time(23, 59, 59), range(7)
    return SymInfo(
        **dict.fromkeys(("prefix", "description", "ticker"), "COIN"),
        currency="USD", type="crypto", period=minutes, timezone="UTC",
        mintick=1e-7, pricescale=10**7,
        mincontract=float(os.environ.get("LEAST_CONTRACT", 1e-8)),
        pointvalue=float(os.environ.get("POINT_VALUE", 1)),
        opening_hours=[SymInfoInterval(day, start, end) for day in week],
        session_starts=[SymInfoSession(day, start) for day in week],
        session_ends=[SymInfoSession(day, end) for day in week],
    )  # fmt: skip


def results(file):
    translated = file.with_name(f"{file.stem}_translated.py")
    translator = Path(sys.executable).with_name("pine2pyne")
    subprocess.run([translator, file, "-o", translated], check=True, stdout=subprocess.DEVNULL)
    trades, plots = [], {}
    for _, plotted, *closed in ScriptRunner(
        translated, bars, round_the_clock(sys.argv[2])
    ).run_iter():
        for name, value in plotted.items() if not closed else ():
            plots.setdefault(name, []).append(value if isinstance(value, int | float) else None)
        trades += [
            {
                "side": "long" if trade.size > 0 else "short",
                "entry_bar": trade.entry_bar_index,
                "exit_bar": trade.exit_bar_index,
                "entry_price": trade.entry_price,
                "exit_price": trade.exit_price,
                "quantity": abs(trade.size),
                "pnl": trade.profit,
            }
            for trade in (closed[0] if closed else ())
        ]
    return {"trades": trades, "plots": plots}


with Path(sys.argv[1]).open() as lines:
    bars = [
        OHLCV(round(1000 * datetime.fromisoformat(date).timestamp()), *map(float, figures))
        for date, *figures in list(csv.reader(lines))[1:]
    ]
for name in map(Path, sys.argv[3:]):
    name.with_suffix(".json").write_text(json.dumps(results(name)))
