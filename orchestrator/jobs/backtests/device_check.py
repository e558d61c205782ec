"""How a worker makes sure that its device backtests bots as the CPU does."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from orchestrator.bots.definition import Bot
from orchestrator.bots.encoding import encode_bots
from orchestrator.bots.numbering import Numbering
from orchestrator.cluster.workload import Batch
from orchestrator.engine.backtester import Backtester, caches_at_once
from orchestrator.engine.metrics import METRIC_NAMES, of_bots
from orchestrator.errors import RunError
from orchestrator.jobs.job import compare_batches
from orchestrator.kernels.device import CPU
from orchestrator.kernels.records import Array
from orchestrator.kernels.trading.structures import PLAN_WORDS

if TYPE_CHECKING:
    from orchestrator.jobs.backtests.workload import BotEvaluator

_CHECKED_BOTS = 256
_CHECKED_PLAN = {"take_profit": "4atr", "stop_loss": "2atr", "trailing": True, "max_bars": 12}


def check_bots(ours: "BotEvaluator", cpu: "BotEvaluator") -> None:
    count = min(_CHECKED_BOTS, ours.workload.plan.total)
    _compare(ours.sample(count), cpu.sample(count), "from the CPU's")
    # A whole batch adds the array library's part: its sorts, masks and counts.
    batches = (each.evaluate(0, count, None) for each in (ours, cpu))
    compare_batches(next(batches), next(batches), f"{count} test bots")
    _check_caches(ours, cpu, count)


def _check_caches(ours: "BotEvaluator", cpu: "BotEvaluator", count: int) -> None:
    """Against the device's own direct sweep, with one plan for all that is quick to fill."""
    device, market = ours.device, ours.markets.longest
    if not isinstance(backtester := market.backtester, Backtester):  # One account uses none.
        return
    may_use_caches = backtester.speedups.caches and backtester.needs.caches
    if not (may_use_caches and caches_at_once(len(backtester.window), device.name)):
        return
    batch = ours.markets.make(0, count, None)
    run, bots = backtester.run, batch.records(market)
    bot = Bot.checked({"rules": [{"long": "close > 0"}], **_CHECKED_PLAN})
    plan = device.upload(CPU.words(encode_bots([bot], Numbering())))
    device.words(bots)[:, :PLAN_WORDS] = plan[:, :PLAN_WORDS]
    direct, cached = run(bots, caches="never"), run(bots, caches="always")
    _compare(of_bots(device.download(cached)), of_bots(device.download(direct)), "by trade cache")
    brief = run(bots, "none", caches="always")
    if ours.markets.window.is_basket:  # Its bots are ranked only once the markets are combined.
        briefly, wholly = (of_bots(device.download(each)) for each in (brief, direct))
        _compare(briefly, wholly, "by trade cache, in brief,", ("fitness_score",))
        return
    found = ours.summarise(0, batch, brief, -np.inf)
    expected = cpu.summarise(0, batch, device.download(direct), -np.inf)
    compare_batches(Batch(found), Batch(expected), f"{len(bots)} test bots with a trade cache")


def _compare(ours: Array, theirs: Array, how: str, names: Iterable[str] = METRIC_NAMES) -> None:
    for name in names:
        if len(ours) != len(theirs) or ours[name].tobytes() != theirs[name].tobytes():
            raise RunError(f"its {name} differs {how} on {len(theirs)} test bots")
