"""`orchestrator features`: every feature for every bar, as a Parquet table."""

import time
from dataclasses import asdict, fields, replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

from orchestrator.cli.options import flag, given, json_flag, reading_flags, section, subcommand
from orchestrator.errors import InputError
from orchestrator.files import user_path
from orchestrator.terminal import console, plain, print_json, print_warning
from orchestrator.units import format_bytes, parse_count

if TYPE_CHECKING:
    from orchestrator.cluster.options import ClusterOptions
    from orchestrator.data.bars import Bars
    from orchestrator.data.settings import ReadOptions
    from orchestrator.features.table import Written


@subcommand(
    "features",
    "features prices.csv --out features.parquet",
    "features btc.csv eth.csv --only rsi_9,beta --benchmark btc.csv --out f.parquet",
    "features --list",
)
@click.argument("files", nargs=-1, metavar="FILE...")
@section(
    "The table",
    flag("--out FILE", "The Parquet file to write."),
    flag("--only NAMES", "Only these features, at any period, such as rsi_9,sma_35."),
    flag("--benchmark FILE", "The market that beta is measured against."),
    flag("--list", "List the features and compute nothing."),
)
@reading_flags
@section(
    "Machines",
    flag("--device NAME", "auto, cpu or cuda. [default: auto, a GPU where it gains]"),
    flag("--workers N", "How many workers. [default: none for small tables, else one a core]"),
    flag("--scheduler ADDRESS", "Use a cluster that is already running."),
    flag("--tls FOLDER", "The folder of certificates for that cluster."),
)
@json_flag
def command(files: tuple[str, ...], **flags: Any) -> None:
    """Write a table for machine learning: symbol, timestamp and a column for each feature."""
    if flags["list"]:
        if files or flags["out"] or flags["only"]:
            raise InputError("--list computes nothing; leave out the files, --out and --only")
        _print_list(flags["json"])
    elif files and flags["out"]:
        _print_written(_write(files, given(flags)), flags["json"])
    else:
        raise InputError("give price files and --out FILE.parquet, or --list to see the features")


def _write(files: tuple[str, ...], flags: dict[str, Any]) -> "Written":
    from orchestrator.cluster.progress import Progress
    from orchestrator.data.read.sources import find_files
    from orchestrator.data.settings import ReadOptions
    from orchestrator.features.table import check_destination, write_features
    from orchestrator.reports.progress_display import ProgressDisplay

    out, only, cluster = user_path(flags["out"]), _names(flags.get("only")), _cluster(flags)
    check_destination(out)
    for source in (*files, flags.get("benchmark", files[0])):
        if out.exists() and any(map(out.samefile, find_files(source))):
            raise InputError(f"--out {out} would overwrite the prices; choose another name")
    options = ReadOptions(**{each.name: flags.get(each.name) for each in fields(ReadOptions)})
    markets = [_read(source, options) for source in files]
    benchmark = None
    if "benchmark" in flags:
        # The other flags describe the layout of the main files.
        shared = replace(options, columns=None, date_format=None, symbol=None)
        benchmark = _read(flags["benchmark"], options if flags["benchmark"] in files else shared)
    total, done, started = sum(map(len, markets)), 0, time.monotonic()

    def advance(rows: int) -> None:
        nonlocal done
        done += rows
        rate = done / (time.monotonic() - started)
        display.update(Progress(done, total, "bars", rate, (total - done) / rate, None))

    with ProgressDisplay() as display:
        return write_features(markets, out, only, benchmark, cluster, display.note, advance)


def _names(only: str | None) -> list[str] | None:
    """Checked at once, since the files may take long to read."""
    from orchestrator.features.registry import Registry

    if only is None:
        return None
    names = only.replace(",", " ").split()
    registry = Registry()
    for name in names:
        registry.find(name)
    return names


def _cluster(flags: dict[str, Any]) -> "ClusterOptions":
    from orchestrator.cluster.options import ClusterOptions

    chosen: dict[str, Any] = {
        name: flags[name] for name in ("device", "scheduler", "tls") if name in flags
    }
    if "workers" in flags:
        try:
            chosen["workers"] = parse_count(flags["workers"])
        except InputError as error:
            raise InputError(f"--workers: {error}") from error
    options = ClusterOptions(dashboard="off", **chosen)
    options.check()
    return options


def _read(source: str, options: "ReadOptions") -> "Bars":
    from orchestrator.data.read.reader import read_bars

    bars = read_bars(source, options)
    for warning in bars.warnings:
        print_warning(f"{source}: {warning}")
    return bars


def _print_written(written: "Written", as_json: bool) -> None:
    if as_json:
        print_json(asdict(written) | {"path": str(written.path)})
        return
    symbols = written.symbols[0] if len(written.symbols) == 1 else f"{len(written.symbols)} symbols"
    features = f"{len(written.features)} feature{'s' * (len(written.features) != 1)}"
    place = f"{written.path} ({format_bytes(written.path.stat().st_size)})"
    print(plain(f"Wrote {features} for {written.rows:,} bars of {symbols}: {place}"))


def _print_list(as_json: bool) -> None:
    from rich.table import Table

    from orchestrator.features.descriptions import list_features

    entries = list_features()
    if as_json:
        print_json({"features": [asdict(entry) for entry in entries]})
        return
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("Name", width=34)
    table.add_column("Definition")
    for family, members in groupby(entries, lambda entry: entry.family):
        table.add_row()
        table.add_row(family, style="bold")
        for entry in members:
            definition = entry.summary.replace("`", "")
            if entry.usage.endswith("[_n]"):
                definition += f"; n is {entry.periods[0]}"
            table.add_row(", ".join(entry.columns), definition)
    console().print(table)
    print("\nn is a period in bars, and any will do: rsi_9, return_3d, bb_upper_50.")
