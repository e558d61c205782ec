"""Replaying a bot file, outside any run."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, Unpack, cast

from orchestrator.api import keywords
from orchestrator.api.arguments import Config, named_files, observing, split_config, split_source
from orchestrator.api.kinds import BOT_REPLAY_FILES
from orchestrator.api.sources import about_making_bots
from orchestrator.bots.definition import Bot, read_bot
from orchestrator.bots.sides import IDLE_PRIORITY
from orchestrator.config.loader import load_settings
from orchestrator.engine.conclusions import cold_features
from orchestrator.engine.market_part import replays_by_market
from orchestrator.engine.replay import Replay
from orchestrator.engine.replayer import replay_bot
from orchestrator.engine.split import SplitUniverse
from orchestrator.engine.universe import read_universe
from orchestrator.engine.window import UniverseWindow
from orchestrator.errors import unknown_name
from orchestrator.files import PathText, user_path
from orchestrator.jobs.backtests.assumptions import warn_of_account
from orchestrator.jobs.backtests.calibration import precompile_replay
from orchestrator.jobs.backtests.holdout_access import access_by_bots
from orchestrator.jobs.compiling import expecting
from orchestrator.jobs.settings import BotJobSettings
from orchestrator.runs.looks import remember
from orchestrator.runs.outputs import check_outputs

_WHOLE_FILE = {"cycles": 1, "holdout": "0%"}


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
    **settings: Unpack[keywords.Backtest],
) -> Replay:
    """One bot, given as a bot file or its content, over all the bars unless `holdout` is set."""
    file = user_path(bot) if isinstance(bot, str | PathLike) else None
    definition = read_bot(file) if file else Bot.checked(dict(cast(Mapping[str, Any], bot)))
    path, written = split_config(config)
    named, table = split_source("data", data)
    values = {key: value for key, value in written.items() if key not in about_making_bots()}
    checked = load_settings(BotJobSettings, path, settings | named, _WHOLE_FILE | values)
    outputs = named_files(html=html, csv=csv, signals=signals)
    instruments, _ = split_source("instruments", (values | settings).get("instruments"))
    check_outputs(outputs, [file, path, checked.data, checked.benchmark, instruments])
    with observing(progress) as observer:
        universe = read_universe(checked, table)
        checked.check_instruments(universe)
        for warning in universe.bars.warnings:
            observer.warn(warning)
        windows = checked.split(universe)
        replayed = replay_one(definition, windows, window)
        for notice in dict.fromkeys([*windows.notices, *replayed.window.notices]):
            observer.note(f"Note: {notice}.")
        if definition.priority and checked.max_open is None:
            observer.note(f"Note: {IDLE_PRIORITY}.")
        warn_of_account(observer, checked, universe)
        if not replayed.is_basket and (cold := cold_features(replayed)):
            observer.warn(cold)
        if record := checked.record:
            name = f"replay {file.name if file else 'of a bot'}"
            access = access_by_bots(name, [definition], (None, replayed.window), checked)
            remember(record, [access], observer.warn)
        for flag, output in outputs.items():
            BOT_REPLAY_FILES[flag](output, replayed, file.name if file else "A bot")
            observer.note(f"Wrote {output}.")
    return replayed


def replay_one(bot: Bot, windows: SplitUniverse, name: str, symbol: str | None = None) -> Replay:
    """`symbol` picks one market of a basket."""
    window, settings = windows.window(name), windows.settings
    if symbol is not None:
        apart = windows.unseen.get(name)
        known = window.symbols + (apart.symbols if apart else [])
        if symbol not in known:
            raise unknown_name(f"market of the {name} window", symbol, known)
        window = apart if apart and symbol in apart.symbols else window
        if not settings.max_open:  # Its trades do not depend on the other markets'.
            window = UniverseWindow.of(window.members[window.symbols.index(symbol)])
    with expecting(lambda: precompile_replay(bot, windows.whole, settings), workers=2):
        replayed = replay_bot(bot, window, settings)
    if symbol is None or not replayed.is_basket:
        return replayed
    return next(each for each in replays_by_market(replayed) if each.window.name == symbol)
