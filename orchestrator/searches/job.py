"""`submit`: random bots, or generations of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.bots.parts import parts_of_genomes
from orchestrator.bots.space import SearchSpace
from orchestrator.bots.table import BotTable
from orchestrator.bots.vocabulary import indicator_names
from orchestrator.cluster.options import ClusterOptions
from orchestrator.cluster.top_k import NOTHING, best_score, merge
from orchestrator.cluster.workload import Partial, Plan, Stage
from orchestrator.engine.costs import cost_bytes
from orchestrator.engine.lockstep import rank_bytes
from orchestrator.engine.shared_backtester import slots_a_bot
from orchestrator.engine.speedups import FIRST_CACHED_ID, Speedups
from orchestrator.engine.universe import Universe
from orchestrator.errors import InputError
from orchestrator.figures import Metric
from orchestrator.jobs.backtests.calibration import precompile_backtests, precompile_features
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.jobs.backtests.memory import SearchSize, buffer_sizes, held_at_once
from orchestrator.jobs.backtests.population import median_fitness
from orchestrator.jobs.backtests.sample import Sample
from orchestrator.jobs.backtests.sweep import SECONDS_A_BAR_VISIT
from orchestrator.jobs.backtests.workload import BotWorkload
from orchestrator.jobs.compiling import expecting
from orchestrator.jobs.footprint import check_machine
from orchestrator.jobs.job import RunStage
from orchestrator.jobs.observer import SILENT, Observer
from orchestrator.jobs.strategy_job import Forecast
from orchestrator.kernels.device import CPU
from orchestrator.kernels.records import Array
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.results import BotRow, Generation, StrategyFindings
from orchestrator.runs.stored_universe import load_universe
from orchestrator.searches.breeder import SpaceSource
from orchestrator.searches.parents import (
    CANDIDATES,
    choose_parents,
    load_parents,
    no_parents,
    save_parents,
)
from orchestrator.searches.settings import SearchSettings
from orchestrator.statistics.looks import digest
from orchestrator.text import counted

SPACE_FILE = "space.json"
_LEAST_GENERATION = 256  # of a smaller search that stands in for this one
_RULES_OF_A_BLIND_SEARCH = 200  # With fewer, an earlier result may have suggested them.
_CONDITIONS_AN_INDICATOR = 18  # as among the default ones


class SearchJob(BotJob):
    kind = "search"
    settings: SearchSettings

    def __init__(
        self, settings: SearchSettings, universe: Universe, stored: RunFolder | None = None
    ) -> None:
        super().__init__(settings, universe)
        self.evolves, self._stored = settings.generations > 1, stored
        self._survivals: Counter[int] = Counter()
        self.history: list[Generation] = []
        if stored is None:
            markets = [(member.series, member.first) for member in self.window().members]
            self.space, self.notices = SearchSpace.resolve(
                settings.space, markets, settings.generator, settings.max_open
            )
        else:
            self.space = SearchSpace.from_json(stored.read(SPACE_FILE))
        self._parents = {0: no_parents(self.space)}  # by generation

    @classmethod
    def fitting(
        cls, settings: SearchSettings, universe: Universe, options: ClusterOptions | None
    ) -> Self:
        """The job, unless it is too large: then it is refused before any indicator is computed.

        `options` are None for a job that will run on another machine.
        """
        space = settings.space.filled_in(settings.max_open, len(universe.markets))
        bars = settings.split(universe).search_bars
        named = *indicator_names(space.chosen_indicators), *space.templates, *(space.ranks or ())
        indicators = len(named)
        conditions = _CONDITIONS_AN_INDICATOR * indicators * (1 + space.crossings)
        needs = space.known_needs
        costs = max(cost_bytes(settings.instrument(it.bars), it.bars) for it in universe.markets)
        lengths = [len(each.bars) * bars // len(universe) for each in universe.markets]
        by_market = ((n, buffer_sizes(n, 0, conditions, needs, costs)) for n in lengths)
        _, buffers = held_at_once(by_market, settings, needs)
        total = settings.bots * settings.generations
        is_grouped = settings.generator > 1 and settings.generations == 1
        caches = needs.caches and is_grouped and total > FIRST_CACHED_ID
        size = SearchSize(universe, bars, buffers, indicators, total, caches, shares_tables=True)
        slots = slots_a_bot(settings, len(lengths), needs)
        size = replace(size, slots=slots, ranks=rank_bytes(len(lengths), bars, needs))
        plan = Plan(cls.kind, cls.unit, total, 1, seconds_per_id=SECONDS_A_BAR_VISIT * sum(lengths))
        check_machine(lambda device: [size.demand(device)], options, plan)

        def precompile() -> None:
            series = precompile_features(universe, indicator_names(space.chosen_indicators))
            if needs.extended or not space.open_fields:  # or else the market decides which kernels
                speedups = Speedups.for_job(needs, total, sum(lengths), is_grouped)
                precompile_backtests(series, settings, needs, speedups)

        with expecting(precompile, settings.workers):
            return cls(settings, universe)

    @classmethod
    def load_inputs(cls, run: RunFolder) -> Self:
        settings = SearchSettings.checked(run.manifest["settings"])
        return cls(settings, load_universe(run), run)

    def save_inputs(self, run: RunFolder) -> None:
        super().save_inputs(run)
        run.write(SPACE_FILE, self.space.to_json(), indent=None)

    def on(self, universe: Universe, **changes: Any) -> Self:
        return type(self)(self.settings.replace(**changes), universe)

    def shrunk_to(self, ids: int, exactly: bool) -> dict[str, Any]:
        least = 1 if exactly else min(self.settings.bots, _LEAST_GENERATION)
        return {"bots": max(least, ids // self.settings.generations)}

    @property
    def total(self) -> int:
        return self.settings.bots * self.settings.generations

    @cached_property
    def source(self) -> SpaceSource:
        return SpaceSource(self.space, self.settings.seed, self.settings.evolution)

    @property
    def recipe(self) -> str:
        is_blind = len(self.space.rules) >= _RULES_OF_A_BLIND_SEARCH
        # As records of looks have it, whose spaces always stated their exit rules.
        return "" if is_blind else digest({"exit_rules": ["none"]} | self.settings.space.written())

    @property
    def top_size(self) -> int:
        return max(super().top_size, CANDIDATES if self.evolves else 0)

    @property
    def ids_share_exits(self) -> bool:
        return self.space.generator.largest_group > 1 and not self.evolves

    @property
    def forecast(self) -> Forecast:
        # The children of winners mostly win too, and by more.
        forecast = super().forecast
        return forecast._replace(headroom=1.5, profitable_share=1.0) if self.evolves else forecast

    @cached_property
    def bare_workload(self) -> BotWorkload:
        if self.evolves:
            # Compiled here, or else every worker would do it at the second generation.
            self.source.prepare(CPU).genomes(np.empty(0, np.int64), np.zeros(1, self.space.genome))
        return replace(super().bare_workload, with_median=self.evolves)

    def draw_sample(self, size: int) -> Sample:
        """The first ids are as random as any, share the fewest exits, and were never bred."""
        ids = np.arange(min(size, self.settings.bots))
        return Sample.of(ids, parts_of_genomes(self.space, self._genomes(ids)))

    @property
    def luck_trials(self) -> int:
        # On noise, evolution fits about as closely as the square of its bots would at random.
        return self.total**2 if self.evolves else self.total

    @property
    def feature_count(self) -> int:
        names = {name for condition in self.space.conditions for name in condition.names}
        return len(names - self.universe.bars.columns.keys())

    def market_buffers(self, bars: int, costs: int) -> dict[str, int]:
        """No feature is kept: the signal table holds all that random bots can read."""
        return buffer_sizes(bars, 0, len(self.space.conditions), self.space.needs, costs)

    @property
    def size(self) -> SearchSize:
        caches = self.space.needs.caches and self.ids_share_exits and self.total > FIRST_CACHED_ID
        return replace(super().size, uses_caches=caches, shares_tables=True)

    def introduce(self, observer: Observer) -> None:
        super().introduce(observer)
        bots = f"{self.settings.bots:,} random bots"
        if self.evolves:
            bots = f"{self.settings.generations:,} generations of {self.settings.bots:,} bots"
        templates = len(self.settings.space.templates)
        others = self.space.families[: len(self.space.families) - templates]
        ranks = sum(family.indicator.startswith("rank(") for family in others)
        sources = {"indicator": len(others) - ranks, "rank": ranks, "template": templates}
        named = " and ".join(counted(count, noun) for noun, count in sources.items() if count)
        rules = f"{len(self.space.rules):,} rules on {named}"
        observer.note(f"Search: {bots} from {rules}, seed {self.settings.seed}.")
        self.note_warm_up(observer, self.space.warm_up_bars)

    def search(
        self, run_stage: RunStage, observer: Observer = SILENT, run: RunFolder | None = None
    ) -> Partial:
        if not self.evolves:
            return super().search(run_stage)
        size, generations = self.settings.bots, self.settings.generations
        found, parents = NOTHING, no_parents(self.space)
        self.history, self._survivals = [], Counter()
        for generation in range(generations):
            if self.resolved.get("keeps_parents"):
                parents = self._parents_of(generation)
            self._parents[generation] = parents
            self._survivals.update(parents["id"].tolist())
            if run is not None and generation:
                save_parents(run, generation, parents)
            label = f"generation {generation + 1} of {generations}"
            children = run_stage(Stage(generation * size, size, label, parents["genome"].copy()))
            found = merge([found, children], self.top_size)
            self._record(generation, children, found)
            observer.note(_describe_generation(label, self.history[-1], self.score_metric))
            parents = choose_parents(
                parents, children.top, self._genomes, self.space, self.settings.evolution
            )
        return found

    def _record(self, generation: int, children: Partial, found: Partial) -> None:
        self.history.append(
            {
                "generation": generation,
                "best": best_score(found),
                "best_child": best_score(children),
                "median": median_fitness(children.totals),
                "qualified": sum(children.totals["scale"]),
            }
        )

    def conclude(
        self, found: Partial, run: RunFolder, observer: Observer = SILENT
    ) -> StrategyFindings[BotRow]:
        return {**super().conclude(found, run, observer), "generations": self.history}

    def generations_survived(self, bot_id: int) -> int:
        if self._stored is not None and not self._survivals:
            for generation in range(1, self.settings.generations):
                self._survivals.update(self._parents_of(generation)["id"].tolist())
        return self._survivals[bot_id]

    def bots(self, ids: Sequence[int]) -> list[Bot]:
        return [self.space.bot(genome) for genome in self._genomes(np.array(ids, np.int64))]

    def bot_table(self, ids: Array) -> BotTable:
        return self.space.table(self._genomes(ids))

    def _genomes(self, ids: Array) -> Array:
        breeder, genomes = self.source.prepare(CPU), np.empty(len(ids), self.space.genome)
        generations = ids // self.settings.bots
        for generation in set(generations.tolist()):
            born = generations == generation
            genomes[born] = breeder.genomes(ids[born], self._parents_of(generation)["genome"])
        return genomes

    def _parents_of(self, generation: int) -> Array:
        parents = self._parents.get(generation)
        if parents is None and self._stored is not None:
            parents = load_parents(self._stored, generation, self.space)
        if parents is None:
            raise InputError(f"the run has no parents for generation {generation + 1}; resume it")
        return parents


def _describe_generation(label: str, record: Generation, score: Metric) -> str:
    if record["median"] is None:
        return f"{label.capitalize()}: no bot qualified."
    best, median = map(score.text, (record["best"], record["median"]))
    return f"{label.capitalize()}: best {best}, median {median}."
