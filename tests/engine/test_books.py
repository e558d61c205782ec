"""Books and the screen change how long a sweep takes, and nothing else."""

from collections import Counter

import numpy as np
import pytest

from orchestrator.engine import backtester as backtester_module
from orchestrator.engine.grouping import Grouping
from orchestrator.kernels.device import CPU, Device
from orchestrator.kernels.trading import screen_lanes
from orchestrator.kernels.trading.books import fill_books
from orchestrator.kernels.trading.census import Bins
from orchestrator.kernels.trading.scoring import METRICS, QUALIFIED, RUINED
from orchestrator.kernels.trading.screen import Screen
from tests import markets
from tests.engine.agreement import assert_same_bits, assert_sound_screen, check, check_books
from tests.engine.scenarios import GO, KINDS, NO_COSTS, Scenario, draw_scenario

EXITS = ("take_profit", "stop_loss", "trailing", "max_bars", "leverage")
PLAIN = {"exit_on_opposite": False, "max_positions": 1, "sizing": ["fixed_percent"]}
BINS = Bins(-20.0, 0.25, 160)


def sharing(seed, kind=None, length=None, bots=40, plans=2, **fields):
    """Bots that the screen can serve, with a few exit plans among them."""
    scenario = draw_scenario(seed, kind, length, bots)
    for number, bot in enumerate(scenario.bots):
        bot.update({name: scenario.bots[number % plans][name] for name in EXITS} | PLAIN | fields)
    return scenario


def screen(scenario, bins=BINS, keeps_profitable=False):
    backtester, records = scenario.sweep()
    direct = backtester.run(records, books="never")
    found = backtester.run(records, Screen(bins, keeps_profitable), books="always")
    return assert_sound_screen(found, direct, bins), direct


@pytest.mark.parametrize("kind", KINDS)
def test_the_screen_settles_most_bots_of_every_market(kind):
    shares = [check_books(sharing([seed, KINDS.index(kind)], kind)).mean() for seed in range(16)]
    assert np.mean(shares) > 0.5


@pytest.mark.parametrize("bars", [1, 2, 7])
def test_the_screen_joins_trades_that_share_a_bar(bars):
    exits = {"take_profit": "2%", "stop_loss": "2%", "max_bars": bars}
    scenario = sharing(bars, "plain", 600, size="35%", leverage=2, **exits)
    scenario.account = {"cycles": "none", "fee": "0.01%"}
    runs, (screened, _) = check(scenario), screen(scenario)
    seams = [
        sum(a["exit_bar"] == b["entry_bar"] for a, b in zip(r.trades, r.trades[1:], strict=False))
        for r in runs
    ]
    assert np.array(seams)[screened].sum() > 500


@pytest.mark.parametrize("extra", [-1, 0, 1, 700])
@pytest.mark.parametrize("max_bars", [None, 40])
def test_the_screen_carries_bots_from_tile_to_tile(extra, max_bars):
    length = 64 * screen_lanes.TILE_WORDS + extra
    scenario = sharing(extra + 1, "calm", length, size="5%", leverage=2, max_bars=max_bars)
    scenario.account = {"cycles": "none", "fee": "0.001%", "slippage": "0%"}
    assert check_books(scenario).mean() > 0.9


def test_ruin_is_settled_by_the_screen_and_ends_the_trading():
    scenario = sharing(3, "plain", 700, size="35%", leverage=10, take_profit="0.3%", stop_loss="1%")
    scenario.account = {"ruin": "60%"}
    screened, direct = screen(scenario)
    assert Counter(direct["outcome"][screened])[RUINED] > 5


def test_profitable_bots_are_finished_when_their_rows_are_kept():
    scenario = sharing(4, "plain", 700, size="10%", leverage=2)
    scenario.account = dict(NO_COSTS)
    (alone, direct), (keeping, _) = screen(scenario), screen(scenario, keeps_profitable=True)
    gained = direct["total_pnl"] > 0
    assert alone[gained].all() and gained.sum() > 5
    np.testing.assert_array_equal(keeping, alone & ~gained)


def test_a_bot_on_the_edge_of_a_bin_is_left_to_the_ledger():
    scenario = sharing(5, "plain", 700, size="10%", leverage=2)
    scenario.account = {}
    screened, direct = screen(scenario)
    rows = np.flatnonzero(
        screened & (direct["outcome"] == QUALIFIED) & (direct["total_trades"] > 0)
    )
    assert len(rows) > 10
    for row in rows[:10]:
        edge_on_it = Bins(float(direct["fitness_score"][row]) - 1.0, 1.0, 2)
        assert not screen(scenario, edge_on_it)[0][row]


def round_trip(closes, account, size="100%"):
    """One long trade from the second open to the end, at prices that are exact in binary."""
    bars = markets.market(len(closes), 0)
    prices = np.array(closes, float)
    bars = markets.with_columns(markets.map_prices(bars, lambda _: prices), go=np.ones(len(closes)))
    return Scenario(bars, [{"rules": GO, "size": size}], NO_COSTS | account)


@pytest.mark.parametrize(
    ("closes", "account", "is_clear"),
    [
        ([64, 64, 80, 48, 60], {}, True),
        ([64, 64, 80, 48, 64], {}, False),  # Did it gain?
        ([64, 64, 80, 48, 30], {"ruin": "50%"}, True),
        ([64, 64, 80, 48, 32], {"ruin": "50%"}, False),  # Is it ruined?
    ],
)
def test_a_balance_on_an_edge_is_left_to_the_ledger(closes, account, is_clear):
    screened, direct = screen(round_trip(closes, account))
    assert (direct["total_trades"][0], screened[0]) == (1, is_clear)


@pytest.mark.parametrize(
    ("settings", "screens"),
    [
        ({"objective": "total_return"}, True),
        ({"weights": {"sharpe_ratio": -0.5, "total_return": 30}}, True),
        ({"weights": {"sharpe_ratio": 1, "max_drawdown": -1}}, False),
        ({"objective": "profit_factor"}, False),
        ({"objective": "worst_cycle_return"}, False),
        ({"max_drawdown": "5%"}, False),
        ({"max_liquidations": 0}, False),
        ({"min_profitable_cycles": 1}, False),
    ],
)
def test_only_what_the_screen_knows_is_screened(settings, screens):
    scenario = sharing(6, "plain", 500, size="10%", leverage=2)
    scenario.account = settings
    assert screen(scenario)[0].any() == screens


class Librarian(Device):
    """Counts the books that are filled."""

    books = 0

    def launch(self, kernel, count, *arguments):
        if kernel is fill_books:
            self.books += len(arguments[0])
        super().launch(kernel, count, *arguments)


@pytest.mark.parametrize(
    ("bots", "fields", "books"),
    [
        (600, {}, 2),
        (200, {}, 0),  # Each plan has too few.
        (600, {"take_profit": None, "stop_loss": None}, 0),  # One trade each repays no book.
        (600, {"exit_on_opposite": True}, 0),
        (600, {"max_positions": 2}, 0),
    ],
)
def test_a_book_is_filled_only_where_it_repays(bots, fields, books):
    fields = {"take_profit": "1%", "stop_loss": "1%", "max_bars": None, "leverage": 1} | fields
    scenario = sharing(7, "plain", 500, bots, **fields)
    scenario.account = dict(NO_COSTS)
    for number, bot in enumerate(scenario.bots):
        bot["trailing"] = number % 2 == 1
    backtester, records = scenario.sweep()
    backtester.device = Librarian()
    assert_same_bits(backtester.run(records), backtester.run(records, books="never"))
    assert backtester.device.books == books


def test_a_history_too_long_for_a_book_is_swept_directly(monkeypatch):
    backtester, records = sharing(8, "plain", 500).sweep()
    expected, backtester.device = backtester.run(records, books="always"), Librarian()
    monkeypatch.setattr(backtester_module, "_SHELF_BYTES", 1000)
    assert_same_bits(backtester.run(records, books="always"), expected)
    assert backtester.device.books == 0


def test_plans_whose_hashes_collide_get_books_of_their_own():
    _, records = sharing(9, "plain", 100, bots=6, plans=6).sweep()
    records = records.repeat(3)
    grouping = Grouping(CPU, records, np.empty(len(records), METRICS))
    grouping._keys[:] = 12345
    assert grouping.find_groups(1)[1].tolist() == [3] * 6
