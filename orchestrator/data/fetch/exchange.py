"""One market of an exchange, through ccxt."""

import math
import re
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

from orchestrator.data.fetch.limits import LIMITS, ExchangeLimits, RequestWeights
from orchestrator.data.timeframes import DAY, Timeframe, parse_timeframe
from orchestrator.errors import InputError, RunError, unknown_name
from orchestrator.text import name_key

Answer = TypeVar("Answer")
Row = list[Any]  # milliseconds since 1970, then the values

_ATTEMPTS = 8  # over two minutes, as limits are mostly by the minute
_MOST_SECONDS = 600  # for one request, with its waits
_SAFE_PAGE = 100
_BARRED = (403, 451)


class Exchange:
    """ccxt spaces the requests by the exchange's rate limit; this adds retries and plain errors."""

    def __init__(self, name: str, api_url: str | None, note: Callable[[str], None]) -> None:
        try:
            import ccxt
            import tenacity  # noqa: F401 (it comes with the same extra)
        except ImportError:
            raise InputError(
                'fetching needs ccxt; in the project\'s folder, run pip install ".[fetch]"'
            ) from None
        self.name = name.lower()
        if self.name not in ccxt.exchanges:
            raise unknown_name("exchange", name, ccxt.exchanges)
        self._note, self._status = note, 0
        self.limits = LIMITS.get(self.name, ExchangeLimits())
        self._client = getattr(ccxt, self.name)({"enableRateLimit": True, "timeout": 30_000})
        if not self._client.has.get("fetchOHLCV"):
            raise InputError(f"{self.name} offers no bars; choose another --exchange")
        self._client.has["fetchCurrencies"] = False  # a large reply that bars don't need
        self._client.session.hooks["response"].append(self._note_status)
        if api_url is not None:
            if not re.match(r"https?://[^/]", api_url):
                raise InputError(f"--api-url {api_url!r} must start with http:// or https://")
            self._client.urls["api"] = _moved(self._client.urls["api"], api_url.rstrip("/"))

    def _note_status(self, response: Any, **options: Any) -> None:
        self._status = response.status_code

    def close(self) -> None:
        self._client.session.close()

    def timeframe_name(self, timeframe: Timeframe) -> str:
        offered = list(self._client.timeframes or ())
        for name in offered:
            if re.fullmatch(r"\d+[smhdw]|[1346]M", name) and parse_timeframe(name) == timeframe:
                return str(name)
        raise InputError(f"{self.name} has no {timeframe} bars; choose from {', '.join(offered)}")

    def market(self, symbol: str) -> dict[str, Any]:
        """The market of a ccxt symbol such as BTC/USDT:USDT, or of the exchange's own name."""
        markets: dict[str, dict[str, Any]] = self._ask(self._client.load_markets)
        if symbol in markets:
            return markets[symbol]
        for field in ("symbol", "id"):
            found = [it for it in markets.values() if name_key(it[field]) == name_key(symbol)]
            if len(found) == 1:
                return found[0]
        raise InputError(f"{self.name}: {unknown_name('symbol', symbol, markets)}")

    def now(self) -> int:
        """The earlier of our clock and the exchange's: a fast clock would pass an open bar."""
        ours = int(self._client.milliseconds())
        try:
            return min(ours, int(parsedate_to_datetime(self._header("Date")).timestamp() * 1000))
        except ValueError:
            return ours

    def page_size(self, market: dict[str, Any], timeframe: Timeframe) -> int:
        """Never more than is answered, or an empty page would stand for bars that exist."""
        features = (self._client.features or {}).get(market["type"]) or {}
        if market["contract"]:
            features = features.get("inverse" if market["inverse"] else "linear") or {}
        sizes = [(features.get("fetchOHLCV") or {}).get("limit") or _SAFE_PAGE]
        options = self._client.safe_dict(self._client.options, "fetchOHLCV", {})
        by_timeframe = self._client.safe_dict(options, market["type"], {})
        sizes.append(
            by_timeframe.get("maxLimitPerTimeframe", {}).get(self.timeframe_name(timeframe))
        )
        if market["contract"] and (days := self.limits.contract_days_a_page):
            sizes.append(max(1, days * DAY // timeframe.seconds))
        if market["spot"]:
            sizes.append(self.limits.spot_page)
        return int(min(filter(None, sizes)))

    def candles(self, symbol: str, timeframe: str, since: int, limit: int) -> list[Row]:
        ending = {}
        if self.limits.needs_an_end:
            end = since + 1000 * limit * self._client.parse_timeframe(timeframe)
            ending["until"] = min(end - 1, self._client.milliseconds())
        rows = self._ask(
            lambda: self._client.fetch_ohlcv(symbol, timeframe, since, limit, dict(ending))
        )
        if weights := self.limits.weights:
            self._wait_for(weights, len(rows) / weights.bars_a_unit)
        return [row[:6] for row in rows]

    @property
    def has_funding(self) -> bool:
        return bool(self._client.has.get("fetchFundingRateHistory"))

    def funding(self, symbol: str, since: int | None, choice: dict[str, int]) -> list[Row]:
        history, limit = self._client.fetch_funding_rate_history, self.limits.funding_page
        entries = self._ask(lambda: history(symbol, since, limit, dict(choice)))
        if weights := self.limits.weights:
            self._wait_for(weights, len(entries) / weights.payments_a_unit)
        return [[entry["timestamp"], entry["fundingRate"]] for entry in entries]

    def _wait_for(self, weights: RequestWeights, for_rows: float) -> None:
        time.sleep((weights.request + math.ceil(for_rows)) * weights.seconds_a_unit)

    def _header(self, name: str) -> str:
        return str((self._client.last_response_headers or {}).get(name, ""))

    def _ask(self, request: Callable[[], Answer]) -> Answer:
        import ccxt
        import tenacity

        def attempt() -> Answer:
            self._status = 0
            return request()

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._may_pass),
            wait=lambda state: max(tenacity.wait_exponential()(state), self._asked_wait()),
            stop=tenacity.stop_after_attempt(_ATTEMPTS) | tenacity.stop_before_delay(_MOST_SECONDS),
            before_sleep=self._note_retry,
            sleep=time.sleep,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except ccxt.BaseError as error:
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
            if self._may_pass(error):
                problem = f"keeps failing ({cause}); check the connection or try later"
            elif self._status in _BARRED:
                problem = (
                    f"does not serve this address or country (HTTP {self._status}); "
                    "choose another --exchange"
                )
            else:
                problem = f"refused the request ({cause})"
            raise RunError(f"{self.name} {problem}") from error

    def _may_pass(self, error: BaseException) -> bool:
        import ccxt

        if self._status in _BARRED:
            return isinstance(error, ccxt.RateLimitExceeded)
        # A bare ExchangeError is what ccxt makes of a fault that it doesn't know.
        return isinstance(error, ccxt.OperationFailed) or type(error) is ccxt.ExchangeError

    def _asked_wait(self) -> int:
        asked = self._header("Retry-After")
        return int(asked) if asked.isdecimal() else 0

    def _note_retry(self, state: Any) -> None:
        fault = type(state.outcome.exception()).__name__
        self._note(f"{self.name}: {fault}; trying again in {state.upcoming_sleep:g} s")


def _moved(urls: Any, origin: str) -> Any:
    if isinstance(urls, dict):
        return {name: _moved(url, origin) for name, url in urls.items()}
    return re.sub(r"^https?://[^/]+", lambda _: origin, urls) if isinstance(urls, str) else urls
