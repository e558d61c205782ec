"""What searches, grids and retests share: the bots that ids stand for, and what is said of them."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import tomli_w

from orchestrator.bots.definition import Bot
from orchestrator.bots.table import BotTable
from orchestrator.cluster.detail_view import Foresee
from orchestrator.cluster.workload import Partial
from orchestrator.engine.assumed_costs import Costs, describe_costs
from orchestrator.engine.replay import Replay
from orchestrator.engine.replayer import replay_bot, replay_each
from orchestrator.engine.universe import Universe
from orchestrator.engine.window import UniverseWindow, bars_a_year
from orchestrator.jobs.backtests.assumptions import warn_of_account
from orchestrator.jobs.backtests.expected_sharpe import Forecaster
from orchestrator.jobs.backtests.explanation import explain_parts
from orchestrator.jobs.backtests.holdout_access import (
    access_by_bots,
    accesses_by_leaders,
    fingerprints_of,
)
from orchestrator.jobs.backtests.inputs import describe_universe, stored_config
from orchestrator.jobs.backtests.leaderboard import (
    basket_summary,
    check_row_count,
    holding_the_market,
    scored_rows,
    without_details,
)
from orchestrator.jobs.backtests.population import Totals, describe_population
from orchestrator.jobs.backtests.sample import Sample, products_in
from orchestrator.jobs.backtests.sweep import BotSweep
from orchestrator.jobs.observer import Observer
from orchestrator.jobs.strategy_job import (
    SHORTLIST,
    Ranking,
    Split,
    check_rows,
)
from orchestrator.kernels.records import Array
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.look_record import HoldoutAccess
from orchestrator.runs.manifest import Description
from orchestrator.runs.results import (
    SAMPLE,
    BotRow,
    Explanation,
    ResultDetails,
    RowDetails,
    SampleFindings,
)
from orchestrator.runs.stored_universe import save_universe
from orchestrator.statistics.bot_verdict import judge_bots
from orchestrator.statistics.looks import NO_PAST, Past
from orchestrator.statistics.price_fingerprints import PriceFingerprint
from orchestrator.statistics.shrinkage import period_weights
from orchestrator.statistics.verdict_json import Verdict
from orchestrator.text import counted


class BotJob(BotSweep):
    # Whether later ids are made from the results of earlier ones.
    evolves = False
    # Why repeating the search on parts or shuffles of its bars would prove nothing, if so.
    repeat_obstacle: str | None = None
    _loaded_from: RunFolder | None = None

    @classmethod
    def load(cls, run: RunFolder) -> Self:
        job = super().load(run)
        job._loaded_from = RunFolder(run.path.absolute())
        return job

    @property
    @abstractmethod
    def recipe(self) -> str:
        """As `Look.recipe`."""

    @abstractmethod
    def bots(self, ids: Sequence[int]) -> list[Bot]:
        """The bots that these ids stand for."""

    @abstractmethod
    def bot_table(self, ids: Array) -> BotTable:
        """The same, for very many ids that are all bots."""

    @abstractmethod
    def on(self, universe: Universe, **changes: Any) -> Self:
        """The same search from the start on other bars, with some settings changed."""

    def shrunk_to(self, ids: int, exactly: bool) -> dict[str, Any]:
        """The settings that give a search like this with about so many ids, if any can."""
        return {}

    @property
    def split(self) -> Split:
        windows, time_at = self.windows, self.universe.bars.time_at
        span = (time_at(windows.holdout_start), time_at(-1)) if self.has_holdout else None
        return Split(self.search_bars, windows.held_out, windows.holdout_years, span)

    @property
    def costs(self) -> Costs:
        return describe_costs(self.settings, [each.bars for each in self.universe.all_markets])

    @property
    def warnings(self) -> Sequence[str]:
        return self.universe.bars.warnings

    def introduce(self, observer: Observer) -> None:
        super().introduce(observer)
        warn_of_account(observer, self.settings, self.universe)
        for notice in dict.fromkeys([*self.windows.notices, *self.notices, *self.window().notices]):
            observer.note(f"Note: {notice}.")

    def note_warm_up(self, observer: Observer, bars: int) -> None:
        if bars > self.universe.warm_up:
            observer.note(f"Warm-up: no bot signals in a market's first {counted(bars, 'bar')}.")

    def describe_data(self) -> Description:
        return describe_universe(self.windows)

    def save_inputs(self, run: RunFolder) -> None:
        save_universe(self.universe, run)

    def config(self) -> dict[str, Any]:
        return stored_config(self.settings, self.universe)

    def config_text(self) -> str:
        return tomli_w.dumps(self.config())

    def ranking(self, found: Partial, run: RunFolder) -> Ranking[BotRow]:
        if self.sample:
            self.forecaster = self.forecaster_from(found.totals)
            findings: SampleFindings = {
                "period_weights": self.forecaster.period_weights.tolist(),
                "explanation": self.explain(self.sample, found.totals),
            }
            run.write(SAMPLE, findings, indent=None)
        rows = self.confirm(found.top[: max(self.settings.top, SHORTLIST)])
        if rows:
            run.write("best.json", rows[0]["bot"])
        details: ResultDetails = {"buy_and_hold": holding_the_market(self.windows)}
        if rows and self.universe.is_basket:
            details["basket"] = basket_summary(rows[0], self.windows)
        shortlist = list(map(without_details, rows[:SHORTLIST]))
        population = describe_population(found.totals)
        return Ranking(population, rows[: self.settings.top], shortlist, details)

    @property
    def luck_trials(self) -> int:
        """How many independent tries would give its leaders as much luck, at most."""
        return self.total

    def forecaster_from(self, totals: Totals) -> Forecaster:
        return Forecaster(period_weights(products_in(totals, self.window())), self.luck_trials)

    @cached_property
    def forecaster(self) -> Forecaster | None:
        """That of its run's result. An earlier release's has none."""
        run = self._loaded_from
        if run is None or SAMPLE not in run.manifest.get("files", ()):
            return None
        return Forecaster(np.array(run.sample_findings["period_weights"]), self.luck_trials)

    def explain(self, sample: Sample, totals: Totals) -> Explanation:
        window = self.window()
        years = len(window) / bars_a_year(window, self.settings)
        return explain_parts(sample.listed, sample.sums_in(totals, window), window, years)

    @property
    def price_fingerprints(self) -> list[PriceFingerprint]:
        return fingerprints_of(member.bars for member in self.universe.markets)

    def holdout_accesses(self, ranking: Ranking[BotRow], name: str) -> list[HoldoutAccess]:
        rows = max(ranking.shown, ranking.shortlist, key=len)
        bots, trials = [Bot.checked(row["bot"]) for row in rows], self.trials(ranking)
        return accesses_by_leaders(
            name, bots, len(ranking.shown), self.windows, trials, self.recipe
        )

    def trials(self, ranking: Ranking[BotRow]) -> int:
        """How many bots the finalists were chosen from."""
        return ranking.evaluated

    def judge(self, found: Partial, ranking: Ranking[BotRow], past: Past) -> Verdict:
        return self.verdict(ranking.shortlist, self.trials(ranking), past)

    def verdict(self, rows: Sequence[BotRow], trials: int, past: Past = NO_PAST) -> Verdict:
        """`rows` are confirmed leaderboard rows, best first; the first few are the finalists."""
        windows = self.windows.search, self.windows.holdout
        return judge_bots(rows, trials, windows, self.settings, self.settings.seed, past)

    def confirm(self, top: Array) -> list[BotRow]:
        rows = self.rows(top["id"].tolist(), self.windows.holdout, self.settings.top)
        check_rows(top, rows, "bot")
        return rows

    def rows(self, ids: Sequence[int], holdout: UniverseWindow | None, shown: int) -> list[BotRow]:
        """As on the leaderboard. On a basket, the first `shown` have all their figures."""
        survivals = list(map(self.generations_survived, ids))
        bots, windows = self.bots(ids), self.windows
        rows = scored_rows(ids, bots, survivals, windows, holdout, shown, self.forecaster)
        return [{**row, **self.details(row["bot_id"])} for row in rows]

    def details(self, bot_id: int) -> RowDetails:
        """What a row has in this kind of job alone."""
        return {}

    def shown_rows(self, ids: Sequence[int]) -> list[BotRow]:
        check_row_count("--limit", len(ids), len(self.universe.markets))
        return self.rows(ids, self.windows.holdout, len(ids))

    def holdout_access(self, name: str, ids: Sequence[int], trials: int) -> HoldoutAccess:
        windows = self.windows.search, self.windows.holdout
        return access_by_bots(name, self.bots(ids), windows, self.settings, trials=trials)

    def generations_survived(self, bot_id: int) -> int:
        return 0

    def replay(self, bot_id: int, window: str = "search") -> Replay:
        self.check_id(bot_id)
        return replay_bot(self.bots([bot_id])[0], self.window(window), self.settings)

    @property
    def foresee(self) -> Foresee | None:
        return self._foresee if self.sample else None

    def _foresee(self, leaders: Partial) -> dict[int, float]:
        ids, forecaster = leaders.top["id"].tolist(), self.forecaster_from(leaders.totals)
        replays = replay_each(self.bots(ids), self.window(), self.settings)
        return dict(zip(ids, map(forecaster.expected_sharpe, replays), strict=True))
