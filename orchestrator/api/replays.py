"""Replaying a bot file, outside any run."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, cast

from orchestrator.api.arguments import Config, named_files, observing, split_config, split_source
from orchestrator.api.kinds import BOT_REPLAY_FILES
from orchestrator.bots.definition import Bot, read_bot
from orchestrator.config.loader import load_settings
from orchestrator.engine.market import Market
from orchestrator.engine.replay import Replay, replay_bots
from orchestrator.files import PathText, user_path
from orchestrator.jobs.backtests.assumptions import warn_of_funding
from orchestrator.jobs.settings import BotJobSettings
from orchestrator.runs.outputs import check_outputs
from orchestrator.searches.settings import SearchSettings

_WHOLE_FILE = {"cycles": 1, "holdout": "0%"}
# A job's config also says how to make bots, which a replay has no use for.
_ABOUT_MAKING_BOTS = {*SearchSettings.model_fields, "bot", "parameters", "constraints"} - {
    *BotJobSettings.model_fields
}


def replay(
    bot: Mapping[str, Any] | PathText,
    data: Any = None,
    *,
    config: Config = None,
    window: str = "search",
    html: PathText | None = None,
    csv: PathText | None = None,
    signals: PathText | None = None,
    progress: bool = False,
    **settings: Any,
) -> Replay:
    """One bot, given as a bot file or its content, over all the bars unless `holdout` is set."""
    file = user_path(bot) if isinstance(bot, str | PathLike) else None
    definition = read_bot(file) if file else Bot.checked(dict(cast(Mapping[str, Any], bot)))
    path, written = split_config(config)
    named, table = split_source("data", data)
    values = {key: value for key, value in written.items() if key not in _ABOUT_MAKING_BOTS}
    checked = load_settings(BotJobSettings, path, settings | named, _WHOLE_FILE | values)
    outputs = named_files(html=html, csv=csv, signals=signals)
    check_outputs(outputs, [file, path, checked.data, checked.benchmark])
    with observing(progress) as observer:
        market = Market.read(checked, table)
        for warning in market.bars.warnings:
            observer.warn(warning)
        replayed = replay_bots([definition], checked.split(market).window(window), checked)[0]
        for notice in replayed.window.series.notices:
            observer.note(f"Note: {notice}.")
        warn_of_funding(observer, checked, market.bars, definition.leverage)
        for flag, output in outputs.items():
            BOT_REPLAY_FILES[flag](output, replayed, file.name if file else "A bot")
            observer.note(f"Wrote {output}.")
    return replayed
