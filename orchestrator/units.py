"""Rates, distances and counts as users write them."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal

from orchestrator.errors import InputError

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
UNIT = r"%|points|atr(?:_[1-9][0-9]{0,8})?"
_MULTIPLIERS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12}


def format_number(value: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(value) + 0.0).removesuffix(".0")


@dataclass(frozen=True, order=True)
class Amount:
    """A number with its unit, kept as written so that printing it loses nothing."""

    unit: str  # "%", "points", "atr", or an ATR with its period, like "atr_20"
    number: float

    @property
    def value(self) -> float:
        """A fraction for a percentage, and else the number itself."""
        return self.number / 100 if self.unit == "%" else self.number

    def __str__(self) -> str:
        return format_number(self.number) + self.unit


def parse_rate(written: object) -> Amount:
    """Read "0.5%". A bare number is refused: half a percent and half are both plausible."""
    amount = _parse_amount(written)
    if amount is None or amount.unit != "%":
        raise InputError(f'{written!r} is not a rate; write it with its unit, like "0.5%"')
    return amount


def parse_distance(written: object) -> Amount:
    """Read a distance from the entry price: "2%", "1.5atr", "2atr_20" or "15points"."""
    amount = _parse_amount(written)
    if amount is None:
        raise InputError(
            f'{written!r} is not a distance; write its unit, like "2%" or "1.5atr", '
            'or "2atr_20" or "15points"'
        )
    if amount.number <= 0:
        raise InputError(f"the distance {amount} must be above zero")
    return amount


def parse_spread(written: object) -> Amount:
    """Read "0.02%" of the price, or "0.0002points" in the price's own units."""
    amount = _parse_amount(written)
    if amount is None or amount.unit not in ("%", "points"):
        raise InputError(
            f'{written!r} is not a spread; write its unit, like "0.02%", '
            'or "0.25points" in the units of the price'
        )
    if amount.number < 0 or (amount.unit == "%" and amount.number > 20):
        raise InputError(f"{amount} is out of range; a spread is from 0 to 20% of the price")
    return amount


def _parse_amount(written: object) -> Amount | None:
    match = re.fullmatch(rf"\s*({NUMBER})\s*({UNIT})\s*", str(written).lower())
    if match is None or not math.isfinite(float(match[1])):
        return None
    return Amount(match[2], float(match[1]))


def parse_count(written: object) -> int:
    """Read 10000000, 10_000_000, 1e7 or 10M."""
    match = re.fullmatch(rf"({NUMBER})\s*([kmbt]?)", str(written).strip().lower().replace("_", ""))
    if match is not None:
        count = Decimal(match[1]) * _MULTIPLIERS[match[2]]
        if count == count.to_integral_value():
            return int(count)
    raise InputError(f"{written!r} is not a whole number; write it like 10000, 10_000, 1e4 or 10k")
