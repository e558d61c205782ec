"""An account's settings as typed, with their defaults, and what a fill costs under them."""

import math

CLASSES = ("crypto", "stocks", "fx", "futures")
BY_CLASS = {
    "fee": ("0.06%", "0.01%", "0.003%", "0.003%"),
    "slippage": ("0.01%", "0.05%", "0.005%", "0.01%"),
    "margin": ("isolated", "cross", "cross", "cross"),
    "swap_long": ("0%", "0%", "1%", "0%"),
    "swap_short": ("0%", "0.5%", "1%", "0%"),
    "interest": ("10%", "6%", "0%", "0%"),
}
DEFAULTS = {
    "asset_class": "crypto",
    "balance": 10_000,
    "funding": "0%",
    "maintenance": "0.4%",
    "ruin": "10%",
    "spread": None,
    "commission": 0,
    "min_commission": 0,
    "multiplier": 1,
    "lot_size": None,
}


def rate(text):
    assert text.endswith("%"), text
    return float(text[:-1]) / 100


class Account:
    def __init__(self, typed, columns):
        typed = {name: value for name, value in typed.items() if value is not None}
        kind = (DEFAULTS | typed)["asset_class"]
        defaults = {name: values[CLASSES.index(kind)] for name, values in BY_CLASS.items()}
        if kind == "crypto" and ("funding" in typed or "funding_rate" in columns):
            defaults["interest"] = "0%"
        self.settings = settings = DEFAULTS | defaults | typed
        settings.setdefault("maker_fee", settings["fee"])
        self.is_cross = settings["margin"] == "cross"
        self.spreads = columns.get("spread")

    def rate(self, name):
        return rate(self.settings[name])

    def spread(self, bar, price):
        text = self.settings["spread"]
        if text is None:
            return self.spreads[bar] if self.spreads else 0.0
        return float(text[:-6]) if text.endswith("points") else rate(text) * price

    def fill_costs(self, quantity, bar, price, fee="fee"):
        contracts = quantity / self.settings["multiplier"]
        commission = self.settings["commission"] * contracts
        return {
            "fee": self.rate(fee) * quantity * price,
            "spread": quantity * self.spread(bar, price) / 2,
            "commission": max(commission, self.settings["min_commission"]),
        }

    def largest_margin(self, free, leverage, bar, price):
        """That leaves enough for its entry's costs, at the commission's rate and at its minimum."""
        share = self.rate("fee") + self.spread(bar, price) / 2 / price
        commission = self.settings["commission"] / self.settings["multiplier"] / price
        return min(
            free / (1 + leverage * (share + commission)),
            (free - self.settings["min_commission"]) / (1 + leverage * share),
        )

    def in_lots(self, quantity):
        """A billionth of a lot short of a whole number is rounding, and counts as that number."""
        if self.settings["lot_size"] is None:
            return quantity
        lot = self.settings["lot_size"] * self.settings["multiplier"]
        return math.floor(quantity / lot + 1e-9) * lot
