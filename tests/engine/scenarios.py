"""Seeded scenarios that draw every bot field, account setting and kind of market together."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.data.bars import Bars
from orchestrator.engine.replayer import backtesters_for, replay_each, score_bots
from orchestrator.engine.settings import BacktestSettings
from orchestrator.engine.speedups import ALL_SPEEDUPS
from orchestrator.engine.window import UniverseWindow, Window
from orchestrator.features.series import Series
from orchestrator.kernels.trading.sizing import SIZING_RULES
from tests import markets
from tests.reference.account import CLASSES, rate
from tests.reference.simulator import Market, Simulation

GO = [{"long": "go > 0", "short": "go < 0"}]
NO_COSTS = dict.fromkeys(("fee", "slippage", "swap_long", "swap_short", "interest"), "0%")
KINDS = ("plain", "calm", "wild", "flat", "ticks", "levels", "tiny", "huge", "collapse")
NEAR_RATES = ("1%", "2%", "4%")
NEAR_LEVERAGES = (10, 25, 50)
LEVERAGES = (1, 1, 2, 2.5, 5, 10, 25, 50, 125)


@dataclass
class Scenario:
    """Bot files and settings as a user types them, for the engine and the reference alike."""

    bars: Bars
    bots: list
    account: dict = field(default_factory=lambda: dict(NO_COSTS))
    first: int = 0
    delay: int = 0
    trade_through: bool = False

    @cached_property
    def settings(self):
        return BacktestSettings.checked({"cycles": 1, "min_trades": 0} | self.account)

    @cached_property
    def window(self):
        cycles = self.settings.cycles
        parts = cycles or min(10, len(self.bars) - self.first)
        return Window(Series(self.bars), self.first, parts, self.delay, cycles is not None)

    @cached_property
    def definitions(self):
        return [Bot.checked(bot) for bot in self.bots]

    def scores(self):
        return score_bots(
            self.definitions, UniverseWindow.of(self.window), self.settings, self.trade_through
        )

    def sweep(self):
        """A backtester and the bots' records, for asking more than `scores` does."""
        bots, window = self.definitions, UniverseWindow.of(self.window)
        backtester, records = next(backtesters_for(bots, window, self.settings, self.trade_through))
        backtester.speedups = ALL_SPEEDUPS
        return backtester, records

    def replays(self):
        return list(replay_each(self.definitions, UniverseWindow.of(self.window), self.settings))

    def simulations(self):
        seconds = self.bars.time.astype("datetime64[s]").astype(int).tolist()
        market = Market(seconds, {name: row.tolist() for name, row in self.bars.columns.items()})
        options = (self.first, self.delay, self.trade_through)
        return [Simulation(bot, self.account, market, *options) for bot in self.bots]


def replay_one(bars, account=None, **fields):
    """A bot that follows the column `go`, without costs unless `account` names them."""
    return Scenario(bars, [{"rules": GO} | fields], NO_COSTS | (account or {})).replays()[0]


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def draw_scenario(seed, kind=None, length=None, bots=8, earlier=None):
    """`length` bars are traded, after `earlier` that are only seen."""
    random = np.random.default_rng(seed)
    kind = kind or pick(random, *KINDS)
    length = length or int(random.integers(100, 700))
    if earlier is None:
        earlier = pick(random, 0, 0, 0, 1, int(random.integers(2, 200)))
    account = draw_account(random, length)
    bars = draw_prices(random, kind, earlier + length, account)
    if random.random() < 0.3:
        bars = markets.with_irregular_times(bars, random)
    bars = markets.with_columns(bars, **draw_columns(random, len(bars)))
    return Scenario(bars, [draw_bot(random, kind) for _ in range(bots)], account, earlier)


def draw_extended(seed, kind=None, length=None, bots=8, earlier=None):
    """As `draw_scenario`, with the extended fields too."""
    random = np.random.default_rng([*np.ravel(seed), 1])
    kind = kind or pick(random, *KINDS)
    scenario = draw_scenario(seed, kind, length, bots, earlier)
    levels = draw_levels(random, scenario.bars)
    scenario.bars = markets.with_columns(scenario.bars, **scenario.bars.extras | levels)
    for bot in scenario.bots:
        fields = draw_extended_fields(random, np.median(scenario.bars.close))
        share = pick(random, 0.2, 0.5, 0.8)
        bot.update({name: value for name, value in fields.items() if random.random() < share})
        if "entry" in bot and random.random() < 0.4:
            bot.update(rules=[{"long": "noise > -1", "short": "noise < 1"}], min_votes=1)
    return scenario


def draw_brokered(seed, kind=None, length=None, bots=8, earlier=None):
    """As either of those, with an asset class and any of a broker's costs and terms."""
    random = np.random.default_rng([*np.ravel(seed), 2])
    scenario = pick(random, draw_scenario, draw_extended)(seed, kind, length, bots, earlier)
    bars, account = scenario.bars, scenario.account
    terms = draw_terms(random, float(np.median(bars.close)), account["balance"])
    share = pick(random, 0.2, 0.5, 0.8)
    account |= {name: value for name, value in terms.items() if random.random() < share}
    account["asset_class"] = pick(random, *CLASSES)
    for name in ("fee", "slippage", "funding"):
        if random.random() < 0.3:
            del account[name]
    if random.random() < 0.4:
        spread = bars.close * random.choice([0, 0.0002, 0.004], len(bars))
        scenario.bars = markets.with_columns(bars, **bars.extras, spread=spread)
    return scenario


def draw_terms(random, price, balance):
    """In proportion to the price and the balance, as far as the settings' ranges allow."""

    def within(amount, most):
        return float(f"{min(max(amount, 1e-12), most):.2g}")

    multiplier, points = pick(random, 1, 50, 0.1), within(price * pick(random, 1e-4, 3e-3), 1e9)
    return {
        "spread": pick(random, "0.02%", "0.7%", f"{points:.12f}points"),
        "commission": within(price * multiplier * pick(random, 1e-5, 2e-3), 1e9),
        "min_commission": within(balance * pick(random, 1e-5, 1e-4, 0.02), 1e9),
        "multiplier": multiplier,
        "lot_size": within(balance / price / multiplier * pick(random, 1e-4, 0.01, 0.3), 1e12),
        "margin": pick(random, "cross", "isolated"),
        "swap_long": pick(random, "4%", "-3%", "400%"),
        "swap_short": pick(random, "7%", "-2%", "250%"),
        "interest": pick(random, "0%", "8%", "300%"),
    }


def draw_levels(random, bars):
    """Prices around the close, some on the wrong side of it, and some that the next bar has."""
    columns, count = {}, len(bars)
    for name, width in {"over": 0.5, "under": -0.5, "roof": 3, "cellar": -3}.items():
        steps = random.choice([-0.5, 0, 0.5, 1, 2], count, p=[0.05, 0.1, 0.25, 0.3, 0.3])
        level = bars.close + width * steps * (bars.high - bars.low)
        for later in (bars.open, bars.high if width > 0 else bars.low):
            level = np.where(random.random(count) < 0.08, np.roll(later, -1), level)
        columns[name] = np.where(random.random(count) < 0.03, np.nan, level)
    return columns


def draw_extended_fields(random, price):
    def gates():
        rules = [draw_rule(random) for _ in range(pick(random, 1, 1, 1, 2, 4))]
        return [pick(random, rule, rule, next(iter(rule.values()))) for rule in rules]

    def levels(long, short):
        both = {"long": long, "short": short}
        return pick(random, both, both, both, both, {"long": long}, {"short": short})

    def distance():
        size = 10 ** random.uniform(-0.7, 0.9)
        period, points = pick(random, 5, 14, 20), price * size / 200
        return pick(random, f"{size:.2g}atr_{period}", f"{points:.2g}points")

    stop, limit = levels("over", "under"), levels("under", "over")
    return {
        "filters": gates()[: pick(random, 1, 1, 4)],
        "exit_rules": pick(random, gates(), gates(), GO),
        "entry": pick(random, {"order": "stop"} | stop, {"order": "limit"} | limit),
        "take_profit": pick(random, distance(), levels("roof", "cellar"), levels("over", "under")),
        "stop_loss": pick(random, distance(), levels("cellar", "roof"), levels("under", "over")),
        "break_even": pick(random, distance(), "0.2%", "1%", "0.5atr"),
        "cooldown": pick(random, 1, 1, 2, 5, 70),
        "max_entries_a_day": pick(random, 1, 1, 2, 5),
        "timezone": pick(random, "Europe/London", "Asia/Kolkata", "America/Sao_Paulo"),
    }


def draw_account(random, length):
    return {
        "balance": pick(random, 10_000, 10_000, 0.37, 5e8),
        "fee": pick(random, "0%", "0.06%", "0.06%", "0.5%"),
        "maker_fee": pick(random, None, None, "0%", "0.02%", "-0.01%"),
        "slippage": pick(random, "0%", "0%", "0.01%", "0.3%", "1.5%"),
        "funding": pick(random, "0%", "0%", "0.011%", "-0.23%", "3.1%"),
        "maintenance": pick(random, "0.4%", "0.4%", "0%", "2.5%"),
        "ruin": pick(random, "10%", "10%", "0.1%", "60%", "97%"),
        "cycles": min(length, pick(random, 1, 0, 2, 3, 10, 37)) or "none",
        "bars_per_year": pick(random, None, None, 252),
    }


def draw_prices(random, kind, count, account):
    volatility = {"calm": 0.0005, "wild": 0.04, "levels": 0.01}.get(kind, 0.005)
    minutes = pick(random, 1, 15, 60, 240, 1440)
    bars = markets.market(count, int(random.integers(2**31)), minutes, volatility=volatility)
    start = int(random.integers(count))
    match kind:
        case "flat":
            for first in (pick(random, 0, start), int(random.integers(count))):
                bars = markets.with_flat_stretch(bars, first, first + int(random.integers(1, 150)))
        case "ticks":
            bars = markets.on_ticks(bars, pick(random, 0.5, 1.0))
        case "levels":
            bars = markets.on_ticks(bars, 2.0)
            bars = markets.with_extremes_near(bars, exit_levels(bars, account), random)
        case "tiny" | "huge":
            scale = 10.0 ** (pick(random, 10, 41, 46, 90) * (1 if kind == "huge" else -1))
            bars = markets.map_prices(bars, lambda prices: prices * scale)
        case "collapse":
            bars = markets.with_collapse(bars, start // 2, pick(random, 1, 60), pick(random, 5, 9))
    return bars


def exit_levels(bars, account):
    """The targets, stops and liquidation prices that an entry at any open could have."""
    slippage, maintenance, levels = rate(account["slippage"]), rate(account["maintenance"]), []
    for side in (1, -1):
        entry = np.unique(bars.open) * (1 + side * slippage)
        levels += [entry + way * rate(text) * entry for way in (1, -1) for text in NEAR_RATES]
        levels += [
            entry * (1 - side / lever) / (1 - side * maintenance) for lever in NEAR_LEVERAGES
        ]
    return np.concatenate(levels)


def draw_columns(random, count):
    """Noise, whole numbers that tie, a slow wave, and spikes that are words apart."""
    columns = {
        "noise": random.normal(size=count),
        "steps": random.integers(-2, 3, count).astype(float),
        "wave": 1.5 * np.sin(np.arange(count) / random.uniform(3, 150) + random.uniform(0, 6)),
        "go": random.choice([-2.0, 0, 2], count, p=[0.004, 0.992, 0.004]),
    }
    if random.random() < 0.25:
        columns["funding_rate"] = random.normal(0, 0.002, count)
    for values in columns.values():
        values[random.random(count) < pick(random, 0, 0, 0.1)] = np.nan
    return columns


def draw_rule(random):
    left = pick(random, "noise", "steps", "wave", "go", "close")
    level = pick(random, 0, 1, 1, 1.4, -1)
    right = (level, -level) if random.random() < 0.8 else (pick(random, "steps", "noise"),) * 2
    if left == "close":
        right = ("open", "open")
    above, below = pick(random, (">", "<"), (">=", "<="), ("crosses_above", "crosses_below"))
    rule = {"long": f"{left} {above} {right[0]}", "short": f"{left} {below} {right[1]}"}
    return {side: rule[side] for side in pick(random, rule, rule, rule, ["long"], ["short"])}


def draw_distance(random, kind):
    if kind in ("ticks", "levels") and random.random() < 0.7:
        return pick(random, *NEAR_RATES)
    percent, multiple = 10 ** random.uniform(-1.3, 1.5), 10 ** random.uniform(-0.7, 1.4)
    return pick(random, None, f"{percent:.3g}%", f"{percent:.2f}%", f"{multiple:.2g}atr")


def draw_bot(random, kind="plain"):
    rules = [draw_rule(random) for _ in range(pick(random, 1, 1, int(random.integers(2, 9))))]
    if random.random() < 0.15:
        rules = GO
    sizing = random.choice(SIZING_RULES, pick(random, 1, 1, 1, 2, 4, 15), replace=False).tolist()
    return {
        "rules": rules,
        "min_votes": int(random.integers(1, pick(random, len(rules), (len(rules) + 1) // 2) + 1)),
        "take_profit": draw_distance(random, kind),
        "stop_loss": draw_distance(random, kind),
        "trailing": pick(random, False, False, True),
        "max_bars": pick(random, None, None, None, 1, 2, int(random.integers(3, 400))),
        "exit_on_opposite": pick(random, False, False, True),
        "leverage": pick(random, *NEAR_LEVERAGES if kind == "levels" else LEVERAGES),
        "size": pick(random, "0.02%", "0.5%", "3%", "10%", "35%", "100%"),
        "sizing": pick(random, ["fixed_percent"], sizing, sizing),
        "max_positions": pick(random, 1, 1, 1, 1, 2, 3, 10, 100),
    }
