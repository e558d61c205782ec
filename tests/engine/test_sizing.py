"""Each sizing rule, with numbers worked out on paper. The balance starts at 10,000."""

import math

import pytest

from tests.engine.agreement import check
from tests.engine.scenarios import GO, NO_COSTS, Scenario
from tests.markets import written_market

WIN, LOSS, EVEN = 110, 90, 100


def margins(sizing, exits, earlier=(100,), **fields):
    """The margin of each long that enters at 100 and leaves at the next of `exits`."""
    prices = list(earlier)
    go = [0] * (len(prices) - 1) + [1]
    for price in exits:
        prices += [100, price]
        go += [0, 1]
    bot = {"rules": GO, "max_bars": 1, "sizing": sizing} | fields
    scenario = Scenario(written_market(prices, go=go), [bot], NO_COSTS)
    check(scenario)
    return pytest.approx([trade["margin"] for trade in scenario.replays()[0].trades])


def last_share(sizing, exits, **fields):
    """The share of the balance that the trade after these puts up."""
    *earlier, last = margins([sizing], [*exits, EVEN], **fields).expected
    gains = [margin * (price / 100 - 1) for margin, price in zip(earlier, exits, strict=True)]
    return pytest.approx(last / (10_000 + sum(gains)))


def ranging(*widths):
    return [(100, 100 + width / 2, 100 - width / 2, 100) for width in widths]


def test_fixed_percent():
    assert margins(["fixed_percent"], [WIN, LOSS, EVEN]) == [1000, 1010, 999.9]


def test_fixed_amount():
    assert margins(["fixed_amount"], [WIN, LOSS, LOSS, EVEN]) == [1000] * 4


def test_fixed_risk():
    # 1% of 10,000 is lost when 2 x 1,000 falls by 5%; the next risks 1% of 9,900.
    fields = {"size": "1%", "leverage": 2}
    assert margins(["fixed_risk"], [95, EVEN], stop_loss="5%", **fields) == [1000, 990]
    # Two ATRs of 2 on a close of 100 are 4%, and 8% at this leverage.
    assert margins(["fixed_risk"], [EVEN], ranging(*[2] * 20), stop_loss="2atr", **fields) == [1250]


def test_fixed_risk_without_a_stop_before_liquidation_risks_the_margin():
    assert margins(["fixed_risk"], [EVEN], size="1%") == [100]
    assert margins(["fixed_risk"], [EVEN], size="1%", stop_loss="20%", leverage=10) == [100]


@pytest.mark.parametrize(("rule", "part"), [("kelly", 1), ("half_kelly", 2), ("quarter_kelly", 4)])
def test_kelly(rule, part):
    # +200 and -200 leave 10,000; so six wins of 200, two losses of 200 and two of nothing:
    # W = 0.6, R = 200 / 100 and K = 0.6 - 0.4 / 2.
    def gaining(amount, balance):
        return 100 * (1 + amount / (balance / 10))

    exits, balance = [], 10_000
    for amount in [200, -200, 200, -200, 0, 0, 200, 200, 200, 200]:
        exits.append(gaining(amount, balance))
        balance += amount
    assert last_share(rule, exits[:9]) == 0.1
    assert last_share(rule, exits) == 0.4 / part
    assert last_share(rule, [WIN] * 8 + [EVEN] * 2) == 0.8 / part
    assert last_share(rule, [LOSS] * 10) == 0.01
    assert last_share(rule, [WIN] * 3 + [LOSS] * 7) == 0.01


def test_atr_volatility():
    # After ranges of 2, one of 16 takes atr_14 to 3 and atr_100 to 2.14.
    assert margins(["atr_volatility"], [EVEN], ranging(*[2] * 110, 16)) == [1000 * 2.14 / 3]
    assert margins(["atr_volatility"], [EVEN], ranging(*[2] * 50, 16)) == [1000]
    assert margins(["atr_volatility"], [EVEN], ranging(*[2] * 110, *[0] * 40)) == [4000]
    assert margins(["atr_volatility"], [EVEN], ranging(*[0.01] * 110, 100)) == [250]


def test_stdev_volatility():
    # One return r among n zeros has a sample deviation of r / sqrt(n).
    rule = ["stdev_volatility"]
    assert margins(rule, [EVEN], [50] * 110 + [100]) == [1000 * math.sqrt(20 / 100)]
    assert margins(rule, [EVEN], [50] * 50 + [100]) == [1000]
    assert margins(rule, [EVEN], [50] * 110 + [100] * 30) == [4000]
    assert margins(rule, [EVEN], [100] * 110) == [1000]


def test_martingale():
    # Balances: 10,000, 9,900, 9,702, 10,090.08.
    assert margins(["martingale"], [LOSS, LOSS, WIN, EVEN]) == [1000, 1980, 3880.8, 1009.008]
    assert margins(["martingale"], [EVEN] * 70) == [1000, 2000, 4000, 8000] + [10_000] * 66


def test_anti_martingale():
    # Balances: 10,000, 10,100, 10,302, 9,889.92.
    assert margins(["anti_martingale"], [WIN, WIN, LOSS, EVEN]) == [1000, 2020, 4120.8, 988.992]


def test_win_streak():
    # Balances: 10,000, 10,100, 10,251.5, 10,046.47.
    assert margins(["win_streak"], [WIN, WIN, LOSS, EVEN]) == [1000, 1515, 2050.3, 1004.647]


def test_loss_streak():
    # Balances: 10,000, 9,900, 9,834, 9,883.17.
    assert margins(["loss_streak"], [LOSS, LOSS, WIN, EVEN]) == [1000, 660, 491.7, 988.317]


def test_equity_curve():
    # Balances of 9,900, 9,949.5 and 9,999.2475 against averages of 9,981.8, 9,975.9 and 9,980.2.
    assert margins(["equity_curve"], [LOSS, WIN, WIN, EVEN]) == [1000, 495, 497.475, 999.92475]


def test_drawdown_scaled():
    # From 11,000 to 9,900 is a fall of 10%, so 0.8 of the size.
    assert margins(["drawdown_scaled"], [120, 80, EVEN], size="50%") == [5000, 5500, 3960]
    assert margins(["drawdown_scaled"], [50, EVEN], size="100%") == [10_000, 500]


def test_progressive():
    # 11% of 11,000, then 10.395% of 10,395.
    assert margins(["progressive"], [200, 50, EVEN]) == [1000, 1210, 1080.56025]


def test_each_rule_is_capped_before_the_mean():
    # 40%, 80% and 160% (capped at 100%), each with 40%.
    assert margins(["martingale", "fixed_percent"], [EVEN] * 3, size="40%") == [4000, 6000, 7000]
