import shutil
from collections import Counter

import numpy as np
import pytest

from orchestrator.api.device_jobs import EVERY_FIELD, self_check_workload
from orchestrator.api.kinds import load_job
from orchestrator.bots.definition import FIELDS
from orchestrator.jobs.backtests.population import count_population, histogram_bins, median_fitness
from orchestrator.kernels.device import CPU
from orchestrator.kernels.trading.scoring import FEW_TRADES, METRICS
from orchestrator.runs.folder import RunFolder
from orchestrator.searches.parents import load_parents
from orchestrator.searches.settings import EvolutionSettings
from tests.commands import document, stored_rows, submit

SIZE, GENERATIONS = 3000, 5
FLAGS = ("--bots", SIZE, "--generations", GENERATIONS, "--keep", "all")


@pytest.fixture(scope="module")
def run(prices, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "bred"
    submit(folder, *FLAGS, "--data", prices)
    return RunFolder.open(folder)


def test_generations_improve_and_every_bot_is_counted(run):
    history, fitness = run.result["generations"], stored_rows(run.path)["fitness_score"].to_numpy()
    assert run.result["evaluated"] == len(fitness) == SIZE * GENERATIONS
    for record, scores in zip(history, fitness.reshape(GENERATIONS, SIZE), strict=True):
        assert record["best_child"] == pytest.approx(np.nanmax(scores))
        assert record["median"] == pytest.approx(np.nanmedian(scores), rel=0.02, abs=0.02)
    best = [record["best"] for record in history]
    assert best == sorted(best) and best[-1] > best[0]
    assert history[-1]["median"] > history[0]["median"] + 1


def test_top_workers_and_batches_do_not_change_the_breeding(run, prices, tmp_path):
    machines = ("--top", 2500, "--workers", 3, "--batch-size", 1024)
    assert submit(tmp_path, *FLAGS, "--data", prices, *machines)["top"][:10] == run.result["top"]
    assert stored_rows(tmp_path).equals(stored_rows(run.path))


def test_any_child_is_rebuilt_from_its_id_and_the_folder(run, tmp_path):
    moved, rows = shutil.copytree(run.path, tmp_path / "moved"), stored_rows(run.path)
    for bot_id in (SIZE, 2 * SIZE + 17, GENERATIONS * SIZE - 1):
        metrics = document("replay", moved, "--bot", bot_id)["metrics"]
        assert np.float32(metrics["final_balance"]) == rows["final_balance"][bot_id].as_py()


def test_parents_are_elite_and_no_clones(run):
    space = load_job(run).space
    tables = [load_parents(run, generation, space) for generation in range(1, GENERATIONS)]
    for parents, record in zip(tables, run.result["generations"], strict=False):
        assert len(set(parents["key"])) == len(parents) == 256
        assert parents["score"][0] == record["best"]
        families = (space.tables.rule_families[space.rules_of(g)] for g in parents["genome"])
        assert max(Counter(map(frozenset, families)).values()) <= 8
    stays = Counter(bot_id for parents in tables for bot_id in parents["id"].tolist())
    rows = run.read("summary.json")["shortlist"]
    survived = [row["metrics"]["generation_survived"] for row in rows]
    assert survived == [stays[row["bot_id"]] for row in rows] and max(survived) > 0


def children_of(count, **rates):
    source = self_check_workload().source
    source = type(source)(source.space, 1, EvolutionSettings.checked({"tournament": 1, **rates}))
    breeder = source.prepare(CPU)
    drawn = breeder.genomes(np.arange(200), None)
    parents = drawn[[len(source.space.rules_of(genome)) == 7 for genome in drawn]][:count]
    return parents, breeder.genomes(np.arange(100, 4100), parents), source.space


def test_every_field_mutates_and_children_stay_valid():
    parent, children, space = children_of(1, immigrants="0%", mutation="0%")
    changed = children["genes"] != parent["genes"]
    mutated = zip(space.generator.genes, changed.any(axis=0), strict=True)
    fixed = {"timezone", "warm_up_bars"}
    assert {gene for gene, ever in mutated if ever} == {*FIELDS, "rules", "sides"} - fixed
    assert changed.sum(axis=1).max() <= 2  # One change, and fewer rules may lower min_votes.
    assert any(set(space.rules_of(child)) - set(space.rules_of(parent[0])) for child in children)
    assert {space.bot(child).max_positions for child in children} <= {*EVERY_FIELD["max_positions"]}


def test_crossover_mixes_both_parents_and_immigrants_are_strangers():
    def share_from_both(**rates):
        parents, children, space = children_of(2, immigrants="0%", mutation="0%", **rates)
        mother, father = (set(space.rules_of(parent)) for parent in parents)
        rules = [set(space.rules_of(child)) for child in children]
        return np.mean([bool(child & mother and child & father) for child in rules])

    assert share_from_both(crossover="0%") < 0.01
    # Half the time, both draws from a table of two give the same parent.
    assert share_from_both(crossover="100%") == pytest.approx(0.5, abs=0.05)
    parent, children, _ = children_of(1, immigrants="25%", mutation="0%")
    strangers = (children["genes"] != parent["genes"]).sum(axis=1) > 2
    assert strangers.mean() == pytest.approx(0.25, abs=0.03)


def test_a_generation_in_which_nobody_qualifies_is_drawn_afresh(prices, tmp_path):
    flags = ("--bots", 200, "--generations", 2, "--min-trades", "1M")
    result = submit(tmp_path, *flags, "--data", prices)
    assert (result["evaluated"], result["top"], result["generations"][1]["best"]) == (400, [], None)


@pytest.mark.parametrize("median", [-250.0, -0.3, 0.0, 0.02, 7.0])
def test_the_median_of_merged_totals_is_within_one_percent(median):
    results = np.zeros(5, METRICS)
    results["fitness_score"] = [median - 5, median, np.nan, median + 1, median]
    results["outcome"][2] = FEW_TRADES
    totals = count_population(CPU, results, histogram_bins((0, 1, 2)), True)
    assert median_fitness(totals) == pytest.approx(median, rel=0.01)


def test_every_fitness_is_counted_inside_the_histogram():
    results = np.zeros(6, METRICS)
    results["fitness_score"] = [np.nan, -np.inf, -1e308, 1.5, 1e308, np.inf]
    totals = count_population(CPU, results, histogram_bins((0, 1, 2, 3)), False)
    assert totals["histogram"] == [3, 1, 2] and totals["outcomes"][0] == 6
