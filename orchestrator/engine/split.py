"""A universe cut into its search window and its holdout."""

from functools import cached_property

from orchestrator.data.timeframes import format_time
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.universe import FEWEST_BARS, Universe
from orchestrator.engine.window import WINDOWS, UniverseWindow, bars_a_year
from orchestrator.errors import InputError, unknown_name
from orchestrator.text import listed


class SplitUniverse:
    """Each window keeps the features that have been computed on it."""

    def __init__(self, whole: Universe, settings: BacktestSettings, held_out: int) -> None:
        self.whole, self.settings, self.held_out = whole, settings, held_out
        self.holdout_start = len(whole) - held_out
        self.search_bars = self.holdout_start - whole.warm_up
        if settings.cycles and self.search_bars < settings.cycles:
            raise InputError(
                f"{self.search_bars:,} bars to search cannot be cut into {settings.cycles:,} "
                "cycles; use more bars, or lower --cycles"
            )

    def with_max_open(self, written: object) -> "SplitUniverse":
        """As a flag gives it. The settings of separate accounts alone make way."""
        combine = type(self.settings).model_fields["combine"].default
        values = self.settings.written() | {"combine": combine, "max_open": written}
        settings = self.settings.checked(values, lambda key: f"--{key.replace('_', '-')}")
        return SplitUniverse(self.whole, settings, self.held_out)

    @cached_property
    def search_universe(self) -> Universe:
        return self.whole.until(self.holdout_start)

    @cached_property
    def search(self) -> UniverseWindow:
        return self.search_universe.searched(self.settings)

    @cached_property
    def holdout(self) -> UniverseWindow | None:
        return self.whole.traded_from(self.holdout_start) if self.held_out else None

    def window(self, name: str) -> UniverseWindow:
        if name not in WINDOWS:
            raise unknown_name("window", name, WINDOWS)
        window = self.search if name == "search" else self.holdout
        if window is None:
            raise InputError("--window holdout needs a holdout, and no bars are held out")
        return window

    @cached_property
    def unseen(self) -> dict[str, UniverseWindow | None]:
        """The markets that are kept from the search, on the dates of each window."""
        if not self.whole.unseen:
            return {}
        apart = self.whole.of_unseen()
        windows: dict[str, UniverseWindow | None] = dict.fromkeys(WINDOWS)
        first = len(apart)
        if self.held_out:
            first = int(apart.time.searchsorted(self.whole.time[self.holdout_start]))
        fewest = max(FEWEST_BARS, self.settings.cycle_count)
        if first > apart.warm_up and apart.until(first).taking_part(apart.warm_up, fewest):
            windows["search"] = apart.until(first).searched(self.settings)
        if first < len(apart) and apart.taking_part(first, FEWEST_BARS):
            windows["holdout"] = apart.traded_from(first)
        return windows

    @property
    def notices(self) -> list[str]:
        """Which markets take no part in a window, and which end before the others."""
        notices = []
        for name, window in (("search", self.search), ("holdout", self.holdout)):
            if window is not None:
                taking_part = {*window.symbols}
                symbols = (market.bars.symbol for market in self.whole.markets)
                if absent := [symbol for symbol in symbols if symbol not in taking_part]:
                    notices.append(f"too few bars to take part in the {name}: {listed(absent)}")
        return notices + self._ending_apart()

    def _ending_apart(self) -> list[str]:
        whole = self.whole
        ends = {each.bars.symbol: each.bars.time[-1] for each in whole.markets}
        early = sorted((end, symbol) for symbol, end in ends.items() if end < whole.time[-1])
        if not early:
            return []
        return [
            f"the files end apart, from {format_time(early[0][0])} to "
            f"{format_time(whole.stamps[-1])}, and an account stands still once its file has "
            f"ended: {listed([symbol for _, symbol in early])}"
        ]

    @property
    def holdout_years(self) -> float:
        pace = self.holdout is not None and bars_a_year(self.holdout, self.settings)
        return self.held_out / pace if pace else 0.0
