"""Conditions and votes, one bar at a time."""

import operator

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# What must hold on the bar before, and what must hold now.
CROSSINGS = {"crosses_above": ("<=", ">"), "crosses_below": (">=", "<")}
NAMES = {1: "long", -1: "short"}


def holds(condition, columns, bar):
    left, relation, right = condition.split()

    def compare(symbol, at):
        other = columns[right][at] if right in columns else float(right)
        return COMPARISONS[symbol](columns[left][at], other)

    if relation in COMPARISONS:
        return compare(relation, bar)
    before, now = CROSSINGS[relation]
    return bar > 0 and compare(before, bar - 1) and compare(now, bar)


def voted_sides(bot, columns, bar):
    """+1 if enough long conditions hold, and -1 if enough short ones do."""
    needed = bot.get("min_votes") or len(bot["rules"])
    return [side for side in (1, -1) if sum(outcomes(bot["rules"], side, columns, bar)) >= needed]


def outcomes(rules, side, columns, bar):
    """Whether each condition of a side holds. A plain condition serves both sides."""
    conditions = [rule if isinstance(rule, str) else rule.get(NAMES[side]) for rule in rules]
    return [holds(condition, columns, bar) for condition in conditions if condition]


def level(levels, side, columns, bar):
    """A side's level is a column or a number here."""
    name = levels.get(NAMES[side], "nan")
    return columns[name][bar] if name in columns else float(name)
