"""Every combination simulated by itself, in plain Python. Shares nothing with the product."""

import math
import statistics
from itertools import product

import numpy as np

UNIT = 10**12  # Returns are rounded to twelve decimals, so that their sums are exact.


def rate(text, absent=None):
    return absent if text == "off" else float(text[:-1]) / 100


def combinations(config):
    """Pairs of id and parameters, in file order with the last list fastest."""
    lists = []
    for table in config:
        if table == "filters":
            for name, kinds in config["filters"].items():
                lists += [[(name, kind, v) for v in values] for kind, values in kinds.items()]
        elif table == "stages":
            for stage, keys in enumerate(config["stages"]):
                lists += [[(stage, key, v) for v in values] for key, values in keys.items()]
    for number, choice in enumerate(product(*lists)):
        parameters = {"filters": {}, "stages": [{} for _ in config["stages"]]}
        for owner, key, value in choice:
            if isinstance(owner, int):
                parameters["stages"][owner][key] = value
            else:
                parameters["filters"].setdefault(owner, {})[key] = value
        yield number, parameters


def ladder_of(parameters):
    """None where the stages make no ladder."""
    ladder = [
        (rate(stage["target"], math.inf), rate(stage["stop"], -math.inf))
        for stage in parameters["stages"]
    ]
    for place in range(1, len(ladder)):
        earlier, (target, stop) = ladder[place - 1][0], ladder[place]
        if target <= earlier or stop >= earlier:
            return None
    return tuple(ladder)


def passes(value, kind, wanted):
    if wanted == "off":
        return True
    if value is None or value != value:
        return False
    if kind == "time_of_day":
        clock, (start, end) = f"{value:%H:%M}", wanted.split("-")
        return start <= clock < end if start < end else clock >= start or clock < end
    own = type(value) if isinstance(value, np.floating) else lambda number: number
    if kind == "bands":
        return own(wanted[0]) <= value < own(wanted[1])
    if kind == "equals":
        return value == own(wanted)
    return value >= own(wanted) if kind == "min" else value <= own(wanted)


def prices_of(trade):
    """Each price, and whether it is a bar's extreme."""
    for place, row in enumerate(trade["prices"]):
        if isinstance(row, tuple):
            opened, high, low, close = row
            worse, better = (low, high) if trade["side"] > 0 else (high, low)
            slipped = trade["side"] * (trade["entry"] / opened - 1)
            if place == 0 and not 0 <= slipped <= 0.001:
                yield from ((worse, True), (close, False))
            else:
                yield from ((opened, False), (worse, True), (better, True), (close, False))
        elif row is not None:
            yield row, False


def leave(trade, ladder, fill):
    stage = 0
    for price, is_extreme in prices_of(trade):
        gain = trade["side"] * (price / trade["entry"] - 1)
        at_level = is_extreme or fill == "level"
        while True:
            target, stop = ladder[stage]
            if gain <= stop:
                return (stop if at_level else gain), "stop"
            if gain < target:
                break
            if stage == len(ladder) - 1:
                return (target if at_level else gain), "target"
            stage += 1
    return gain, "end"


def metrics_of(outcomes, fee):
    units = [math.floor((gain - 2 * fee) * UNIT + 0.5) for gain, _ in outcomes]
    reasons, count = [reason for _, reason in outcomes], len(outcomes)
    won, lost = sum(u for u in units if u > 0), -sum(u for u in units if u < 0)
    t_statistic = None
    if count > 1 and len(set(units)) > 1:
        t_statistic = statistics.fmean(units) / statistics.stdev(units) * math.sqrt(count)
    elif count > 1 and units[0]:
        t_statistic = math.copysign(math.inf, units[0])
    return {
        "total_trades": count,
        "winning_trades": sum(u > 0 for u in units),
        "targets": reasons.count("target"),
        "stops": reasons.count("stop"),
        "neither": reasons.count("end"),
        "sum_return": sum(units) / UNIT,
        "mean_return": sum(units) / count / UNIT if count else 0.0,
        "win_rate": sum(u > 0 for u in units) / count if count else 0.0,
        "profit_factor": won / lost if lost else math.inf if won else None,
        "t_statistic": t_statistic,
    }


def fitness_of(metrics, config):
    if metrics["total_trades"] < config["min_trades"]:
        return None
    for name, figure in metrics.items():
        least = config.get(f"min_{name}")
        least = rate(least) if isinstance(least, str) else least
        if least is not None and (figure is None or figure < least):
            return None
    score = metrics[config.get("objective", "sum_return")]
    return math.copysign(1e6, score) if score in (math.inf, -math.inf) else score


def score(trades, parameters, config):
    """None for a ladder that is no combination."""
    if (ladder := ladder_of(parameters)) is None:
        return None
    taken = tuple(
        place
        for place, trade in enumerate(trades)
        if all(
            passes(trade["columns"][name], kind, wanted)
            for name, kinds in parameters["filters"].items()
            for kind, wanted in kinds.items()
        )
    )
    outcomes = [leave(trades[place], ladder, config.get("fill", "price")) for place in taken]
    metrics = metrics_of(outcomes, rate(config.get("fee", "0%")))
    metrics["fitness_score"] = fitness_of(metrics, config)
    return {"parameters": parameters, "metrics": metrics, "identity": (ladder, taken)}


def score_all(trades, config):
    rows = {number: score(trades, choice, config) for number, choice in combinations(config)}
    return {number: row for number, row in rows.items() if row is not None}


def best_ids(rows, size, band_column=None):
    """The leaderboard's ids, best first, with `size` for each band."""
    ranked = [number for number, row in rows.items() if row["metrics"]["fitness_score"] is not None]
    ranked.sort(key=lambda number: (-rows[number]["metrics"]["fitness_score"], number))
    listed, best = {}, []
    for number in ranked:
        seen = listed.setdefault(str(rows[number]["parameters"]["filters"].get(band_column)), set())
        if rows[number]["identity"] not in seen and len(seen) < size:
            seen.add(rows[number]["identity"])
            best.append(number)
    return best
