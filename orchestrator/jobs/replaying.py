"""Replaying a bot file, outside any run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.bots.definition import Bot
from orchestrator.config.loader import load_settings, read_config
from orchestrator.engine.market import Market
from orchestrator.engine.replay import Replay, replay_bots
from orchestrator.jobs.backtests.assumptions import warn_of_funding
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.jobs.settings import BotJobSettings
from orchestrator.jobs.windows import choose_window
from orchestrator.searches.settings import SearchSettings

# A job's config also says how to make bots, which a replay has no use for.
_ABOUT_MAKING_BOTS = {*SearchSettings.model_fields, "bot", "parameters", "constraints"} - {
    *BotJobSettings.model_fields
}


def replay_settings(
    config: Path | None, overrides: Mapping[str, Any], written: Mapping[str, Any] | None = None
) -> BotJobSettings:
    """The whole file as one cycle, unless the config or a flag says otherwise."""
    if written is None:
        written = read_config(config) if config else {}
    values = {key: value for key, value in written.items() if key not in _ABOUT_MAKING_BOTS}
    return load_settings(BotJobSettings, config, overrides, {"cycles": 1, "holdout": "0%"} | values)


def replay_bot(
    bot: Bot,
    settings: BotJobSettings,
    data: Any = None,
    window: str = "search",
    observer: Observer = SILENT,
) -> Replay:
    market = Market.read(settings, data)
    for warning in market.bars.warnings:
        observer.warn(warning)
    replay = replay_bots([bot], choose_window(market, settings, window), settings)[0]
    for notice in replay.window.series.notices:
        observer.note(f"Note: {notice}.")
    warn_of_funding(observer, settings, market.bars, bot.leverage)
    return replay
