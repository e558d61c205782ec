"""Starting jobs from Python. Keyword settings are the keys of a config file, and win over it."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

from orchestrator.api.arguments import Config, PathText, observing, split_config, split_source
from orchestrator.api.grid_kinds import grid_job
from orchestrator.api.run import Run
from orchestrator.bots.definition import Bot, read_bot
from orchestrator.config.loader import load_settings
from orchestrator.engine.market import Market
from orchestrator.engine.replay import Replay
from orchestrator.files import user_path
from orchestrator.jobs.job import Job
from orchestrator.jobs.replaying import replay_bot, replay_settings
from orchestrator.jobs.runner import Runner
from orchestrator.searches.job import SearchJob
from orchestrator.searches.settings import SearchSettings
from orchestrator.workloads.job import OwnJob, WorkloadSettings


def search(
    data: Any = None,
    *,
    config: Config = None,
    client: Any = None,
    progress: bool = False,
    **settings: Any,
) -> Run:
    """Backtest `bots` random bots, or `generations` of them, as `orchestrator submit` does.

    `data` is a path, or a pandas, Polars or Arrow table; without it, the synthetic demo market.
    """
    path, values = split_config(config)
    named, table = split_source("data", data)
    checked = load_settings(SearchSettings, path, settings | named, values)
    job = SearchJob.fitting(checked, Market.read(checked, table), checked.cluster_options(client))
    return _start(job, client, progress)


def grid(
    config: Config,
    data: Any = None,
    *,
    trades: Any = None,
    client: Any = None,
    progress: bool = False,
    **settings: Any,
) -> Run:
    """Try every combination of a bot template or, with `trades`, of a trade log."""
    path, values = split_config(config)
    named_data, table = split_source("data", data)
    named_trades, log = split_source("trades", trades)
    job = grid_job(path, settings | named_data | named_trades, values, table, log)
    return _start(job, client, progress)


def replay(
    bot: Mapping[str, Any] | PathText,
    data: Any = None,
    *,
    config: Config = None,
    window: str = "search",
    **settings: Any,
) -> Replay:
    """One bot, given as a bot file or its content, over all the bars unless `holdout` is set."""
    definition = (
        read_bot(user_path(bot)) if isinstance(bot, str | PathLike) else Bot.checked(dict(bot))
    )
    path, values = split_config(config)
    named, table = split_source("data", data)
    return replay_bot(definition, replay_settings(path, settings | named, values), table, window)


def run_workload(
    function: Callable[..., None],
    count: int,
    *,
    columns: Sequence[str],
    score: str,
    inputs: Sequence[Any] = (),
    client: Any = None,
    progress: bool = False,
    **settings: Any,
) -> Run:
    """Call `function(index, row, *inputs)` for each index below `count`, and rank by `score`.

    The function sets a float for each of `columns` on `row`. If `out` holds an earlier run of the
    same function and inputs, that run is resumed.
    """
    checked = load_settings(WorkloadSettings, None, {"count": count, **settings})
    job = OwnJob(checked, function, columns, score, inputs)
    if earlier := job.earlier_run():
        with observing(progress) as observer:
            return Run(Runner(checked.cluster_options(client), observer).resume(earlier, job))
    return _start(job, client, progress)


def _start(job: Job, client: Any, progress: bool) -> Run:
    with observing(progress) as observer:
        return Run(Runner(job.settings.cluster_options(client), observer).start(job))
