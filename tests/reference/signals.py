"""Conditions and votes, one bar at a time."""

import operator

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# What must hold on the bar before, and what must hold now.
CROSSINGS = {"crosses_above": ("<=", ">"), "crosses_below": (">=", "<")}


def holds(condition, columns, bar):
    left, relation, right = condition.split()

    def compare(symbol, at):
        other = columns[right][at] if right in columns else float(right)
        return COMPARISONS[symbol](columns[left][at], other)

    if relation in COMPARISONS:
        return compare(relation, bar)
    before, now = CROSSINGS[relation]
    return bar > 0 and compare(before, bar - 1) and compare(now, bar)


def signal(bot, columns, bar):
    """+1 for long, -1 for short and 0 for neither or both."""
    needed = bot.get("min_votes") or len(bot["rules"])

    def wins(side):
        conditions = [rule[side] for rule in bot["rules"] if rule.get(side)]
        return sum(holds(condition, columns, bar) for condition in conditions) >= needed

    return wins("long") - wins("short")
