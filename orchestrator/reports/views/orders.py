"""What a bot holds and orders, for the terminal."""

from typing import Any

from orchestrator.figures import MISSING, price, score
from orchestrator.reports.terminal.draw import print_heading, print_paragraph, print_table


def print_orders(found: dict[str, Any]) -> None:
    markets = found["markets"]
    latest = max(market["time"] for market in markets)
    where = markets[0]["symbol"] if len(markets) == 1 else f"{len(markets):,} markets"
    print_heading(f"{found['source']} on {where}, after the bar of {_time(latest)} UTC")
    held = [
        [
            market["symbol"],
            it["side"],
            _time(it["entry_time"]),
            _price(it["entry_price"]),
            *_terms(it),
        ]
        for market in markets
        for it in market["positions"]
    ]
    print_heading("Holds" if held else "Holds nothing")
    if held:
        headers = ["Market", "Side", "Since (UTC)", "Entry", "Quantity", "Stop", "Target"]
        print_table(headers, held, left=headers[:3])
    orders = [
        [market["symbol"], f"{it['action']} {it['side']}", _how(it), *_terms(it)]
        for market in markets
        for it in market["orders"]
    ]
    print_heading("Orders for the next bar" if orders else "Orders nothing for the next bar")
    if orders:
        headers = ["Market", "Order", "How", "Quantity", "Stop", "Target"]
        print_table(headers, orders, left=headers[:3])
    print()
    print_paragraph(
        "Quantities are those of an account that has followed the bot through all these bars. A "
        "new entry's figures move with its fill. No order has been placed."
    )


def _how(order: dict[str, Any]) -> str:
    if order["price"] is not None:
        return f"{order['type']} at {price(order['price'])}"
    return "at the open" + (f" ({order['reason']})" if "reason" in order else "")


def _terms(entry: dict[str, Any]) -> list[str]:
    return [score(entry["quantity"]), _price(entry.get("stop")), _price(entry.get("target"))]


def _price(value: float | None) -> str:
    return MISSING if value is None else price(value)


def _time(written: str) -> str:
    return written[:19].replace("T", " ").removesuffix(":00")
