"""Whether sharing exits makes a search poorer: generator 2's best ten against generator 1's.

Run `python -m tests.benchmarks.generators`.
"""

import statistics

from orchestrator.data.read.reader import read_bars
from tests.benchmarks.size import sized
from tests.benchmarks.standard import describe, real_file, search_job, standard_bars

BOTS, SEEDS = sized((500_000, range(8)), (2000, range(1)))


def search(bars, generator, seed):
    """The mean fitness of the best ten, and the trades a bot."""
    job = search_job(bars, bots=BOTS, keep="none", generator=generator, seed=seed)
    found = job.bare_workload.prepare("cpu").evaluate(0, BOTS, None).partial
    return found.top["score"][:10].mean(), found.totals["trades"][0] / BOTS


def compare(bars):
    print(f"{BOTS:,} default bots on {describe(bars)}: mean Sharpe ratio of the best ten")
    print("seed  generator 1  generator 2  ratio  trades a bot: 1      2")
    rows = []
    for seed in SEEDS:
        (first, first_trades), (second, second_trades) = (search(bars, g, seed) for g in (1, 2))
        rows.append((first, second, second / first, first_trades, second_trades))
        print_row(seed, rows[-1])
    print_row("mean", map(statistics.mean, zip(*rows, strict=True)))


def print_row(name, figures):
    print("{:>4} {:12.2f} {:12.2f} {:6.3f} {:16.0f} {:6.0f}".format(name, *figures), flush=True)


def main():
    compare(standard_bars())
    if path := real_file("ETH_USDT-15m.feather"):
        print()
        compare(read_bars(path)[:10_000])


if __name__ == "__main__":
    main()
