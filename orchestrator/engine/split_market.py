"""A market cut into its search window and its holdout."""

from functools import cached_property

from orchestrator.engine.market import Market
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import WINDOWS, Window, bars_a_year
from orchestrator.errors import InputError, unknown_name


class SplitMarket:
    """Each window keeps the features that have been computed on it."""

    def __init__(self, whole: Market, settings: BacktestSettings, held_out: int) -> None:
        self.whole, self.settings, self.held_out = whole, settings, held_out
        self.holdout_start = len(whole.bars) - held_out
        self.search_bars = self.holdout_start - whole.warm_up
        if settings.cycles and self.search_bars < settings.cycles:
            raise InputError(
                f"{self.search_bars:,} bars to search cannot be cut into {settings.cycles:,} "
                "cycles; use more bars, or lower --cycles"
            )

    @cached_property
    def search_market(self) -> Market:
        return self.whole[: self.holdout_start]

    @cached_property
    def search(self) -> Window:
        return self.search_market.searched(self.settings)

    @cached_property
    def holdout(self) -> Window | None:
        return Window(self.whole.series(), first=self.holdout_start) if self.held_out else None

    def window(self, name: str) -> Window:
        if name not in WINDOWS:
            raise unknown_name("window", name, WINDOWS)
        window = self.search if name == "search" else self.holdout
        if window is None:
            raise InputError("--window holdout needs a holdout, and no bars are held out")
        return window

    @property
    def holdout_years(self) -> float:
        pace = self.holdout is not None and bars_a_year(self.holdout, self.settings)
        return self.held_out / pace if pace else 0.0
