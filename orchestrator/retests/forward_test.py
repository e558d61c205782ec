"""The verdict on a retest's bots, over bars that no run behind them has seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.engine.metrics import Metrics
from orchestrator.engine.performance import buy_and_hold
from orchestrator.engine.replayer import score_accounts
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.window import UniverseWindow, bars_a_year
from orchestrator.jobs.backtests.holdout_access import access_by_bots
from orchestrator.retests.chosen_bots import ChosenBots
from orchestrator.runs.look_record import HoldoutAccess
from orchestrator.runs.results import ForwardFigures, ForwardRow
from orchestrator.statistics.bot_verdict import holdout_of
from orchestrator.statistics.looks import Past, digest
from orchestrator.statistics.verdict import Search, judge
from orchestrator.statistics.verdict_json import Verdict
from orchestrator.statistics.verdict_text import FEWEST_TRADES, OF_A_FORWARD_TEST

MOST_TESTED = 100


@dataclass(frozen=True)
class ForwardTest:
    """Every bot is a finalist. Of very many, the first are: these bars have no say in which."""

    chosen: ChosenBots
    window: UniverseWindow
    settings: BacktestSettings

    @property
    def ids(self) -> range:
        return range(min(len(self.chosen.bots), MOST_TESTED))

    @cached_property
    def bots(self) -> list[Bot]:
        return list(map(self.chosen.bots.bot, self.ids))

    @cached_property
    def metrics(self) -> Sequence[Metrics]:
        return score_accounts(self.bots, self.window, self.settings)

    @property
    def has_enough_trades(self) -> bool:
        return any(each["total_trades"] >= FEWEST_TRADES for each in self.metrics)

    @property
    def years(self) -> float:
        return len(self.window) / bars_a_year(self.window, self.settings)

    def figures(self) -> ForwardFigures:
        bars = self.window.bars
        rows = [
            ForwardRow(bot_id=bot_id, source=self.chosen.origin(bot_id)["source"], metrics=metrics)
            for bot_id, metrics in zip(self.ids, self.metrics, strict=True)
        ]
        return ForwardFigures(
            first=bars.time_at(0).isoformat(),
            last=bars.time_at(-1).isoformat(),
            bars=len(bars),
            rows=rows,
            buy_and_hold=buy_and_hold(bars, bars_a_year(self.window, self.settings)),
        )

    def access(self, name: str, trials: int, recipe: str) -> HoldoutAccess:
        shown = access_by_bots(
            name, self.bots, (None, self.window), self.settings, trials=trials, recipe=recipe
        )
        judged = {
            "key": digest([shown.look.key, "forward test"]),
            "finalists": len(self.bots),
            "rules": [digest(bot.written()["rules"]) for bot in self.bots],
        }
        return shown.model_copy(update={"look": shown.look.model_copy(update=judged)})

    def verdict(self, trials: int, seed: int, past: Past) -> Verdict:
        old = self.chosen.origins["source_sharpe_ratio"][: len(self.ids)].fill_null(0.0)
        # Their searches' returns are not at hand, so there is no deflated Sharpe ratio.
        pace = bars_a_year(self.window, self.settings)
        search = Search(trials, self.ids, old.to_pylist(), np.empty(0), pace)
        holdout = holdout_of(self.bots, self.window, self.settings)
        return judge(search, holdout, seed, past, OF_A_FORWARD_TEST)
