import numpy as np
import pytest

from orchestrator.bots.definition import Bot
from orchestrator.engine.market import Market
from orchestrator.engine.settings import BacktestSettings
from orchestrator.features.series import Series
from orchestrator.validation.finalists import check_finalists, with_doubled_costs
from orchestrator.validation.neighbours import neighbours_of
from tests.markets import with_columns, written_market
from tests.validation.runs import TRENDING, grid

BOT = {"rules": [{"long": "go > 0"}], "take_profit": "25%", "stop_loss": "50%", "size": "100%"}


def check(prices, go, others=None, **costs):
    bars = written_market(prices, go=go)
    template = {"bot": BOT, "parameters": {}, "constraints": [], "cycles": 1, "holdout": "0%"}
    job = grid(bars, **template, **{"fee": "0%", "slippage": "0%"} | costs)
    return check_finalists(job, [{"bot_id": 0, "bot": BOT}], others or {}, 0)[0]


def test_each_stress_on_one_trade():
    prices = [100, 100, (110, 125, 110, 110), 110, 99]
    found = check(prices, [1, 0, 0, 0, 0])["search"]
    returns = [found[name]["total_return"] for name in ("as_found", "late_entry", "trade_through")]
    assert returns == pytest.approx([0.25, -0.1, -0.01])
    nearby = {each["change"]: each["total_return"] for each in found["neighbours"]["each"]}
    assert nearby == pytest.approx({"take_profit 25% to 20%": 0.2, "take_profit 25% to 30%": -0.01})
    assert (found["neighbours"]["profitable_share"], found["contested_share"]) == (0.5, 0)

    doubled = check(prices, [1, 0, 0, 0, 0], fee="1%", slippage="0.5%")["search"]["doubled_costs"]
    assert doubled == check(prices, [1, 0, 0, 0, 0], fee="2%", slippage="1%")["search"]["as_found"]


def test_a_bar_that_holds_stop_and_target_is_counted():
    prices = [100, (100, 130, 40, 100), 100, (100, 130, 100, 100), 100]
    assert check(prices, [1, 0, 1, 0, 0])["search"]["contested_share"] == 0.5
    assert check(prices, [0] * 5)["search"]["contested_share"] is None


def test_a_rebate_is_not_doubled():
    settings = BacktestSettings.checked({"fee": "10%", "maker_fee": "-0.01%"})
    costs = with_doubled_costs(settings).instrument(None)
    assert (str(costs.fee), str(costs.maker_fee), str(costs.slippage)) == ("20%", "-0.01%", "0.02%")


def test_another_market_may_lack_a_column():
    others = {
        "with.csv": Market(written_market([50, 50, 55], go=[1, 0, 0])),
        "without.csv": Market(written_market([50, 50, 55])),
    }
    ran, refused = check([100] * 5, [0] * 5, others)["other_markets"]
    assert ran["figures"]["total_return"] == pytest.approx(0.1)
    assert refused["figures"] is None
    assert "'go'" in refused["error"]


def test_neighbours_move_one_parameter_each():
    series = Series(with_columns(TRENDING, flag=np.arange(2000) % 2))
    rules = [{"long": "rsi_14 < 40", "short": "rsi_14 > 60"}, {"long": "close > sma_50"}]
    bot = Bot.checked({"rules": [*rules, {"long": "flag > 0.5"}], "max_bars": 2})
    (*exits, looser, stricter), periods = np.split(
        np.array(neighbours_of(bot, series), object), [4]
    )
    assert [change for change, _ in [*exits, *periods]] == [
        *("max_bars 2 to 1", "max_bars 2 to 3", "rsi_14 to rsi_11", "rsi_14 to rsi_17"),
        *("sma_50 to sma_40", "sma_50 to sma_60"),
    ]
    assert periods[0][1].written()["rules"][0] == {"long": "rsi_11 < 40", "short": "rsi_11 > 60"}

    def shares(each):
        return np.array([side.holds(series).mean() for side in each.conditions])

    assert shares(looser[1]) - shares(bot) == pytest.approx([0.05, 0.05, 0, 0], abs=0.003)
    assert shares(stricter[1]) - shares(bot) == pytest.approx([-0.05, -0.05, 0, 0], abs=0.003)
