from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orchestrator.cli import flags
from orchestrator.cli.options import flag, given, json_flag, reading_flags, section, subcommand
from orchestrator.errors import InputError
from orchestrator.files import user_path
from orchestrator.units import parse_count

if TYPE_CHECKING:
    from orchestrator.engine.replay import Replay
    from orchestrator.jobs.observer import Observer
    from orchestrator.runs.folder import RunFolder

_OUTPUTS = ("html", "csv", "signals")


@subcommand(
    "replay",
    "replay bot.json --data prices.csv",
    "replay runs/first --bot 17 --window holdout",
    "replay runs/first --html bot.html --csv trades.csv --signals signals.csv",
    "replay runs/first/best.json --config runs/first/job.toml",
)
@click.argument("target", type=click.Path(path_type=Path))
@section(
    "What to replay",
    flag("--bot ID", "Any bot of the run. [default: the best]"),
    flag("--window NAME", "search or holdout. [default: search]"),
    flag("--config FILE", "For a bot file: settings in TOML, such as a run's job.toml."),
    flag("--holdout RATE", "For a bot file: the last share of the bars. [default: 0%]"),
    flag("--cycles N", "For a bot file: parts, each closing all positions. [default: 1]"),
)
@section(
    "Files to write",
    flag("--html FILE", "A page with the bot's charts, which works offline."),
    flag("--csv FILE", "The trades."),
    flag("--signals FILE", "A CSV row a bar: prices, conditions, votes, position and equity."),
)
@flags.market_flags
@reading_flags
@flags.account_flags
@flags.ranking_flags
@json_flag
def command(target: Path, bot: str | None, window: str | None, json: bool, **written: Any) -> None:
    """Show one bot trade by trade. TARGET is a bot file, or a run with its own settings."""
    from orchestrator.cli.replay_results import print_replay
    from orchestrator.reports.progress_display import watching
    from orchestrator.runs.folder import RunFolder
    from orchestrator.runs.outputs import check_outputs, run_inputs

    written, window = given(written), window or "search"
    outputs = {name: user_path(written[name]) for name in _OUTPUTS if name in written}
    run = RunFolder.open(target) if target.is_dir() else None
    if run is not None:
        check_outputs(outputs, run_inputs(run))
        if run.manifest["kind"] == "trade_grid":
            from orchestrator.cli.trade_grid_replay import replay_combination

            replay_combination(run, bot, window, json, written)
            return
    written = {name: value for name, value in written.items() if name not in outputs}
    with watching() as display:
        if run is not None:
            name, replay = _replay_from_run(run, bot, window, written)
        else:
            name, replay = target.name, _replay_file(target, bot, window, written, outputs, display)
        _write_files(outputs, replay, name, display)
    print_replay(replay, json)


def _replay_from_run(
    run: "RunFolder", bot: str | None, window: str, written: dict[str, Any]
) -> tuple[str, "Replay"]:
    from orchestrator.jobs.job import load_job

    path = run.path
    if written:
        raise InputError(
            f"a run replays with its own settings, so --{next(iter(written)).replace('_', '-')} "
            f"does not apply; replay {path / 'best.json'} with --config {path / 'job.toml'} instead"
        )
    job = load_job(run)
    bot_id = run.best_id() if bot is None else parse_count(bot)
    return f"Bot {bot_id}", job.replay(bot_id, window)


def _replay_file(
    path: Path,
    bot: str | None,
    window: str,
    written: dict[str, Any],
    outputs: dict[str, Path],
    observer: "Observer",
) -> "Replay":
    from orchestrator.bots.definition import read_bot
    from orchestrator.jobs.replaying import replay_bot, replay_settings
    from orchestrator.runs.outputs import check_outputs

    definition = read_bot(path)
    if bot is not None:
        raise InputError(f"--bot picks a bot from a run's folder, and {path} is a bot file")
    config = written.pop("config", None)
    settings = replay_settings(config and user_path(config), written)
    check_outputs(outputs, [path, config, settings.data, settings.benchmark])
    return replay_bot(definition, settings, None, window, observer)


def _write_files(
    outputs: dict[str, Path], replay: "Replay", name: str, observer: "Observer"
) -> None:
    for kind, path in outputs.items():
        from orchestrator.reports.replay_files import write_replay_page, write_trades
        from orchestrator.reports.signals import write_signals

        if kind == "html":
            write_replay_page(path, replay, name)
        elif kind == "csv":
            write_trades(path, replay)
        else:
            write_signals(path, replay)
        observer.note(f"Wrote {path}.")
