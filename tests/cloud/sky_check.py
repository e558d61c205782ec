"""Run by SkyPilot's own Python, with no network: python sky_check.py QUESTIONS ANSWERS

Commands are parsed and never run. The optimizer gets a made-up catalogue, and the rest mocks.
"""

import io
import json
import logging
import shlex
import socket
import sys
from pathlib import Path
from unittest import mock

import pandas as pd
import sky
import yaml
from sky import catalog, check, provision, skypilot_config
from sky.adaptors import cloudflare, coreweave, huggingface, vastdata
from sky.client.cli.command import cli
from sky.provision.do import utils as ocean
from sky.utils import common_utils, dag_utils, registry, schemas

END = "terminate_instances"
GPU = "{'Gpus': [{'MemoryInfo': {'SizeInMiB': 81920}}]}"
COLUMNS = ["Region", "AvailabilityZone", "Price", "SpotPrice"]
KIND = {"InstanceType": "8x_H100_SECURE", "AcceleratorName": "H100", "AcceleratorCount": 8.0}
KIND |= {"vCPUs": 128.0, "MemoryGiB": 1024.0, "GpuInfo": GPU}
LAMBDA = [("us-east-1", 23.924), ("us-west-1", 23.924), ("europe-central-1", 31.0)]
RUNPOD = [("US", "US-GA-1", 25.0, 14.0), ("US", "US-TX-3", 25.0, 19.0), ("SE", "EU-SE-1", 28, 21)]
CATALOGUES = {
    "lambda/vms.csv": pd.DataFrame(LAMBDA, columns=["Region", "Price"]).assign(
        **KIND, SpotPrice=float("nan")
    ),
    "runpod/vms.csv": pd.DataFrame(RUNPOD, columns=COLUMNS).assign(**KIND),
    "common/accelerators.csv": pd.DataFrame({"AcceleratorName": ["H100"], "Clouds": ["Lambda"]}),
}


def shut_out_the_world():
    def refuse(*_, **__):
        raise SystemExit("SkyPilot tried to use the network")

    def load(frame):
        return CATALOGUES["/".join(Path(frame._filename).parts[-2:])]

    socket.socket.connect = socket.getaddrinfo = refuse
    catalog.common.LazyDataFrame._load_df = load
    check.get_cached_enabled_clouds_or_refresh = lambda *_, **__: [sky.Lambda(), sky.RunPod()]


def plan(text):
    """The table of offers, and every place and price that failover could reach."""
    config = yaml.safe_load(text)
    common_utils.validate_schema(config, schemas.get_task_schema(), "task: ", skip_none=False)
    common_utils.validate_schema(config["resources"], schemas.get_resources_schema())
    task = sky.Task.from_yaml_config(config)
    for resources in task.resources:
        timer = resources.autostop_config
        assert (timer.enabled, timer.down, timer.wait_for.value) == (True, True, "jobs")
        assert (resources.ports, task.workdir, task.file_mounts or None) == (None, None, None)
    launchable = sky.optimizer._fill_in_launchable_resources(task, None)[0].values()
    places = {one.zone or one.region: one.get_cost(3600) for some in launchable for one in some}
    sky.optimizer.logger.addHandler(logging.StreamHandler(table := io.StringIO()))
    sky.optimizer.Optimizer.optimize(dag_utils.convert_entrypoint_to_dag(task))
    return {"table": table.getvalue(), "places": places}


def parse(line):
    """Returns the identities that the command would send to the server."""
    command, words = cli, shlex.split(line)[1:]
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    skypilot_config.reload_config()
    given = command.make_context(command.name, words).params
    if command.name == "launch":
        common_utils.check_cluster_name_is_valid(given["cluster"])
        sky.Resources().copy(_cluster_config_overrides=given["config_override"] or {})
    identities = {
        cloud: skypilot_config.get_effective_workspace_region_config(cloud, ("remote_identity",))
        for cloud in registry.CLOUD_REGISTRY
    }
    return {cloud: identity for cloud, identity in identities.items() if identity}


def describe_clouds():
    config = schemas.get_config_schema()["properties"]
    clouds = registry.CLOUD_REGISTRY
    assert all(str(cloud).lower() == name for name, cloud in clouds.items())
    settable = [name for name in clouds if name in config]
    sources = {name: cloud for name, cloud in clouds.items() if name not in settable}
    sources |= {
        module.__name__.rpartition(".")[2]: module
        for module in (cloudflare, coreweave, huggingface, vastdata)
    }
    with mock.patch("os.path.exists", return_value=True):  # These only name their files.
        files = {
            name: [*one.get_credential_file_mounts().values()] for name, one in sources.items()
        }
    files["do"] = ocean.POSSIBLE_CREDENTIALS_PATHS
    autodown = sky.clouds.CloudImplementationFeatures.AUTODOWN
    return {
        "settable": settable,
        "files": files,
        "no_autodown": [
            name
            for name, cloud in clouds.items()
            if autodown in getattr(cloud, "_CLOUD_UNSUPPORTED_FEATURES", ())
            or not hasattr(getattr(provision, name.replace("lambda", "lambda_cloud"), None), END)
        ],
    }


def terminate(script):
    cluster = {"cluster_name": "rented", "provider": {"module": "sky.provision.lambda_cloud"}}
    Path("~/.sky").expanduser().mkdir(exist_ok=True)
    Path("~/.sky/sky_ray.yml").expanduser().write_text(yaml.safe_dump(cluster))
    with mock.patch.object(provision.lambda_cloud, END, autospec=True) as end:
        exec(script, {})
    return end.call_args.args


shut_out_the_world()
questions = json.loads(Path(sys.argv[1]).read_text())
listing = catalog.list_accelerators(True, "H100", None, 8, "lambda", False, all_regions=True)
answers = {
    "plans": {name: plan(text) for name, text in questions["tasks"].items()},
    "listing": {gpu: [item._asdict() for item in items] for gpu, items in listing.items()},
    "identities": [parse(line) for line in questions["commands"]],
    "terminated": terminate(questions["script"]),
    **describe_clouds(),
}
Path(sys.argv[2]).write_text(json.dumps(answers))
