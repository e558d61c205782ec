"""Grids over expressions, filters, exit rules, orders and levels, against a plain listing."""

import math
import tomllib
from itertools import product
from random import Random

import pytest

from orchestrator.bots.definition import Bot
from orchestrator.errors import InputError
from orchestrator.grids import job as job_module
from orchestrator.grids.job import GridJob
from orchestrator.grids.settings import GridSettings, grid_toml
from tests.engine.test_trade_cache import Librarian
from tests.grids.brute_force import Case, job_for, swept
from tests.grids.test_properties import expected_metrics
from tests.jobs.backtests.test_batches import assert_same_batch, without_caches
from tests.markets import market, universe_of, with_columns

PARAMETERS = {
    "n": [2, 5, 9],
    "lag": [0, 1, 3],
    "k": [0.25, 1, 2],
    "span": ["2h", "4h"],
    "hour": [6, 12],
    "until": ["03:30", "18:00"],
    "trend": ["none", "close > sma_20", "close < open or hour > 9"],
}
CONDITIONS = [
    "close > mean(close, {n})[{lag}]",
    "rsi_{n}@{span} < 60",
    "time < {hour}:30",
    "high < session_high(00:00, {until}) and weekday != 3",
    "close > open",
]
SIDES = {
    "long": ["lowest(low, {n})[{lag}]", "close - {k} * atr_5", "session_low(00:00, {until})"],
    "short": ["highest(high, {n})", "close + {k} * atr_5", "high@{span}"],
}
DISTANCES = ["none", "0.4%", "{k}atr", "{k}atr_{n}", "1atr_20", "0.5points"]
FIELDS = {
    "break_even": DISTANCES,
    "cooldown": [0, 3, "{n}"],
    "max_entries_a_day": ["none", 1, "{n}"],
    "timezone": ["UTC", "Asia/Tokyo", "America/New_York"],
    "max_bars": [4, 11],
    "max_positions": [1, 2],
    "trailing": [True, False],
}


class Choice(list):
    """A list that multiplies out. The file has it as any other."""


def extended_case(seed):
    random = Random(seed)
    while True:
        bot = _random_bot(random)
        names = [name for name in random.sample(list(PARAMETERS), 7) if f"{{{name}}}" in str(bot)]
        parameters = {name: Choice(random.sample(PARAMETERS[name], 2)) for name in names}
        tables = dict(random.sample([("parameters", parameters), ("bot", bot)], 2))
        if not 8 <= _count(tables) <= 100:
            continue
        constraints = ["n > lag + 1"] * ({"n", "lag"} <= set(names))
        bots = [
            Bot.checked(_filled(each["bot"], each["parameters"]))
            if not constraints or each["parameters"]["n"] > each["parameters"]["lag"] + 1
            else None
            for each in _listed(tables)
        ]
        if any(bots):
            return Case({"constraints": constraints, **tables}, bots)


def _random_bot(random):
    def one(pool, may_list):
        return (
            Choice(random.sample(pool, 2))
            if may_list and random.random() < 0.3
            else random.choice(pool)
        )

    def sides():
        return random.choice([["long"], *[["short", "long"], ["long", "short"]] * 2])

    def rule_list(may_list):
        def listed_rule():
            if random.random() < 0.5:
                return random.choice([*CONDITIONS, "{trend}"])
            return {side: one([*CONDITIONS, "none"], may_list) for side in sides()}

        return [listed_rule() for _ in range(random.randint(0, 2))]

    def levels(may_list, flipped=False):
        pools = dict(zip(SIDES, [*SIDES.values()][:: -1 if flipped else 1], strict=True))
        return {side: one(pools[side], may_list) for side in sides()}

    def order(may_list):
        return {"order": one(["stop", "limit"], may_list)} | levels(may_list, random.random() < 0.5)

    forms = {
        "filters": [lambda: rule_list(True), lambda: Choice([rule_list(False), rule_list(False)])],
        "entry": [
            lambda: order(True),
            lambda: Choice(random.sample([order(False), "none", order(False)], 2)),
        ],
        "stop_loss": [lambda: levels(True), lambda: Choice([one(DISTANCES, False), levels(False)])],
        "take_profit": [lambda: levels(True, True), lambda: one(DISTANCES, True)],
    }
    forms["exit_rules"] = forms["filters"]
    bot = {name: random.choice(forms[name])() for name in random.sample(list(forms), 3)}
    bot |= {name: Choice(random.sample(FIELDS[name], 2)) for name in random.sample(list(FIELDS), 2)}
    bot["rules"] = [{"long": one(CONDITIONS, True), "short": "close < open[1]"}]
    return dict(random.sample(list(bot.items()), len(bot)))


def _count(written):
    if isinstance(written, Choice):
        return len(written)
    parts = written.values() if isinstance(written, dict) else written
    return math.prod(map(_count, parts)) if isinstance(written, dict | list) else 1


def _listed(written):
    """Every combination in the order of the file, the last list fastest."""
    if isinstance(written, Choice):
        return list(written)
    if isinstance(written, dict):
        return [dict(zip(written, row, strict=True)) for row in _listed(list(written.values()))]
    return list(map(list, product(*map(_listed, written)))) if type(written) is list else [written]


def _filled(written, given):
    if isinstance(written, dict):
        return {key: _filled(value, given) for key, value in written.items()}
    if isinstance(written, list):
        entries = [_filled(entry, given) for entry in written]
        return [e for e in entries if set(e.values() if isinstance(e, dict) else [e]) != {"none"}]
    return written.format(**given) if isinstance(written, str) else written


@pytest.mark.parametrize("seed", range(24))
def test_every_id_equals_brute_force_in_any_slices_and_order(seed, monkeypatch):
    (values, bots), random = extended_case(seed), Random(seed)
    job = job_for(values)
    expected, ids = expected_metrics(job, bots), [index for index, bot in enumerate(bots) if bot]
    assert job.bots(ids) == [bots[index] for index in ids]
    assert swept(job.bare_workload.prepare("cpu"), 0, job.total) == expected
    assert job_for(tomllib.loads(grid_toml(job.config()))).bots(ids) == job.bots(ids)

    monkeypatch.setattr(job_module, "MOST_SIGNAL_ROWS", random.randint(5, 20))
    monkeypatch.setattr(job_module, "MOST_LEVEL_ROWS", random.randint(2, 12))
    evaluator = job_for(values).bare_workload.prepare("cpu")
    for first in random.sample(starts := range(0, job.total, 7), len(starts)):
        count = min(7, job.total - first)
        assert swept(evaluator, first, count) == expected[first : first + count]


def test_the_random_cases_trade():
    cases = [extended_case(seed) for seed in range(0, 24, 2)]
    scores = [row for case in cases for row in expected_metrics(job_for(case.values), case.bots)]
    trades = [row["total_trades"] for row in scores if row]
    assert sum(map(bool, trades)) > len(trades) / 2


MANY_LEVELS = {
    "parameters": {"n": range(2, 2002), "lag": range(1000), "k": range(1, 1001)},
    "bot": {
        "rules": [{"long": "close > open"}],
        "filters": ["close > close[{lag}] - {k} * atr_14"],
        "entry": {"order": "limit", "long": "close - atr_14 / {k}"},
        "stop_loss": {"long": "lowest(low, {n})[{lag}] - {k}"},
        "take_profit": "2atr_{n}",
    },
}


def test_more_levels_than_fit(monkeypatch):
    monkeypatch.setattr(job_module, "MOST_LEVEL_BYTES", 2**20)
    job = job_for(MANY_LEVELS)
    evaluator = job.bare_workload.prepare("cpu")
    extended = evaluator.backtester.sweep.market.extended
    assert 2**19 < extended.levels[1:].nbytes + extended.order_levels.nbytes <= 2**20
    assert job.buffer_estimate()["bars"] == pytest.approx(evaluator.buffer_bytes["bars"], rel=0.05)
    for first in (1_003_060, 0, job.total - 200):
        expected = expected_metrics(job, job.bots(range(first, first + 200)))
        assert swept(evaluator, first, 200) == expected


SHARED_ORDERS = {
    "keep": "profitable",
    "parameters": {"n": [3, 6], "period": range(3, 18), "level": range(50, 80, 2)},
    "bot": {
        "rules": [{"long": "close > 0"}],
        "filters": ["rsi_{period} < {level}"],
        "entry": {"order": "stop", "long": "highest(high, {n})"},
        "exit_rules": ["close < sma_{n}"],
        "stop_loss": {"long": "lowest(low, {n})"},
    },
}


def test_combinations_that_differ_in_their_filters_share_caches():
    job = job_for(SHARED_ORDERS)
    evaluator = job.workload.prepare("cpu")
    evaluator.backtester.device = librarian = Librarian()
    swept(evaluator, 0, job.total)
    assert librarian.caches == 2
    found = evaluator.evaluate(0, job.total, None).fetched()
    assert_same_batch(found, without_caches(job.workload, 0, job.total))


def grid_of(text, **columns):
    text += '\nrules = [{ long = "close > open" }]' * ("\nrules" not in text)
    settings = GridSettings.checked(tomllib.loads(text))
    return GridJob(settings, universe_of(with_columns(market(200), **columns)))


def test_constraints_on_times_and_new_units_rule_out_what_could_not_be_read():
    job = grid_of(
        """constraints = ["start < end", "end != 09:00", "break_even < 2points"]
        [parameters]
        start = { from = "06:00", to = "09:00", step = "01:30" }
        end = ["06:00", "08:00", "09:00"]
        [bot]
        break_even = { from = "1points", to = "2points", step = "0.5points" }
        entry = { order = "stop", long = "session_high({start}, {end})" }"""
    )
    assert job.grid.axes.values["start"] == ["06:00", "07:30", "09:00"]
    assert sum(row is not None for row in swept(job.workload.prepare("cpu"), 0, 27)) == 4


def test_a_column_with_an_odd_name():
    job = grid_of('[bot]\nfilters = [["P/E > 3"], ["`P/E` * 2 > 3"]]', **{"P/E": [2] * 200})
    assert [row["total_trades"] for row in swept(job.workload.prepare("cpu"), 0, 2)] == [0, 1]


LONG = "[parameters]\na = { from = 1, to = 30, step = 1 }\nb = { from = 23, to = 1, step = -1 }\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[bot]\nfilters = ["none", "close > 1"]', "bot.filters: .* all belong to one bot"),
        ('[bot]\nfilters = ["close > 1", ["low > 1", "low > 2"]]', "a list for each bot"),
        (f"[bot]\nexit_rules = {['close > 1'] * 5}", "at most 4, not 5"),
        ('[bot]\nexit_rules = [{ lnog = "close > 1" }]', "did you mean 'long'"),
        ('[bot]\nexit_rules = ["close > smaa_5"]', r"exit_rules\[0\]: .* 9, .* mean 'sma_5'"),
        ('[bot]\nfilters = [{ short = ["low > 1", "low = 1"] }]', r"filters\[0\].short: .* =="),
        ('[bot]\nentry = { long = "low" }', 'bot.entry: say whether the "order"'),
        ('[bot]\nentry = { order = ["stop", "limt"], long = "low" }', "did you mean 'limit'"),
        ('[bot]\nentry = { order = "stop", long = ["low", "none"] }', "in every combination"),
        ('[bot]\nentry = "stop"', "is not an order"),
        ('[bot]\nstop_loss = ["1%", { long = ["low", "open"] }]', "is not a level"),
        ('[bot]\nstop_loss = { long = "low", shrot = "high" }', "did you mean 'short'"),
        ("[bot]\nstop_loss = { long = [] }", "bot.stop_loss.long: the list is empty"),
        ('[bot]\nstop_loss = "2atr_99999999"', "bot.stop_loss: the period"),
        ('[bot]\ntimezone = ["UTC", "London"]', "did you mean 'Europe/London'"),
        (
            LONG + '[bot]\nstop_loss = { long = "lowest(low, {b})[{20 - a}]" }',
            r"stop_loss.long: .* later bar.* \(with a = 21, b = 23\)",
        ),
        (
            LONG + '[bot]\nstop_loss = { long = "session_low({a}:00, {b}:00)" }',
            r"ends after it starts.* \(with a = 1, b = 1\)",
        ),
    ],
    ids=lambda text: text[-30:],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=message):
        grid_of(text)
