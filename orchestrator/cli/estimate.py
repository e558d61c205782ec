import time
from pathlib import Path
from typing import Any

import click

from orchestrator.cli import flags
from orchestrator.cli.options import given, json_flag, reading_flags, subcommand
from orchestrator.terminal import print_json
from orchestrator.units import format_bytes


@subcommand("estimate", "estimate --bots 1e9 --data prices.csv")
@click.argument("config", required=False, type=click.Path(path_type=Path))
@flags.search_flags
@flags.market_flags
@reading_flags
@flags.account_flags
@flags.window_flags
@flags.ranking_flags
@flags.machine_flags
@flags.storing_flags
@json_flag
def command(config: Path | None, json: bool, **written: Any) -> None:
    """Show the memory, disk and time that `submit` would need with these flags."""
    from orchestrator.config.loader import load_settings
    from orchestrator.engine.market import Market
    from orchestrator.jobs.backtests.estimate import estimate_job
    from orchestrator.reports.progress_display import watching
    from orchestrator.searches.job import SearchJob
    from orchestrator.searches.settings import SearchSettings

    settings = load_settings(SearchSettings, config, given(written))
    options = settings.cluster_options()
    with watching() as display:
        started = time.process_time()
        market = Market.read(settings)
        reading_seconds = time.process_time() - started
        job = SearchJob.fitting(settings, market, options)
        job.introduce(display)
        estimate = estimate_job(job, options, reading_seconds)
    print_json(estimate) if json else _print_estimate(estimate)


def _print_estimate(estimate: dict[str, Any]) -> None:
    from orchestrator.cli.tables import print_table
    from orchestrator.cluster.progress import count_workers, format_duration

    peak = estimate["peak"]
    tables = {
        "Memory of the client": peak["client_bytes"],
        "Each worker adds": peak["worker_bytes"],
    }
    if estimate["device"] == "cuda":
        tables["On each GPU"] = estimate["memory_bytes"]
    for title, sizes in tables.items():
        sizes = {name: size for name, size in sizes.items() if size} | {
            "in all": sum(sizes.values())
        }
        rows = [(name, format_bytes(size)) for name, size in sizes.items()]
        print_table((title, "Size"), rows, left=(title,))
        print()
    who = "the client"
    if estimate["worker_bytes"]:
        who += f" and {count_workers(estimate['workers'], estimate['device'])}"
    print(f"Memory: about {format_bytes(peak['total_bytes'])} at once on this machine, for {who}.")
    print(f"Disk: {format_bytes(estimate['disk_bytes'])} of rows, with --keep {estimate['keep']}.")
    own_seconds = estimate["preparing_seconds"] + estimate["concluding_seconds"]
    client = f"{format_duration(own_seconds)} for the client to prepare, confirm and report"
    if estimate["seconds"] is None:
        one_core = format_duration(estimate["core_seconds"])
        print(f"Time: {one_core} on one core of this machine; other devices are not measured.")
        print(f"Add {client}.")
    else:
        workers = count_workers(estimate["workers"], estimate["device"])
        print(f"Time: about {format_duration(estimate['seconds'])} on {workers}, plus start-up.")
        print(f"That includes {client}.")
    if estimate["synthetic"]:
        print("The market is synthetic.")
