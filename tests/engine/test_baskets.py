"""A basket's figures are its markets' own, combined as docs/baskets.md says."""

from dataclasses import replace
from statistics import fmean, median

import numpy as np
import pytest

from orchestrator.bots.definition import Bot
from orchestrator.engine.basket import Basket, arena_of
from orchestrator.engine.basket_replay import replay_on, score_basket
from orchestrator.engine.market import Market
from orchestrator.engine.replay import replay_bots
from orchestrator.errors import InputError
from orchestrator.jobs.settings import BotJobSettings
from tests.engine.scenarios import GO, NO_COSTS
from tests.markets import uneven_markets, written_market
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
    arena = arena_of([Market(bars) for bars in markets or uneven_markets()], (), unseen)
    return BotJobSettings.checked(settings).split(arena)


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
    ]


@pytest.mark.parametrize("cycles", [None, 4])
@pytest.mark.parametrize("name", ["search", "holdout"])
def test_each_market_has_the_figures_and_trades_of_a_replay_alone(name, cycles):
    windows = split(cycles=cycles, min_trades=8)
    window, start = windows.window(name), windows.holdout.time[0]
    replays = list(replay_on(BOTS, window, windows.settings))
    _, scored = score_basket(BOTS, window, windows.settings, len(BOTS))
    for bars in (each for each in uneven_markets() if each.symbol in window.symbols):
        first, market = int(bars.time.searchsorted(start)), Market(bars)
        own = market.traded_from(first) if name == "holdout" else None
        own = own or market[:first].searched(windows.settings)
        for place, alone in enumerate(replay_bots(BOTS, own, windows.settings)):
            assert scored[place][bars.symbol] == alone.metrics
            assert replays[place].markets[bars.symbol].trades == alone.trades


@pytest.mark.parametrize(("combine", "rule"), [("mean", fmean), ("median", median)])
def test_a_market_without_a_loss_does_not_decide_the_fitness(combine, rule):
    windows = split(combine=combine, objective="profit_factor", min_trades=1, ruin="0%")
    bots = [Bot.checked({"rules": [{"long": "rsi_14 < 25"}], "take_profit": "0.3%"})]
    rows, by_market = score_basket(bots, windows.search, windows.settings, len(bots))
    assert any(each["fitness_score"] == 1e6 for markets in by_market for each in markets.values())
    for row, markets in zip(rows, by_market, strict=True):
        factors = [each["profit_factor"] or 0 for each in markets.values()]
        assert row["fitness_score"] == pytest.approx(rule(factors))


@pytest.mark.parametrize(("combine", "rule"), [("mean", fmean), ("median", median), ("worst", min)])
def test_the_bots_own_row(combine, rule):
    windows = split(combine=combine, min_trades=1, ruin="0%")
    rows, by_market = score_basket(BOTS, windows.search, windows.settings, len(BOTS))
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
    for replay in replay_on(BOTS, windows.search, windows.settings):
        expected = trade_metrics(replay.trades)
        for name in OF_ALL_TRADES:
            assert replay.metrics[name] == pytest.approx(expected[name]), name


def test_trades_are_counted_together_and_other_constraints_on_each_market():
    def row(**settings):
        windows = split(**settings)
        return score_basket(BOTS[:1], windows.search, windows.settings, 1)[0][0]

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
    return next(replay_on([Bot.checked({"rules": GO})], windows.search, windows.settings))


def test_the_hash_covers_every_market_and_knows_which_one_traded():
    early, late, never = [1] + [0] * 29, [0] * 5 + [1] + [0] * 24, [0] * 30
    pairs = [(early, late), (late, early), (early, never), (never, early), (early, early)]
    hashes = {followed(A=(0, a), B=(0, b)).metrics["trades_hash"] for a, b in pairs}
    assert len(hashes) == len(pairs)


def test_the_baskets_return_is_the_mean_of_the_markets_that_have_begun_and_not_ended():
    replay = followed(A=(0, [1] * 30), B=(10, [1] * 30))
    a, b = (each.returns for each in replay.markets.values())
    assert replay.returns == pytest.approx([*a[:10], *(a[10:] + b[:20]) / 2, *b[20:]])


def test_a_market_without_a_bar_counts_as_zero():
    window = split().search
    ones = window.mean_return(np.ones(len(member)) for member in window.members)
    (closed,) = (each.bars.time for each in window.members if each.bars.symbol == "HOLIDAYS")
    is_holiday = ~np.isin(window.time, closed) & (window.time < closed[-1])
    assert is_holiday.any() and (ones[is_holiday] < 1).all() and (ones[~is_holiday] == 1).all()


def test_unseen_markets_are_no_part_of_the_timeline_or_of_what_workers_get():
    windows = split(unseen=["LATE"])
    assert "LATE" not in windows.search.symbols and not windows.search_market.unseen
    assert windows.unseen["holdout"].time[0] == windows.holdout.time[0]
    with pytest.raises(InputError, match="did you mean 'LATE'"):
        split(unseen=["LATER"])


def test_a_shuffle_keeps_calendars_ends_and_the_likeness_of_markets():
    basket = Basket.of([Market(bars) for bars in uneven_markets()])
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
