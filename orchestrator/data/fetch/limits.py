"""What some exchanges limit or count in a way of their own, and ccxt leaves to its caller."""

from typing import NamedTuple


class RequestWeights(NamedTuple):
    """What a request counts against a limit that grows with the rows returned."""

    request: int
    bars_a_unit: int
    payments_a_unit: int
    seconds_a_unit: float


class ExchangeLimits(NamedTuple):
    bars_back: int | None = None  # It refuses to be asked for earlier ones.
    funding_days_back: int | None = None  # Likewise.
    funding_page: int = 100
    funding_page_key: str | None = None  # It ignores times, and numbers its pages from the newest.
    contract_days_a_page: int | None = None
    spot_page: int | None = None  # where it is less than ccxt says
    needs_an_end: bool = False  # Without one, a page of bars may be the newest.
    weights: RequestWeights | None = None
    counts_contracts: bool = False  # as a perpetual's volume


_GATE = ExchangeLimits(bars_back=10_000, funding_days_back=180, counts_contracts=True)
_KUCOIN = ExchangeLimits(counts_contracts=True)
LIMITS = {
    "gate": _GATE,
    "gateeu": _GATE,
    "kucoin": _KUCOIN,
    "kucoinfutures": _KUCOIN,
    "bitget": ExchangeLimits(funding_page_key="pageNo", contract_days_a_page=90),
    "mexc": ExchangeLimits(
        funding_page=1000,
        funding_page_key="page_num",
        spot_page=500,
        needs_an_end=True,
        counts_contracts=True,
    ),
    "hyperliquid": ExchangeLimits(funding_page=500, weights=RequestWeights(20, 60, 20, 60 / 1200)),
}
