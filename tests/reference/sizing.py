"""The sizing rules, worked out afresh from the closed trades at each entry."""

import math
from itertools import accumulate, takewhile

KELLY_FRACTIONS = {"kelly": 1, "half_kelly": 1 / 2, "quarter_kelly": 1 / 4}


def streak(profits, winning):
    return len(list(takewhile(lambda profit: (profit > 0) == winning, reversed(profits))))


def doubled(size, times):
    return size * 2.0 ** min(times, 1000)


def kelly(size, fraction, profits):
    if len(profits) < 10:
        return size
    wins = [profit for profit in profits if profit > 0]
    losses = [-profit for profit in profits if profit <= 0]
    win_rate = len(wins) / len(profits)
    edge = win_rate
    if wins and sum(losses):
        payoff = (sum(wins) / len(wins)) / (sum(losses) / len(losses))
        edge = win_rate - (1 - win_rate) / payoff
    return max(fraction * edge, size / 10)


def inverse_volatility(usual, recent):
    if math.isnan(usual) or math.isnan(recent) or usual == recent == 0:
        return 1.0
    return min(max(usual / recent, 1 / 4), 4.0) if recent else 4.0


def average_balance(balances):
    average = balances[0]
    for balance in balances[1:]:
        average += (balance - average) * 2 / 11
    return average


def rule_share(rule, size, *, start, profits, stop_loss_share, at_signal):
    """`stop_loss_share` is what a stop-out loses of the margin; `at_signal` reads a column."""
    balances = list(accumulate(profits, initial=start))
    balance = balances[-1]
    match rule:
        case "fixed_percent":
            return size
        case "fixed_amount":
            return size * start / balance
        case "fixed_risk":
            return size / stop_loss_share
        case "kelly" | "half_kelly" | "quarter_kelly":
            return kelly(size, KELLY_FRACTIONS[rule], profits)
        case "atr_volatility":
            return size * inverse_volatility(at_signal("atr_100"), at_signal("atr_14"))
        case "stdev_volatility":
            return size * inverse_volatility(
                at_signal("std_return_100"), at_signal("std_return_20")
            )
        case "martingale":
            return doubled(size, streak(profits, winning=False))
        case "anti_martingale":
            return doubled(size, streak(profits, winning=True))
        case "win_streak":
            return size * (1 + streak(profits, winning=True) / 2)
        case "loss_streak":
            return size / (1 + streak(profits, winning=False) / 2)
        case "equity_curve":
            return size / 2 if balance < average_balance(balances) else size
        case "drawdown_scaled":
            return size * max(0.1, 1 - 2 * (1 - balance / max(balances)))
        case "progressive":
            return size * balance / start
    raise ValueError(rule)


def share(rules, size, **past):
    return sum(min(1.0, rule_share(rule, size, **past)) for rule in rules) / len(rules)
