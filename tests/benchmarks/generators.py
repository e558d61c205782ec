"""Whether sharing makes a search poorer: each generator's best ten, on one space.

Run `python -m tests.benchmarks.generators`. In generator 2 a group of ids shares its exits, and in
3 its size too. The default space has one size, so this one has several.
"""

import numpy as np

from orchestrator.data.read.reader import read_bars
from tests.benchmarks.size import sized
from tests.benchmarks.standard import STAKES, describe, real_file, search_job, standard_bars

BOTS, SEEDS = sized((500_000, range(8)), (2000, range(1)))
GENERATORS = (1, 2, 3)


def search(bars, generator, seed):
    """The mean fitness of the best ten, and the trades a bot."""
    job = search_job(bars, bots=BOTS, keep="none", space=STAKES, generator=generator, seed=seed)
    found = job.bare_workload.prepare("cpu").evaluate(0, BOTS, None).partial
    return found.top["score"][:10].mean(), found.totals["trades"][0] / BOTS


def compare(bars):
    print(f"{BOTS:,} bots on {describe(bars)}, by generator")
    print(f"{'':4}{'Sharpe ratio of the best ten':>30}{'ratio':>16}{'trades a bot':>21}")
    print("seed{:>10}{:>10}{:>10}  3 to 1  3 to 2{:>7}{:>7}{:>7}".format(*GENERATORS * 2))
    rows = []
    for seed in SEEDS:
        best, trades = np.transpose([search(bars, each, seed) for each in GENERATORS])
        rows.append([*best, *best[-1] / best[:-1], *trades])
        print_row(seed, rows[-1])
    print_row("mean", np.mean(rows, axis=0))


def print_row(name, figures):
    layout = "{:>4}" + 3 * "{:10.2f}" + 2 * "{:8.3f}" + 3 * "{:7.0f}"
    print(layout.format(name, *figures), flush=True)


def main():
    compare(standard_bars())
    if path := real_file("ETH_USDT-15m.feather"):
        print()
        compare(read_bars(path)[:10_000])


if __name__ == "__main__":
    main()
