"""What it means for the engine to agree with the reference."""

import math

import numpy as np

from orchestrator.engine.metrics import METRIC_NAMES
from orchestrator.engine.speedups import ALL_SPEEDUPS, NO_SPEEDUPS
from orchestrator.kernels.trading.scoring import NO_BOT
from orchestrator.kernels.trading.structures import RISK

TOLERANCE = 1e-9
MONEY = ("avg_win", "avg_loss", "total_pnl", "final_balance")
BRIEF = ("outcome", "fitness_score", "sharpe_ratio", "total_pnl", "total_trades")
EXACT = ("side", "entry_bar", "exit_bar", "reason")


def assert_same_metrics(found, simulation):
    expected = simulation.metrics
    assert set(found) - set(expected) == {"fitness_score", "trades_hash"}
    for name, value in expected.items():
        # Sums lose digits in proportion to the largest amount that passed through them.
        scale = max(simulation.start, *simulation.equity) if name in MONEY else 1.0
        if name == "profit_factor" and (value or 0) > 1 / TOLERANCE:
            # A target that equals the fee leaves losses that are rounding errors alone.
            assert found[name] > 1 / TOLERANCE, f"{name}: {found[name]} against {value}"
        elif isinstance(value, float) and found[name] is not None:
            close = math.isclose(found[name], value, rel_tol=TOLERANCE, abs_tol=TOLERANCE * scale)
            assert close, f"{name}: {found[name]} against {value}"
        else:
            assert found[name] == value, f"{name}: {found[name]} against {value}"
    assert found["fitness_score"] == (None if expected["ruined"] else found["sharpe_ratio"])


def assert_same_trades(found, expected):
    for trade, other in zip(found, expected, strict=False):
        size = other["quantity"] * other["entry_price"]
        assert (
            all(trade[name] == other[name] for name in EXACT)
            and math.isclose(trade["entry_price"], other["entry_price"], rel_tol=1e-15)
            and math.isclose(trade["exit_price"], other["exit_price"], rel_tol=1e-12)
            and math.isclose(trade["quantity"], other["quantity"], rel_tol=TOLERANCE)
            and math.isclose(trade["margin"], other["margin"], rel_tol=TOLERANCE)
            and math.isclose(trade["pnl"], other["pnl"], rel_tol=TOLERANCE, abs_tol=1e-12 * size)
        ), f"{trade} against {other}"
    assert len(found) == len(expected)


def assert_same_costs(found, expected):
    for trade, other in zip(found, expected, strict=True):
        costs, least = other["costs"], 1e-12 * other["quantity"] * other["entry_price"]
        wanted = {f"cost_{kind}": money for kind, money in costs.items()}
        wanted["fees"] = costs["fee"] + costs["spread"] + costs["commission"]
        wanted["funding"] = costs["funding"] + costs["swap"] + costs["interest"]
        for name, money in wanted.items():
            close = math.isclose(trade[name], money, rel_tol=TOLERANCE, abs_tol=least)
            assert close, f"{name}: {trade} against {other}"


def assert_same_replay(replay, simulation):
    assert_same_trades(trades := replay.trades, simulation.trades)
    assert_same_costs(trades, simulation.trades)
    floor = TOLERANCE * simulation.start
    np.testing.assert_allclose(replay.equity, simulation.equity, TOLERANCE, floor)
    np.testing.assert_allclose(replay.cycle_returns, simulation.cycle_returns, TOLERANCE, TOLERANCE)
    assert_same_metrics(replay.metrics, simulation)


def assert_same_bits(found, expected):
    is_bot = expected["outcome"] != NO_BOT
    np.testing.assert_array_equal(found["outcome"], expected["outcome"])
    for name in METRIC_NAMES:
        assert found[name][is_bot].tobytes() == expected[name][is_bot].tobytes(), name


def check_caches(scenario, whole="none"):
    """Trade caches and brief records change no bit. Returns which records were brief."""
    backtester, records = scenario.sweep()
    direct = backtester.run(records, caches="never")
    backtester.speedups = NO_SPEEDUPS
    assert_same_bits(backtester.run(records), direct)
    backtester.speedups = ALL_SPEEDUPS
    assert_same_bits(backtester.run(records, caches="always"), direct)
    known = BRIEF + ("max_drawdown", "sortino_ratio") * (backtester.ranking_depth == RISK)
    for caches in ("never", "always"):
        found = backtester.run(records, whole, caches)
        brief = found["brief"] != 0
        assert_same_bits(found[~brief], direct[~brief])
        for name in known:
            assert found[name][brief].tobytes() == direct[name][brief].tobytes(), name
    return brief


def check(scenario):
    """Hold the sweep, its caches and the replay to the reference. Returns the reference's runs."""
    check_caches(scenario)
    simulations = scenario.simulations()
    runs = zip(simulations, scenario.scores(), scenario.replays(), strict=True)
    for number, (simulation, scores, replay) in enumerate(runs):
        try:
            assert_same_replay(replay, simulation)
            assert scores == replay.metrics
        except AssertionError as error:
            error.add_note(f"bot {number}: {simulation.bot}\naccount: {scenario.account}")
            raise
    return simulations
