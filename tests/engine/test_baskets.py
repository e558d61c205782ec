"""A basket's figures are its markets' own, combined as docs/baskets.md says."""

from dataclasses import replace
from statistics import fmean, median

import numpy as np
import pytest

from orchestrator.bots.definition import Bot
from orchestrator.data.timeframes import format_time
from orchestrator.engine import replayer
from orchestrator.engine.replayer import replay_each, score_accounts, score_bots
from orchestrator.errors import InputError
from orchestrator.jobs.settings import BotJobSettings
from orchestrator.statistics.bot_verdict import market_parts
from tests.engine.scenarios import GO, NO_COSTS
from tests.markets import uneven_markets, universe_of, written_market
from tests.reference.metrics import trade_metrics

BOTS = [
    Bot.checked({"rules": [rule], "take_profit": "3atr", "stop_loss": "2atr"} | more)
    for rule in (
        {"long": "rsi_14 < 35", "short": "rsi_14 > 65"},
        {"long": "close crosses_above sma_50"},
        {"long": "rsi_14 < 17"},  # on some markets only
    )
    for more in ({}, {"max_positions": 3, "leverage": 20, "size": "30%"})
]
SUMMED = ("total_trades", "winning_trades", "losing_trades", "profitable_cycles", "liquidations")
AVERAGED = ("sharpe_ratio", "total_return", "total_pnl", "final_balance", "cagr", "exposure")
OF_ALL_TRADES = ("win_rate", "avg_win", "avg_loss", "profit_factor")


def split(markets=None, unseen=(), **settings):
    universe = universe_of(*markets or uneven_markets(), unseen=unseen)
    return BotJobSettings.checked(settings).split(universe)


def score_basket(bots, window, settings):
    by_market = [
        {symbol: own.metrics for symbol, own in replay.markets.items()}
        for replay in replay_each(bots, window, settings)
    ]
    return score_bots(bots, window, settings), by_market


def test_the_holdout_starts_at_one_instant_of_the_distinct_timestamps():
    markets, windows = uneven_markets(), split()
    instants = sorted({time for bars in markets for time in bars.time.tolist()})
    start = instants[-(len(instants) // 5)]
    assert windows.holdout.time[0] == start
    for window, is_held_out in ((windows.search, False), (windows.holdout, True)):
        for member in window.members:
            (bars,) = (each for each in markets if each.symbol == member.bars.symbol)
            expected = bars.time[(bars.time >= start) == is_held_out]
            assert member.bars.time.tolist() == expected.tolist()
    assert windows.notices == [
        "too few bars to take part in the search: 'NEW'",
        "too few bars to take part in the holdout: 'GONE'",
        f"the files end apart, from {format_time(markets[2].time[-1])} to "
        f"{format_time(markets[0].time[-1])}, and an account stands still once its file has ended: "
        "'GONE', 'HOLIDAYS'",
    ]


@pytest.mark.parametrize("cycles", [None, 4])
@pytest.mark.parametrize("name", ["search", "holdout"])
def test_each_market_has_the_figures_and_trades_of_a_replay_alone(name, cycles):
    windows = split(cycles=cycles, min_trades=8)
    window, start = windows.window(name), windows.holdout.time[0]
    replays = list(replay_each(BOTS, window, windows.settings))
    _, scored = score_basket(BOTS, window, windows.settings)
    for bars in (each for each in uneven_markets() if each.symbol in window.symbols):
        first, market = int(bars.time.searchsorted(start)), universe_of(bars)
        own = market.traded_from(first) if name == "holdout" else None
        own = own or market.until(first).searched(windows.settings)
        for place, alone in enumerate(replay_each(BOTS, own, windows.settings)):
            assert scored[place][bars.symbol] == alone.metrics
            assert replays[place].markets[bars.symbol].trades == alone.trades


@pytest.mark.parametrize(("combine", "rule"), [("mean", fmean), ("median", median)])
def test_a_market_without_a_loss_does_not_decide_the_fitness(combine, rule):
    windows = split(combine=combine, objective="profit_factor", min_trades=1, ruin="0%")
    bots = [Bot.checked({"rules": [{"long": "rsi_14 < 25"}], "take_profit": "0.3%"})]
    rows, by_market = score_basket(bots, windows.search, windows.settings)
    assert any(each["fitness_score"] == 1e6 for markets in by_market for each in markets.values())
    for row, markets in zip(rows, by_market, strict=True):
        factors = [each["profit_factor"] or 0 for each in markets.values()]
        assert row["fitness_score"] == pytest.approx(rule(factors))


@pytest.mark.parametrize(("combine", "rule"), [("mean", fmean), ("median", median), ("worst", min)])
def test_the_bots_own_row(combine, rule):
    windows = split(combine=combine, min_trades=1, ruin="0%")
    rows, by_market = score_basket(BOTS, windows.search, windows.settings)
    assert any(not each["total_trades"] for markets in by_market for each in markets.values())
    for row, markets in zip(rows, by_market, strict=True):
        of = {name: [each[name] for each in markets.values()] for name in row}
        assert row["fitness_score"] == pytest.approx(rule(of["sharpe_ratio"]), abs=1e-12)
        assert [row[name] for name in SUMMED] == [sum(of[name]) for name in SUMMED]
        assert [row[name] for name in AVERAGED] == pytest.approx([fmean(of[n]) for n in AVERAGED])
        for name in ("sortino_ratio", "calmar_ratio"):
            known = [value for value in of[name] if value is not None]
            assert row[name] == (pytest.approx(fmean(known)) if known else None)
        assert row["max_drawdown"] == max(of["max_drawdown"])
        assert row["worst_cycle_return"] == min(of["worst_cycle_return"])
        assert row["max_consecutive_losses"] == max(of["max_consecutive_losses"])


def test_the_figures_of_trades_are_those_of_all_markets_together():
    windows = split(min_trades=1)
    for replay in replay_each(BOTS, windows.search, windows.settings):
        expected = trade_metrics(replay.trades)
        for name in OF_ALL_TRADES:
            assert replay.metrics[name] == pytest.approx(expected[name]), name


def test_trades_are_counted_together_and_other_constraints_on_each_market():
    def row(**settings):
        windows = split(**settings)
        return score_basket(BOTS[:1], windows.search, windows.settings)[0][0]

    free = row(min_trades=0)
    assert row(min_trades=free["total_trades"])["fitness_score"] == free["fitness_score"]
    assert row(min_trades=free["total_trades"] + 1)["fitness_score"] is None
    worst = 100 * free["max_drawdown"]
    assert row(max_drawdown=f"{worst * 1.01}%")["fitness_score"] is not None
    assert row(max_drawdown=f"{worst * 0.99}%")["fitness_score"] is None


def followed(**signals):
    """A bot that follows `go` on markets of rising prices, each given as (first hour, its `go`)."""
    markets = []
    for symbol, (hour, go) in signals.items():
        bars = written_market(100.0 + np.arange(len(go)), go=go)
        markets.append(replace(bars, symbol=symbol, time=bars.time + np.timedelta64(hour, "h")))
    windows = split(markets, holdout="0%", min_trades=0, **NO_COSTS)
    return next(replay_each([Bot.checked({"rules": GO})], windows.search, windows.settings))


def test_the_hash_covers_every_market_and_knows_which_one_traded():
    early, late, never = [1] + [0] * 29, [0] * 5 + [1] + [0] * 24, [0] * 30
    pairs = [(early, late), (late, early), (early, never), (never, early), (early, early)]
    hashes = {followed(A=(0, a), B=(0, b)).metrics["trades_hash"] for a, b in pairs}
    assert len(hashes) == len(pairs)


def test_the_curve_is_the_mean_of_all_accounts_begun_or_not():
    replay = followed(A=(0, [1] * 30), B=(10, [1] * 30))
    a, b = (each.equity for each in replay.markets.values())
    equity = (np.append(a, [a[-1]] * 10) + np.append([10_000] * 10, b)) / 2
    assert replay.equity == pytest.approx(equity)
    assert replay.returns == pytest.approx(equity / np.append(10_000, equity[:-1]) - 1)


def test_the_markets_weighted_returns_add_up_to_the_curves():
    windows = split()
    for replay in replay_each(BOTS, windows.search, windows.settings):
        parts = (it.weight * it.replay.returns for it in replay.weighted_markets())
        assert windows.search.total(parts) == pytest.approx(replay.returns, abs=1e-12)


def test_the_drift_that_the_verdict_allows_for_is_on_the_curves_scale():
    """Held from open to open without costs, a position gains just what its market gives it."""
    replay = followed(A=(0, [1] * 30), B=(10, [1] * 30))
    assert market_parts(replay)[0][32:] == pytest.approx(replay.returns[32:], rel=0.01)


def test_the_account_has_every_metric_and_its_streaks_run_across_markets():
    windows = split(min_trades=1)
    for replay in replay_each(BOTS[::2], windows.search, windows.settings):
        account, by_exit = replay.account, {}
        assert list(account) == list(replay.metrics)
        for symbol, own in replay.markets.items():
            for place, trade in enumerate(own.trades):
                by_exit[trade["exit_time"], own.positions["phase"][place], symbol, place] = trade
        expected = trade_metrics([by_exit[key] for key in sorted(by_exit)])
        assert {name: account[name] for name in expected} == pytest.approx(expected)
        for name in ("total_return", "total_pnl", "final_balance"):
            assert account[name] == pytest.approx(replay.metrics[name])
        assert account["max_drawdown"] <= replay.metrics["max_drawdown"]


def test_bots_that_are_replayed_in_groups_keep_their_order_and_figures(monkeypatch):
    windows = split()
    together = score_accounts(BOTS, windows.search, windows.settings)
    monkeypatch.setattr(replayer, "_BAR_VISITS_A_GROUP", 1)
    monkeypatch.setattr(replayer, "_SMALLEST_BASKET_GROUP", 4)
    assert score_accounts(BOTS, split().search, windows.settings) == together


def test_remembered_trades_serve_only_the_same_bot_on_the_same_terms():
    def scores(window, fee, trade_through, delay):
        settings = BotJobSettings.checked({"fee": fee})
        return score_accounts(
            BOTS[::-1], window.late(delay) if delay else window, settings, trade_through
        )

    used = split().search
    score_accounts(BOTS[:3], used, BotJobSettings.checked({"fee": "0%"}))
    for terms in (("0%", False, 0), ("1%", False, 0), ("1%", True, 0), ("1%", True, 1)):
        assert scores(used, *terms) == scores(split().search, *terms)


def test_unseen_markets_are_no_part_of_the_timeline_or_of_what_workers_get():
    windows = split(unseen=["LATE"])
    assert "LATE" not in windows.search.symbols and not windows.search_universe.unseen
    assert windows.unseen["holdout"].time[0] == windows.holdout.time[0]
    with pytest.raises(InputError, match="did you mean 'LATE'"):
        split(unseen=["LATER"])


def test_a_shuffle_keeps_calendars_ends_and_the_likeness_of_markets():
    basket = universe_of(*uneven_markets())
    shuffled = basket.shuffled([1, 2])
    for before, after in zip(basket.markets, shuffled.markets, strict=True):
        assert (after.bars.time == before.bars.time).all()
        assert after.bars.close[-1] == pytest.approx(before.bars.close[-1])
        assert not np.allclose(after.bars.close, before.bars.close)

    def likeness(of):
        moves = {each.bars.symbol: np.diff(np.log(each.bars.close)) for each in of.markets}
        return np.corrcoef(moves["WHOLE"][-len(moves["LATE"]) :], moves["LATE"])[0, 1]

    assert (
        likeness(shuffled) == pytest.approx(likeness(basket), abs=1e-6) and likeness(basket) > 0.2
    )
