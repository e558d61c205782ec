"""What a freqtrade strategy needs of the config, to lay over the user's own."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from orchestrator.data.funding import FUNDING_COLUMN
from orchestrator.data.timeframes import format_span
from orchestrator.errors import InputError
from orchestrator.exports.strategy import Strategy

CONFIG_SUFFIX = ".config.json"
# The most startup candles that freqtrade 2026.9 accepts at every timeframe, by mode and exchange.
MOST_CANDLES = {
    "spot": {"kraken": 719, "bitget": 1439, "okx": 1499},
    "futures": {"bitget": 1439, "okx": 1499, "binance": 2494},
}
USUAL_MOST_CANDLES = 4999

_QUOTE = "USDT|USDC|FDUSD|USD|EUR|GBP|TRY|BRL|JPY|BTC|ETH|BNB"
_WRITTEN_PAIR = re.compile(r"(?P<base>\w+)/(?P<quote>\w+)(?P<perpetual>:(?P=quote))?")
# As files name one: BTC_USDT, BTC-USD, BTCUSDT, BINANCE:BTCUSDT.P, or BTC_USDT_USDT.
_SYMBOL = re.compile(
    rf"(?:[A-Z]+[:_-])??(?P<base>[A-Z0-9]+?)[/_-]?(?P<quote>{_QUOTE})"
    r"(?P<perpetual>[:_](?P=quote)|\.P|[_-]?PERP|-SWAP)?"
)


class Pairs(NamedTuple):
    mode: str  # spot or futures
    names: Sequence[str] = ()  # none where the markets are no pairs of one currency
    currency: str = ""


def pairs_of(strategy: Strategy) -> Pairs:
    origin = strategy.origin
    if origin.pairs:
        found = list(map(_WRITTEN_PAIR.fullmatch, origin.pairs))
    else:
        coins = origin.markets if origin.instrument.asset_class == "crypto" else ()
        found = [_SYMBOL.fullmatch(bars.symbol.upper()) for bars in coins]
    pairs = list(filter(None, found))
    is_futures = (
        "short" in strategy.sides
        or strategy.bot.leverage > 1
        or any(pair["perpetual"] for pair in pairs)
        or (not origin.pairs and any(FUNDING_COLUMN in bars.extras for bars in origin.markets))
    )
    mode, quotes = "futures" if is_futures else "spot", {pair["quote"] for pair in pairs}
    if len(pairs) < len(found) or len(quotes) != 1:
        if origin.pairs:
            raise InputError("--pairs must be of one currency, written like BTC/USDT,ETH/USDT")
        return Pairs(mode)
    (quote,) = quotes
    names = (f"{pair['base']}/{quote}" + f":{quote}" * is_futures for pair in pairs)
    return Pairs(mode, list(dict.fromkeys(names)), quote)


def write_config(strategy: Strategy, name: str) -> str:
    pairs, origin, entry = pairs_of(strategy), strategy.origin, strategy.bot.entry
    config: dict[str, Any] = {
        "strategy": name,
        "trading_mode": pairs.mode,
        "margin_mode": "isolated" if pairs.mode == "futures" else "",
        "pairlists": [{"method": "StaticPairList"}],
        "stake_amount": "unlimited",
        "dry_run_wallet": origin.settings.balance,
        # freqtrade allows market orders only at the other side's price.
        "entry_pricing": {"price_side": "other"},
        "exit_pricing": {"price_side": "other"},
    }
    if pairs.names:
        config |= {"exchange": {"pair_whitelist": pairs.names}, "stake_currency": pairs.currency}
    if places := origin.settings.max_open or len(pairs.names):
        config["max_open_trades"] = places
    if origin.seconds:
        timeframe = format_span(origin.seconds)
        config |= {"timeframe": timeframe, "timeframes": [timeframe]}  # The second is downloaded.
    if entry and entry.order == "limit":
        config |= {
            "custom_price_max_distance_ratio": 1,
            # The strategy ends an order with its candle, which it cannot do while it is stopped.
            "unfilledtimeout": {"entry": 7 * 24 * 60, "unit": "minutes"},
            "cancel_open_orders_on_exit": True,
        }
    return json.dumps(config, indent=4) + "\n"
