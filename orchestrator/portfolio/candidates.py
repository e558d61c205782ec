"""Bots of any runs and markets, brought to the dates and the timeframe that they share."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.data.arrays import Mask, Times
from orchestrator.data.bars import Bars, Floats
from orchestrator.engine.performance import held_total, market_growth
from orchestrator.engine.replay import MarketResult, Replay
from orchestrator.engine.replayer import replay_each
from orchestrator.engine.split import SplitUniverse
from orchestrator.engine.timeline import first_day, step_starts, steps_a_year
from orchestrator.engine.window import UniverseWindow
from orchestrator.errors import InputError
from orchestrator.kernels.trading.structures import AT_OPEN

_FEWEST_BARS = 20


@dataclass(frozen=True, eq=False)
class Candidate:
    bot: Bot
    source: str
    bot_id: int | None
    rank: int  # among those of its source, from 1
    windows: SplitUniverse
    run: Path | None  # that its costs and timeframe come from
    is_named: bool = False  # and so a member, whatever it is like


class Record(NamedTuple):
    """Of a candidate's account, on the shared dates."""

    growth: Floats
    is_exposed: Mask
    activity: float  # the mean square of the share of its full stake that it has in the markets


class SharedDates:
    """One window of several markets. Its bars are the longest among them, and hold an equal part
    of each. A bar's figures are set against another's at their closes."""

    def __init__(
        self, windows: dict[SplitUniverse, UniverseWindow], closes: Times, step: Any
    ) -> None:
        self.windows, self._closes, self._step = windows, closes, step
        growth = np.mean(
            [self._held(it, market_growth(it.bars)) for it in windows.values()], axis=0
        )
        opens = np.concatenate([[1.0], growth[:-1]])
        ends = np.maximum(opens, growth), np.minimum(opens, growth)
        day = first_day([it.bars for it in windows.values() if _step(it.bars) == step])
        self.bars = Bars("", closes - step, opens, *ends, growth, day=day)

    @classmethod
    def of(cls, splits: Sequence[SplitUniverse]) -> tuple["SharedDates", "SharedDates | None"]:
        """The search windows' common dates; then those that follow every search window."""
        searched = {split: split.search for split in splits}
        if (search := cls._shared(searched, _FEWEST_BARS if splits[1:] else 1)) is None:
            raise InputError(
                f"the sources' search windows have under {_FEWEST_BARS} bars' dates in common, so "
                "their bots cannot be compared; --data FILE trades them all on one market"
            )
        end = max(_closes(window.bars)[-1] for window in searched.values())
        firsts = {
            split: max(split.holdout_start, int(split.whole.bars.time.searchsorted(end)))
            for split in splits
        }
        if any(first >= len(split.whole.bars) for split, first in firsts.items()):
            return search, None
        later = {split: split.whole.traded_from(first) for split, first in firsts.items()}
        return search, cls._shared(later, 1)

    @classmethod
    def _shared(
        cls, windows: dict[SplitUniverse, UniverseWindow], fewest: int
    ) -> "SharedDates | None":
        every = [window.bars for window in windows.values()]
        step = max(map(_step, every))
        longest = [bars for bars in every if _step(bars) == step]
        stamps = np.unique(np.concatenate([bars.time for bars in longest]))
        # Bars that overlap share a step, which closes with the last of them.
        next_starts = stamps.searchsorted(step_starts(longest, stamps)[1:])
        closes = stamps[np.append(next_starts, len(stamps)) - 1] + step
        first, last = (
            max(_closes(bars)[0] for bars in every),
            min(_closes(bars)[-1] for bars in every),
        )
        closes = closes[(closes >= first) & (closes <= last)]
        return cls(windows, closes, step) if len(closes) >= fewest else None

    @property
    def bars_a_year(self) -> float:
        stated = {split.settings.bars_per_year for split in self.windows}
        if len(stated) == 1 and (pace := stated.pop()):
            return pace
        return steps_a_year(self._closes)

    def growths(self, candidates: Sequence[Candidate]) -> Iterator[Floats]:
        return (each.growth for each in self.accounts(candidates))

    def accounts(self, candidates: Sequence[Candidate]) -> Iterator[Record]:
        """A few at a time, since a hundred curves of a long history would not fit in memory."""
        for split, group in groupby(candidates, lambda each: each.windows):
            window, settings = self.windows[split], split.settings
            latest = _closes(window.bars).searchsorted(self._closes, "right") - 1
            for replay in replay_each([each.bot for each in group], window, settings):
                growth = self._held(window, replay.equity / settings.balance)
                staked = _staked(replay)[latest[0] : latest[-1] + 1]
                yield Record(growth, replay.is_exposed[latest], float(np.mean(staked**2)))

    def _held(self, window: UniverseWindow, growth: Floats) -> Floats:
        """At the shared closes, and as 1 when the first shared bar opens."""
        moments = np.concatenate([self._closes[:1] - self._step, self._closes])
        held = np.concatenate([[1.0], growth])[_closes(window.bars).searchsorted(moments, "right")]
        return held[1:] / held[0] if held[0] > 0 else np.ones(len(self._closes))


def _staked(replay: Replay) -> Floats:
    """In each step, the positions that it holds over those that it can: one a market, or as many
    as one account has places and money for."""
    window, bot, places = replay.window, replay.bot, replay.settings.max_open

    def held(market: MarketResult) -> Floats:
        first, last = market.positions["entry_bar"], market.positions["exit_bar"]
        stops = last + (market.positions["phase"] != AT_OPEN)
        return held_total(np.ones(len(first)), first, stops, len(market.window))

    if places is None:
        return window.total(held(each).clip(0, 1) for each in replay.results) / replay.accounts
    places = min(places, len(replay.results) * bot.max_positions, math.ceil(1 / bot.size.value))
    return (window.total(map(held, replay.results)) / places).clip(0, 1)


def _step(bars: Bars) -> Any:
    return np.timedelta64(max(1, round(1e6 * bars.interval_seconds)), "us")


def _closes(bars: Bars) -> Times:
    closes: Times = bars.time + _step(bars)
    return closes
