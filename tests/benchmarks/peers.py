"""The sweep against other backtesters: the same bots, in one run, on one core.

Run `python -m tests.benchmarks.peers`. It exits with 1 if a peer is not installed.
"""

import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from orchestrator.engine.replayer import replay_each
from orchestrator.engine.window import UniverseWindow, Window
from tests.benchmarks import libraries, plain_loop
from tests.benchmarks.size import sized
from tests.benchmarks.standard import describe, keep_to_one_core, standard_workload, timed

BOTS, LOOP_BOTS, LOOP_ROUNDS = sized((1000, 10_000, 15), (25, 500, 1))


class Comparison(NamedTuple):
    """Seconds and trades are each a bot."""

    name: str
    bots: int
    seconds: float
    trades: float
    sweep_seconds: float  # on the same bots
    evidence: str


class Peer(NamedTuple):
    packages: tuple[str, ...]
    run: Callable
    bots: int
    differs: Callable  # whether the peer's rules would change this trade's bars
    adapt: Callable = list


def leaves_at_once(trade):
    return trade["exit_bar"] == trade["entry_bar"]


def on_the_first_signal(trade):
    return trade["entry_bar"] == 1


def _vectorbt(engine, *packages):
    return Peer(packages, partial(libraries.run_vectorbt, engine=engine), BOTS, leaves_at_once)


PEERS = {
    "vectorbt, Rust": _vectorbt("rust", "vectorbt", "vectorbt_rust"),
    "vectorbt, Numba": _vectorbt("numba", "vectorbt"),
    "backtesting.py": Peer(
        ("backtesting",), libraries.run_backtesting, sized(40, 2), on_the_first_signal
    ),
    "raptorbt, no stops": Peer(
        ("raptorbt",), libraries.run_raptorbt, BOTS, lambda trade: False, libraries.reversing
    ),
}


class MissingPeerError(Exception):
    pass


def compare_plain_loop(workload, count=LOOP_BOTS, rounds=LOOP_ROUNDS):
    """The two take turns, and each one's best counts, so that a busy spell favours neither."""
    records, arguments = workload.records(count), plain_loop.prepare(workload)
    theirs, ours = plain_loop.run(records, *arguments), workload.backtester.run(records)
    for name in plain_loop.COMPARED:
        np.testing.assert_allclose(theirs[name], ours[name], rtol=1e-9, atol=1e-9, err_msg=name)
    turns = [
        (timed(plain_loop.run, records, *arguments)[0] / count, workload.sweep_seconds(records, 1))
        for _ in range(rounds)
    ]
    seconds, sweep_seconds = map(min, zip(*turns, strict=True))
    figures = (seconds, theirs["total_trades"].mean(), sweep_seconds)
    return Comparison("plain Numba loop", count, *figures, "every metric of every bot is equal")


def compare_library(workload, name):
    peer = PEERS[name]
    if missing := [package for package in peer.packages if not find_spec(package)]:
        raise MissingPeerError(f"{name}: MISSING; pip install {' '.join(missing)}")
    bots = peer.adapt(workload.bots(peer.bots))
    seconds, trades = peer.run(workload, bots)
    sweep_seconds = workload.sweep_seconds(workload.encode(bots))
    evidence = check_work(workload, bots, trades, peer.differs)
    return Comparison(name, len(bots), seconds / len(bots), trades.mean(), sweep_seconds, evidence)


def compare_vectorbt(workload):
    """The best of three turns for each engine, so that a busy spell cannot flatter us."""
    engines = [name for name in PEERS if name.startswith("vectorbt")]
    turns = [compare_library(workload, name) for name in sized(3, 1) * engines]
    return min(turns, key=lambda comparison: comparison.seconds)


def check_work(workload, bots, theirs, differs):
    """No peer has cycles, ruin or liquidation, so trades are counted without them."""
    settings = workload.settings.replace(cycles=1, ruin="0%")
    plain = [bot.replace(leverage=1, size="1%") for bot in bots]
    replays = list(replay_each(plain, UniverseWindow.of(Window(workload.window.series)), settings))
    ours = np.array([replay.metrics["total_trades"] for replay in replays])
    alike = np.array([not any(map(differs, replay.trades)) for replay in replays])
    equal, share = (ours == theirs)[alike].sum(), theirs.sum() / ours.sum()
    evidence = (
        f"{share:.1%} of our trades; the same count for {equal:,} of the {alike.sum():,} bots "
        "that its rules treat alike"
    )
    if equal < alike.sum() or alike.mean() < 0.25 or not 0.9 < share < 1.02:
        raise AssertionError(f"the peer did other work: {evidence}")
    return evidence


def print_table(comparisons, bars):
    def line(name, bots, seconds, trades, ending=""):
        rates = f"{1 / seconds:>10,.0f} {bars / seconds:>11.2e} {trades / seconds:>11,.0f}"
        print(f"{name:<18} {bots:>7,} {seconds * 1e6:>10,.1f} {rates} {ending}")

    print(f"{'':<18} {'bots':>7} {'us a bot':>10} {'bots/s':>10} {'bot-bars/s':>11}", end="")
    print(f" {'trades/s':>11} {'sweep, us':>10} {'ratio':>8}")
    loop = comparisons[0]
    line("sweep", loop.bots, loop.sweep_seconds, loop.trades)
    for each in comparisons:
        ratio = f"{each.sweep_seconds * 1e6:>10.2f} {each.seconds / each.sweep_seconds:>8,.1f}"
        line(each.name, each.bots, each.seconds, each.trades, ratio)
    print()
    for each in comparisons:
        print(f"{each.name}: {each.evidence}")


def main():
    keep_to_one_core()
    workload = standard_workload()
    comparisons, missing = [compare_plain_loop(workload)], []
    for name in PEERS:
        try:
            comparisons.append(compare_library(workload, name))
        except MissingPeerError as error:
            missing.append(str(error))
    print(f"Default bots on {describe(workload.bars)}: {comparisons[0].trades:.0f} trades a bot\n")
    print_table(comparisons, len(workload.bars))
    if missing:
        sys.exit("\n".join(missing))


if __name__ == "__main__":
    main()
