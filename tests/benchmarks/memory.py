"""The estimate of memory against the measured peak, for `submit` and `validate`. Linux only.

Run `python -m tests.benchmarks.memory [BARS...]`. `--huge` adds ten million bars.

The whole command's peak is the highest sum over its processes, sampled up to 50 times a second. A
page that forked workers share counts once (PSS), and so does the code of the libraries, in full,
even where other programs on the machine use it too. A process's own peak is its resident set, with
all that it shares, so those figures add up to more.
"""

import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from orchestrator.data.bars import PRICE_COLUMNS
from orchestrator.data.demo import synthetic_market
from orchestrator.data.writer import write_bars
from tests.benchmarks.size import sized

SIZES = sized((10_000, 100_000, 1_000_000), ())
HUGE = sized(10_000_000, 3000)
BOTS = sized(3000, 300)
MACHINE = "--device cpu --json"


class Peak(NamedTuple):
    whole: int
    each: list[int]  # the client's first
    cpu_seconds: float  # of the client and the workers that it waited for
    document: dict
    messages: str


def sizes_of(pid):
    """Its share of the pages that are no file's, its pages of files, and its resident set."""
    lines = [
        line.split()
        for name in ("smaps_rollup", "status")
        for line in Path(f"/proc/{pid}/{name}").read_text().splitlines()
    ]
    sizes = {words[0]: 1024 * int(words[1]) for words in lines if words[-1] == "kB"}
    return sizes["Pss_Anon:"] + sizes["Pss_Shmem:"], sizes["RssFile:"], sizes["VmHWM:"]


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(folder, line, program=("-m", "orchestrator")):
    command, before = [sys.executable, *program, *line.split()], cpu_seconds()
    whole, each = 0, {}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        child = psutil.Popen(command, cwd=folder, stdout=out, stderr=err)
        while child.poll() is None:
            started = time.process_time()
            # A sample is dropped if a process ends or forks meanwhile, which moves the shares.
            with suppress(psutil.Error, OSError, KeyError):
                family = [child, *child.children(recursive=True)]
                own, files, resident = zip(*(sizes_of(each.pid) for each in family), strict=True)
                if family[1:] == child.children(recursive=True):
                    whole = max(whole, sum(own) + max(files))
                each |= {member.pid: size for member, size in zip(family, resident, strict=True)}
            # Reading a large process's pages is slow, and must not take a core from the command.
            time.sleep(max(0.02, 10 * (time.process_time() - started)))
        out.seek(0), err.seek(0)
        assert child.returncode == 0, err.read()
        return Peak(whole, list(each.values()), cpu_seconds() - before, json.load(out), err.read())


def show(name, bars, peak, expected):
    each = " + ".join(f"{size / 1e6:,.0f}" for size in peak.each)
    print(
        f"{name:<20}{bars:>12,}{expected / 1e6:>11,.0f}{peak.whole / 1e6:>11,.0f}"
        f"{expected / peak.whole:>7.2f}{peak.cpu_seconds:>8.1f}  {each}",
        flush=True,
    )


def long_market(count):
    """Made a million bars at a time, which takes far less memory, and calm enough to stay sane."""
    usual, length = 0.003 * min(1, (1e5 / count) ** 0.5), min(count, 10**6)
    pieces = [synthetic_market(seed, length, usual=usual) for seed in range(-(-count // length))]
    scales = np.cumprod([1, *(piece.close[-1] / piece.open[0] for piece in pieces[:-1])])
    columns = {
        name: np.concatenate([p.columns[name] for p in pieces]) for name in pieces[0].columns
    }
    for name in PRICE_COLUMNS:
        columns[name] *= np.repeat(scales, length)
    times = pieces[0].time[0] + np.arange(len(pieces) * length) * np.timedelta64(1, "m")
    return replace(pieces[0], time=times, **columns)[:count]


def compare(folder, bars):
    write_bars(long_market(bars), folder / "bars.parquet")
    search = f"--bots {BOTS} --data bars.parquet {MACHINE}"
    for name, flags in (("", ""), (" --workers 2", "--workers 2"))[: 1 if bars >= HUGE else 2]:
        estimate = measure(folder, f"estimate {search} {flags}").document
        peak = measure(folder, f"submit {search} {flags} --out run{len(name)}")
        show(f"submit{name}", bars, peak, estimate["peak"]["total_bytes"])
        print(f"{'':<20}estimated time {estimate['seconds']:.1f} s, without start-up", flush=True)
    if "--no-validate" not in sys.argv:
        # Fewer searches than usual, which changes the time and not the memory.
        peak = measure(folder, f"validate run0 --folds 2 --permutations 3 {MACHINE}")
        size, unit = re.search(r"Memory: about ([\d.]+) ([MG])iB", peak.messages).groups()
        show("validate", bars, peak, float(size) * {"M": 2**20, "G": 2**30}[unit])


def main():
    if sys.platform != "linux":
        print("Only Linux tells which pages are shared, so nothing is measured.")
        return
    sizes = [int(word) for word in sys.argv[1:] if word.isdigit()] or [*SIZES]
    print(f"{BOTS:,} bots on synthetic bars; memory in MB.")
    print(f"{'':<20}{'Bars':>12}{'Estimate':>11}{'Measured':>11}{'Ratio':>7}{'CPU s':>8}  Each")
    with tempfile.TemporaryDirectory() as folder:
        # Compiling takes memory of its own, once on a machine.
        command = [sys.executable, "-m", "orchestrator", "submit", "--bots", str(BOTS)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    for bars in sizes + [HUGE] * ("--huge" in sys.argv):
        with tempfile.TemporaryDirectory() as folder:
            compare(Path(folder), bars)


if __name__ == "__main__":
    main()
