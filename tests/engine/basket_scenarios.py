"""Seeded baskets for one account: late listings, holidays, other clocks and mixed instruments."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.engine.replayer import encoded, replay_each
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.shared_backtester import SharedBacktester
from orchestrator.engine.speedups import ALL_SPEEDUPS
from orchestrator.kernels.device import CPU
from tests import markets
from tests.engine import scenarios
from tests.engine.scenarios import pick
from tests.reference.account import CLASSES
from tests.reference.shared_account import SharedSimulation
from tests.reference.simulator import Market

PRIORITIES = ("noise", "steps", {"long": "noise", "short": "wave"}, {"short": "steps"})


def seconds(time):
    return time.astype("datetime64[s]").astype(int).tolist()


@dataclass
class BasketScenario:
    all_bars: list
    minutes: int
    bots: list
    account: dict
    delay: int = 0
    trade_through: bool = False

    @cached_property
    def settings(self):
        return BacktestSettings.checked({"min_trades": 0} | self.account)

    @cached_property
    def window(self):
        return markets.universe_of(*self.all_bars).searched(self.settings).late(self.delay)

    @cached_property
    def definitions(self):
        return [Bot.checked(bot) for bot in self.bots]

    def replays(self):
        return list(replay_each(self.definitions, self.window, self.settings, self.trade_through))

    def results(self, device=CPU, speedups=ALL_SPEEDUPS, **record):
        records, *needs = encoded(self.definitions)
        backtester = SharedBacktester(
            self.window, self.settings, *needs, device, self.trade_through, speedups
        )
        return device.download(backtester.run(device.upload(records), **record))

    def simulations(self):
        own, taking_part = self.account.get("instruments", {}), {}
        for bars in (member.bars for member in self.window.members):
            columns = {name: row.tolist() for name, row in bars.columns.items()}
            market = Market(seconds(bars.time), columns)
            taking_part[bars.symbol] = market, own.get(bars.symbol, {}), 0
        clock = seconds(self.window.time), 60 * self.minutes, self.delay, self.trade_through
        return [SharedSimulation(bot, self.account, taking_part, *clock) for bot in self.bots]


def draw_basket(seed, length=None, bots=6):
    random = np.random.default_rng([seed, 3])
    kind = pick(random, "plain", "plain", "wild", "ticks")
    length, minutes = length or int(random.integers(120, 300)), pick(random, 60, 240, 1440)
    draw = pick(random, scenarios.draw_scenario, *[scenarios.draw_extended] * 2)
    drawn = draw(seed, kind, length, bots, 0)
    for bot in drawn.bots:
        if draw is scenarios.draw_extended and random.random() < 0.6:
            bot["priority"] = pick(random, *PRIORITIES)
    account = drawn.account | {"max_open": pick(random, 1, 1, 2, 2, 3, 5, 40)}
    account |= {"cycles": pick(random, "none", "none", 1, 3), "asset_class": "crypto"}
    shifts = pick(random, [0], [0], [0, 0, minutes // 4, minutes // 2, -minutes // 3])
    all_bars = [
        draw_market(random, symbol, kind, length, minutes, pick(random, *shifts))
        for symbol in "ABCDEFG"[: pick(random, 2, 3, 4, 7)]
    ]
    if random.random() < 0.6:
        account["instruments"] = {it.symbol: draw_instrument(random, account) for it in all_bars}
    stresses = pick(random, 0, 0, 0, 1), random.random() < 0.15
    return BasketScenario(all_bars, minutes, drawn.bots, account, *stresses)


def draw_bars(random, symbol, kind, length, minutes, shift=0):
    volatility = 0.04 if kind == "wild" else 0.005
    bars = markets.market(length, int(random.integers(2**31)), minutes, volatility=volatility)
    bars = markets.on_ticks(bars, 0.5) if kind == "ticks" else bars
    columns = scenarios.draw_columns(random, length) | scenarios.draw_levels(random, bars)
    volume = pick(random, np.zeros(length), random.integers(0, 3, length) / 2, bars.volume)
    time = markets.START + (np.arange(length) * minutes + shift) * np.timedelta64(1, "m")
    return replace(markets.with_columns(bars, **columns), symbol=symbol, volume=volume, time=time)


def draw_market(random, symbol, kind, length, minutes, shift):
    bars = draw_bars(random, symbol, kind, length, minutes, shift)
    kept = random.random(length) >= pick(random, 0, 0.03, 0.2)
    kept[: pick(random, 0, 0, length // 3)] = False
    kept[pick(random, length, length, length * 3 // 4) :] = False
    if random.random() < 0.3:
        kept &= np.arange(length) % 7 < 5
    return bars.take(kept)


def draw_instrument(random, account):
    terms = scenarios.draw_terms(random, 100.0, account["balance"])
    chosen = {name: value for name, value in terms.items() if random.random() < 0.3}
    return chosen | {"asset_class": pick(random, *CLASSES), "fee": pick(random, "0%", "0.1%")}
