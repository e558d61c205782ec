"""`sky`, as the source of SkyPilot 0.14.1 has it. The comments name the functions followed.

SkyPilot's records of clusters are apart from the cloud's machines, and either may lack the other.
"""

import argparse
import json
import os
import shutil
import signal
import sys
import time
import uuid
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from tests.cloud import machines
from tests.cloud.machines import folder, has_fault, log, wait_while


class Listed(NamedTuple):
    cloud: str
    region: str
    zone: str | None
    price: float
    spot_price: float | None


CATALOGUE = [
    Listed("AWS", "us-east-1", "us-east-1a", 98.324, 41.0),
    Listed("AWS", "us-east-1", "us-east-1b", 98.324, 39.5),
    Listed("AWS", "us-west-2", "us-west-2a", 98.324, 45.0),
    Listed("AWS", "eu-west-1", "eu-west-1a", 110.0, 50.0),
    Listed("AWS", "sa-east-1", "sa-east-1a", 165.0, 80.0),
    Listed("GCP", "us-central1", "us-central1-a", 99.0, None),
    Listed("GCP", "europe-west4", "europe-west4-b", 125.0, None),
    Listed("Lambda", "us-east-3", None, 101.0, None),
    Listed("Azure", "eastus", None, 102.0, None),
    Listed("Vast", "US", None, 12.0, None),
]
KEYS = {
    **machines.KEYS,
    "aws": ".aws/credentials",
    "gcp": ".config/gcloud/credentials.db",
    "kubernetes": ".kube/config",
    "runpod": ".runpod/config.toml",
}
# schemas.get_config_schema
CONFIGURABLE = ("aws", "gcp", "azure", "kubernetes", "ssh", "slurm", "oci", "vast", "nebius")


def main(arguments):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("words", nargs="+")
    parser.add_argument("--config", action="append", default=[])
    for name in ("--cluster", "--infra", "--limit", "--output"):
        parser.add_argument(name)
    for name in ("--yes", "--detach-run", "--dryrun", "--verbose", "--all-regions"):
        parser.add_argument(name, action="store_true")
    given = parser.parse_intermixed_args(arguments)
    assert os.environ["SKYPILOT_DISABLE_USAGE_COLLECTION"] == "1"
    if has_fault("server-is-down"):
        return "sky.exceptions.ApiServerConnectionError: Could not connect to SkyPilot API server"
    match given.words:
        case ["launch", task] if given.yes and given.detach_run:
            return launch(given, Path(task))
        case ["down", name] if given.yes:
            return down(name)
        case ["api", "cancel", request]:
            return cancel(request)
        case ["api", "status"] if given.verbose:  # As a server that ignores --cluster.
            answer = [request for request in requests() if request["status"] == "RUNNING"]
        case ["status", pattern]:
            names = [path.name for path in (folder() / "records").glob(pattern)]
            print(end="" if names else f"Cluster {pattern} not found.\n")
            answer = [{"name": name, "status": "UP"} for name in names]
        case ["gpus", "list", gpus] if given.all_regions:
            rows = [row._asdict() for row in CATALOGUE if row.cloud.lower() == given.infra]
            name = gpus.partition(":")[0]
            answer = {name: rows, f"{name}-MEGA": [{"region": "sa-east-1", "price": 1.0}]}
    assert given.output == "json"
    print(json.dumps(answer, indent=2))
    return 0


def candidates(resources):
    """optimizer._fill_in_launchable_resources: `max_hourly_cost` sifts kinds, and not places."""
    spot, found = resources["use_spot"], []
    for choice in resources.get("any_of", [resources]):
        wanted = [*choice.get("infra", "*").split("/"), "*", "*"]
        for cloud in dict.fromkeys(row.cloud for row in CATALOGUE):
            offers = [
                (row.spot_price if spot else row.price, row)
                for row in CATALOGUE
                if row.cloud == cloud
                and (row.spot_price or not spot)
                and all(map(fnmatch, (cloud.lower(), row.region, row.zone or ""), wanted))
            ]
            if any(price <= resources.get("max_hourly_cost", price) for price, _ in offers):
                found += offers
    return sorted(found, key=lambda offer: offer[0])


def place(row, spot):
    return row.zone if spot or row.cloud == "GCP" else row.region


def launch(given, task_file):
    import yaml

    task = yaml.safe_load(task_file.read_text())
    config = dict(pair.split(".remote_identity=") for pair in given.config)
    assert set(config) <= set(CONFIGURABLE)
    spot, offers = task["resources"]["use_spot"], candidates(task["resources"])
    if has_fault("no-offer") or not offers:
        return "sky.exceptions.ResourcesUnavailableError: Catalog does not contain any instances"
    print("Considered resources (1 node):\n INFRA   INSTANCE   GPUS   COST ($)   CHOSEN")
    cheapest = {row.cloud: (price, row) for price, row in reversed(offers)}
    for price, row in [] if has_fault("new-table") else sorted(cheapest.values()):
        tick = "\x1b[32m   ✔\x1b[0m" if row == offers[0][1] else ""
        print(f" {row.cloud} ({place(row, spot)})   big   H100:8   {price:.2f}   {tick}   ")
    if given.dryrun:
        return 0
    sys.stdout.flush()
    request = {"request_id": str(uuid.uuid4()), "name": "sky.launch", "cluster_name": given.cluster}
    if os.fork() == 0:  # The API server, where the request goes on whatever becomes of us.
        os.setsid()
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        serve(request | {"pid": os.getpid()}, task, config, offers)
        os._exit(0)
    while status_of(request) in (None, "RUNNING"):
        if has_fault("client-loses-server") and status_of(request):
            return "requests.exceptions.ConnectionError"
        time.sleep(0.02)
    return int(status_of(request) != "SUCCEEDED")


def serve(request, task, config, offers):
    """execution._execute_dag: provision, upload the workdir, arm the timer, start the job."""
    name, spot = request["cluster_name"], task["resources"]["use_spot"]
    save(request, "RUNNING")
    wait_while("slow-start")
    (record := folder() / "records" / name).touch()
    sold_out = (folder() / "sold-out").read_text().split() if has_fault("sold-out") else []
    offers = [(price, row) for price, row in offers if place(row, spot) not in sold_out]
    if not offers:
        record.unlink()
        return save(request, "FAILED")
    price, row = offers[0]
    home = machines.create(name, row.cloud.lower())
    log(f"rented {place(row, spot)} at {price:.2f}")
    for cloud, key in KEYS.items():  # check.get_cloud_credential_file_mounts
        identity = config.get(cloud, "LOCAL_CREDENTIALS")
        is_withheld = identity == "NO_UPLOAD" or (
            cloud == row.cloud.lower() and identity != "LOCAL_CREDENTIALS"
        )
        if (Path.home() / key).exists() and not is_withheld:
            (home / key).parent.mkdir(parents=True)
            shutil.copy(Path.home() / key, home / key)
            log(f"copied {key}")
    wait_while("slow-boot")
    if has_fault("launch-fails") or not Path(task.get("workdir", "/")).exists():
        return save(request, "FAILED")
    (home / "groups" / str(os.getpid())).touch()
    log("armed")
    scripts = ["bash", "-c", 'bash -c "$0" && bash -c "$1"', task["setup"], task["run"]]
    job = machines.start(home, scripts, home / "sky_workdir")
    save(request, "SUCCEEDED")
    job.wait()  # skylet.events.StopEvent
    idle_until = machines.skew() + 60 * task["resources"]["autostop"]["idle_minutes"]
    while machines.skew() < idle_until and not has_fault("test-ended"):
        time.sleep(0.1)
    return has_fault("test-ended") or machines.end_itself(home, "idle timer")


def requests():
    return [json.loads(path.read_text()) for path in (folder() / "requests").glob("*.json")]


def status_of(request):
    return {one["request_id"]: one["status"] for one in requests()}.get(request["request_id"])


def save(request, status):
    path = folder() / "requests" / request["request_id"]
    path.write_text(json.dumps(request | {"status": status}))
    path.replace(path.with_suffix(".json"))


def cancel(request_id):
    """requests.kill_requests"""
    for request in requests():
        if (request["request_id"], request["status"]) == (request_id, "RUNNING"):
            if has_fault("cancel-fails"):  # as for a request of another user
                print("No requests need to be cancelled.")
                return 0
            with suppress(ProcessLookupError):
                os.kill(request["pid"], signal.SIGTERM)
            save(request, "CANCELLED")
    return 0


def down(name):
    """command._down_or_stop_clusters, which exits with 0 in all three cases."""
    if not (record := folder() / "records" / name).exists():
        print("Cluster(s) not found (tip: see `sky status`).")
    elif has_fault("down-fails"):
        print(f"Terminating cluster {name}...failed.\nCluster(s) failed. See details above.")
    else:
        for request in requests():  # CloudVmRayBackend._teardown
            if request["cluster_name"] == name:
                cancel(request["request_id"])
        machines.destroy(folder() / "machines" / name)
        if not has_fault("record-stays"):
            record.unlink()
        print(f"\x1b[32mTerminating cluster {name}...done.\x1b[0m")
    return 0
