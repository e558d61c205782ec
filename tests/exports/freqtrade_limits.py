"""Run by freqtrade's own Python. Prints the most startup candles that it takes from exchanges."""

import json
from bisect import bisect_left

import memory_exchange
from freqtrade.exceptions import ConfigurationError
from freqtrade.resolvers import ExchangeResolver

EXCHANGES = {
    "spot": "binance bingx bitget bybit gate htx hyperliquid kraken kucoin okx",
    "futures": "binance bitget bybit gate hyperliquid krakenfutures okx",
}


def most_candles(name, mode):
    config = {"exchange": {"name": name}, "trading_mode": mode, "stake_currency": "USDT"}
    config |= {"dry_run": True, "runmode": "util_exchange"}
    exchange = ExchangeResolver.load_exchange(config, validate=False)

    def is_refused(candles):
        try:
            for timeframe in ("15m", "1h", "1d"):
                exchange.validate_required_startup_candles(candles, timeframe)
        except ConfigurationError:
            return True
        return False

    return bisect_left(range(20_000), True, key=is_refused) - 1


memory_exchange.install()
found = {
    mode: {name: most_candles(name, mode) for name in names.split()}
    for mode, names in EXCHANGES.items()
}
print(json.dumps(found))
