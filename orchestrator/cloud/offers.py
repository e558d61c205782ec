"""The price to approve, and the only places where the launch may go.

SkyPilot's `max_hourly_cost` is no limit by itself: it admits a kind of machine that is cheap
enough somewhere, and the launch then fails over to any region that has that kind.
"""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from orchestrator.cloud.rental import Rental
from orchestrator.cloud.sky import Sky
from orchestrator.errors import RunError

OWN_HARDWARE = ("kubernetes", "ssh", "slurm")
UNFIT = {
    **dict.fromkeys(("vast", "mithril"), "its price is settled only at the launch"),
    **dict.fromkeys(
        ("hyperbolic", "ibm", "primeintellect", "verda", "yotta"),
        "its machines cannot be relied on to end themselves",
    ),
}
_HALF_CENT = 0.005  # The table rounds to cents.
_ROW = re.compile(r"(\w+) \(([^)\n]+)\)  .* ([0-9]+\.[0-9]{2})[ ✔]*$", re.MULTILINE)


class Row(NamedTuple):
    cloud: str
    place: str  # a region or a zone; a long name has dots for its middle
    price: float


class Offer(NamedTuple):
    cloud: str
    places: list[str]  # each as SkyPilot's `infra`
    price: float  # dollars an hour, at most

    @property
    def unrounded_price(self) -> float:
        return _unrounded(self.price)


def read_table(table: str) -> list[Row]:
    """Each cloud's cheapest offer."""
    return [Row(cloud.lower(), place, float(price)) for cloud, place, price in _ROW.findall(table)]


def choose_offer(sky: Sky, table: str, rental: Rental) -> Offer:
    if not (rows := read_table(table)):
        raise RunError(
            "SkyPilot's answer above shows no price, so nothing was rented; "
            "this release reads the table of SkyPilot 0.14"
        )
    if not (fit := [row for row in rows if row.cloud not in UNFIT]):
        raise RunError(f"nothing was rented on {rows[0].cloud}, because {UNFIT[rows[0].cloud]}")
    best = min(fit, key=lambda row: row.price)
    price = best.price if rental.max_price is None else rental.max_price
    if best.price > price:
        raise RunError(
            f"nothing was rented: the cheapest offer is ${best.price:.2f} an hour, "
            f"above --max-price {price:g}"
        )
    return Offer(best.cloud, _places(sky, best, price, rental), price)


def _places(sky: Sky, best: Row, price: float, rental: Rental) -> list[str]:
    asked = (rental.infra or "*").split("/")[1:]
    if best.cloud in OWN_HARDWARE:
        return ["/".join([best.cloud, *asked])]
    pattern = best.place.replace("...", "*")
    if asked and asked[-1] != "*" and fnmatchcase(asked[-1], pattern):
        return ["/".join([best.cloud, *asked])]
    prices = sky.regional_prices(best.cloud, rental.gpus)
    regions = [region for region, _ in prices if fnmatchcase(region, pattern)]
    if not regions:  # So it is a zone: spot prices, and all of GCP's, go by zone.
        return [f"{best.cloud}/*/{best.place}"]
    if not rental.spot and set(asked) <= {"*"}:
        regions += [name for name, cost in prices if cost and cost <= _unrounded(price)]
    return [f"{best.cloud}/{region}" for region in dict.fromkeys(regions)]


def _unrounded(price: float) -> float:
    return round(price + _HALF_CENT, 6)
