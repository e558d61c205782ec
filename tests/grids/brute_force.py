"""Seeded grid files, each with its combinations listed the plain way."""

from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.engine.metrics import metrics_of
from orchestrator.grids.job import GridJob
from orchestrator.grids.settings import GridSettings
from orchestrator.kernels.trading.scoring import NO_BOT
from tests.markets import market, universe_of

PARAMETERS = {
    "average": ["sma", "ema"],
    "fast": [3, 5, 8, 13],
    "slow": [5, 13, 21, 34],
    "level": [30, 42.5, 50, 0.1],
    "op": ["<", ">=", "crosses_above", "crosses_below"],
    "test": ["> sma_10", "<= open", "crosses_below ema_4"],
    "stop": [0.1, 0.2, 0.3, 1.5],
    "hold": [2, 9, "none"],
    "flag": [True, False],
}
CONDITIONS = [
    "{average}_{fast} > {average}_{slow}",
    "sma_{fast} {op} sma_{slow}",
    "rsi_{fast} {op} {level}",
    "rsi_14 > {level}",
    "close {test}",
    "close < open",
]
FIELDS = {
    "min_votes": [1, 2, 3],
    "take_profit": ["0.5%", "2atr", "none", "{stop}%"],
    "stop_loss": ["1%", "{stop}atr", "{stop}%", "none"],
    "trailing": [True, False, "{flag}"],
    "max_bars": [3, "none", "{hold}", "{slow}"],
    "exit_on_opposite": [True, False],
    "leverage": [1, 2.5, 40, "{fast}"],
    "size": ["5%", "50%", "{slow}%"],
    "sizing": ["kelly", "atr_volatility", ["martingale", "fixed_risk"]],
    "max_positions": [1, 3, "{fast}"],
    "warm_up_bars": [0, 70, "{slow}"],
}
CONSTRAINTS = {
    "fast < slow": (("fast", "slow"), lambda fast, slow: fast < slow),
    "slow / fast >= 13 / 5": (("fast", "slow"), lambda fast, slow: 5 * slow >= 13 * fast),
    "stop + 0.1 != 0.3": (("stop",), lambda stop: Fraction(str(stop)) != Fraction(1, 5)),
    "4 < fast <= 8 or not level > 30": (("fast", "level"), lambda f, v: 4 < f <= 8 or v <= 30),
    "-fast * 2 > 3 - slow": (("fast", "slow"), lambda fast, slow: -fast * 2 > 3 - slow),
    "hold > 5 and flag": (("hold", "flag"), lambda hold, flag: hold != 2 and flag),
}


class Case(NamedTuple):
    values: dict
    bots: list  # by id; None where a constraint is broken


def random_case(seed):
    random = np.random.default_rng(seed)
    while True:
        values = _random_file(random)
        lists = _lists(values)
        if 4 <= np.prod([len(each) for each in lists.values()]) <= 300:
            chosen = (dict(zip(lists, row, strict=True)) for row in product(*lists.values()))
            if any(bots := [_bot(values, row) for row in chosen]):
                return Case(values, bots)


def _some(random, pool, most):
    return [pool[i] for i in random.permutation(len(pool))[: random.integers(1, most + 1)]]


def _random_file(random):
    def rules(listed):
        def side():
            return _some(random, CONDITIONS, 2) if listed else _some(random, CONDITIONS, 1)[0]

        count = random.integers(1, 4)
        return [{s: side() for s in _some(random, ["long", "short"], 2)} for _ in range(count)]

    shape = random.choice(["plain", "listed sides", "sets"])
    bot = {"rules": [rules(False), rules(False)] if shape == "sets" else rules(shape != "plain")}
    bot |= {name: _some(random, FIELDS[name], 3) for name in _some(random, list(FIELDS), 5)}
    bot = {key: bot[key] for key in random.permutation(list(bot)).tolist()}
    names = [name for name in random.permutation(list(PARAMETERS)) if f"{{{name}}}" in str(bot)]
    tables = [
        ("bot", bot),
        ("parameters", {str(n): _some(random, PARAMETERS[n], 4) for n in names}),
    ]
    fitting = [text for text, (read, _) in CONSTRAINTS.items() if set(read) <= set(names)]
    constraints = _some(random, fitting, 2) if random.random() < 0.8 else []
    return {"constraints": constraints, **dict(tables[:: random.choice([1, -1])])}


def _lists(values):
    lists = {}
    for table in [key for key in values if key != "constraints"]:
        for key, written in values[table].items():
            if key != "rules" or isinstance(written[0], list):
                lists[key] = written
                continue
            for index, rule in enumerate(written):
                lists |= {(index, s): text for s, text in rule.items() if isinstance(text, list)}
    return lists


def _bot(values, chosen):
    given = {name: chosen[name] for name in values["parameters"]}

    def fill(text):
        if not isinstance(text, str):
            return text
        return given[text[1:-1]] if text[1:-1] in given else text.format(**given)

    rules = [
        {side: fill(chosen.get((index, side), text)) for side, text in rule.items()}
        for index, rule in enumerate(chosen.get("rules", values["bot"]["rules"]))
    ]
    fields = {name: fill(chosen[name]) for name in FIELDS if name in chosen}
    tests = map(CONSTRAINTS.get, values["constraints"])
    if not all(test(*map(given.get, read)) for read, test in tests):
        return None
    return (
        Bot.checked({"rules": rules, **fields})
        if fields.get("min_votes", 1) <= len(rules)
        else None
    )


def job_for(values, bars=400):
    settings = GridSettings.checked({"min_trades": 1, "cycles": 2, **values})
    return GridJob(settings, universe_of(market(bars)))


def swept(evaluator, first, count):
    """The metrics of each id, or None where it is no bot."""
    chunks = evaluator.backtest(first, count)
    results = np.concatenate([evaluator.device.download(chunk.results) for chunk in chunks])
    return [None if row["outcome"] == NO_BOT else metrics_of(row) for row in results]
