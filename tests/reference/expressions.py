"""Expressions one bar at a time, by a parser of their own. Each bar is shown only its past."""

import math
import operator
import re
from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

NAN = math.nan
TOKEN = re.compile(r"`[^`]+`|@\w+|\d+:\d+|\d+(?:\.\d+)?|\w+|[<>=!]=?|\S")
TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
TESTS |= {"==": operator.eq, "!=": operator.ne}
CROSSINGS = {"crosses_above": ("<=", ">"), "crosses_below": (">=", "<")}
SIGNS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
LEVELS = (["or"], ["and"], [*TESTS, *CROSSINGS], ["+", "-"], ["*", "/"])
UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@cache
def parse(text):
    """Nested tuples, each with its operator or function first."""
    tokens = [None, *reversed(TOKEN.findall(text))]

    def binary(level=0):
        if level == len(LEVELS):
            return unary()
        tree = binary(level + 1)
        while tokens[-1] in LEVELS[level]:
            tree = (tokens.pop(), tree, binary(level + 1))
        return tree

    def unary():
        if tokens[-1] in ("-", "not"):
            return ("minus" if tokens.pop() == "-" else "not", unary())
        tree = atom(tokens.pop())
        while tokens[-1] and tokens[-1][0] in "[@":
            token = tokens.pop()
            tree = ("lag", tree, enclosed("]")[0]) if token == "[" else ("at", tree, token[1:])
        return tree

    def atom(token):
        if token == "(":
            return enclosed(")")[0]
        if token[0].isdigit():
            hours, _, minutes = token.partition(":")
            return ("number", int(hours) * 60.0 + int(minutes) if minutes else float(token))
        if tokens[-1] == "(":
            tokens.pop()
            return (token, *enclosed(")"))
        return ("name", token.strip("`"))

    def enclosed(closing):
        trees = [binary()]
        while tokens.pop() != closing:
            trees.append(binary())
        return trees

    tree = binary()
    assert tokens == [None], text
    return tree


def bucket(time, span):
    """When the longer bar that holds this time opens and closes."""
    if span == "1mo":
        start = datetime(time.year, time.month, 1, tzinfo=UTC)
        return start, (start + timedelta(days=31)).replace(day=1)
    length = timedelta(**{UNITS[span[-1]]: int(span[:-1])})
    origin = datetime(1970, 1, 5 if span[-1] == "w" else 1, tzinfo=UTC)
    start = origin + (time - origin) // length * length
    return start, start + length


class Chart:
    """`rows` are dicts of `time`, the `closing` time and the columns. The one feature is sma_N."""

    def __init__(self, rows, benchmark=None, zone="UTC"):
        self.rows, self.benchmark, self.zone = rows, benchmark, zone
        self.value = cache(self.value)
        self.basket = None  # the charts that it is ranked among, by symbol

    def at(self, text, bar):
        """A number for an expression, and true or false for a condition."""
        return self.value(parse(text), bar)

    def value(self, tree, bar):
        kind, *parts = tree
        if bar < 0:
            return NAN
        if kind == "number":
            return parts[0]
        if kind == "name":
            return self.named(parts[0], bar)
        if kind == "lag":
            return self.value(parts[0], bar - int(parts[1][1]))
        if kind == "at":
            other = self.elsewhere(parts[1], bar)
            return other.value(parts[0], len(other.rows) - 1)
        if kind == "rank":
            return self.rank(parts[0], bar)
        if kind in CROSSINGS:
            before, now = CROSSINGS[kind]
            was = bar > 0 and self.value((before, *parts), bar - 1)
            return was and self.value((now, *parts), bar)
        if kind in ("highest", "lowest", "mean"):
            return self.window(kind, parts[0], int(parts[1][1]), bar)
        if kind in ("session_high", "session_low"):
            return self.session(kind.removeprefix("session_"), parts[0][1], parts[1][1], bar)
        values = [self.value(part, bar) for part in parts]
        if kind in ("and", "or", "not"):
            return {"and": all(values), "or": any(values), "not": not values[0]}[kind]
        if any(map(math.isnan, values)):
            return False if kind in TESTS else NAN
        if kind == "/" and values[1] == 0:
            return NAN
        functions = {"minus": operator.neg, "abs": abs, "min": min, "max": max}
        return (TESTS | SIGNS | functions)[kind](*values)

    def rank(self, tree, bar):
        if math.isnan(own := self.value(tree, bar)):
            return NAN
        values = [chart.latest(tree, self.rows[bar]["closing"]) for chart in self.basket]
        earlier = values[: self.basket.index(self)]
        return 1.0 + sum(value > own for value in values) + earlier.count(own)

    def latest(self, tree, now):
        """At the last bar that has closed, unless another should have since."""
        bar = bisect_right(self.rows, now, key=lambda row: row["closing"]) - 1
        if bar < 0:
            return NAN
        row = self.rows[bar]
        is_stale = now - row["closing"] >= row["closing"] - row["time"]
        return NAN if is_stale else self.value(tree, bar)

    def local(self, bar):
        """A daily or longer bar has its own date in every zone."""
        row = self.rows[bar]
        is_daily = row["closing"] - row["time"] >= timedelta(days=1)
        return row["time"] if is_daily else row["time"].astimezone(ZoneInfo(self.zone))

    def named(self, name, bar):
        if name != "time" and name in self.rows[bar]:
            return self.rows[bar][name]
        if name.startswith("sma_"):
            return self.window("mean", ("name", "close"), int(name[4:]), bar)
        now = self.local(bar)
        clock = {"hour": now.hour, "minute": now.minute, "weekday": now.weekday()}
        clock |= {"day": now.day, "month": now.month}
        return float((clock | {"time": now.hour * 60 + now.minute})[name])

    def window(self, kind, tree, count, bar):
        values = [self.value(tree, bar - back) for back in range(count)]
        if not all(map(math.isfinite, values)):
            return NAN
        return {"highest": max(values), "lowest": min(values), "mean": sum(values) / count}[kind]

    def session(self, column, first, stop, bar):
        today = [at for at in range(bar + 1) if self.local(at).date() == self.local(bar).date()]
        within = [self.rows[at][column] for at in today if first <= self.named("time", at) < stop]
        return (max if column == "high" else min)(within, default=NAN)

    def elsewhere(self, span, bar):
        """The other bars, as far as they are complete when this one closes."""
        now = self.rows[bar]["closing"]
        closed = [row for row in self.benchmark or () if row["closing"] <= now]
        if span == "benchmark":
            return Chart(closed, closed, self.zone)
        return Chart(merged(self.rows[: bar + 1], span, now), merged(closed, span, now), self.zone)


def basket(rows_by_symbol, benchmark=None, zone="UTC"):
    """A chart for each symbol. They know `rank`, but not within `@`."""
    charts = {name: Chart(rows_by_symbol[name], benchmark, zone) for name in sorted(rows_by_symbol)}
    for chart in charts.values():
        chart.basket = list(charts.values())
    return charts


def merged(rows, span, now):
    groups = {}
    for row in rows:
        groups.setdefault(bucket(row["time"], span), []).append(row)
    return [
        group[-1]
        | {"time": start, "closing": end, "open": group[0]["open"]}
        | {"high": max(row["high"] for row in group), "low": min(row["low"] for row in group)}
        | {"volume": sum(row["volume"] for row in group)}
        for (start, end), group in groups.items()
        if end <= now
    ]
