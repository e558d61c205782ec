import pytest

from orchestrator.bots.definition import Bot
from orchestrator.features.series import Series
from orchestrator.validation.neighbours import neighbours_of
from tests.markets import market, with_columns

BARS = market(2000, minutes=5)
SERIES = Series(with_columns(BARS, **{"P/E[1]": BARS.close}))


def neighbours(**fields):
    found = dict(
        neighbours_of(bot := Bot.checked({"rules": [{"long": "low < close"}]} | fields), SERIES)
    )
    assert len({bot, *found.values()}) == 1 + len(found)
    assert all(Bot.checked(each.written()) == each for each in found.values())
    return found


def test_a_step_in_each_extended_field():
    found = neighbours(stop_loss="2atr_20", break_even="5points", cooldown=10, max_entries_a_day=1)
    assert list(found) == [
        *(f"stop_loss 2atr_20 to {to}" for to in ("1.6atr_20", "2.4atr_20", "2atr_16", "2atr_24")),
        *("break_even 5points to 4points", "break_even 5points to 6points"),
        *("cooldown 10 to 8", "cooldown 10 to 12", "max_entries_a_day 1 to 2"),
    ]


def test_a_setting_moves_in_all_its_places():
    found = neighbours(
        entry={"order": "stop", "long": "highest(high,20) + 0.5*atr_10", "short": "lowest(low,20)"},
        exit_rules=["(high + low) / 2 < 1.02 * sma_20@1h[1]"],
        take_profit={"long": "`P/E[1]` + atr_10"},
    )
    assert list(found) == [
        *("factor 1.02 to 1.016", "factor 1.02 to 1.024", "lag 1 to 2"),
        *("sma_20 to sma_16", "sma_20 to sma_24", "window 20 to 16", "window 20 to 24"),
        *("factor 0.5 to 0.4", "factor 0.5 to 0.6", "atr_10 to atr_8", "atr_10 to atr_12"),
    ]
    assert found["window 20 to 16"].written()["entry"] == {
        "order": "stop",
        "long": "highest(high,16) + 0.5*atr_10",
        "short": "lowest(low,16)",
    }
    assert found["atr_10 to atr_8"].written()["take_profit"] == {"long": "`P/E[1]` + atr_8"}


def test_the_clock_moves_by_whole_bars_and_keeps_sessions_open():
    found = neighbours(
        filters=["time >= 00:15 and weekday < 4"], stop_loss={"long": "session_low(00:00, 00:15)"}
    )
    assert list(found) == ["weekday < 4 to 5", "weekday < 4 to 3", "time 00:15 to 00:30"]
    assert found["time 00:15 to 00:30"].written()["filters"] == ["time >= 00:30 and weekday < 4"]


@pytest.mark.parametrize("text", ["close / open > 1", "1 < close / open", "P/E[1] > {middle}"])
def test_a_threshold_of_an_expression_moves_by_a_share_of_the_bars(text):
    condition = text.format(middle=sorted(BARS.close)[1000])
    looser, stricter = neighbours(filters=[f"{condition} and high >= low"]).values()
    own = Bot.checked({"rules": [{"long": condition}]}).conditions[0].holds(SERIES).mean()
    shares = [each.conditions[-1].holds(SERIES).mean() - own for each in (looser, stricter)]
    assert shares == pytest.approx([0.05, -0.05], abs=0.015)
