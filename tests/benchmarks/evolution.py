"""Evolution against a random search of as many bots, in the search window and in the holdout.

Run `python -m tests.benchmarks.evolution`.
"""

import statistics

from orchestrator.searches.job import SearchJob
from orchestrator.searches.settings import SearchSettings
from tests.benchmarks.size import sized
from tests.benchmarks.standard import describe, standard_bars
from tests.markets import universe_of

SIZE, GENERATIONS, SEEDS = sized((20_000, 20, range(5)), (500, 2, range(1)))


def best_of(market, **settings):
    """The best fitness, that bot's holdout Sharpe ratio, and the mean of the best ten's."""
    job = SearchJob(SearchSettings.checked(settings), market)
    evaluator = job.bare_workload.prepare("cpu")
    found = job.search(
        lambda stage: evaluator.evaluate(stage.first, stage.count, stage.inputs).partial
    )
    rows = job.confirm(found.top[:10])
    held_out = [row["holdout"]["sharpe_ratio"] for row in rows]
    return rows[0]["metrics"]["fitness_score"], held_out[0], statistics.mean(held_out)


def main():
    market, wins = universe_of(standard_bars()), 0
    print(f"Sharpe ratios on {describe(market.bars)}, the last 20% held out")
    print(f"{'':4} {f'{GENERATIONS} generations of {SIZE:,}':>28} {'as many random bots':>28}")
    print("seed" + 2 * f" {'search':>8} {'holdout':>8} {'best ten':>10}")
    for seed in SEEDS:
        bred = best_of(market, bots=SIZE, generations=GENERATIONS, seed=seed)
        drawn = best_of(market, bots=SIZE * GENERATIONS, seed=seed)
        wins += bred[0] > drawn[0]
        print(f"{seed:4}" + "".join(" {:8.2f} {:8.2f} {:10.2f}".format(*x) for x in (bred, drawn)))
    print(f"Evolution reached the higher search fitness for {wins} of {len(SEEDS)} seeds.")


if __name__ == "__main__":
    main()
