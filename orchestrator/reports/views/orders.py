"""What a bot holds and orders."""

from collections.abc import Sequence

from orchestrator import figures
from orchestrator.exports.orders import Order, Position, Signal
from orchestrator.reports.blocks import Block, Cell, Column, Table, Text, View
from orchestrator.reports.views.cells import price, time_texts, words
from orchestrator.units import format_number

_CAUTION = (
    "Quantities are those of an account that has followed the bot through all these bars. A new "
    "entry's figures move with its fill. No order has been placed."
)


def orders_view(found: Signal) -> View:
    markets = found["markets"]
    latest = max(time_texts(market["time"] for market in markets))
    where = markets[0]["symbol"] if len(markets) == 1 else f"{len(markets):,} markets"
    held = [(market["symbol"], it) for market in markets for it in market["positions"]]
    orders = [(market["symbol"], it) for market in markets for it in market["orders"]]
    blocks: list[Block] = [
        _positions_table(*zip(*held, strict=True)) if held else Text("Holds nothing", "heading"),
        _orders_table(*zip(*orders, strict=True))
        if orders
        else Text("Orders nothing for the next bar", "heading"),
        Text(_CAUTION, "note"),
    ]
    return View(f"{found['source']} on {where}, after the bar of {latest} UTC", blocks, [])


def _positions_table(symbols: Sequence[str], held: Sequence[Position]) -> Table:
    columns = [
        words("Market", symbols),
        words("Side", (it["side"] for it in held)),
        words("Since (UTC)", time_texts(it["entry_time"] for it in held)),
        Column("Entry", [price(it["entry_price"]) for it in held]),
    ]
    return Table([*columns, *_terms(held)], "Holds", names=2)


def _orders_table(symbols: Sequence[str], orders: Sequence[Order]) -> Table:
    columns = [
        words("Market", symbols),
        words("Order", (f"{it['action']} {it['side']}" for it in orders)),
        words("How", map(_how, orders)),
    ]
    return Table([*columns, *_terms(orders)], "Orders for the next bar", names=2)


def _how(order: Order) -> str:
    if order["price"] is not None:
        return f"{order['type']} at {price(order['price'])}"
    return "at the open" + (f" ({order['reason']})" if "reason" in order else "")


def _terms(entries: Sequence[Position | Order]) -> list[Column]:
    contracts = [format_number(it["contracts"]) if "contracts" in it else "" for it in entries]
    return [
        Column("Quantity", [Cell(figures.score(it["quantity"])) for it in entries]),
        *[Column("Contracts", contracts)] * any(contracts),
        Column("Stop", [price(it.get("stop")) for it in entries]),
        Column("Target", [price(it.get("target")) for it in entries]),
    ]
