"""How often a user who keeps looking at noise is told "Edge", with the record and without.

python -m tests.benchmarks.looks [--markets N] [HABIT...]

Each market gets a record of its own. There are no costs, which would hide most false edges.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from scipy.stats import binom

from orchestrator.bots.definition import Bot
from orchestrator.bots.table import BotTable
from orchestrator.data.demo import synthetic_market
from orchestrator.grids.job import GridJob
from orchestrator.retests.chosen_bots import ChosenBots
from orchestrator.retests.job import RetestJob, RetestSettings
from orchestrator.retests.seen_bars import SeenBars
from orchestrator.runs.folder import RunFolder
from orchestrator.runs.look_record import LookRecord
from orchestrator.runs.looks import recall
from orchestrator.searches.job import SearchJob
from orchestrator.searches.settings import SearchSettings
from tests.benchmarks.size import sized
from tests.benchmarks.verdict import CLEAR_EFFECT, FREE
from tests.markets import universe_of
from tests.searches.in_process import search_here

BOTS = sized(2000, 500)
LEVEL = 0.05


class User:
    """Runs jobs on one market, and keeps each verdict beside the one that ignores the past."""

    def __init__(self, bars, folder):
        # Markets that are marked as synthetic are never recorded.
        self.bars, self.run = replace(bars, synthetic=False), RunFolder(folder)
        self.record, self.edges = LookRecord(folder / "looks.sqlite"), []

    def search(self, stop=None, **settings):
        chosen = SearchSettings.checked({"bots": BOTS} | FREE | settings)
        return self.finish(SearchJob(chosen, universe_of(self.bars[:stop])))

    def finish(self, job):
        found = search_here(job)
        ranking = job.ranking(found, self.run)
        holdout_accesses = job.holdout_accesses(ranking, f"run {len(self.edges)}")
        verdict = job.judge(
            found, ranking, recall(self.run, self.record, holdout_accesses, None, sys.exit)
        )
        alone = verdict["p_value"]
        self.edges.append((verdict["edge"], verdict["edge"] or (alone or 1) <= LEVEL))
        self.job, self.look = job, holdout_accesses[0].look
        return ranking.shown


def pick_by_the_holdout(user):
    rows = user.search(top=100)
    bot = max(rows, key=lambda row: row["holdout"]["sharpe_ratio"] or 0)["bot"]
    config = {"bot": bot | {"sizing": bot["sizing"][0]}, "min_trades": 0} | FREE
    user.finish(GridJob.from_config(None, {}, config, user.bars))
    return user.edges[-1:]


def try_twenty_seeds(user):
    for seed in range(sized(20, 3)):
        user.search(seed=seed)
    return user.edges


def move_the_holdout(user):
    for percent in (20, 10, 30, 15, 40, 25, 50, 35):
        user.search(holdout=f"{percent}%")
    return user.edges


def search_a_fifth_time(user):
    for seed in range(5):
        user.search(seed=seed)
    return user.edges[-1:]


def retest_on_later_bars(user):
    rows, whole = user.search(stop=len(user.bars) // 2), universe_of(user.bars)
    bots = BotTable.of([Bot.checked(row["bot"]) for row in rows])
    chosen = ChosenBots.of(bots, ["run 0"] * len(rows), trials=BOTS, looks=[user.look.key])
    seen = SeenBars.of("run 0", user.look.key, user.job.windows, whole)
    # Without a holdout, only a forward test can give an edge.
    settings = RetestSettings.checked(FREE | {"holdout": "0%"})
    user.finish(RetestJob(settings, whole, replace(chosen, seen=(seen,), is_traced=True)))
    assert user.look.finalists == len(rows)
    return user.edges[-1:]


HABITS = {
    "picking": (pick_by_the_holdout, 0.0, 100),
    "seeds": (try_twenty_seeds, 0.0, 50),
    "moving": (move_the_holdout, 0.0, 50),
    "planted": (search_a_fifth_time, CLEAR_EFFECT, 30),
    "forward": (retest_on_later_bars, 0.0, 100),
}


def calibrate(name, markets):
    """Print a habit's counts, and return whether they are within their limits."""
    habit, effect, usual = HABITS[name]
    markets = markets or sized(usual, 1)
    told = told_at_once = passed_alone = 0
    for seed in range(markets):
        with tempfile.TemporaryDirectory() as folder:
            edges = habit(User(synthetic_market(3000 + seed, effect=effect), Path(folder)))
        told += any(overall for overall, _ in edges)
        told_at_once += edges[0][0]
        passed_alone += any(alone for _, alone in edges)
    print(
        f"{name}: an edge in {told} of {markets} markets, {told_at_once} at the first try; "
        f"a run's own p-value passed in {passed_alone}",
        flush=True,
    )
    return told >= 0.9 * markets if effect else told <= binom.ppf(0.975, markets, LEVEL)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("habits", nargs="*", default=list(HABITS))
    parser.add_argument("--markets", type=int)
    arguments = parser.parse_args()
    print(f"{BOTS:,} random bots a search")
    within_limits = [calibrate(name, arguments.markets) for name in arguments.habits]
    sys.exit(not all(within_limits))


if __name__ == "__main__":
    main()
