"""Cutting a market into its search window and its holdout."""

from orchestrator.engine.market import Market
from orchestrator.engine.window import Window
from orchestrator.errors import InputError, unknown_name
from orchestrator.jobs.settings import BotJobSettings

WINDOWS = ("search", "holdout")


def split_bars(settings: BotJobSettings, count: int) -> int:
    """The number of bars in the search window."""
    searched = count - settings.held_out(count)
    if settings.cycles and searched < settings.cycles:
        raise InputError(
            f"{searched:,} bars to search cannot be cut into {settings.cycles:,} cycles; "
            "use more bars, or lower --cycles"
        )
    return searched


def choose_window(market: Market, settings: BotJobSettings, name: str) -> Window:
    if name not in WINDOWS:
        raise unknown_name("window", name, WINDOWS)
    searched = split_bars(settings, len(market.bars))
    if name == "search":
        return Window.searched(market[:searched].series(), settings)
    if searched == len(market.bars):
        raise InputError("--window holdout needs a holdout, and no bars are held out")
    return Window(market.series(), first=searched)
