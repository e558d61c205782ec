import json
import re
import tomllib

import numpy as np
import pytest

from orchestrator.api.jobs import build_grid
from orchestrator.errors import InputError
from orchestrator.grids.grid import Grid
from orchestrator.grids.settings import GridSettings, grid_toml
from tests.grids.brute_force import job_for, random_case
from tests.markets import market

RULES = 'rules = [{ long = "rsi_14 < 30" }]'
PAIR = """
[parameters]
fast = [5, 10]
slow = [10, 20]
kind = ["sma", "ema"]
[bot]
rules = [{ long = "{kind}_{fast} > sma_{slow}" }]
stop_loss = ["1%", "2%", "none"]
take_profit = ["1%", "2atr"]
"""


def grid_of(text):
    return Grid(GridSettings.checked(tomllib.loads(text)))


def test_ids_count_in_file_order_with_bot_first():
    grid = grid_of("""
        [bot]
        stop_loss = { from = "0.1%", to = "0.3%", step = "0.1%" }
        rules = [{ long = "rsi_14 < {level}", short = "rsi_14 > {100 - level}" }]
        leverage = [1, 2]
        take_profit = "{level / 100 * 3}%"
        [parameters]
        level = [10.1, 30]
    """)
    assert grid.parameters(1) == {"stop_loss": "0.1%", "leverage": 1, "level": 30}
    assert grid.parameters(10) == {"stop_loss": "0.3%", "leverage": 2, "level": 10.1}
    bot = grid.bot(10).written()
    assert bot["rules"] == [{"long": "rsi_14 < 10.1", "short": "rsi_14 > 89.9"}]
    assert bot["take_profit"] == "0.303%"


@pytest.mark.parametrize("seed", range(15))
def test_the_order_survives_json_and_toml(seed):
    values = random_case(seed).values
    values["bot"] = {"leverage": {"from": 1, "to": 2, "step": 1}} | values["bot"]
    settings = GridSettings.checked(values)
    axes = list(Grid(settings).axes.values.items())
    for stored in (
        json.loads(json.dumps(settings.written())),
        tomllib.loads(grid_toml(settings.written())),
    ):
        assert list(Grid(GridSettings.checked(stored).replace(top=3)).axes.values.items()) == axes


def test_a_list_of_sizing_rules_is_a_choice_and_a_list_within_it_a_blend():
    grid = grid_of(f'[bot]\n{RULES}\nsizing = ["kelly", ["kelly", "fixed_risk"]]')
    assert [grid.bot(i).sizing for i in (0, 1)] == [("kelly",), ("kelly", "fixed_risk")]


def test_python_values():
    parameters = {"period": np.arange(5, 8), "level": range(20, 40, 10)}
    bot = {"rules": ({"long": "rsi_{period} < {level}"},), "stop_loss": [None, "1%"]}
    job = build_grid({"parameters": parameters, "bot": bot}, market(300), None, {})
    assert job.total == 12
    assert job.grid.parameters(10) == {"period": 7, "level": 30, "stop_loss": "none"}


@pytest.mark.parametrize(
    ("constraint", "left"),
    [
        ("stop_loss <= 1%", 16),
        ("stop_loss == none", 16),
        ("stop_loss > 0", 48),
        ("stop_loss / 1% * 10 >= slow", 40),
        ("leverage * size == 10%", 48),
        ("kind == 'ema' or fast == slow", 30),
        ("fast / (slow - 10) < 100", 24),
        ("trailing == false and -fast < -5", 24),
    ],
)
def test_constraints(constraint, left):
    assert grid_of(f'constraints = ["{constraint}"]\n{PAIR}').allowed == left


def test_constraints_on_separate_lists_are_counted_however_large_the_grid():
    thousand = "{ from = 1, to = 1000, step = 1 }"
    lists = "\n".join(f"{name} = {thousand}" for name in "abcd")
    rules = 'rules = [{ long = "sma_{a} > sma_{b}", short = "ema_{c} > ema_{d}" }]'
    grid = grid_of(f'constraints = ["a < b", "c == d"]\n[parameters]\n{lists}\n[bot]\n{rules}')
    assert grid.allowed == 499_500 * 1000


def constrained(text):
    return f"constraints = [{json.dumps(text)}]\n{PAIR}"


def placed(parameters, condition):
    return f'[parameters]\n{parameters}\n[bot]\nrules = [{{ long = "{condition}" }}]'


LONG_RANGE = "{ from = 1, to = 20000, step = 1 }"
ERRORS = [
    ("top = 3", "needs a [bot] table"),
    (f"[bots]\n{RULES}", "did you mean 'bot'"),
    ("[bot]\nleverage = 2", "bot.rules: write a list of rules"),
    ("[bot]\nrules = []", "1 to 8 rules, not 0"),
    ("[bot]\nrules = [{ lung = 'a < 1' }]", "did you mean 'long'"),
    ("[bot]\nrules = [{ long = ['close > 1', 'none'] }]", "rules[0]: a rule needs"),
    (f"[bot]\n{RULES}\nstoploss = '1%'", "did you mean 'stop_loss'"),
    (f"[bot]\n{RULES}\nconstraints = ['a < b']", "bot.constraints: move it to the top"),
    (f"[bot]\n{RULES}\nstop_loss = []", "bot.stop_loss: the list is empty"),
    (f"[bot]\n{RULES}\nstop_loss = ['1%', 2]", "bot.stop_loss: 2 is not a distance"),
    (f"[bot]\n{RULES}\nleverage = {{ from = 1, to = 200, step = 1 }}", "126 is out of range"),
    (f"[bot]\n{RULES}\nleverage = {{ from = 1, to = 2 }}", "step is missing"),
    (f"[bot]\n{RULES}\nleverage = [1, nan]", "nan is no value"),
    (f"[bot]\n{RULES}\nsizing = [['kelly', 'kelly']]", "each once"),
    (f"[bot]\n{RULES}\nmin_votes = [2, 3]", "there are only 1 rules"),
    (f"[bot]\n{RULES}\nstop_loss = '{{stop}}%'", "needs a [parameters] table"),
    (f"[parameters]\nsize = [1]\n[bot]\n{RULES}\nsize = ['{{size}}%']", "listed in both"),
    (placed("period = [7]", "rsi_{perod} < 30"), "did you mean 'period'"),
    (placed("period = [7]", "rsi_{period < 30"), "brace without its pair"),
    (placed("period = [7]", "rsi_{period.real} < 30"), "is not a placeholder"),
    (placed("period = [7, 0]", "rsi_{period} < 30"), "(with period = 0)"),
    (placed("period = [7, 7.5]", "rsi_{period} < 30"), "unknown feature 'rsi_7.5'"),
    (placed("a = ['sma', 'smaa']\nb = [5]", "close > {a}_{b}"), "unknown feature 'smaa_5'"),
    (placed("op = ['<', '=']", "close {op} 3"), "is not a condition"),
    (placed("a = [1, 0]", "close > {1 / a}"), "divides by zero"),
    (placed("a = ['1%']", "close > {2 * a}"), "put any unit after the brace"),
    (placed("a = [1, 2]", "close > 1"), "parameters.a is never used"),
    (placed("a = ['{a}']", "close > {a}"), "is not a plain value"),
    (placed("'my level' = [1]", "close > 1"), "rename it"),
    (
        placed("\n".join(f"{n} = {LONG_RANGE}" for n in "abc"), "sma_{a} > {b}.{c}"),
        "8,000,000,000,000 combinations",
    ),
    (constrained("fast < slo"), "did you mean 'slow'"),
    (constrained("fast = slow"), "write a comparison"),
    (constrained("fast + slow"), "neither true nor false"),
    (constrained("len(kind) > 2"), "write a comparison"),
    (constrained("fast in slow"), "write a comparison"),
    (constrained("stop_loss < 2"), "sets a rate against a number"),
    (constrained("take_profit > stop_loss"), "mixes ATRs and a rate"),
    (constrained("kind == 'emaa'"), "did you mean 'ema'"),
    (constrained("kind < 'sma'"), "only be compared with =="),
    (constrained("fast < " + "1 + (" * 20 + "1" + ")" * 20), "nested too deeply"),
    (constrained("fast > slow"), "no combination meets them all"),
]


@pytest.mark.parametrize(("text", "message"), ERRORS, ids=[message for _, message in ERRORS])
def test_errors(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        _ = job_for(tomllib.loads(text)).workload


def test_a_bad_last_value_is_found_without_walking_the_product():
    lists = "a = { from = 9999, to = 0, step = -1 }\nb = { from = 1, to = 9999, step = 1 }"
    with pytest.raises(InputError, match=r"bot.rules\[0\].long: .* 9, the period of 'ema_0'"):
        job_for(tomllib.loads(placed(lists, "sma_{b} > ema_{a}")))


def test_errors_name_the_file(tmp_path):
    (config := tmp_path / "grid.toml").write_text(placed("a = [5]", "smaa_{a} > 1"))
    with pytest.raises(InputError, match=r"grid.toml: bot.rules\[0\].long: .* unknown feature"):
        build_grid(config, None, None, {})
    with pytest.raises(InputError, match="keep either"):
        build_grid(config, None, None, {"trades": "trades.csv"})
    with pytest.raises(InputError, match="add --trades"):
        build_grid(config, None, None, {"trades_timezone": "UTC"})
