"""No launch costs more than the price shown."""

from pathlib import Path

import pytest

from orchestrator.cloud.offers import Offer, choose_offer
from orchestrator.cloud.rental import Rental
from orchestrator.cloud.sky import Sky
from tests.cloud.commands import rent

AMERICA = "us-east-1 us-west-2"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "sold_out", "shown", "rented"),
    [
        ([], "us-east-1", "98.32", ["rented us-west-2 at 98.32"]),
        ([], AMERICA, "98.32", []),
        (["--max-price", "120"], AMERICA, "120.00", ["rented eu-west-1 at 110.00"]),
        (["--max-price", "120"], f"{AMERICA} eu-west-1", "120.00", []),
        (["--infra", "aws/us-east-1"], "us-east-1", "98.32", []),
        (["--spot"], "", "39.50", ["rented us-east-1b at 39.50"]),
        (["--spot", "--infra", "aws/us-east-1"], "us-east-1b", "39.50", []),
        (["--infra", "gcp"], "us-central1-a", "99.00", []),
    ],
)
def test_failover_stays_within_the_price(flags, sold_out, shown, rented, cloud, capfd):
    cloud.start_fault("sold-out", sold_out)
    cloud.start_fault("launch-fails")
    assert rent(*flags) == 1
    assert f"At most ${shown} an hour" in capfd.readouterr().err
    assert (cloud.events, cloud.machines) == (rented, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "fault", "message"),
    [
        (["--max-price", "98"], "none", "cheapest offer is $98.32 an hour, above --max-price 98"),
        (["--infra", "vast"], "none", "its price is settled only at the launch"),
        ([], "new-table", "shows no price"),
    ],
)
def test_without_a_good_price_nothing_is_rented(flags, fault, message, cloud, capfd):
    cloud.start_fault(fault)
    assert rent(*flags) == 1
    assert message in capfd.readouterr().err
    assert (cloud.actions, Path("run").exists()) == (["offer"], False)


@pytest.mark.parametrize(
    ("row", "infra", "places"),
    [
        ("Kubernetes (gke_project...ral1_cluster)   -", None, ["kubernetes"]),
        ("Kubernetes (b)   -", "k8s/a/b", ["kubernetes/a/b"]),
        ("GCP (northamerica...northeast9-a)   a3", "gcp/*/northamerica-northeast9-a", None),
    ],
)
def test_places_with_long_names(row, infra, places):
    rental = Rental.checked({"gpus": "H100:8", "infra": infra})
    offer = choose_offer(Sky(), f" {row}   8   32   H100:8   0.00      ✔   ", rental)
    assert offer == Offer(row.split()[0].lower(), places or [infra], 0.0)
