"""What we and the stand-in assume of SkyPilot, against SkyPilot itself. Nothing is launched."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from orchestrator.cloud.credentials import ALWAYS_COPIED, WITHHELD, identity_config
from orchestrator.cloud.guard import TERMINATE
from orchestrator.cloud.offers import UNFIT, Offer, Row, choose_offer, read_table
from orchestrator.cloud.rental import Rental
from orchestrator.cloud.sky import Sky
from orchestrator.cloud.task import make_task, task_yaml
from orchestrator.jobs.settings import MachineSettings
from tests.cloud.sky_stand_in import CONFIGURABLE

pytestmark = pytest.mark.slow

RENTAL = Rental.checked({"gpus": "H100:8", "disk": 300})
SPOT = RENTAL.replace(spot=True)
OFFER = Offer("lambda", ["lambda/us-east-1", "lambda/us-west-1"], 23.92)
TASKS = {
    "open": (RENTAL, None),
    "held": (RENTAL, OFFER),
    "price alone": (RENTAL, OFFER._replace(places=["lambda"])),
    "price has risen": (RENTAL, OFFER._replace(places=["lambda/us-east-1", "runpod/SE"])),
    "open spot": (SPOT, None),
    "held spot": (SPOT, Offer("runpod", ["runpod/*/US-GA-1"], 14.0)),
}


def every_command():
    sky, task = Sky(), Path("task.yaml")
    with mock.patch.object(Sky, "_ask") as ask:
        ask.return_value = f"{{}}\ncluster {sky.name}...done"
        sky.show_offers(task), sky.regional_prices("aws", "H100:8"), sky.live_launches()
        sky.cancel("0123"), sky.down(), sky.clusters("orchestrator-*")
    launches = [sky.launch_command(task, identity_config(one, sky.name)) for one in ("gcp", "oci")]
    return [shlex.join(one) for one in [*launches, *(call.args[0] for call in ask.call_args_list)]]


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    if not (python := os.environ.get("ORCHESTRATOR_SKY_PYTHON")):
        pytest.skip("ORCHESTRATOR_SKY_PYTHON is not set")
    offline = ["unshare", "--map-root-user", "--net"]
    if subprocess.call(["sh", "-c", f"{' '.join(offline)} true"]):
        pytest.skip("network namespaces are not allowed here")
    home = tmp_path_factory.mktemp("sky")
    tasks = {
        name: task_yaml(make_task(rental, MachineSettings(), offer))
        for name, (rental, offer) in TASKS.items()
    }
    questions = {"tasks": tasks, "commands": every_command(), "script": TERMINATE}
    (home / "questions").write_text(json.dumps(questions))
    script = Path(__file__).with_name("sky_check.py")
    done = subprocess.run(
        [*offline, Path(python).absolute(), "-P", script, "questions", "answers"],
        cwd=home,
        env={"PATH": os.defpath, "HOME": str(home), "SKYPILOT_DISABLE_USAGE_COLLECTION": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    said = (home / "answers").read_text().replace(str(home), "~")
    return json.loads(re.sub(r"\\u001b\[[0-9;]*m", "", said))


def test_its_table_and_its_listing_are_read(answers):
    table, spot_table = (answers["plans"][name]["table"] for name in ("open", "open spot"))
    assert read_table(table) == [Row("lambda", "us-east-1", 23.92), Row("runpod", "US", 25.0)]
    assert read_table(spot_table) == [Row("runpod", "US-GA-1", 14.0)]
    with mock.patch.object(Sky, "_ask", return_value=json.dumps(answers["listing"], indent=2)):
        assert choose_offer(Sky(), table, RENTAL) == OFFER


def test_failover_can_reach_no_dearer_place(answers):
    places = {name: plan["places"] for name, plan in answers["plans"].items()}
    assert places["held"] == {"us-east-1": 23.924, "us-west-1": 23.924}
    assert places["held spot"] == {"US-GA-1": 14.0}
    assert places["price has risen"] == {"us-east-1": 23.924}
    assert places["price alone"]["europe-central-1"] == 31.0  # Hence the list of places.


def test_it_takes_every_command_and_our_config(answers):
    withheld = dict.fromkeys(WITHHELD, "NO_UPLOAD")
    assert answers["identities"] == [withheld, withheld | {"oci": "LOCAL_CREDENTIALS"}, *[{}] * 6]


def test_every_cloud_has_its_keys_held_back_or_looked_for(answers):
    assert set(answers["settable"]) == set(CONFIGURABLE) == {*WITHHELD, "slurm"}
    assert set(answers["files"]) == set(ALWAYS_COPIED)
    for name, files in answers["files"].items():
        assert {path.format(config="~/.config") for path in ALWAYS_COPIED[name]} & set(files), name


def test_the_guard_can_end_a_machine_of_every_cloud_that_is_used(answers):
    assert answers["terminated"] == ["rented", {"module": "sky.provision.lambda_cloud"}]
    assert set(answers["no_autodown"]) == set(UNFIT) - {"vast", "mithril"}
