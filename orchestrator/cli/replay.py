from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orchestrator.cli import flags
from orchestrator.cli.options import flag, given, json_flag, reading_flags, section, subcommand
from orchestrator.errors import InputError
from orchestrator.units import parse_count

if TYPE_CHECKING:
    from orchestrator.engine.replay import Replay
    from orchestrator.jobs.observer import Observer


@subcommand(
    "replay",
    "replay bot.json --data prices.csv",
    "replay runs/first --bot 17 --window holdout",
    "replay runs/first/best.json --config runs/first/job.toml",
)
@click.argument("target", type=click.Path(path_type=Path))
@section(
    "What to replay",
    flag("--bot ID", "Any bot of the run. [default: the best]"),
    flag("--window NAME", "search or holdout. [default: search]"),
    flag("--config FILE", "For a bot file: settings in TOML, such as a run's job.toml."),
    flag("--holdout RATE", "For a bot file: the last share of the bars. [default: 0%]"),
    flag("--cycles N", "For a bot file: parts that the bars are cut into. [default: 1]"),
)
@flags.market_flags
@reading_flags
@flags.account_flags
@flags.ranking_flags
@json_flag
def command(target: Path, bot: str | None, window: str | None, json: bool, **written: Any) -> None:
    """Show one bot trade by trade. TARGET is a bot file, or a run with its own settings."""
    from orchestrator.cli.running import watching
    from orchestrator.cli.trades import print_replay
    from orchestrator.runs.folder import RunFolder

    if target.is_dir() and (run := RunFolder.open(target)).manifest["kind"] == "trade_grid":
        from orchestrator.cli.trade_grid_replay import replay_combination

        replay_combination(run, bot, window or "search", json, given(written))
        return
    with watching() as display:
        if target.is_dir():
            replay = _replay_from_run(target, bot, window or "search", given(written))
        else:
            replay = _replay_file(target, bot, window or "search", given(written), display)
    print_replay(replay, json)


def _replay_from_run(path: Path, bot: str | None, window: str, written: dict[str, Any]) -> "Replay":
    from orchestrator.jobs.bot_job import BotJob
    from orchestrator.jobs.job import load_job
    from orchestrator.runs.folder import RunFolder

    run = RunFolder.open(path)
    if written:
        raise InputError(
            f"a run replays with its own settings, so --{next(iter(written)).replace('_', '-')} "
            f"does not apply; replay {path / 'best.json'} with --config {path / 'job.toml'} instead"
        )
    if bot is None and not run.result["top"]:
        raise InputError(f"no bot of {path} qualified; choose one with --bot ID")
    job = load_job(run)
    assert isinstance(job, BotJob)
    return job.replay(run.result["top"][0]["bot_id"] if bot is None else parse_count(bot), window)


def _replay_file(
    path: Path, bot: str | None, window: str, written: dict[str, Any], observer: "Observer"
) -> "Replay":
    from orchestrator.bots.definition import read_bot
    from orchestrator.jobs.replaying import replay_bot, replay_settings

    definition = read_bot(path)
    if bot is not None:
        raise InputError(f"--bot picks a bot from a run's folder, and {path} is a bot file")
    config = written.pop("config", None)
    settings = replay_settings(config and Path(config), written)
    return replay_bot(definition, settings, None, window, observer)
